//! A folder of downloaded versions. Each folder is one state, or one for each key that rclone copied into it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use regex::{Regex, bytes};

use super::capabilities::{Capabilities, Recognition};
use super::listing::{Listed, ListedVersion, Listing, ListingScope, ReadError, Source, TimeBasis, read_file};
use super::spec::SourceSpec;
use crate::error::hinted;
use crate::files::files_below;
use crate::sentence::text;
use crate::sorting::Sorting;
use crate::terraform::looks_like_state;
use crate::text::decoded;
use crate::time::Time;

const CAPABILITIES: Capabilities = Capabilities { recognition: Recognition::File, ..Capabilities::FILES };
const SNIFF_BYTES: u64 = 64 << 10;

/// `rclone --s3-versions` names an old version `NAME-v2026-03-02-140000-123.EXT`.
static RCLONE_STAMP: LazyLock<Regex> = LazyLock::new(|| pattern("-v[0-9]{4}-[0-9]{2}-[0-9]{2}-[0-9]{6}-[0-9]{3}"));
static DIGITS: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9]+"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

pub struct Folder {
    spec: SourceSpec,
    /// By key: where the state lies, and its files by name.
    states: BTreeMap<String, (PathBuf, HashMap<String, PathBuf>)>,
    skipped: usize,
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl Folder {
    pub fn open(spec: SourceSpec) -> Result<Self> {
        let root = PathBuf::from(&spec.url);
        let files = files_below(&root)?;
        let is_listing = |file: &&PathBuf| file.ends_with("versions.json") && file.with_file_name("objects").is_dir();
        if let Some(export) = files.iter().find(is_listing).and_then(|listing| listing.parent()) {
            let hint = text!("give that folder itself: `tfhist ingest {folder}`", folder = export.to_string_lossy());
            return Err(hinted(format!("{} holds a bucket export, which is a source of its own", spec.url), hint));
        }
        let is_copy = files.iter().any(|file| RCLONE_STAMP.is_match(&name_of(file)));
        let mut groups = BTreeMap::<PathBuf, Vec<&PathBuf>>::new();
        for file in &files {
            let unstamped = || file.with_file_name(&*RCLONE_STAMP.replace(&name_of(file), ""));
            groups
                .entry(if is_copy { unstamped() } else { file.parent().unwrap_or(&root).to_owned() })
                .or_default()
                .push(file);
        }
        let mut states = BTreeMap::new();
        for (place, files) in groups {
            let is_state = |file: &Path| {
                file.extension().is_some_and(|extension| extension == "tfstate")
                    || read_file(file, Some(SNIFF_BYTES)).is_ok_and(|start| looks_like_state(&start))
            };
            // An empty or damaged version is history too, if it is named like its readable neighbours.
            let shape = |file: &Path| DIGITS.replace_all(&name_of(file), "0").into_owned();
            let (mut kept, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| is_state(file));
            let shapes: HashSet<String> = kept.iter().map(|file| shape(file)).collect();
            kept.extend(others.into_iter().filter(|file| shapes.contains(&shape(file))));
            let parts: Vec<_> = place.strip_prefix(&root)?.iter().map(|part| part.to_string_lossy()).collect();
            let key = if parts.is_empty() { name_of(&root) } else { parts.join("/") };
            let key = if states.contains_key(&key) { format!("./{key}") } else { key };
            if !kept.is_empty() && spec.admits(&key) {
                states.insert(
                    key,
                    (place, kept.into_iter().map(|file| (name_of(file), file.clone())).collect::<HashMap<_, _>>()),
                );
            }
        }
        let skipped = files.len() - states.values().map(|(_, files)| files.len()).sum::<usize>();
        Ok(Self { spec, states, skipped })
    }
}

impl Source for Folder {
    fn capabilities(&self) -> &'static Capabilities {
        &CAPABILITIES
    }

