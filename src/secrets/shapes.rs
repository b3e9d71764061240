//! Text that is a secret wherever it appears, and text that never is.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::names::is_secret_name;

/// Where a pattern has a group, the group is the secret.
const SHAPES: &[&str] = &[
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?s:.*?)(?:-----END [A-Z0-9 ]*-----|$)",
    r"://[^\s:/@]*:([^\s@/$<{*][^\s@/]*)@",
    r"\b(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,})",
    r"\bxox[abeprs]-[A-Za-z0-9-]{10,}",
    r"hooks\.slack\.com/services/([A-Za-z0-9/]{20,})",
    r"\bhv[sbr]\.[\w-]{24,}",
    r"\b(?:[sr]k_live_[A-Za-z0-9]{16,}|AIza[\w-]{35}|npm_[A-Za-z0-9]{36}|SG\.[\w-]{22}\.[\w-]{43})",
    r"\b[A-Za-z0-9]{14}\.atlasv1\.[\w-]{40,}",
    r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",
    r"\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}",
    r"\bBearer ([\w.~+/=-]{16,})",
    r"[?&](?:sig|X-Amz-Signature)=([\w%+/=]{20,})",
];

/// `NAME=value` and `name: value` in scripts, YAML and connection strings. An ARN's `secret:name` has no space.
const ASSIGNMENT: &str =
    r#"([A-Za-z][\w.-]*)\\?["']?(?:[ \t]*=[ \t]*|:[ \t]+|":)(?:\\?"([^"\\\n]{4,})|'([^'\n]{4,})|([^\s"',;&\\]{4,}))"#;
/// A cheap test for whether `ASSIGNMENT` can find a secret at all.
const ASSIGNMENT_HINT: &str = r"(?i)(?:pass|pwd|psk|secret|token|key|credential|string)[\w\\]*\W{0,3}[=:]";

/// Names of things and settings, which a `sensitive` variable or an attribute such as `authorization` often carries.
const PUBLIC_IDENTIFIERS: &str = r"(?x)^(?:
    arn:aws[\w-]*:\S+ | /subscriptions/\S+ | projects/\S+ | alias/\S+
  | (?:ami|acl|eipalloc|eni|fs|i|igw|lt|nat|pcx|rtb|sg|snap|subnet|tgw|vol|vpc|vpce)-(?:[0-9a-f]{8}|[0-9a-f]{17})
  | (?:af|ap|ca|cn|eu|il|me|mx|sa|us)(?:-[a-z]+)+-\d[a-z]?
  | \d+\.\d+\.\d+\.\d+/\d+ | \d{4}-\d\d-\d\d(?:T[\d:.]+Z)?
  | true | false | NONE | AWS_IAM | CUSTOM | COGNITO_USER_POOLS | ENABLED | DISABLED
)$";

fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("a valid pattern")
}

/// Where `text` holds something shaped like a secret.
pub fn find(text: &[u8]) -> Vec<Range<usize>> {
    static SHAPE: LazyLock<Regex> = LazyLock::new(|| compile(&SHAPES.join("|")));
    static HINT: LazyLock<Regex> = LazyLock::new(|| compile(ASSIGNMENT_HINT));
    static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| compile(ASSIGNMENT));
    let mut found = Vec::new();
    if text.len() < 8 {
        return found;
    }
    if SHAPE.is_match(text) {
        found.extend(SHAPE.captures_iter(text).filter_map(|groups| Some(groups.iter().flatten().last()?.range())));
    }
    let mut from = if HINT.is_match(text) { 0 } else { text.len() };
    while let Some(groups) = (from < text.len()).then(|| ASSIGNED.captures_at(text, from)).flatten() {
        let (Some(name), Some(value)) = (groups.get(1), groups.iter().flatten().last()) else { break };
        let assigned = String::from_utf8_lossy(value.as_bytes());
        let is_reference =
            assigned.starts_with(['$', '(', '{', '[', '<', '/', '`', '*']) || is_public_identifier(&assigned);
        // After a colon, a plain word is prose: "reading secret: operation error".
        let is_prose = text[name.end()..value.start()] == *b": "
            && assigned.trim_end_matches([':', '.']).chars().all(char::is_alphabetic);
        if is_secret_name(&String::from_utf8_lossy(name.as_bytes())) && !is_reference && !is_prose {
            found.push(value.range());
        }
        from = value.start();
    }
    found
}

pub fn is_public_identifier(text: &str) -> bool {
    static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| compile(PUBLIC_IDENTIFIERS));
    IDENTIFIER.is_match(text.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_shape_has_a_look_alike_that_stays_visible() {
        let filler = |length| "a1B2".repeat(20)[..length].to_owned();
        let pem = |label: &str| format!("-----BEGIN {label}-----\n{}\n-----END {label}-----", filler(64));
        for (secret, look_alike) in [
            (pem("EC PRIVATE KEY"), pem("CERTIFICATE")),
            ("postgres://app:hunter22@db/app".into(), "https://db.example.com:5432/a@b".into()),
            (format!("ghp_{}", filler(36)), "ghp_runner".into()),
            (format!("xoxb-{}", filler(24)), "xoxb-bot".into()),
            (format!("https://hooks.slack.com/services/{}", filler(40)), "https://hooks.slack.com/".into()),
            (format!("hvs.{}", filler(30)), "hvs.example.com".into()),
            (format!("sk_live_{}", filler(24)), format!("pk_live_{}", filler(24))),
            (format!("{}.atlasv1.{}", filler(14), filler(60)), "app.atlasv1.example".into()),
            (format!("eyJ{0}.eyJ{0}.{0}", filler(12)), format!("eyJ{}", filler(40))),
            (format!("$2a$10${}", filler(53)), "$2a$10$ is a prefix".into()),
            (format!("Authorization: Bearer {}", filler(20)), "Bearer tokens only".into()),
            (format!("https://a.example/b?sv=1&sig={}", filler(30)), "https://a.example/b?sig=v4".into()),
            ("export DB_PASSWORD='two words'".into(), "export DB_PASSWORD=$(cat /run/pw)".into()),
            ("Server=db;Password=hunter22;".into(), "Server=db;PasswordPolicy=strict;".into()),
            ("auth:\n  token: abc123xyz".into(), "arn:aws:secretsmanager:eu-west-1:1:secret:db-AbC123".into()),
            ("env=API_KEY=abc123xyz".into(), "reading secret: operation error".into()),
        ] {
            assert!(!find(secret.as_bytes()).is_empty(), "{secret}");
            assert!(find(look_alike.as_bytes()).is_empty(), "{look_alike}");
        }
    }
}
