//! Holds the readers to `samples.txt`.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzEncoder;
use regex::{Captures, Regex};

use super::find;

/// No sample is written out in full, so that no scanner takes the file for a leak.
fn samples() -> Vec<String> {
    let slot = Regex::new(r"\{(\d+)( hex)?\}|\{(base64|gzip) ([^}]*)\}").unwrap();
    let fill = |slot: &Captures| {
        if let Some(length) = slot.get(1) {
            let alphabet = if slot.get(2).is_some() { "a1b2" } else { "a1B2" };
            return alphabet.chars().cycle().take(length.as_str().parse().unwrap()).collect();
        }
        let mut bytes = slot[4].as_bytes().to_vec();
        if &slot[3] == "gzip" {
            bytes.clear();
            GzEncoder::new(slot[4].as_bytes(), Compression::fast()).read_to_end(&mut bytes).unwrap();
        }
        BASE64_STANDARD.encode(bytes)
    };
    let samples = include_str!("samples.txt").trim_end().split("\n===\n").skip(1);
    samples.map(|sample| slot.replace_all(sample, fill).into_owned()).collect()
}

fn marked(text: &str) -> String {
    let mut marked = text.to_owned();
    for range in find(text, &|_| Vec::new()).ranges.into_iter().rev() {
        marked.insert(range.end, '»');
        marked.insert(range.start, '«');
    }
    marked
}

#[test]
fn each_sample_loses_its_secrets_and_nothing_else() {
    let mut faults = Vec::new();
    for sample in samples() {
        for sample in [sample.replace('\n', "\r\n"), sample] {
            let found = marked(&sample.replace(['«', '»'], ""));
            if found != sample {
                faults.push(format!("wanted:\n{sample}\nfound:\n{found}\n"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn base64_that_is_wrapped_into_lines_is_one_stretch() {
    let encoded = BASE64_STANDARD.encode(format!("{}\nexport DB_PASSWORD=hunter22\n", "# padding".repeat(9)));
    let lines: Vec<&str> = encoded.as_bytes().chunks(76).map(|line| std::str::from_utf8(line).unwrap()).collect();
    let sample = format!("content: |\n  «{}»\npath: /etc/app", lines.join("\n  "));
    assert_eq!(marked(&sample.replace(['«', '»'], "")), sample);
}

#[test]
fn no_mixture_of_samples_makes_a_reader_panic() {
    let samples: Vec<Vec<char>> = samples().iter().map(|sample| sample.chars().collect()).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let mut text = String::new();
        for _ in 0..rng.usize(1..6) {
            let sample = &samples[rng.usize(..samples.len())];
            let start = rng.usize(..sample.len());
            text.extend(&sample[start..rng.usize(start..=sample.len())]);
        }
        assert_eq!(marked(&text).replace(['«', '»'], ""), text.replace(['«', '»'], ""));
    }
}

#[test]
fn a_text_that_gave_nothing_away_is_still_searched_for_a_secret_that_is_learned_later() {
    let text = "connect with correct-horse please";
    assert!(super::find(text, &|_| Vec::new()).ranges.is_empty());
    let copies = vec![0..7, 13..26];
    assert_eq!(super::find(text, &|_| copies.clone()).ranges, copies);
}
