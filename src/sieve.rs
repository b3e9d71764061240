//! Tells quickly that a large text cannot hold a small one.
//!
//! A sieve is a Bloom filter with one bit for each *gram* of a text: four letters or digits in a row, in any case. Other
//! characters are left out, so the escaping of JSON and URLs hides nothing. A text can hold a word only if its sieve has
//! all of that word's grams.

const GRAM: usize = 4;
const MOST_BITS: usize = 1 << 20;
const FEWEST_BITS: usize = 64;
const GRAMS_IN_A_PROBE: usize = 12;

fn each_gram(text: &[u8], mut visit: impl FnMut(u32)) {
    let (mut gram, mut length) = (0u32, 0);
    for byte in text {
        if !byte.is_ascii_alphanumeric() {
            length = 0;
            continue;
        }
        gram = gram << 8 | u32::from(byte.to_ascii_lowercase());
        length += 1;
        if length >= GRAM {
            visit((u64::from(gram).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as u32);
        }
    }
}

/// Its number of bits is a power of two.
pub struct Sieve(Vec<u8>);

impl Sieve {
    /// With room for about this many bytes of text.
    pub fn for_bytes(bytes: usize) -> Self {
        Self(vec![0; bytes.clamp(FEWEST_BITS, MOST_BITS / 4).next_power_of_two() / 2])
    }

    pub fn add(&mut self, text: &[u8]) {
        let last_bit = self.0.len() * 8 - 1;
        each_gram(text, |gram| {
            let bit = gram as usize & last_bit;
            self.0[bit / 8] |= 1 << (bit % 8);
        });
    }

    /// Folded in half for as long as most bits stay clear.
    pub fn into_bytes(self) -> Vec<u8> {
        let mut bits = self.0;
        let set: usize = bits.iter().map(|byte| byte.count_ones() as usize).sum();
        while bits.len() * 8 > FEWEST_BITS.max(set * 4) {
            let upper = bits.split_off(bits.len() / 2);
            bits.iter_mut().zip(upper).for_each(|(own, other)| *own |= other);
        }
        bits
    }
}

/// Some of a word's grams. With none, it passes every sieve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Probe {
    grams: [u32; GRAMS_IN_A_PROBE],
    length: usize,
}

impl Probe {
    /// The grams are spread over the word, since many ids begin alike.
    pub fn of(word: &str) -> Self {
        let (mut all, mut probe) = (Vec::new(), Self::default());
        each_gram(word.as_bytes(), |gram| all.push(gram));
        for gram in all.iter().rev().step_by(all.len().div_ceil(GRAMS_IN_A_PROBE).max(1)) {
            probe.grams[probe.length] = *gram;
            probe.length += 1;
        }
        probe
    }

    /// Bytes that are no sieve rule nothing out.
    pub fn passes(&self, sieve: &[u8]) -> bool {
        let has = |gram: &u32| {
            let bit = *gram as usize & (sieve.len() * 8 - 1);
            sieve[bit / 8] >> (bit % 8) & 1 == 1
        };
        !sieve.len().is_power_of_two() || self.grams[..self.length].iter().all(has)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sieve_of(text: &str) -> Vec<u8> {
        let mut sieve = Sieve::for_bytes(text.len());
        sieve.add(text.as_bytes());
        sieve.into_bytes()
    }

    #[test]
    fn every_part_of_a_text_passes_in_any_case_and_escaped() {
        let mut rng = fastrand::Rng::with_seed(1);
        for length in [1, 10, 300, 20_000] {
            let mut sign =
                || if rng.usize(..6) == 0 { ['"', '\n', '-', 'é'][rng.usize(..4)] } else { rng.alphanumeric() };
            let text: Vec<char> = (0..length).map(|_| sign()).collect();
            let sieve = sieve_of(&serde_json::to_string(&String::from_iter(&text)).unwrap());
            for _ in 0..200 {
                let start = rng.usize(..length);
                let part = String::from_iter(text[start..].iter().take(rng.usize(..60)));
                assert!(Probe::of(&part.to_uppercase()).passes(&sieve), "{part}");
            }
        }
    }

    #[test]
    fn another_id_is_held_back() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut id = || format!("i-{:017x}", rng.u64(..));
        let sieve = sieve_of(&Vec::from_iter((0..200).map(|_| id())).join(" "));
        assert!((0..1000).filter(|_| Probe::of(&id()).passes(&sieve)).count() < 10);
    }
}
