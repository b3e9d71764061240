//! Lists a container's blobs, and downloads a state from any version or snapshot that has its content.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;
use md5::{Digest, Md5};
use url::{Host, Url};

use super::credentials::AzureCredentials;
use super::history::{BlobHistory, fold};
use super::page::{BlobForm, BlobItem, BlobPage};
use super::settings::{Cloud, Settings};
use crate::error::hinted;
use crate::net::{Http, HttpAnswer, Network, Pages, Request, encoded, web_address};
use crate::source::capabilities::{Capabilities, Recognition};
use crate::source::endpoint::with_endpoints;
use crate::source::listing::{Listed, ListedVersion, Listing, ListingScope, ReadError, Selection, Source};
use crate::source::spec::{SourceSpec, variable};
use crate::terraform::backend::Backend;

pub const CAPABILITIES: Capabilities = Capabilities {
    is_remote: true,
    is_versioned: true,
    has_locks: true,
    may_lock_in_dynamodb: false,
    unlocks_by_version: false,
    names_writers: true,
    recognition: Recognition::Checksum,
    blind_spot: Some(
        "Azure does not record that a blob was deleted, so a deletion that was undone between two ingests can be missed. \
         Soft-deleted versions and snapshots were not seen.",
    ),
    on_unknown_writers: "In Azure, a write has no known writer if it took no lock, or if the version or snapshot before it is gone.",
};
/// An account with a hierarchical namespace has no versions, and may have no snapshots.
const INCLUSIONS: [&str; 3] = ["versions,snapshots,metadata", "snapshots,metadata", "metadata"];
const GIVE_ENDPOINT: &str = "give the account's blob endpoint with --endpoint";

type Blobs = BTreeMap<String, Vec<BlobItem>>;

pub struct Container {
    spec: SourceSpec,
    http: Http,
    /// Its URL in tfhist, with the last slash.
    root: String,
    /// A key or a prefix.
    path: String,
    address: Url,
    /// Whether the backend asks Resource Manager for the address, as an account in an Azure DNS zone needs.
    may_be_elsewhere: bool,
    credentials: AzureCredentials,
    /// For each key that has been listed, where each of its contents is.
    places: Mutex<HashMap<String, HashMap<String, BlobForm>>>,
}

impl Container {
    pub fn open(spec: &SourceSpec, network: Network, backend: Option<&Backend>) -> Result<Self> {
        let (account, rest) = spec.location();
        let (container, path) = rest.split_once('/').unwrap_or((rest, ""));
        // The account's name becomes part of a host's. The URL is not quoted, since one pasted from the portal has a token.
        let is_account = !account.is_empty() && account.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if rest.contains("sig=") {
            return Err(hinted(
                "this az:// URL holds a SAS token, which would be stored",
                "give the token in ARM_SAS_TOKEN",
            ));
        }
        if !is_account || container.is_empty() {
            let cause = "this az:// URL does not name a storage account and a container";
            return Err(hinted(cause, "write it as az://ACCOUNT/CONTAINER[/KEY]"));
        }
        let cloud = match metadata_host(backend).map(|host| Cloud::of_metadata_host(&host)) {
            // In the public cloud, an account of that name is somebody else's, and must not get these credentials.
            Some(None) if spec.server().is_none() => {
                let cause = "metadata_host names a private cloud, and tfhist does not ask it where the account is";
                return Err(hinted(cause, GIVE_ENDPOINT));
            }
            Some(cloud) => cloud,
            None => variable("ARM_ENVIRONMENT").map(|name| Cloud::named(&name)),
        };
        let spec = with_endpoints(spec, cloud.and_then(|cloud| cloud.endpoint(account)))?;
        let server =
            web_address(&spec.server().map_or_else(|| Cloud::usual_endpoint(account), str::to_owned), "the endpoint")?;
        // An emulator has the account in its path, and the service has it in its host name.
        let is_bare_host = !matches!(server.host(), Some(Host::Domain(name)) if name.contains('.'));
        let mut address = server.clone();
        let base = if is_bare_host && server.path() == "/" { account } else { server.path().trim_matches('/') };
        address.set_path(format!("{base}/{}", encoded(container)).trim_start_matches('/'));
        let settings = Settings { backend, folder: spec.base_folder() };
        Ok(Self {
            http: Http::new("Azure Storage", network),
            may_be_elsewhere: settings.switch("lookup_blob_endpoint") == Some(true),
            root: format!("az://{account}/{container}/"),
            path: path.to_owned(),
            credentials: AzureCredentials::find(account, &settings, &address, spec.endpoint_named_by, network)?,
            address,
            places: Mutex::default(),
            spec,
        })
    }

