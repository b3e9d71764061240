//! Seeded generators and runners for property tests, and mutation for fuzzing.
//!
//! `TFHIST_FUZZ_SECONDS=600 cargo test --lib fuzz_ -- --ignored --nocapture` runs the fuzz tests, and
//! `TFHIST_FUZZ_SEED` gives them other inputs.

use std::time::{Duration, Instant};

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{Address, MapKey, Path, Value};

const CASES: u32 = 256;

pub fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

pub fn address(text: &str) -> Address {
    Address::parse(text).unwrap()
}

pub fn path(text: &str) -> Path {
    Path::parse(text).unwrap()
}

/// Asserts `property` of the same inputs on every run, and shrinks one that fails.
pub fn check<S: Strategy>(inputs: S, property: impl Fn(S::Value)) {
    run(0, &inputs, &property);
}

/// Like [`check`], with one seed after another until the time is up.
pub fn fuzz<S: Strategy>(name: &str, inputs: S, property: impl Fn(S::Value)) {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect("a whole number"));
    let (seconds, first_seed) = (setting("TFHIST_FUZZ_SECONDS", 10), setting("TFHIST_FUZZ_SEED", 1));
    let (started, mut batches) = (Instant::now(), 0);
    while started.elapsed() < Duration::from_secs(seconds) {
        run(first_seed + batches, &inputs, &property);
        batches += 1;
    }
    println!("{name}: {} inputs in {} s", batches * u64::from(CASES), started.elapsed().as_secs());
}

fn run<S: Strategy>(seed: u64, inputs: &S, property: &impl Fn(S::Value)) {
    let config =
        Config { cases: CASES, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(inputs, |input| {
        property(input);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
}

/// Text made of a few of `pieces`.
pub fn text_of(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    vec(select(pieces), 0..=most).prop_map(|pieces| pieces.concat())
}

/// Nested values from so few keys and scalars that two of them often have parts in common.
pub fn values(keys: &'static [&'static str], scalars: Vec<Value>) -> impl Strategy<Value = Value> {
    let map = move |member| {
        btree_map(select(keys).prop_map(MapKey::from), member, 0..4)
            .prop_map(|map| Value::Map(map.into_iter().collect()))
    };
    let nested = select(scalars).prop_recursive(3, 24, 4, move |member| {
        prop_oneof![vec(member.clone(), 0..4).prop_map(|members| Value::List(members.into())), map(member)]
    });
    map(nested.boxed())
}

/// One edit to some bytes: what to do, where, and with how much or with what.
#[derive(Clone, Debug)]
pub struct Mutation(u8, Index, Index, u8);

pub fn mutations() -> impl Strategy<Value = Vec<Mutation>> {
    vec((0..9u8, any::<Index>(), any::<Index>(), any::<u8>()).prop_map(|(a, b, c, d)| Mutation(a, b, c, d)), 0..4)
}

/// `tokens` are the words that mean something to the parser. Whole lines are edited too, since those edits often leave
/// the input valid, and so reach further into it.
pub fn mutate(sample: &[u8], tokens: &[&str], mutations: &[Mutation]) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for Mutation(kind, place, other, byte) in mutations {
        let span = |from: usize| from..(from + usize::from(byte % 16)).min(bytes.len());
        let line_start = |at: usize| memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |end| end + 1);
        let line = |at: usize| line_start(at)..memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |n| at + n + 1);
        let (at, from) = (place.index(bytes.len() + 1), other.index(bytes.len() + 1));
        let (replaced, replacement) = match kind {
            0 => (at..(at + 1).min(bytes.len()), vec![*byte]),
            1 => (span(at), Vec::new()),
            2 => (at..at, bytes[span(from)].to_vec()),
            3 => (at..at, other.get(tokens).as_bytes().to_vec()),
            4 => (at..at, other.get(tokens).repeat(usize::from(*byte)).into_bytes()),
            5 => (at..bytes.len(), Vec::new()),
            6 => (line(at), Vec::new()),
            7 => (line(at), bytes[line(from)].to_vec()),
            _ => (line_start(at)..line_start(at), bytes[line(from)].to_vec()),
        };
        bytes.splice(replaced, replacement);
    }
    bytes
}

/// One of `samples`, damaged.
pub fn mutated_text(
    samples: &'static [&'static str],
    tokens: &'static [&'static str],
) -> impl Strategy<Value = String> {
    (select(samples), mutations()).prop_map(|(sample, mutations)| {
        String::from_utf8_lossy(&mutate(sample.as_bytes(), tokens, &mutations)).into_owned()
    })
}
