//! Tells which stored version each entry of a listing is.

use foldhash::{HashMap, HashSet};
use sha2::Digest;

use crate::source::{Keeping, ListedVersion, Recognition, Source, TimeBasis};
use crate::store::{Sha256, Version};

/// For each entry, the index of the stored version that it is.
pub fn find_stored(
    stored: &[Version],
    source: &dyn Source,
    key: &str,
    entries: &[ListedVersion],
) -> Vec<Option<usize>> {
    let mut finder = Recogniser::new(stored, source, key, entries);
    let mut found = Vec::new();
    for entry in entries {
        let index = match source.capabilities().recognition {
            Recognition::Id => finder.by_id(entry),
            Recognition::Checksum => finder.by_content(entry),
            // Where a shallow clone ends, nothing says what came before.
            Recognition::Commit if entry.claim.is_none() => finder.by_content(entry),
            Recognition::Commit => finder.by_id(entry).or_else(|| finder.unlisted_alike(entry).next()),
            Recognition::File => finder.by_file(entry),
            Recognition::Bytes => finder.by_bytes(entry),
        };
        if let Some(index) = index {
            finder.is_taken[index] = true;
            finder.next = index + 1;
        }
        found.push(index);
    }
    found
}

struct Recogniser<'a> {
    stored: &'a [Version],
    source: &'a dyn Source,
    key: &'a str,
    listed_ids: HashSet<&'a str>,
    by_id: HashMap<&'a str, Vec<usize>>,
    by_etag: HashMap<&'a str, Vec<usize>>,
    by_second: HashMap<i64, Vec<usize>>,
    is_taken: Vec<bool>,
    /// The index after that of the last version found.
    next: usize,
}

impl<'a> Recogniser<'a> {
    fn new(stored: &'a [Version], source: &'a dyn Source, key: &'a str, entries: &'a [ListedVersion]) -> Self {
        let mut finder = Self {
            stored,
            source,
            key,
            listed_ids: HashSet::default(),
            by_id: HashMap::default(),
            by_etag: HashMap::default(),
            by_second: HashMap::default(),
            is_taken: vec![false; stored.len()],
            next: 0,
        };
        let recognition = source.capabilities().recognition;
        let has_changing_ids = matches!(recognition, Recognition::Checksum | Recognition::Commit);
        if has_changing_ids {
            finder.listed_ids.extend(entries.iter().map(|entry| entry.id.as_str()));
        }
        for (index, version) in stored.iter().enumerate() {
            finder.by_id.entry(&version.id).or_default().push(index);
            if has_changing_ids {
                finder.by_etag.entry(&version.etag).or_default().push(index);
            } else if recognition == Recognition::File {
                finder.by_second.entry(version.time.whole_seconds().0).or_default().push(index);
            }
        }
        finder
    }

    fn untaken(&self, indexes: Option<&'a Vec<usize>>) -> impl Iterator<Item = usize> {
        indexes.into_iter().flatten().copied().filter(|index| !self.is_taken[*index])
    }

    fn namesakes(&'a self, entry: &ListedVersion) -> impl Iterator<Item = usize> {
        self.untaken(self.by_id.get(entry.id.as_str()))
    }

    fn by_id(&self, entry: &ListedVersion) -> Option<usize> {
        // What is overwritten in place can have the id of what it replaced.
        let is_same_write = |version: &Version| {
            version.etag == entry.etag && version.time.whole_seconds() == entry.time.whole_seconds()
        };
        self.namesakes(entry)
            .find(|index| entry.keeping != Keeping::UntilOverwritten || is_same_write(&self.stored[*index]))
    }

    /// The versions with the entry's checksum that follow the last one found, and whose own ids the listing lacks.
    fn unlisted_alike(&'a self, entry: &ListedVersion) -> impl Iterator<Item = usize> {
        let is_unlisted = |index: &usize| !self.listed_ids.contains(self.stored[*index].id.as_str());
        self.untaken(self.by_etag.get(entry.etag.as_str())).filter(|index| *index >= self.next).filter(is_unlisted)
    }

    /// Content that had been replaced by the entry's time has come back, and is a version of its own.
    fn by_content(&self, entry: &ListedVersion) -> Option<usize> {
        let known = self.namesakes(entry).next();
        if known.is_some() || entry.is_delete_marker {
            return known;
        }
        let was_replaced = |index: usize| self.stored.get(index + 1).is_some_and(|next| next.time <= entry.time);
        if let Some(index) = self.unlisted_alike(entry).find(|index| !was_replaced(*index)) {
            return Some(index);
        }
        // An etag that is no checksum can change while the content stays.
        let current = self.stored.iter().rposition(|version| version.time <= entry.time)?;
        let version = &self.stored[current];
        let is_alike =
            version.size == entry.size && current >= self.next && !self.listed_ids.contains(version.id.as_str());
        (is_alike && version.sha256.is_some() && version.sha256 == self.digest(entry)).then_some(current)
    }

    /// Copying changes a file's time, and rclone renames a version once it is no longer current.
    fn by_file(&self, entry: &ListedVersion) -> Option<usize> {
        let stored = self.stored;
        let is_untouched = |index: &usize| stored[*index].etag == entry.etag || stored[*index].sha256.is_none();
        if let Some(index) = self.namesakes(entry).find(is_untouched) {
            return Some(index);
        }
        let mut alike: Vec<usize> = self.namesakes(entry).collect();
        if entry.time_basis == TimeBasis::FileName {
            alike.extend(self.untaken(self.by_second.get(&entry.time.whole_seconds().0)));
        }
        alike.retain(|index| stored[*index].size == entry.size);
        let sha256 = alike.first().and_then(|_| self.digest(entry))?;
        alike.into_iter().find(|index| stored[*index].sha256 == Some(sha256))
    }

    fn by_bytes(&self, entry: &ListedVersion) -> Option<usize> {
        self.stored.iter().position(|version| version.etag == entry.etag).or_else(|| {
            let current = self.stored.iter().rposition(|version| version.time <= entry.time)?;
            (self.stored[current].sha256 == self.digest(entry)).then_some(current)
        })
    }

    fn digest(&self, entry: &ListedVersion) -> Option<Sha256> {
        Some(sha2::Sha256::digest(self.source.read(self.key, entry, None).ok()?).into())
    }
}