    fn list(&self) -> Result<Listing> {
        let mut listing = Listing { skipped: self.skipped, scope: Some(ListingScope::default()), ..Listing::default() };
        for (key, (place, files)) in &self.states {
            let mut entries = files.iter().map(|(name, path)| entry(name, path)).collect::<Result<Vec<_>>>()?;
            if let Some(basis) = put_in_order(&mut entries, files) {
                listing.warnings.push(format!(
                    "{key}: the file names give no order, so it is inferred from {basis}; a rollback may not show"
                ));
            }
            let url = format!("file://{}", place.display());
            listing.keys.push(Listed { url, key: key.clone(), entries, is_certain: true, ..Listed::default() });
        }
        Ok(listing)
    }

    fn read(&self, key: &str, entry: &ListedVersion, limit: Option<u64>) -> Result<Vec<u8>, ReadError> {
        read_file(self.states.get(key).and_then(|(_, files)| files.get(&entry.id)).ok_or(ReadError::Missing)?, limit)
    }

    fn spec(&self) -> &SourceSpec {
        &self.spec
    }
}

fn entry(name: &str, path: &Path) -> Result<ListedVersion> {
    let file = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    let modified = Time::from(file.modified()?);
    let named = Time::in_file_name(RCLONE_STAMP.find(name).map_or(name, |stamp| stamp.as_str()));
    let (time, time_basis) = named.map_or((modified, TimeBasis::FileTime), |time| (time, TimeBasis::FileName));
    let etag = format!("{}-{}", file.len(), modified.0);
    Ok(ListedVersion { etag, size: file.len(), ..ListedVersion::new(name, time, time_basis) })
}

/// Returns what the order was inferred from, unless the names give it.
fn put_in_order(entries: &mut [ListedVersion], files: &HashMap<String, PathBuf>) -> Option<&'static str> {
    let numbers = |name: &str| {
        DIGITS.find_iter(name).map(|digits| digits.as_str().parse().unwrap_or(u128::MAX)).collect::<Vec<_>>()
    };
    entries.order_by_cached_key(|entry| (numbers(&entry.id), entry.id.clone()));
    let undated = entries.iter().filter(|entry| entry.time_basis == TimeBasis::FileTime).count();
    // The current version keeps its plain name.
    if undated <= 1 && entries.len() > undated {
        entries.order_by_key(|entry| (entry.time_basis == TimeBasis::FileTime, entry.time));
        let newest = entries.iter().map(|entry| entry.time).max()?;
        entries.last_mut()?.time = newest;
        return None;
    }
    if entries.windows(2).all(|pair| DIGITS.replace_all(&pair[0].id, "0") == DIGITS.replace_all(&pair[1].id, "0")) {
        return None;
    }
    let serials: HashMap<String, Option<u64>> =
        files.iter().map(|(name, path)| (name.clone(), serial_in(path))).collect();
    entries.order_by_key(|entry| entry.time);
    // File times that mostly agree with the serials were preserved from the bucket, and then show rollbacks too.
    let rises = entries
        .windows(2)
        .filter(|pair| pair[0].time + 999 < pair[1].time && serials[&pair[0].id] < serials[&pair[1].id])
        .count();
    if rises * 3 >= (entries.len() - 1) * 2 {
        return Some("their modification times");
    }
    entries.order_by_key(|entry| serials[&entry.id].unwrap_or(u64::MAX));
    Some("their serials")
}

fn serial_in(path: &Path) -> Option<u64> {
    static SERIAL: LazyLock<bytes::Regex> =
        LazyLock::new(|| bytes::Regex::new(r#"(?-u)"serial"\s*:\s*([0-9]+)"#).expect("a valid pattern"));
    let find = |limit: Option<u64>| {
        let mut text = Vec::new();
        std::io::Read::read_to_end(&mut decoded(&read_file(path, limit).ok()?[..]), &mut text).ok()?;
        str::from_utf8(SERIAL.captures_iter(&text).last()?.get(1)?.as_bytes()).ok()?.parse().ok()
    };
    // It is near the top as Terraform writes it, and at the end once the keys have been sorted.
    find(Some(256)).or_else(|| find(None))
}
