//! Tells what some bytes are, and reads a state of any format into instances.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use memchr::memmem;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::split::{ByteLayout, split};
use super::{Address, Marked, Unreadable, Value, show_json, version3, version4};
use crate::text::decoded;

pub const MAX_STATE_BYTES: u64 = 2 << 30;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Header {
    /// Comparable only within one lineage, and even there it can repeat or fall.
    pub serial: Option<u64>,
    pub lineage: Option<String>,
    pub terraform_version: Option<String>,
}

impl Header {
    pub(super) fn new(serial: &Value, lineage: &Value, terraform_version: &Value) -> Result<Self, Unreadable> {
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let serial = match serial {
            Value::Null => None,
            Value::Number(digits) if digits.parse::<u64>().is_ok() => digits.parse().ok(),
            _ => return Err(Unreadable::Invalid("its serial is not a whole number".into())),
        };
        let terraform_version = text(terraform_version);
        if terraform_version
            .as_ref()
            .is_some_and(|v| !v.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit()))
        {
            return Err(Unreadable::Invalid("its terraform_version is not a version number".into()));
        }
        Ok(Self { serial, lineage: text(lineage), terraform_version })
    }
}

enum PendingInstance {
    Unparsed(Address, Range<usize>),
    Parsed(Marked),
}

/// One version, relative to the one that the same reader read before.
pub struct VersionReading {
    pub header: Header,
    /// What the previous version had and this one lacks. `None` when the entries are the whole state.
    pub removed: Option<Vec<Address>>,
    entries: Vec<PendingInstance>,
    bytes: Arc<Vec<u8>>,
}

impl VersionReading {
    /// How many instances may differ from the previous version.
    pub fn entry_count(&self) -> usize {
        self.entries.len()
    }

    /// Parses one entry, and says how many bytes it took. They stay unparsed until asked for because a huge state's
    /// instances do not fit in memory together.
    pub fn entry(&self, index: usize) -> Result<(Marked, usize), Unreadable> {
        match &self.entries[index] {
            PendingInstance::Parsed(marked) => Ok((marked.clone(), 0)),
            PendingInstance::Unparsed(address, range) => match serde_json::from_slice(&self.bytes[range.clone()]) {
                Ok(object) => Ok((version4::InstanceJson::into_marked(object, address)?, range.len())),
                // The whole file gives the fault its true line number.
                Err(error) => Err(read_whole(&self.bytes).err().unwrap_or_else(|| error.into())),
            },
        }
    }
}

/// Reads the versions of one state in order, skipping what each shares with the one before.
#[derive(Default)]
pub struct StateReader {
    previous: Option<(Arc<Vec<u8>>, ByteLayout, Vec<Address>)>,
}

impl StateReader {
    pub fn read(&mut self, bytes: Arc<Vec<u8>>) -> Result<VersionReading, Unreadable> {
        let previous = self.previous.take();
        let is_first = previous.is_none();
        let (old_bytes, old_layout, old_outputs) = previous.unwrap_or_default();
        let Some(split) = split(&bytes, &old_bytes, old_layout) else {
            let (header, instances) = read_whole(&bytes)?;
            return Ok(VersionReading {
                header,
                removed: None,
                entries: instances.into_iter().map(PendingInstance::Parsed).collect(),
                bytes,
            });
        };
        let field = |name| split.fields.get(name).unwrap_or(&Value::Null);
        let header = Header::new(field("serial"), field("lineage"), field("terraform_version"))?;
        let outputs: Vec<Marked> = Marked::outputs(field("outputs")).collect();
        let mut removed = split.removed;
        removed.extend(old_outputs.into_iter().filter(|output| field("outputs").get(output.name()).is_none()));
        self.previous =
            Some((bytes.clone(), split.layout, outputs.iter().map(|output| output.address.clone()).collect()));
        let changed = split.changed.into_iter().map(|(address, range)| PendingInstance::Unparsed(address, range));
        let entries = changed.chain(outputs.into_iter().map(PendingInstance::Parsed)).collect();
        Ok(VersionReading { header, removed: (!is_first).then_some(removed), entries, bytes })
    }
}

/// What is needed to tell a file's kind, whatever shape the rest has.
#[derive(Deserialize)]
struct FileOutline {
    #[serde(default)]
    version: Value,
    #[serde(default)]
    serial: Value,
    #[serde(default)]
    lineage: Value,
    #[serde(default)]
    terraform_version: Value,
    #[serde(default)]
    encryption_version: Value,
    format_version: Option<IgnoredAny>,
    planned_values: Option<IgnoredAny>,
    resource_changes: Option<IgnoredAny>,
    configuration: Option<IgnoredAny>,
    backend: Option<IgnoredAny>,
    state_store: Option<IgnoredAny>,
    sops: Option<IgnoredAny>,
}

