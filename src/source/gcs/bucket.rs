//! Lists a bucket's generations, and downloads one.

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use crc_fast::CrcAlgorithm;
use md5::Md5;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use url::Url;
use zeroize::Zeroizing;

use super::credentials::{GOOGLE, GoogleCredentials};
use super::generations::{Generation, Generations, LOCK_SUFFIX, STATE_SUFFIX};
use crate::error::hinted;
use crate::net::{Http, HttpAnswer, Network, Pages, Request, encoded, web_address};
use crate::source::capabilities::Capabilities;
use crate::source::endpoint::with_endpoints;
use crate::source::listing::{ListedVersion, Listing, ListingScope, ReadError, Selection, Source};
use crate::source::spec::{SourceSpec, variable};
use crate::source::token::secret_file;
use crate::terraform::MAX_STATE_BYTES;
use crate::terraform::backend::{Backend, path_from};

pub const CAPABILITIES: Capabilities = Capabilities {
    is_remote: true,
    has_locks: true,
    unlocks_by_version: true,
    blind_spot: Some(
        "Soft-deleted generations in Cloud Storage were not seen: they cannot be read until they are restored.",
    ),
    on_unknown_writers: "In Cloud Storage, a write has no known writer if it took no lock, or if that lock has expired.",
    ..Capabilities::FILES
};
/// No gzip stream unpacks to more than this many times its size.
const GZIP_RATIO: u64 = 1032;
const FIELDS: &str = "kind,nextPageToken,items(name,generation,size,timeCreated,timeDeleted,md5Hash)";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GenerationPage {
    kind: String,
    #[serde(default)]
    items: Vec<Generation>,
    next_page_token: Option<String>,
}

pub struct Bucket {
    spec: SourceSpec,
    http: Http,
    /// The URL of the bucket's objects.
    objects: Url,
    credentials: GoogleCredentials,
    customer_key: Option<Zeroizing<Vec<u8>>>,
}

impl Bucket {
    pub fn open(spec: &SourceSpec, network: Network, backend: Option<&Backend>) -> Result<Self> {
        let (bucket, _) = spec.location();
        if bucket.is_empty() {
            return Err(hinted(format!("{} names no bucket", spec.url), "write it as gs://BUCKET[/PREFIX]"));
        }
        let spec = with_endpoints(spec, GOOGLE.variables.iter().copied().find_map(variable))?;
        // The backend's setting includes the API's path.
        let server = spec.server().unwrap_or("https://storage.googleapis.com").trim_end_matches('/');
        let server = server.trim_end_matches("/b").trim_end_matches("/storage/v1");
        let objects = web_address(&format!("{server}/storage/v1/b/{}/o", encoded(bucket)), "the endpoint")?;
        let credentials = GoogleCredentials::find(&spec, backend, &objects, network)?;
        let customer_key = customer_key(&spec, backend)?;
        if customer_key.is_some() {
            GOOGLE.admit(&objects, spec.endpoint_named_by)?;
        }
        Ok(Self { spec, http: Http::new("Cloud Storage", network), objects, credentials, customer_key })
    }

    fn list_prefix(&self, prefix: &str) -> Result<Generations> {
        let (mut generations, mut token) = (Generations::default(), None::<String>);
        let mut pages = Pages::new(self.http.timeout);
        let cannot_list = |error: ReadError| anyhow!("cannot list {}: {error}", self.spec.url);
        loop {
            let page = self.http.with_retries(|| self.page(prefix, token.as_deref())).map_err(cannot_list)?;
            for item in page.items {
                if pages.is_new(&item.name, &item.generation) {
                    generations.push(item);
                }
            }
            token = page.next_page_token.filter(|token| !token.is_empty());
            let Some(token) = &token else { return Ok(generations) };
            pages.advance(token).map_err(|fault| cannot_list(fault.into()))?;
        }
    }

