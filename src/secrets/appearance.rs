//! What a value looks like, whatever its name: a credential, the name of a thing, or a stand-in for a secret.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// Names of things and settings, which a `sensitive` variable or an attribute such as `authorization` often carries.
const PUBLIC_IDENTIFIERS: &str = r"(?x)^(?:
    arn:aws[\w-]*:\S+ | /subscriptions/\S+ | projects/\S+ | alias/\S+
  | (?:ami|acl|eipalloc|eni|fs|i|igw|lt|nat|pcx|rtb|sg|snap|subnet|tgw|vol|vpc|vpce)-(?:[0-9a-f]{8}|[0-9a-f]{17})
  | (?:af|ap|ca|cn|eu|il|me|mx|sa|us)(?:-[a-z]+)+-\d[a-z]?
  | \d+\.\d+\.\d+\.\d+/\d+ | \d{4}-\d\d-\d\d(?:T[\d:.]+Z)?
  | true | false | NONE | AWS_IAM | CUSTOM | COGNITO_USER_POOLS | ENABLED | DISABLED
)$";

/// An AWS account's id, an IP address or a host name. The last two may have a scheme and a port.
const PLACES: &str = r"^(?:\d{12}|(?:[a-z]+://)?(?:\d+\.\d+\.\d+\.\d+|(?:[a-z0-9-]+\.)+[a-z]{2,})\.?(?::\d+)?/?)$";

/// Variables, templates, paths, references to a store, and what a tool prints in place of a secret.
const STAND_INS: &str = r"(?x)^(?:
    \$[({] | \$(?:env:)?[A-Za-z_]+\d?$ | \$[A-Z][A-Z0-9_]*$ | \{\{ | %[({] | %\w+%$ | <[\w\ -]+>$ | \( | ` | \*\*\*
  | (?:\.{0,2}|~)/[a-z0-9_./-]*$ | (?:ref\+\w+|vault|file|env|secretsmanager|ssm): | @Microsoft\.KeyVault
  | !(?:Ref|Sub|GetAtt|ImportValue|Join|If|vault|secret)$
  | (?i:true|false|null|none|nil|yes|no|on|off|enabled|disabled|required|optional|always|never|auto|read|write)$
  | (?:files|compat)(?:\ +[a-z]+)*$
)";

/// Settings, such as the unit of a token's lifetime, and references to a store of secrets.
const SETTINGS_AND_REFERENCES: &str = r"(?x)^(?:
    (?i:(?:second|minute|hour|day|week|month|year)s? | required | optional | enabled | disabled | none
      | bearer | basic | jwt | oauth2? | oidc | header | cookie | query | include | omit | same-origin)
  | (?:\d+(?:ms|[smhd]))+
  | \$\{[\w./]+\} | \{\{[^{}]+\}\} | (?:method\.|\$)request\.[\w.-]+
  | @Microsoft\.KeyVault\(.*\) | https://[\w-]+\.vault\.[a-z.]+/secrets/[\w/-]+
  | https://[\w.-]+(?:/[\w.-]+)*/(?:token|authorize) | rds!(?:db|cluster)-[0-9a-f-]{36}
  | (?:op|sm|ref\+\w+)://[\w/\#.\ -]+ | (?:vault|ssm|secretsmanager):[\w.-]*/[\w/\#.-]+
)$";

/// Where a secret is kept. A passphrase can have slashes too, so a relative path must begin or end as such paths do.
const PATHS: &str = r"(?x)^(?:
    (?:~|\.\.?|/[\w.-]+)(?:/[\w.@-]+)+/?
  | (?:[\w.-]+/)*(?:secrets?|kv|kv-?v2|prod|production|stage|staging|dev|development|test)(?:/[\w.-]+)+
  | [a-z0-9_./-]+/[\w.-]*(?:secret|password|token|credential|key)s?
  | [\w./-]+\.(?:json|pem|key|p12|pfx|ya?ml|txt|enc)
)$";

pub fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("a valid pattern")
}

pub fn is_public_identifier(text: &str) -> bool {
    static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| compile(PUBLIC_IDENTIFIERS));
    IDENTIFIER.is_match(text.as_bytes())
}

pub fn is_account_or_host(text: &str) -> bool {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| compile(PLACES));
    PLACE.is_match(text.as_bytes())
}

/// Whether text that stands where a secret would is no secret itself.
pub fn is_stand_in(text: &str) -> bool {
    static STAND_IN: LazyLock<Regex> = LazyLock::new(|| compile(STAND_INS));
    text.is_empty() || STAND_IN.is_match(text.as_bytes())
}

/// Whether a value under a secret's name only says how that secret is used, or where it is.
pub fn is_about_secret(text: &str) -> bool {
    static SETTING: LazyLock<Regex> = LazyLock::new(|| compile(SETTINGS_AND_REFERENCES));
    static PATH: LazyLock<Regex> = LazyLock::new(|| compile(PATHS));
    SETTING.is_match(text.as_bytes()) || (PATH.is_match(text.as_bytes()) && !looks_generated(text))
}

/// Whether a masked value, or a part of one, can be a credential by its look.
pub fn may_be_credential(text: &str) -> bool {
    let is_mixed = text.contains(|c: char| c.is_ascii_digit()) && text.contains(char::is_alphabetic);
    let is_path_or_size = text.contains("://") || text.starts_with('/') || text.starts_with("Standard_");
    !is_path_or_size && !is_plain_name(text) && (is_mixed || looks_generated(text))
}

/// For a place where a token is expected. A short random text does not always look generated, so this accepts more.
pub fn may_be_token(text: &str) -> bool {
    let bytes = text.as_bytes();
    let is_uuid = bytes.len() == 36 && bytes.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-');
    let is_unbroken = bytes.iter().all(u8::is_ascii_alphanumeric) && bytes.iter().any(u8::is_ascii_alphabetic);
    let has_capitals_in_a_row = bytes.array_windows().any(|[a, b]| a.is_ascii_uppercase() && b.is_ascii_uppercase());
    let is_mixed =
        bytes.iter().any(u8::is_ascii_digit) || (has_capitals_in_a_row && bytes.iter().any(u8::is_ascii_lowercase));
    is_uuid || looks_generated(text) || (is_unbroken && (bytes.len() >= 20 || (bytes.len() >= 12 && is_mixed)))
}

/// Whether it is written as people write the names of things: small letters, digits and separators.
pub fn is_plain_name(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_./:".contains(c);
    text.chars().all(is_plain) && !looks_generated(text)
}

/// Whether it has a stretch that goes back and forth between digits, small letters and capitals, as no word does.
pub fn looks_generated(text: &str) -> bool {
    if text.contains(char::is_whitespace) || text.contains("://") {
        return false;
    }
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|stretch| {
        let is_turn = |[a, b]: &[u8; 2]| {
            a.is_ascii_digit() != b.is_ascii_digit() || (a.is_ascii_lowercase() && b.is_ascii_uppercase())
        };
        let turns = stretch.as_bytes().array_windows().filter(|pair| is_turn(pair)).count();
        let has_digit = stretch.contains(|c: char| c.is_ascii_digit());
        stretch.len() >= 8 && turns >= 3 && (has_digit || turns * 5 >= stretch.len())
    })
}