/// The plain parse: the reference that [`StateReader`]'s shortcuts must agree with.
pub fn read_whole(bytes: &[u8]) -> Result<(Header, Vec<Marked>), Unreadable> {
    #[derive(Deserialize)]
    struct Legacy {
        modules: Option<Vec<version3::LegacyModule>>,
    }
    #[derive(Deserialize)]
    struct Current {
        #[serde(default)]
        outputs: Value,
        resources: Option<Vec<version4::ResourceJson>>,
    }

    let bytes = &*json_object(bytes)?;
    let outline: FileOutline =
        serde_json::from_slice(bytes).map_err(|error| match memmem::find(bytes, b"\n<<<<<<< ") {
            Some(_) => Unreadable::Conflict,
            None => error.into(),
        })?;
    let instances = match outline.version.scalar_text() {
        _ if !outline.encryption_version.is_empty() => return Err(Unreadable::Encrypted),
        _ if outline.planned_values.or(outline.resource_changes).or(outline.configuration).is_some() => {
            return Err(Unreadable::Plan);
        }
        _ if outline.format_version.is_some() => show_json::state(&serde_json::from_slice(bytes)?)?,
        Some("1" | "2" | "3") => {
            let modules = serde_json::from_slice::<Legacy>(bytes)?.modules.unwrap_or_default();
            if outline.backend.or(outline.state_store).is_some()
                && !modules.iter().any(version3::LegacyModule::has_resources)
            {
                return Err(Unreadable::BackendPointer);
            }
            version3::instances(&modules)?
        }
        Some("4") => {
            let state: Current = serde_json::from_slice(bytes)?;
            let mut instances: Vec<Marked> = Marked::outputs(&state.outputs).collect();
            for resource in state.resources.unwrap_or_default() {
                let address = resource.address()?;
                for object in resource.instances.unwrap_or_default() {
                    instances.push(object.into_marked(&address)?);
                }
            }
            instances
        }
        Some(number) if number.parse::<u32>().is_ok_and(|number| number > 4) => {
            return Err(Unreadable::FutureFormat(number.to_owned()));
        }
        _ if outline.sops.is_some() => return Err(Unreadable::EncryptedWith("SOPS")),
        _ => return Err(Unreadable::NotAState),
    };
    let mut seen = HashSet::default();
    if let Some(repeated) = instances.iter().find(|marked| !seen.insert(&marked.address)) {
        return Err(Unreadable::Invalid(format!("it holds {} twice", repeated.address)));
    }
    Ok((Header::new(&outline.serial, &outline.lineage, &outline.terraform_version)?, instances))
}

/// How the files of the tools that keep secrets in git begin.
const ENCRYPTED_STARTS: [(&[u8], &str); 6] = [
    (b"\0GITCRYPT", "git-crypt"),
    (b"age-encryption.org/", "age"),
    (b"-----BEGIN AGE ENCRYPTED FILE", "age"),
    (b"-----BEGIN PGP MESSAGE", "PGP"),
    (b"$ANSIBLE_VAULT;", "Ansible Vault"),
    (b"U2FsdGVkX1", "OpenSSL or transcrypt"),
];

/// `bytes` as UTF-8 that starts a JSON object, or what they are instead.
pub fn json_object(bytes: &[u8]) -> Result<Cow<'_, [u8]>, Unreadable> {
    if bytes.starts_with(b"{") {
        return Ok(bytes.into());
    }
    if bytes.starts_with(b"version https://git-lfs.github.com/spec/") {
        return Err(Unreadable::LfsPointer);
    }
    if let Some((_, tool)) = ENCRYPTED_STARTS.iter().find(|(start, _)| bytes.starts_with(start)) {
        return Err(Unreadable::EncryptedWith(tool));
    }
    let mut text = Vec::new();
    decoded(bytes).read_to_end(&mut text).map_err(|error| Unreadable::Json(error.to_string()))?;
    match text.trim_ascii_start() {
        [] => Err(Unreadable::Empty),
        [b'{', ..] => Ok(text.into()),
        [b'P', b'K', 3, 4, ..] => Err(Unreadable::Plan),
        [0x1f, 0x8b, ..] => Err(Unreadable::Json("it is compressed with gzip".into())),
        start if start.starts_with(b"tfstate") => Err(Unreadable::Binary),
        _ => Err(match memmem::find(&text, b"\n{").filter(|at| looks_like_state(&text[at + 1..])) {
            Some(at) => Unreadable::Chatter(memchr::memchr_iter(b'\n', &text[..=at]).count() + 1),
            None => serde_json::from_slice::<Value>(&text[..text.len().min(1 << 20)])
                .map_or_else(Unreadable::from, |_| Unreadable::NotAState),
        }),
    }
}

/// Whether a file that starts with `start` is worth reading as a state. Its name need not say so.
pub fn looks_like_state(start: &[u8]) -> bool {
    let mut text = Vec::new();
    let _ = decoded(start).take(64 << 10).read_to_end(&mut text);
    let has = |key: &str| memmem::find(&text, format!("\"{key}\"").as_bytes()).is_some();
    let is_plan = has("planned_values") || has("resource_changes");
    let is_pointer = has("backend") && has("hash") && !has("primary") && !has("instances");
    let is_state = (has("serial") && (has("lineage") || has("version")))
        || (has("version") && has("terraform_version"))
        || (has("instances") && has("attributes"))
        || (has("format_version") && has("root_module"));
    text.trim_ascii_start().starts_with(b"{") && is_state && !is_plan && !is_pointer
}
