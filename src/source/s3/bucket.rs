//! A versioned S3 bucket. The only requests made are ListObjectVersions, GetObject and HeadBucket.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use aws_sdk_s3::Client;
use aws_sdk_s3::config::{Credentials, Region};
use aws_sdk_s3::types::{EncodingType, RequestPayer};
use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};

use super::address::bucket_and_path;
use super::client::{S3Setback, connect, endpoint_in_environment, fault};
use super::download::{Extent, ObjectBody, download};
use super::etags::Etags;
use super::listing::BucketListing;
use super::page::{MarkerOrder, entries};
use crate::error::hinted;
use crate::net::{Guard, Network, Pages, with_retries};
use crate::sentence::Text;
use crate::source::aws::Session;
use crate::source::capabilities::Capabilities;
use crate::source::endpoint::with_endpoints;
use crate::source::listing::{Keeping, Listed, ListedVersion, Listing, ListingScope, ReadError, Selection, Source};
use crate::source::spec::{SourceSpec, variable};
use crate::terraform::backend::Backend;

pub const CAPABILITIES: Capabilities =
    Capabilities { is_remote: true, has_locks: true, may_lock_in_dynamodb: true, ..Capabilities::FILES };
const MAX_REDIRECTS: u32 = 3;
const NEEDS_CUSTOMER_KEY: &str =
    "it is encrypted with a customer key (SSE-C); set AWS_SSE_CUSTOMER_KEY to the key it was written with";

pub struct S3 {
    spec: SourceSpec,
    bucket: String,
    /// A key or a prefix.
    path: String,
    /// An SSE-C key and its MD5, both in base64.
    customer_key: Option<(String, String)>,
    /// Whether the last object needed it. One history can hold both kinds.
    sends_customer_key: AtomicBool,
    etags: Etags,
    timeout: Duration,
    client: Mutex<Client>,
    session: Session,
}

impl S3 {
    pub fn open(spec: &SourceSpec, network: Network, backend: Option<&Backend>) -> Result<Self> {
        let (bucket, path) = bucket_and_path(spec)?;
        let spec = with_endpoints(spec, endpoint_in_environment())?;
        let setting = |name| backend.and_then(|backend| backend.setting(name));
        // A profile that the user asked for outranks the backend's keys.
        let keys = setting("access_key").zip(setting("secret_key")).filter(|_| spec.profile == setting("profile"));
        let credentials = keys.map(|(id, secret)| Credentials::new(id, secret, setting("token"), None, "backend"));
        let key_variable = spec.sse_customer_key_env.as_deref().unwrap_or("AWS_SSE_CUSTOMER_KEY");
        let with_digest = |key: String| match BASE64_STANDARD.decode(key.trim()) {
            Ok(raw) if raw.len() == 32 => Ok((key.trim().to_owned(), BASE64_STANDARD.encode(Md5::digest(raw)))),
            _ => Err(hinted(
                format!("{key_variable} is not 32 bytes in base64"),
                "set it to the backend's sse_customer_key",
            )),
        };
        let customer_key =
            setting("sse_customer_key").or_else(|| variable(key_variable)).map(with_digest).transpose()?;
        // Any region will do: S3 names the right one.
        let session = Session::open(&spec, credentials, network)?;
        Ok(Self {
            client: Mutex::new(connect(&spec, &session)),
            bucket: bucket.to_owned(),
            path: path.to_owned(),
            sends_customer_key: AtomicBool::new(customer_key.is_some()),
            customer_key,
            etags: Etags::default(),
            timeout: network.timeout,
            spec,
            session,
        })
    }

