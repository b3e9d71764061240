//! Stretches of base64. User data and Kubernetes manifests carry their secrets so, and cloud-init compresses them first.

use std::io::Read;
use std::ops::Range;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use regex::bytes::Regex;

use crate::secrets::appearance::compile;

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
