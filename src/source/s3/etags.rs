//! Checks a download against an ETag that looks like an MD5.
//!
//! On S3 such an ETag is the body's MD5, unless a KMS or customer key encrypted it. On some other servers it only looks
//! like one. So a mismatch is either a wrong download or such a server, and other versions tell which: if any of them
//! matches its ETag, the download is wrong, however often it comes. If none does and the same body has come twice, it is
//! accepted with a warning. It then stays in doubt, and the next ingest reads it once more.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashSet;
use md5::{Digest, Md5};

use crate::sentence::{Text, text};
use crate::source::listing::{Listed, ListedVersion, ReadError};
use crate::text::count;

const SAMPLES: usize = 4;
const MAX_SAMPLE_BYTES: u64 = 64 << 20;

pub type Md5Digest = [u8; 16];

/// What one server's ETags have turned out to be.
#[derive(Default)]
pub struct Etags {
    has_matched: AtomicBool,
    /// Versions by which to test the server, with their keys.
    samples: Mutex<Vec<(String, ListedVersion)>>,
    /// The keys and ids of the versions that were accepted without a match.
    in_doubt: Mutex<HashSet<(String, String)>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn listed_md5(entry: &ListedVersion) -> Option<Md5Digest> {
    let mut digest = Md5Digest::default();
    hex::decode_to_slice(&entry.etag, &mut digest).ok().map(|()| digest)
}

impl Etags {
    pub fn choose_samples(&self, keys: &[Listed]) {
        let all = keys.iter().flat_map(|listed| listed.entries.iter().map(|entry| (&listed.key, entry)));
        let fitting =
            all.filter(|(_, entry)| listed_md5(entry).is_some() && (1..=MAX_SAMPLE_BYTES).contains(&entry.size));
        *lock(&self.samples) = fitting.take(SAMPLES).map(|(key, entry)| (key.clone(), entry.clone())).collect();
    }

    pub fn is_in_doubt(&self, key: &str, entry: &ListedVersion) -> bool {
        lock(&self.in_doubt).contains(&(key.to_owned(), entry.id.clone()))
    }

    pub fn warning(&self) -> Option<Text> {
        let number = lock(&self.in_doubt).len();
        (number > 0).then(|| {
            text!(
                "{downloads} did not match the MD5 in the listing, and nor did any other that was tried. Either this server's ETags \
                 are no checksums, or a proxy alters every download. The bytes are kept, and are read once more by the next \
                 ingest; to be sure, run `tfhist verify --source` from another network",
                downloads = count(number, "download")
            )
        })
    }

    /// `last_digest` is kept from one attempt at this version to the next. `download` reads another version unchecked.
    pub fn check(
        &self,
        key: &str,
        entry: &ListedVersion,
        bytes: &[u8],
        last_digest: &mut Option<Md5Digest>,
        download: impl Fn(&str, &ListedVersion) -> Result<Vec<u8>, ReadError>,
    ) -> Result<(), ReadError> {
        let Some(listed) = listed_md5(entry) else { return Ok(()) };
        let digest: Md5Digest = Md5::digest(bytes).into();
        if digest == listed {
            self.has_matched.store(true, Ordering::Relaxed);
            return Ok(());
        }
        let came_twice = last_digest.replace(digest) == Some(digest);
        let is_first_doubt = lock(&self.in_doubt).is_empty();
        if is_first_doubt && !came_twice {
            return Err(ReadError::WRONG_CHECKSUM);
        }
        self.test_server(download)?;
        if self.has_matched.load(Ordering::Relaxed) {
            return Err(ReadError::WRONG_CHECKSUM);
        }
        lock(&self.in_doubt).insert((key.to_owned(), entry.id.clone()));
        Ok(())
    }

    /// Each sample is read once. Other threads wait for the result.
    fn test_server(
        &self,
        download: impl Fn(&str, &ListedVersion) -> Result<Vec<u8>, ReadError>,
    ) -> Result<(), ReadError> {
        let mut samples = lock(&self.samples);
        while let Some((key, entry)) = samples.last().filter(|_| !self.has_matched.load(Ordering::Relaxed)) {
            match download(key, entry) {
                Ok(bytes) if Some(Md5::digest(&bytes).into()) == listed_md5(entry) => {
                    self.has_matched.store(true, Ordering::Relaxed);
                }
                Err(error @ ReadError::Fatal(_)) => return Err(error),
                Ok(_) | Err(_) => {}
            }
            samples.pop();
        }
        Ok(())
    }
}