    fn client(&self) -> Client {
        self.client.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn payer(&self) -> Option<RequestPayer> {
        self.spec.requester_pays.then_some(RequestPayer::Requester)
    }

    /// Repeats `attempt` through passing faults, and follows the bucket to its region.
    fn request<T>(&self, mut attempt: impl FnMut(Client) -> Result<T, S3Setback>) -> Result<T, ReadError> {
        with_retries(self.timeout, || {
            self.session.credentials().map_err(ReadError::Fatal)?;
            for _ in 0..MAX_REDIRECTS {
                let region = match attempt(self.client()) {
                    Ok(value) => return Ok(value),
                    Err(S3Setback::Elsewhere(region)) => region.or_else(|| self.ask_region()),
                    Err(S3Setback::UnknownHost) => return Err(self.unknown_host()),
                    Err(S3Setback::CustomerKey) => return Err(ReadError::Denied(NEEDS_CUSTOMER_KEY.into())),
                    Err(S3Setback::Other(error)) => return Err(error),
                };
                let Some(region) = region else { break };
                let config = self.client().config().to_builder().region(Region::new(region)).build();
                *self.client.lock().unwrap_or_else(PoisonError::into_inner) = Client::from_conf(config);
            }
            Err(ReadError::Fatal("the bucket is in another region; name it with --region".into()))
        })
    }

    fn unknown_host(&self) -> ReadError {
        let server = self.spec.server().unwrap_or("AWS");
        let hint = match (self.spec.server(), self.spec.use_path_style) {
            (Some(_), Some(false)) => {
                format!("it is asked for with `{}.` before it, so try use_path_style", self.bucket)
            }
            (Some(_), _) => "check the network and the endpoint".into(),
            (None, _) => "check the network and the region".into(),
        };
        ReadError::Failed(format!("cannot reach S3 at {server}, whose host name is not known; {hint}"))
    }

    /// HeadBucket names the region even when it is refused.
    fn ask_region(&self) -> Option<String> {
        match self.session.runtime.block_on(self.client().head_bucket().bucket(&self.bucket).send()) {
            Ok(answer) => answer.bucket_region,
            Err(error) => error.raw_response()?.headers().get("x-amz-bucket-region").map(str::to_owned),
        }
    }

    fn list_prefix(&self, prefix: &str) -> Result<BucketListing, ReadError> {
        let (mut listing, mut markers) = (BucketListing::default(), (None::<String>, None::<String>));
        let mut pages = Pages::new(self.timeout);
        loop {
            let order = MarkerOrder::default();
            let page = self.request(|client| {
                let request =
                    client.list_object_versions().bucket(&self.bucket).prefix(prefix).encoding_type(EncodingType::Url);
                let request = request.set_key_marker(markers.0.clone()).set_version_id_marker(markers.1.clone());
                let request = request.set_request_payer(self.payer()).customize().interceptor(order.clone());
                let answer = self.session.runtime.block_on(request.interceptor(Guard::new("S3", self.timeout)).send());
                answer.map_err(|error| fault(&error, "s3:ListBucketVersions on the bucket"))
            })?;
            let decode = |text: &str| match page.encoding_type {
                Some(_) => {
                    percent_encoding::percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
                }
                None => text.to_owned(),
            };
            for (key, listed) in entries(&page, &order) {
                if pages.is_new(key, &listed.entry.id) {
                    listing.push(&decode(key), listed);
                }
            }
            let next =
                (page.next_key_marker().map(decode), page.next_version_id_marker.clone().filter(|id| !id.is_empty()));
            if page.is_truncated != Some(true) {
                return Ok(listing);
            }
            pages.advance(&format!("{next:?}"))?;
            markers = next;
        }
    }

    /// One attempt, with everything checked but the ETag. `part` is how many bytes are wanted, if not all.
    fn download(
        &self,
        client: &Client,
        key: &str,
        entry: &ListedVersion,
        part: Option<u64>,
    ) -> Result<ObjectBody, S3Setback> {
        let attempt = |with_key: bool| {
            let mut request =
                client.get_object().bucket(&self.bucket).key(key).version_id(&entry.id).set_request_payer(self.payer());
            if entry.keeping == Keeping::UntilOverwritten && !entry.etag.is_empty() {
                request = request.if_match(format!("\"{}\"", entry.etag));
            }
            if let Some((key, digest)) = self.customer_key.as_ref().filter(|_| with_key) {
                request = request.sse_customer_algorithm("AES256").sse_customer_key(key).sse_customer_key_md5(digest);
            }
            let (request, extent) = match part {
                Some(length) => (request.range(format!("bytes=0-{}", length - 1)), Extent::Start),
                None => (request, Extent::Whole),
            };
            let task = self.session.runtime.spawn(download(request, part.unwrap_or(entry.size), extent, self.timeout));
            self.session
                .runtime
                .block_on(task)
                .unwrap_or_else(|error| Err(S3Setback::Other(ReadError::Failed(error.to_string()))))
        };
        let with_key = self.sends_customer_key.load(Ordering::Relaxed);
        let mut outcome = attempt(with_key);
        if matches!(outcome, Err(S3Setback::CustomerKey)) && self.customer_key.is_some() {
            outcome = attempt(!with_key);
            if outcome.is_ok() {
                self.sends_customer_key.store(!with_key, Ordering::Relaxed);
            }
        }
        let body = outcome?;
        body.check(entry, part).map_err(S3Setback::Other)?;
        Ok(body)
    }

    fn checked_body(&self, key: &str, entry: &ListedVersion, limit: Option<u64>) -> Result<ObjectBody, ReadError> {
        let part = limit.filter(|limit| *limit < entry.size);
        let read_sample = |key: &str, entry: &ListedVersion| {
            self.request(|client| self.download(&client, key, entry, None)).map(|body| body.bytes)
        };
        let mut last_digest = None;
        self.request(|client| {
            let body = self.download(&client, key, entry, part)?;
            if part.is_none() && body.needs_etag {
                self.etags.check(key, entry, &body.bytes, &mut last_digest, read_sample).map_err(S3Setback::Other)?;
            }
            Ok(body)
        })
    }

    fn keys_of(&self, listing: BucketListing, wanted: impl Fn(&str) -> bool) -> Vec<Listed> {
        listing.into_keys(&format!("s3://{}/", self.bucket), true, |key| self.spec.admits(key) && wanted(key))
    }

    /// The keys `PREFIX/WORKSPACE/KEY`.
    fn workspaces(&self, prefix: &str, scope: &mut ListingScope) -> Result<Vec<Listed>, ReadError> {
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        // Terraform cleans this path, though not the default workspace's.
        let parts = || self.path.split('/').filter(|part| !matches!(*part, "" | "."));
        let listing = self.list_prefix(&prefix)?;
        scope.add(format!("s3://{}/{prefix}", self.bucket), listing.keys());
        Ok(self
            .keys_of(listing, |key| key.strip_prefix(&prefix).is_some_and(|rest| rest.split('/').skip(1).eq(parts()))))
    }
}

impl Source for S3 {
    fn capabilities(&self) -> &'static Capabilities {
        &CAPABILITIES
    }

