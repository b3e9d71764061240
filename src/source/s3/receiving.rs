//! Collects the bodies of downloads, and hashes them while they arrive.
//!
//! Each round of SHA-256 waits for the one before it, so one hash leaves a core half idle. Two bodies that take short
//! turns are hashed in about three quarters of the time. So a body's new bytes wait for those of another download, and
//! are hashed alone only if none come. One thread hashes at a time, which is faster than the versions can be stored.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use sha2::{Digest, Sha256};

/// Two of the hash's blocks. In a longer turn, the core cannot look ahead to the other body.
const TURN_BYTES: usize = 128;
/// More than this would leave the processor's cache before it is hashed.
const MOST_WAITING_BYTES: usize = 2 << 20;

/// The body whose bytes are waiting. Whoever locks two bodies holds this first.
static WAITING: Mutex<Weak<Mutex<PartlyHashed>>> = Mutex::new(Weak::new());

#[derive(Default)]
struct PartlyHashed {
    bytes: Vec<u8>,
    hashed: usize,
    hasher: Sha256,
}

impl PartlyHashed {
    fn waiting_bytes(&self) -> usize {
        self.bytes.len() - self.hashed
    }

    fn hash(&mut self, count: usize) {
        self.hasher.update(&self.bytes[self.hashed..][..count]);
        self.hashed += count;
    }
}

pub struct ArrivingBody(Arc<Mutex<PartlyHashed>>);

impl ArrivingBody {
    pub fn with_capacity(bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(PartlyHashed { bytes: Vec::with_capacity(bytes), ..PartlyHashed::default() })))
    }

    pub fn size(&self) -> u64 {
        locked(&self.0).bytes.len() as u64
    }

    pub fn add(&self, chunk: &[u8]) {
        let mut waiting = locked(&WAITING);
        let mut own = locked(&self.0);
        own.bytes.extend_from_slice(chunk);
        if let Some(other) = waiting.upgrade().filter(|other| !Arc::ptr_eq(other, &self.0)) {
            let mut other = locked(&other);
            for _ in 0..own.waiting_bytes().min(other.waiting_bytes()) / TURN_BYTES {
                own.hash(TURN_BYTES);
                other.hash(TURN_BYTES);
            }
        }
        let left = own.waiting_bytes();
        if left > MOST_WAITING_BYTES {
            own.hash(left - left % TURN_BYTES);
        } else if left >= TURN_BYTES {
            *waiting = Arc::downgrade(&self.0);
        }
    }

    /// Its bytes, and their SHA-256.
    pub fn finish(self) -> (Vec<u8>, [u8; 32]) {
        let mut body = std::mem::take(&mut *locked(&self.0));
        body.hash(body.waiting_bytes());
        (body.bytes, body.hasher.finalize().into())
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_body_gets_its_own_hash_however_the_chunks_of_several_arrive() {
        let receive_by_turns = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut bodies: Vec<_> = (0..4).map(|_| (ArrivingBody::with_capacity(0), Vec::new())).collect();
            for turn in 0..400 {
                let (body, sent) = &mut bodies[random.usize(..4)];
                let size = if turn == 200 { 2 * MOST_WAITING_BYTES } else { random.usize(..5 * TURN_BYTES) };
                let mut chunk = vec![0; size];
                random.fill(&mut chunk[..size.min(1000)]);
                body.add(&chunk);
                sent.extend(chunk);
                if random.u8(..10) == 0 {
                    let (bytes, sha256) = std::mem::replace(body, ArrivingBody::with_capacity(0)).finish();
                    assert!(bytes == std::mem::take(sent));
                    assert_eq!(sha256[..], Sha256::digest(bytes)[..]);
                }
            }
        };
        std::thread::scope(|scope| {
            for seed in 0..3 {
                scope.spawn(move || receive_by_turns(seed));
            }
        });
    }
}
