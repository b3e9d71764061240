//! Files as people save them, and files that are no evidence.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::{content, outline};
use crate::evidence::FileContent;

#[test]
fn encoding_and_compression_make_no_difference() {
    for text in ["No changes. Your infrastructure matches.\r\n", r#"{"format_version":"1.2","planned_values":{}}"#] {
        let marked = format!("\u{feff}{text}");
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(text.as_bytes()).unwrap();
        let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.into(), marked.into_bytes(), utf16, gzip.finish().unwrap()] {
            assert_eq!(outline(bytes), ["plan succeeded"], "{text}");
        }
    }
}

#[test]
fn other_files_are_named_and_are_no_error() {
    for (text, expected) in [
        ("", "empty"),
        ("\x7fELF\0", "a binary file"),
        ("# Runbook\n", "not a plan"),
        (r#"{"configuration":"Debug"}"#, "not a plan"),
        (r#"{"format_version":"1.0","valid":true}"#, "not a plan"),
        (r#"{"encrypted_data":"","encryption_version":"v0"}"#, "encrypted"),
        (r#"{"version":4,"terraform_version":"1.9.0","outputs":{"eventTime":{}}}"#, "a state"),
    ] {
        assert!(matches!(content(text), Ok((FileContent::Other(what), _)) if what.starts_with(expected)), "{text}");
    }
}

#[test]
fn a_plan_that_is_cut_short_is_an_error() {
    let error = content(r#"{"format_version":"1.2","resource_changes":["#).err().unwrap();
    assert!(error.to_string().contains("cut short"), "{error}");
}
