//! Tokens that a URL carries as its user, in its path or in its query. No name gives them away, so their look decides.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::secrets::appearance::{compile, may_be_token};
use crate::secrets::names::is_among;

/// After one of these, in the host or the path, whoever knows the rest of the URL may use it.
const HOOK_WORDS: &str = "hook hooks webhook webhooks webhookb2 incomingwebhook build_hooks integration integrations \
    trigger triggers heartbeat heartbeats ping hc-ping notify receiver http-intake";
/// A parameter with a clearer name, such as `token`, is found as an assignment.
const TOKEN_PARAMETERS: &str = "key code sig signature auth hmac sas x-goog-signature";
const MIN_LENGTH: usize = 8;
/// A shorter part of a path is the id of a team or a channel.
const MIN_IN_HOOK: usize = 12;
/// In any other path, the ids of documents and tenants are shorter than this.
const MIN_IN_ANY_PATH: usize = 24;

/// What is known of the URLs in a text from outside it.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Unknown,
    Webhook,
}

pub fn find(text: &str, purpose: Purpose, found: &mut Vec<Range<usize>>) {
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        let (authority, path, query) = (r#"[^\s"'<>\\/?]*"#, r#"[^\s"'<>\\?\#,;)]*"#, r#"[^\s"'<>\\\#,;)]*"#);
        compile(&format!(r"(?:https?|wss?|nats|rediss?)://({authority})({path})({query})"))
    });
    if !text.contains("://") {
        return;
    }
    for groups in URL.captures_iter(text.as_bytes()) {
        let [authority, path, query] = [1, 2, 3].map(|group| groups.get(group).map_or(0..0, |part| part.range()));
        found.extend(in_user(text, authority.clone()));
        let is_hook =
            purpose == Purpose::Webhook || text[authority].split('.').any(|label| is_among(HOOK_WORDS, label));
        in_path(text, path, is_hook, found);
        in_query(text, query, found);
    }
}

/// A user with no password of its own is the token.
fn in_user(text: &str, authority: Range<usize>) -> Option<Range<usize>> {
    let (credentials, _) = text[authority.clone()].rsplit_once('@')?;
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let is_token =
        matches!(password, "" | "x" | "X" | "x-oauth-basic") && user.len() >= MIN_LENGTH && may_be_token(user);
    is_token.then(|| authority.start..authority.start + user.len())
}

fn in_path(text: &str, path: Range<usize>, mut is_hook: bool, found: &mut Vec<Range<usize>>) {
    let mut start = path.start;
    for segment in text[path].split('/') {
        let is_file = segment.contains('.');
        let is_hooks_token = is_hook && segment.len() >= MIN_IN_HOOK && !is_file && may_be_token(segment);
        if is_hooks_token || is_long_and_random(segment) {
            found.push(start..start + segment.len());
        }
        is_hook |= is_among(HOOK_WORDS, segment);
        start += segment.len() + 1;
    }
}

/// A digest has letters of one case, and a generated name has dashes.
fn is_long_and_random(segment: &str) -> bool {
    let bytes = segment.trim_end_matches('=').as_bytes();
    let kinds = [u8::is_ascii_digit, u8::is_ascii_lowercase, u8::is_ascii_uppercase];
    bytes.len() >= MIN_IN_ANY_PATH
        && bytes.iter().all(u8::is_ascii_alphanumeric)
        && kinds.iter().all(|is_kind| bytes.iter().any(is_kind))
        && bytes.iter().filter(|byte| !byte.is_ascii_lowercase()).count() * 3 >= bytes.len()
}

fn in_query(text: &str, query: Range<usize>, found: &mut Vec<Range<usize>>) {
    let mut end = query.start;
    for parameter in text[query].split(['?', '&']) {
        end += parameter.len();
        if let Some((name, value)) = parameter.split_once('=')
            && is_among(TOKEN_PARAMETERS, name)
            && value.len() >= MIN_LENGTH
            && may_be_token(value)
        {
            found.push(end - value.len()..end);
        }
        end += 1;
    }
}
