//! Reads one page of List Blobs.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use roxmltree::{Document, Node};

use crate::terraform::LockInfo;
use crate::time::Time;

/// Which of a blob's many forms a request is for.
#[derive(Clone, Debug, PartialEq)]
pub enum BlobForm {
    Version(String),
    Snapshot(String),
    /// The blob itself, where it has no version id.
    Base,
}

impl BlobForm {
    /// It tells the forms of one blob apart.
    pub fn label(&self) -> String {
        match self {
            Self::Version(id) => format!("version {id}"),
            Self::Snapshot(id) => format!("snapshot {id}"),
            Self::Base => String::new(),
        }
    }
}

/// One version, one snapshot, or the blob itself.
#[derive(Clone, Debug)]
pub struct BlobItem {
    pub form: BlobForm,
    pub is_current: bool,
    /// When the version or the snapshot was made.
    pub made: Option<Time>,
    /// In whole seconds. Locking and unlocking change it too.
    pub modified: Time,
    pub size: u64,
    /// In hex. A blob that was uploaded in blocks can lack it.
    pub md5: Option<String>,
    pub etag: String,
    pub is_archived: bool,
    /// Said only of the current blob.
    pub is_lease_free: bool,
    /// The lock's id and holder. Its `Path` can hold a SAS token, and is never read.
    pub lock: Option<(String, LockInfo)>,
}

pub struct BlobPage {
    pub items: Vec<(String, BlobItem)>,
    pub next_marker: Option<String>,
}

/// Terraform and OpenTofu spell their metadata key in different cases.
fn child<'a>(node: Node<'a, 'a>, name: &str) -> Option<Node<'a, 'a>> {
    node.children().find(|child| child.tag_name().name().eq_ignore_ascii_case(name))
}

fn text<'a>(node: Node<'a, 'a>, name: &str) -> Option<&'a str> {
    child(node, name)?.text().filter(|text| !text.is_empty())
}

impl BlobPage {
    pub fn parse(xml: &[u8]) -> Option<Self> {
        let document = Document::parse(str::from_utf8(xml).ok()?).ok()?;
        let root = Some(document.root_element()).filter(|root| root.has_tag_name("EnumerationResults"))?;
        let mut items = Vec::new();
        for blob in child(root, "Blobs")?.children().filter(|node| node.has_tag_name("Blob")) {
            items.push((name_of(blob)?, item_of(blob)?));
        }
        Some(Self { items, next_marker: text(root, "NextMarker").map(str::to_owned) })
    }
}

fn name_of(blob: Node) -> Option<String> {
    let node = child(blob, "Name")?;
    match node.attribute("Encoded") {
        Some("true") => Some(percent_decode_str(node.text()?).decode_utf8_lossy().into_owned()),
        _ => node.text().map(str::to_owned),
    }
}

fn item_of(blob: Node) -> Option<BlobItem> {
    let properties = child(blob, "Properties")?;
    let (form, made) = match (text(blob, "Snapshot"), text(blob, "VersionId")) {
        (Some(id), _) => (BlobForm::Snapshot(id.to_owned()), Some(Time::parse(id)?)),
        (None, Some(id)) => (BlobForm::Version(id.to_owned()), Some(Time::parse(id)?)),
        (None, None) => (BlobForm::Base, None),
    };
    let md5 = text(properties, "Content-MD5").and_then(|hash| BASE64_STANDARD.decode(hash).ok());
    let lock = child(blob, "Metadata").and_then(|metadata| text(metadata, "terraformlockid"));
    let lock = lock.and_then(|lock| BASE64_STANDARD.decode(lock).ok());
    Some(BlobItem {
        is_current: form == BlobForm::Base || text(blob, "IsCurrentVersion") == Some("true"),
        form,
        made,
        modified: Time::parse(text(properties, "Last-Modified")?)?,
        size: text(properties, "Content-Length")?.parse().ok()?,
        md5: md5.map(hex::encode),
        etag: text(properties, "Etag").unwrap_or_default().trim_matches('"').to_owned(),
        is_archived: text(properties, "AccessTier") == Some("Archive"),
        is_lease_free: text(properties, "LeaseStatus") == Some("unlocked"),
        lock: lock.map(|lock| LockInfo::parse(&lock)).and_then(|info| Some((info.id.clone()?, info))),
    })
}