    fn list_prefix(&self, prefix: &str) -> Result<Blobs, ReadError> {
        let (mut blobs, mut pages, mut marker) = (Blobs::new(), Pages::new(self.http.timeout), None::<String>);
        let mut inclusions = &INCLUSIONS[..];
        loop {
            let Some(page) = self.http.with_retries(|| self.page(prefix, inclusions, marker.as_deref()))? else {
                inclusions = &inclusions[1..];
                continue;
            };
            for (name, item) in page.items {
                if pages.is_new(&name, &item.form.label()) {
                    blobs.entry(name).or_default().push(item);
                }
            }
            marker = page.next_marker;
            let Some(marker) = &marker else { return Ok(blobs) };
            pages.advance(marker)?;
        }
    }

    /// `None` if the account lacks something in the first of `inclusions`, and there is another to try.
    fn page(&self, prefix: &str, inclusions: &[&str], marker: Option<&str>) -> Result<Option<BlobPage>, ReadError> {
        let mut query = format!("restype=container&comp=list&include={}", encoded(inclusions[0]));
        for (name, value) in [("prefix", prefix), ("marker", marker.unwrap_or_default())] {
            if !value.is_empty() {
                query += &format!("&{name}={}", encoded(value));
            }
        }
        let mut url = self.address.clone();
        url.set_query(Some(&query));
        let answer = self.http.send(&self.credentials.authorise(Request::get(url))?)?;
        let code = error_code(&answer);
        let is_unsupported = code.contains("NotSupported")
            || code.contains("NotYetSupported")
            || code.contains("InvalidQueryParameterValue");
        match answer.status {
            200 => BlobPage::parse(&answer.body).map(Some).ok_or_else(|| {
                ReadError::Failed(
                    "the answer is not a listing of Azure Storage; check the endpoint and any proxy".into(),
                )
            }),
            400 | 409 if is_unsupported && inclusions.len() > 1 && marker.is_none() => Ok(None),
            404 => Err(ReadError::Fatal(
                "the container does not exist; check its name, the account and the endpoint".into(),
            )),
            _ => Err(self.refusal(&answer)),
        }
    }

    /// Also notes where its contents are.
    fn listed(&self, key: String, items: Vec<BlobItem>) -> Listed {
        let url = format!("{}{key}", self.root);
        let warning = items.iter().all(|item| item.form == BlobForm::Base).then(|| {
            format!(
                "{url} has no versions and no snapshots, so each ingest keeps one snapshot and writes between ingests are \
                 lost; turn on the account's blob versioning, or set `snapshot = true` in the backend"
            )
        });
        let history = fold(items);
        let mut places = HashMap::default();
        for (etag, form) in history.places {
            places.entry(etag).or_insert(form);
        }
        self.places.lock().unwrap_or_else(PoisonError::into_inner).insert(key.clone(), places);
        let is_certain = key.ends_with(".tfstate") || key.contains(".tfstateenv:") || !history.locks.is_empty();
        let BlobHistory { entries, locks, refuted_deletions, .. } = history;
        Listed { url, key, entries, refuted_deletions, locks, is_certain, warning, ..Listed::default() }
    }

    fn list_key(&self, key: &str) -> Result<Listed, ReadError> {
        let items = self.list_prefix(key)?.remove(key).unwrap_or_default();
        Ok(self.listed(key.to_owned(), items))
    }

    fn place_of(&self, key: &str, entry: &ListedVersion) -> Result<BlobForm, ReadError> {
        let places = || self.places.lock().unwrap_or_else(PoisonError::into_inner);
        if !places().contains_key(key) {
            self.list_key(key)?;
        }
        places().get(key).and_then(|places| places.get(&entry.etag)).cloned().ok_or(ReadError::Missing)
    }

    fn download(
        &self,
        key: &str,
        form: &BlobForm,
        entry: &ListedVersion,
        part: Option<u64>,
    ) -> Result<Vec<u8>, ReadError> {
        let name: Vec<String> = key.split('/').map(encoded).collect();
        let mut url = self.address.clone();
        url.set_path(&format!("{}/{}", self.address.path(), name.join("/")));
        match form {
            BlobForm::Version(id) => url.set_query(Some(&format!("versionid={}", encoded(id)))),
            BlobForm::Snapshot(id) => url.set_query(Some(&format!("snapshot={}", encoded(id)))),
            BlobForm::Base => {}
        }
        let mut request = Request::get(url);
        if let Some(length) = part {
            request = request.with("x-ms-range", format!("bytes=0-{}", length - 1));
        }
        let incoming = self.http.open(&self.credentials.authorise(request)?)?;
        let answer = incoming.download(part.unwrap_or(entry.size.saturating_add(1)))?;
        if !answer.is_success() {
            return Err(self.refusal(&answer));
        }
        let has_md5 = hex::decode(&entry.etag).is_ok() && part.is_none();
        let sent_md5 = answer.header("content-md5").and_then(|hash| BASE64_STANDARD.decode(hash).ok());
        if *form == BlobForm::Base && has_md5 && sent_md5.is_some_and(|sent| hex::encode(sent) != entry.etag) {
            // It has been written since it was listed.
            return Err(ReadError::Missing);
        }
        if answer.body.len() as u64 != part.unwrap_or(entry.size) || (part.is_some() && !answer.is_part_of(entry.size))
        {
            return Err(ReadError::WRONG_SIZE);
        }
        if has_md5 && hex::encode(Md5::digest(&answer.body)) != entry.etag {
            return Err(ReadError::WRONG_CHECKSUM);
        }
        Ok(answer.body)
    }

