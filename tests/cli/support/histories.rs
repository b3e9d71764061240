//! Ready-made histories.

use fastrand::Rng;

use super::{Bucket, KEY, State, Value, json};

pub const WEB: &str = "aws_instance.web";

/// One instance whose `size` is 1, 2, 3, ..., each written by `runner@ci`. Returns the version ids too.
pub fn growing(versions: u64) -> (Bucket, Vec<String>) {
    let mut bucket = Bucket::new();
    let ids = grow(&mut bucket, KEY, versions);
    (bucket, ids)
}

pub fn grow(bucket: &mut Bucket, key: &str, versions: u64) -> Vec<String> {
    let mut state = State::new();
    (1..=versions)
        .map(|size| bucket.apply(key, "runner@ci", state.put(WEB, json!({"id": "i-1", "size": size}))))
        .collect()
}

/// Seeded creations, edits, moves, replacements, taints and removals, with a secret that is marked only late.
pub fn eventful(bucket: &mut Bucket, key: &str, seed: u64, versions: usize) {
    let (mut rng, mut state, mut live) = (Rng::with_seed(seed), State::new(), Vec::<String>::new());
    state.put("example_vault.main", json!({"id": "vault", "unseal": format!("late-secret-{seed}")}));
    for version in 0..versions {
        for step in 0..rng.usize(1..4) {
            let (fresh, chosen) = (format!("{version}-{step}"), rng.usize(..live.len().max(1)));
            let address = format!("module.m{}.example_thing.t[\"{fresh}\"]", rng.u8(..3));
            match if live.len() < 3 { 0 } else { rng.u8(..10) } {
                0 | 1 => {
                    state.put(&address, json!({"id": fresh, "a": value(&mut rng, 2), "b": value(&mut rng, 2)}));
                    live.push(address);
                }
                2 => _ = state.remove(&live.swap_remove(chosen)),
                3 => _ = state.rename(&std::mem::replace(&mut live[chosen], address.clone()), &address),
                4 => _ = state.set(&live[chosen], "id", fresh),
                5 => _ = state.taint(&live[chosen]),
                _ => _ = state.set(&live[chosen], if rng.bool() { "a" } else { "b" }, value(&mut rng, 2)),
            }
        }
        if version == versions * 2 / 3 {
            state.mark("example_vault.main", "unseal");
        }
        bucket.apply(key, ["ana@laptop", "runner@ci"][rng.usize(..2)], &mut state);
    }
}

/// Drawn from few enough values that old ones come back.
fn value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 4 } else { 7 }) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => rng.u8(..4).into(),
        3 => ["", "x", "y", "two\nlines"][rng.usize(..4)].into(),
        4 => (0..rng.u8(..4)).map(|_| rng.u8(..4)).collect(),
        5 => (0..rng.u8(..4)).map(|_| json!({"port": rng.u8(..3), "rule": value(rng, depth - 1)})).collect(),
        _ => (0..rng.u8(..4)).map(|_| (["k", "a.b", "0", "é"][rng.usize(..4)], value(rng, depth - 1))).collect(),
    }
}