    fn page(&self, prefix: &str, token: Option<&str>) -> Result<GenerationPage, ReadError> {
        let mut url = self.objects.clone();
        url.query_pairs_mut().extend_pairs([("versions", "true"), ("prefix", prefix), ("fields", FIELDS)]);
        url.query_pairs_mut().extend_pairs(token.map(|token| ("pageToken", token)));
        let answer = self.http.send(&self.credentials.authorise(Request::get(url))?)?;
        match answer.status {
            // An empty listing has no items, so only its kind tells it from any other JSON.
            200 => serde_json::from_slice(&answer.body)
                .ok()
                .filter(|page: &GenerationPage| page.kind == "storage#objects")
                .ok_or_else(|| {
                    ReadError::Failed(
                        "the answer is not a listing of Cloud Storage; check the endpoint and any proxy".into(),
                    )
                }),
            404 => Err(ReadError::Fatal("the bucket does not exist; check its name and the endpoint".into())),
            _ => Err(self.refusal(&answer, "storage.objects.list")),
        }
    }

    fn download(
        &self,
        key: &str,
        entry: &ListedVersion,
        part: Option<u64>,
        with_key: bool,
    ) -> Result<HttpAnswer, ReadError> {
        let url = format!("{}/{}?alt=media&generation={}", self.objects, encoded(key), encoded(&entry.id));
        let mut request = self.credentials.authorise(Request::get(web_address(&url, "the object's address")?))?;
        if let Some(length) = part {
            request = request.with("range", format!("bytes=0-{}", length - 1));
        }
        if let Some(key) = self.customer_key.as_ref().filter(|_| with_key) {
            request = request
                .with("x-goog-encryption-algorithm", "AES256")
                .with_secret("x-goog-encryption-key", BASE64_STANDARD.encode(key))
                .with("x-goog-encryption-key-sha256", BASE64_STANDARD.encode(Sha256::digest(key)));
        }
        let incoming = self.http.open(&request)?;
        let size = if is_gzip(&incoming.head) { entry.size.saturating_mul(GZIP_RATIO) } else { entry.size };
        Ok(incoming.download(part.unwrap_or(size.min(MAX_STATE_BYTES) + 1))?)
    }

    /// `permission` is the IAM permission that the request needs.
    fn refusal(&self, answer: &HttpAnswer, permission: &str) -> ReadError {
        let text = String::from_utf8_lossy(&answer.body).to_lowercase();
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let origin = self.credentials.origin();
        if let (401 | 403, Some(withheld)) = (answer.status, &self.credentials.withheld) {
            return ReadError::Fatal(withheld.to_string());
        }
        match answer.status {
            404 if text.trim().is_empty() || mentions(&["<html", "<!doctype html"]) => {
                ReadError::not_from("Cloud Storage", 404)
            }
            404 => ReadError::Missing,
            401 => ReadError::Fatal(format!(
                "Cloud Storage rejected the credentials ({origin}); renew them, for example with \
                 `gcloud auth application-default login`"
            )),
            400 | 403 if mentions(&["customerencryption", "customer-supplied", "provided encryption key"]) => {
                let name = key_variable(&self.spec);
                ReadError::Denied(format!(
                    "it is encrypted with a customer key; set {name} to the key it was written with"
                ))
            }
            400 | 403 if mentions(&["cloud kms"]) => ReadError::Denied(
                "its Cloud KMS key cannot be used; enable the key, and let the bucket's service agent decrypt with it"
                    .into(),
            ),
            400 if mentions(&["requester pays"]) => {
                ReadError::Fatal("it is a Requester Pays bucket, which tfhist cannot read in Cloud Storage".into())
            }
            403 => ReadError::Denied(format!(
                "access denied ({origin}): it needs {permission} on the bucket, which roles/storage.objectViewer has"
            )),
            status => {
                ReadError::Failed(format!("Cloud Storage answered {status}; check the bucket's name and the endpoint"))
            }
        }
    }
}

fn key_variable(spec: &SourceSpec) -> &str {
    spec.sse_customer_key_env.as_deref().unwrap_or("GOOGLE_ENCRYPTION_KEY")
}

/// As in the backend, the setting is the key or the path of a file that holds it.
fn customer_key(spec: &SourceSpec, backend: Option<&Backend>) -> Result<Option<Zeroizing<Vec<u8>>>> {
    let name = key_variable(spec);
    let Some(setting) = backend.and_then(|backend| backend.setting("encryption_key")).or_else(|| variable(name)) else {
        return Ok(None);
    };
    let path = path_from(spec.base_folder(), &setting);
    let text = secret_file(&path).unwrap_or(Zeroizing::new(setting));
    match BASE64_STANDARD.decode(text.trim()) {
        Ok(key) if key.len() == 32 => Ok(Some(Zeroizing::new(key))),
        _ => Err(hinted(format!("{name} is not 32 bytes in base64"), "set it to the backend's encryption_key")),
    }
}