    fn refusal(&self, answer: &HttpAnswer) -> ReadError {
        match (answer.status, error_code(answer)) {
            (404, "") => ReadError::not_from("Azure", 404),
            (404, _) => ReadError::Missing,
            (_, "BlobArchived" | "BlobBeingRehydrated") => ReadError::Archived,
            (_, "BlobUsesCustomerSpecifiedEncryption") => ReadError::Denied(
                "it is encrypted with a customer-provided key, which tfhist cannot send to Azure".into(),
            ),
            (_, "KeyBasedAuthenticationNotPermitted") => ReadError::Fatal(
                "the account accepts only Entra tokens; unset ARM_ACCESS_KEY and ARM_SAS_TOKEN, and run `az login`"
                    .into(),
            ),
            (_, "AuthorizationFailure" | "AuthorizationSourceIPMismatch") => ReadError::Fatal(format!(
                "{}. If that is right, check that the account's firewall lets this machine in",
                self.credentials.when_rejected()
            )),
            (401, _) | (_, "AuthenticationFailed" | "InvalidAuthenticationInfo") => {
                ReadError::Fatal(self.credentials.when_rejected().into())
            }
            (403, _) => ReadError::Denied(self.credentials.when_denied().into()),
            (status, code) => {
                let answered = format!("{status} {code}");
                ReadError::Failed(format!(
                    "Azure Storage answered {}; check the URL and the endpoint",
                    answered.trim_end()
                ))
            }
        }
    }
}

/// The message is never used, because it can quote a signature.
fn error_code(answer: &HttpAnswer) -> &str {
    let in_body = || str::from_utf8(&answer.body).ok()?.split_once("<Code>")?.1.split_once('<').map(|(code, _)| code);
    let is_code = |code: &&str| code.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if answer.is_success() {
        ""
    } else {
        answer.header("x-ms-error-code").or_else(in_body).filter(is_code).unwrap_or_default()
    }
}

impl Source for Container {
    fn capabilities(&self) -> &'static Capabilities {
        &CAPABILITIES
    }

    fn list(&self) -> Result<Listing> {
        let path = &self.path;
        let blobs = self.list_prefix(path).map_err(|error| {
            let cause = format!("cannot list {}: {error}", self.spec.url);
            if self.may_be_elsewhere && error.is_worth_a_retry() {
                hinted(cause, format!("tfhist does not follow lookup_blob_endpoint, so {GIVE_ENDPOINT}"))
            } else {
                anyhow!(cause)
            }
        })?;
        let mut scope = ListingScope::default();
        scope.add(format!("{}{path}", self.root), blobs.keys().map(String::as_str));
        let workspaces = self.spec.workspace_key_prefix.as_ref().map(|mark| format!("{path}{mark}"));
        let selection = match workspaces {
            Some(_) => Selection::Key(path.clone()),
            None => Selection::of(path, blobs.keys().map(String::as_str)),
        };
        let mut keys = Vec::new();
        for (key, items) in blobs {
            let is_workspace = workspaces.as_ref().is_some_and(|start| key.starts_with(start));
            if !self.spec.admits(&key) || !(selection.has(&key) || is_workspace) {
                continue;
            }
            let listed = self.listed(key, items);
            keys.push(Listed { is_certain: listed.is_certain || selection.is_key(), ..listed });
        }
        Ok(Listing { keys, scope: Some(scope), ..Listing::default() })
    }

    fn versions_of(&self, key: &str) -> Result<Vec<ListedVersion>> {
        Ok(self.list_key(key).map_err(|error| anyhow!("cannot list {}{key}: {error}", self.root))?.entries)
    }

    fn read(&self, key: &str, entry: &ListedVersion, limit: Option<u64>) -> Result<Vec<u8>, ReadError> {
        let (form, part) = (self.place_of(key, entry)?, limit.filter(|limit| *limit < entry.size));
        self.http.with_retries(|| self.download(key, &form, entry, part))
    }

    fn spec(&self) -> &SourceSpec {
        &self.spec
    }
}

fn metadata_host(backend: Option<&Backend>) -> Option<String> {
    let in_backend = backend.and_then(|backend| backend.setting("metadata_host"));
    in_backend.or_else(|| variable("ARM_METADATA_HOSTNAME")).or_else(|| variable("ARM_METADATA_HOST"))
}
