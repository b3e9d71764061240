//! Text that is a secret by its own form, wherever it appears: keys, tokens, headers, URLs and SQL.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::secrets::appearance::{compile, is_stand_in};

/// Where a pattern has a group, the group is the secret.
const SHAPES: &[&str] = &[
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?s:.*?)(?:-----END [A-Z0-9 ]*-----|$)",
    // Tokens that have more to them than a prefix: Entra, Mailchimp, Telegram, Airtable, Harness, 1Password, MaxMind,
    // HCP Terraform and JWTs.
    r"[\w~.]{3}\dQ~[\w~.-]{31,}",
    r"\b[0-9a-f]{32}-us\d\d?\b",
    r"(?:^|[^:\w]|bot)\d{5,16}:(A[\w-]{34})(?:[^\w-]|$)",
    r"\bpat[A-Za-z0-9]{14}\.[0-9a-f]{64}",
    r"\b[ps]at\.[\w-]{22}\.[A-Za-z0-9]{24}\.[A-Za-z0-9]{20}",
    r"\bA3-[A-Z0-9]{6}-[A-Z0-9-]{29,}",
    r"\b[A-Za-z0-9]{6}_[A-Za-z0-9]{29}_mmk",
    r"\b[A-Za-z0-9]{14}\.atlasv1\.[\w-]{40,}",
    r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",
    // Hashed passwords.
    r"\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}",
    r"\$(?:[156y]|apr1)\$[./A-Za-z0-9=$]{24,}",
    // Headers.
    r"\bBearer ([\w.~+/=-]{16,})",
    r#"(?i:authorization)\\?["']?[ \t:=]+\\?["']?(?i:basic|bearer|token|apikey|splunk|ssws|digest|key) +([^\s"'\\;,]+)"#,
    // URLs that are a credential, or carry one.
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,})",
    r"hooks\.zapier\.com/hooks/\w+/\d+/(\w+)",
    r"maker\.ifttt\.com/\S*?with/key/([\w-]+)",
    r"[?&](?:sig|X-Amz-Signature|key|code)=([\w%+/=-]{20,})",
    r"\bhttps?://([\w-]{20,})@",
    // A password in a URL can hold `@` or `/`, and so can an Azure user's name. A port is no password.
    r#"://[^\s:/@]*:(\d+|\d*[^\s\d@/,;?"][^\s@"]*(?:@[^\s@,;?"':]+)*)@"#,
    r#"://[^\s:/@]+@[^\s:/@]+:([^\s@/"]+)@"#,
    // The DSNs of Go's MySQL driver, of Oracle and of Snowflake have no `://`.
    r#"\b[\w.-]+:([^\s"/][^\s"]*)@(?:tcp|unix|cloudsql)\("#,
    r#"(?:jdbc:oracle:\w+:|sqlplus (?:-\w+ )*)\w+/([^\s@]+)@"#,
    r#"\b\w+/([^\s@/"]+)@(?://)?[\w.-]+:\d+[/:]\w"#,
    r#"\b\w+:([^\s@/:"]+)@[\w.-]+/\w+(?:/\w+)?\?warehouse="#,
    // Commands and files of Vault, Consul, IPsec and SNMP.
    r#"\bvault login (?:-\S+ )*["']?([\w.][\w.-]{7,})(?:["'\s]|$)"#,
    r#" -encrypt[= ]["']?([A-Za-z0-9+/]{22,}=*)"#,
    r#": PSK "([^"\n]+)""#,
    r"\b(?:snmp-server community|r[ow]community) (\S+)",
    // SQL, and the files `.pgpass` and `.netrc`.
    r#"(?i:\bPASSWORD|\bIDENTIFIED (?:WITH \w+ )?BY)[ (]+N?\\?'((?:[^'\\\n]|'')+)\\?'"#,
    r#"\bIDENTIFIED BY \\?"?([^\s'"\\;]+)"#,
    r#"[\w.*-]+:5432:[\w*-]+:[\w*-]+:([^\s"']+)"#,
    r#"\blogin\s+\S+\s+password\s+([^\s"']+)"#,
];

pub fn find(text: &str, found: &mut Vec<Range<usize>>) {
    static SHAPE: LazyLock<Regex> = LazyLock::new(|| compile(&SHAPES.join("|")));
    if !SHAPE.is_match(text.as_bytes()) {
        return;
    }
    for groups in SHAPE.captures_iter(text.as_bytes()) {
        let Some(range) = groups.iter().flatten().last().map(|group| group.range()) else { continue };
        let is_image_tag = text.get(range.end..).is_some_and(|rest| rest.starts_with("@sha256:"));
        if !is_image_tag && text.get(range.clone()).is_some_and(|secret| !is_stand_in(secret)) {
            found.push(range);
        }
    }
}
