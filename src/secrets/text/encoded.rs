//! Stretches of base64. User data and Kubernetes manifests carry their secrets so, and cloud-init compresses them first.

use crate::secrets::known::MIN_LENGTH;
use std::io::Read;
use std::ops::Range;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use regex::bytes::Regex;

use crate::secrets::appearance::compile;

/// How often base64 inside base64 is opened.
pub const MAX_WRAPPINGS: usize = 3;
/// How much is inflated for one string. Clouds allow far less user data than this.
pub const MAX_INFLATED_BYTES: usize = 4 << 20;
/// Lines that were wrapped at 60 characters or more and their last line, or one unbroken stretch.
const STRETCH: &str = r"(?:[A-Za-z0-9+/]{60,}\r?\n[ \t]*)+[A-Za-z0-9+/]+={0,2}|[A-Za-z0-9+/]{10,}={0,2}";

/// Each stretch of `text` that is base64, and its bytes.
pub fn stretches(text: &str) -> impl Iterator<Item = (Range<usize>, Vec<u8>)> {
    static STRETCHES: LazyLock<Regex> = LazyLock::new(|| compile(STRETCH));
    STRETCHES.find_iter(text.as_bytes()).filter_map(|stretch| {
        let written = &text[stretch.range()];
        let decode = |written: &str| BASE64_STANDARD.decode(written.split_whitespace().collect::<String>()).ok();
        if !written.contains('\n') && !written.len().is_multiple_of(4) {
            return None;
        }
        if let Some(bytes) = decode(written) {
            return Some((stretch.range(), bytes));
        }
        // What was taken for the last line is the first word of whatever follows.
        let (lines, _) = written.rsplit_once('\n')?;
        Some((stretch.start()..stretch.start() + lines.trim_end().len(), decode(lines)?))
    })
}

/// At most `limit` bytes of what `bytes` hold, if they are compressed.
pub fn inflated(bytes: &[u8], limit: usize) -> Option<Vec<u8>> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return None;
    }
    let mut inflated = Vec::new();
    // What came before any damage is still worth searching.
    let _ = GzDecoder::new(bytes).take(limit as u64).read_to_end(&mut inflated);
    Some(inflated)
}

/// The password in `user:password`, which is what Docker's `auth` and HTTP's Basic scheme encode.
pub fn password_in(decoded: &str) -> Option<&str> {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| compile(r"^[\w.@$+-]{2,}:[!-~]{4,}\n?$"));
    let (_, password) = decoded.split_once(':').filter(|_| PAIR.is_match(decoded.as_bytes()))?;
    let is_url_or_arn = password.starts_with("//") || decoded.starts_with("arn:");
    (!is_url_or_arn).then_some(password.trim_end())
}

/// Visits what the base64 in the strings of some JSON holds, wherever that is text.
pub fn each_wrapped_text(json: &[u8], visit: &mut dyn FnMut(&[u8])) {
    let mut rest = json;
    while let Some(start) = memchr::memchr(b'"', rest) {
        let (mut end, mut is_escaped) = (start + 1, false);
        loop {
            let Some(sign) = rest.get(end..).and_then(|inside| memchr::memchr2(b'"', b'\\', inside)) else { return };
            end += sign + 1;
            if rest[end - 1] == b'"' {
                break;
            }
            (end, is_escaped) = (end + 1, true);
        }
        if !is_escaped {
            visit_wrapped(&rest[start + 1..end - 1], MAX_WRAPPINGS, visit);
        } else if let Ok(text) = serde_json::from_slice::<String>(&rest[start..end]) {
            visit_wrapped(text.as_bytes(), MAX_WRAPPINGS, visit);
            // A string can hold a document, whose own strings are escaped once more.
            if text.contains('\\') {
                visit(text.as_bytes());
                each_wrapped_text(text.as_bytes(), visit);
            }
        }
        rest = &rest[end..];
    }
}

fn visit_wrapped(text: &[u8], wrappings: usize, visit: &mut dyn FnMut(&[u8])) {
    if wrappings == 0 || text.len() < MIN_LENGTH {
        return;
    }
    for (_, bytes) in stretches(&String::from_utf8_lossy(text)) {
        let bytes = inflated(&bytes, MAX_INFLATED_BYTES).unwrap_or(bytes);
        for chunk in bytes.utf8_chunks().filter(|chunk| chunk.valid().len() >= MIN_LENGTH) {
            visit(chunk.valid().as_bytes());
            visit_wrapped(chunk.valid().as_bytes(), wrappings - 1, visit);
        }
    }
}
