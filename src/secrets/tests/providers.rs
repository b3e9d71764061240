//! Holds the rules to `providers.txt`, with and without the marks of a schema.

use fastrand::Rng;
use regex::{Captures, Regex};

use super::blank;
use crate::terraform::Path;
use crate::terraform::testing::{address, json, path};

/// No sample is written out in full, so that no scanner takes the file for a leak.
fn filled(sample: &str, slot: &Regex, rng: &mut Rng) -> String {
    let fill = |slot: &Captures| {
        let mut next = || match slot.get(2).map(|alphabet| alphabet.as_str()) {
            Some("hex") => rng.digit(16),
            Some("upper") => rng.alphanumeric().to_ascii_uppercase(),
            Some("lower") => rng.lowercase(),
            _ => rng.alphanumeric(),
        };
        (0..slot[1].parse().unwrap()).map(|_: usize| next()).collect::<String>()
    };
    slot.replace_all(sample, fill).into_owned()
}

/// The sample as it is printed after masking.
fn masked(kind: &str, marks: &[Path], sample: &str) -> String {
    let (mut redactor, mut value) = (blank(), json(&sample.replace(['«', '»', '‹', '›'], "")));
    let address = (kind != "call").then(|| address(&format!("{kind}.sample")));
    if let Some(address) = &address {
        redactor.learn(address, &value, marks);
    }
    redactor.mask(address.as_ref(), &Path::default(), &mut value);
    value.to_string()
}

fn between(sample: &str, open: char, close: char) -> impl Iterator<Item = &str> {
    sample.split(open).skip(1).map(move |rest| rest.split_once(close).unwrap().0)
}

#[test]
fn each_secret_is_masked_and_each_look_alike_is_left() {
    let slot = Regex::new(r"\{(\d+)(?: (\w+))?\}").unwrap();
    let (mut rng, mut faults) = (Rng::with_seed(1), Vec::new());
    let lines = include_str!("providers.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    for line in lines {
        let [kind, marked, sample] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        assert!(sample.contains(['«', '‹']), "{line}");
        let schema_marks: Vec<Path> = marked.split(',').filter(|name| *name != "-").map(path).collect();
        for marks in [&[][..], &schema_marks].repeat(5) {
            let sample = filled(sample, &slot, &mut rng);
            let shown = masked(kind, marks, &sample);
            if between(&sample, '«', '»').any(|secret| shown.contains(secret)) {
                faults.push(format!("leaked: {kind} {shown}"));
            }
            if !between(&sample, '‹', '›').all(|look_alike| shown.contains(look_alike)) {
                faults.push(format!("masked by mistake: {kind} {sample}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