/// A key's own listing must include its lock, whose name has another ending.
fn with_lock(path: &str) -> &str {
    path.strip_suffix(STATE_SUFFIX).unwrap_or(path)
}

/// Whether it was stored with gzip, and so is larger than the listing says.
fn is_gzip(answer: &HttpAnswer) -> bool {
    answer.header("x-goog-stored-content-encoding") == Some("gzip")
}

/// `part` is the length that was asked for, if that is not the whole.
fn check(answer: &HttpAnswer, entry: &ListedVersion, part: Option<u64>) -> Result<(), ReadError> {
    if answer.header("x-goog-generation").is_some_and(|generation| generation != entry.id) {
        return Err(ReadError::WRONG_VERSION);
    }
    // The size and the checksums are of the compressed bytes, and gzip has checked its own.
    if is_gzip(answer) {
        return Ok(());
    }
    if answer.body.len() as u64 != part.unwrap_or(entry.size) {
        return Err(ReadError::WRONG_SIZE);
    }
    if part.is_some() {
        return if answer.is_part_of(entry.size) { Ok(()) } else { Err(ReadError::WRONG_SIZE) };
    }
    let hashes = answer.headers.get_all("x-goog-hash").into_iter().filter_map(|value| value.to_str().ok());
    let crc = hashes.flat_map(|value| value.split(',')).find_map(|hash| hash.trim().strip_prefix("crc32c="));
    let is_intact = if !entry.etag.is_empty() {
        hex::encode(Md5::digest(&answer.body)) == entry.etag
    } else if let Some(crc) = crc {
        let own = crc_fast::checksum(CrcAlgorithm::Crc32Iscsi, &answer.body) as u32;
        BASE64_STANDARD.encode(own.to_be_bytes()) == crc
    } else {
        true
    };
    if is_intact { Ok(()) } else { Err(ReadError::WRONG_CHECKSUM) }
}

impl Source for Bucket {
    fn capabilities(&self) -> &'static Capabilities {
        &CAPABILITIES
    }

    fn list(&self) -> Result<Listing> {
        let (bucket, path) = self.spec.location();
        let workspaces = self.spec.workspace_key_prefix.as_deref();
        let prefix = workspaces.unwrap_or(with_lock(path));
        let generations = self.list_prefix(prefix)?;
        let (root, mut scope) = (format!("gs://{bucket}/"), ListingScope::default());
        scope.add(format!("{root}{prefix}"), generations.keys());
        let selection = match Selection::of(path, generations.keys()) {
            Selection::Prefix(_) if path.ends_with(STATE_SUFFIX) => Selection::Key(path.to_owned()),
            selection => selection,
        };
        let is_workspace = |key: &str| {
            let name = workspaces.and_then(|prefix| key.strip_prefix(prefix)?.strip_suffix(STATE_SUFFIX));
            name.is_some_and(|name| !name.contains('/'))
        };
        let mut keys =
            generations.into_keys(&root, |key| self.spec.admits(key) && (selection.has(key) || is_workspace(key)));
        keys.iter_mut().for_each(|listed| listed.is_certain |= selection.is_key());
        Ok(Listing { keys, scope: Some(scope), ..Listing::default() })
    }

    fn versions_of(&self, key: &str) -> Result<Vec<ListedVersion>> {
        let listed = self.list_prefix(with_lock(key))?.into_keys("", |other| other == key).pop();
        Ok(listed.map(|listed| listed.entries).unwrap_or_default())
    }

    fn read(&self, key: &str, entry: &ListedVersion, limit: Option<u64>) -> Result<Vec<u8>, ReadError> {
        let part = limit.filter(|limit| *limit < entry.size);
        // The backend never encrypts a lock, and one history can hold states with the key and without.
        let with_key = self.customer_key.is_some() && !key.ends_with(LOCK_SUFFIX);
        self.http.with_retries(|| {
            let mut answer = self.download(key, entry, part, with_key)?;
            if with_key && answer.status == 400 {
                answer = self.download(key, entry, part, false)?;
            }
            if !answer.is_success() {
                return Err(self.refusal(&answer, "storage.objects.get"));
            }
            check(&answer, entry, part)?;
            Ok(answer.body)
        })
    }

    fn spec(&self) -> &SourceSpec {
        &self.spec
    }
}