    fn list(&self) -> Result<Listing> {
        let path = self.path.as_str();
        let bucket = self.list_prefix(path).map_err(|error| match error {
            ReadError::Missing => {
                anyhow!("cannot list {}: the server knows no such bucket; check the endpoint", self.spec.url)
            }
            error => anyhow!("cannot list {}: {error}", self.spec.url),
        })?;
        let workspaces = self.spec.workspace_key_prefix.as_deref().map(|prefix| prefix.trim_matches('/'));
        let selection =
            if workspaces.is_some() { Selection::Key(path.into()) } else { Selection::of(path, bucket.keys()) };
        let mut scope = ListingScope::default();
        scope.add(format!("s3://{}/{path}", self.bucket), bucket.keys());
        let keys = self.keys_of(bucket, |key| selection.has(key));
        let mut listing = Listing { keys, ..Listing::default() };
        if let Some(prefix) = workspaces {
            match self.workspaces(prefix, &mut scope) {
                Ok(keys) => listing.keys.extend(keys),
                Err(error) => {
                    listing
                        .warnings
                        .push(format!("workspaces under s3://{}/{prefix} were not read: {error}", self.bucket));
                }
            }
        }
        listing.keys.iter_mut().for_each(|listed| listed.is_certain |= selection.is_key());
        self.etags.choose_samples(&listing.keys);
        Ok(Listing { scope: Some(scope), ..listing })
    }

    fn versions_of(&self, key: &str) -> Result<Vec<ListedVersion>> {
        let listing =
            self.list_prefix(key).map_err(|error| anyhow!("cannot list s3://{}/{key}: {error}", self.bucket))?;
        let listed = listing.into_keys("", true, |other| other == key).pop();
        Ok(listed.map(|listed| listed.entries).unwrap_or_default())
    }

    fn read(&self, key: &str, entry: &ListedVersion, limit: Option<u64>) -> Result<Vec<u8>, ReadError> {
        self.checked_body(key, entry, limit).map(|body| body.bytes)
    }

    fn read_with_sha256(&self, key: &str, entry: &ListedVersion) -> Result<(Vec<u8>, [u8; 32]), ReadError> {
        self.checked_body(key, entry, None).map(|body| (body.bytes, body.sha256))
    }

    fn is_in_doubt(&self, key: &str, entry: &ListedVersion) -> bool {
        self.etags.is_in_doubt(key, entry)
    }

    fn warning_of_doubt(&self) -> Option<Text> {
        self.etags.warning()
    }

    fn spec(&self) -> &SourceSpec {
        &self.spec
    }
}
