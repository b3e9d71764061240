//! A versioned S3 bucket. The only requests made are ListObjectVersions, GetObject and HeadBucket.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use aws_sdk_s3::Client;
use aws_sdk_s3::config::{Credentials, Region};
use aws_sdk_s3::types::{ChecksumMode, EncodingType, RequestPayer};
use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use tokio::runtime::Runtime;
use tokio::time::timeout;

use super::aws::variable;
use super::listing::BucketListing;
use super::s3_client::{Fault, connect, endpoint_in_environment, fault};
use super::s3_download::{Etags, download};
use super::s3_page::{MarkerOrder, entries};
use super::{Listed, ListedVersion, Listing, Network, ReadError, Scope, Source, SourceSpec};
use crate::error::hinted;
use crate::terraform::backend::Backend;

const ATTEMPTS: u32 = 6;
/// A stall costs a whole timeout, so it counts as this many attempts.
const STALL_WEIGHT: u32 = 2;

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
    patience: Duration,
    client: Mutex<Client>,
    runtime: Runtime,
}

impl S3 {
    pub fn open(spec: &SourceSpec, network: Network) -> Result<Self> {
        Self::new(spec.clone(), network, None, None)
    }

    /// The bucket of a working directory's backend, with every workspace.
    pub(super) fn for_backend(backend: &Backend, flags: &SourceSpec, network: Network) -> Result<Self> {
        let (bucket, key) = backend.setting("bucket").zip(backend.setting("key")).ok_or_else(|| {
            hinted(format!("the backend of {} names no bucket and key", flags.url), "run `terraform init` there again")
        })?;
        let spec = SourceSpec {
            url: format!("s3://{bucket}/{key}"),
            profile: backend.setting("profile"),
            region: backend.setting("region"),
            endpoint: backend.nested_setting("endpoints", "s3", "endpoint"),
            role_arn: backend.nested_setting("assume_role", "role_arn", "role_arn"),
            external_id: backend.nested_setting("assume_role", "external_id", "external_id"),
            workspace_key_prefix: Some(backend.raw_setting("workspace_key_prefix").unwrap_or("env:").to_owned()),
            passphrase_env: flags.passphrase_env.clone(),
            sse_customer_key_env: flags.sse_customer_key_env.clone(),
            ..SourceSpec::default()
        };
        let keys = backend.setting("access_key").zip(backend.setting("secret_key")).filter(|_| flags.profile.is_none());
        let credentials =
            keys.map(|(id, secret)| Credentials::new(id, secret, backend.setting("token"), None, "backend"));
        Self::new(spec.overridden_by(flags), network, credentials, backend.setting("sse_customer_key"))
    }

    fn new(
        mut spec: SourceSpec,
        network: Network,
        credentials: Option<Credentials>,
        customer_key: Option<String>,
    ) -> Result<Self> {
        let location = spec.url.trim_start_matches("s3://").to_owned();
        let (bucket, path) = location.split_once('/').unwrap_or((&location, ""));
        if bucket.is_empty() {
            return Err(hinted(format!("{} names no bucket", spec.url), "write it as s3://BUCKET[/KEY-OR-PREFIX]"));
        }
        if spec.endpoint.as_ref().is_some_and(|endpoint| !endpoint.contains("://")) {
            spec.endpoint = spec.endpoint.map(|host| format!("https://{host}"));
        }
        spec.default_endpoint = endpoint_in_environment().or(spec.default_endpoint);
        if spec.endpoint.iter().chain(&spec.default_endpoint).any(|endpoint| endpoint.contains('@')) {
            return Err(hinted(
                "the endpoint holds a user name or password",
                "give credentials through the environment or a profile",
            ));
        }
        let key_variable = spec.sse_customer_key_env.as_deref().unwrap_or("AWS_SSE_CUSTOMER_KEY");
        let with_digest = |key: String| match BASE64_STANDARD.decode(key.trim()) {
            Ok(raw) if raw.len() == 32 => Ok((key.trim().to_owned(), BASE64_STANDARD.encode(Md5::digest(raw)))),
            _ => Err(hinted(
                format!("{key_variable} is not 32 bytes in base64"),
                "set it to the backend's sse_customer_key",
            )),
        };
        let customer_key = customer_key.or_else(|| variable(key_variable)).map(with_digest).transpose()?;
        // The other half of the cores hash and parse what arrives.
        let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
        Ok(Self {
            client: Mutex::new(runtime.block_on(connect(&spec, credentials))),
            bucket: bucket.to_owned(),
            path: path.to_owned(),
            sends_customer_key: AtomicBool::new(customer_key.is_some()),
            customer_key,
            etags: Etags::default(),
            patience: network.timeout,
            spec,
            runtime,
        })
    }

    fn client(&self) -> Client {
        self.client.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn payer(&self) -> Option<RequestPayer> {
        self.spec.requester_pays.then_some(RequestPayer::Requester)
    }

    /// Repeats `attempt` through passing faults, and follows the bucket to its region.
    fn with_retries<T>(&self, mut attempt: impl FnMut(Client) -> Result<T, Fault>) -> Result<T, ReadError> {
        let mut attempts = 0;
        loop {
            attempts += 1;
            let error = match attempt(self.client()) {
                Ok(value) => return Ok(value),
                Err(Fault::Elsewhere(region)) => match region.or_else(|| self.ask_region()).filter(|_| attempts < ATTEMPTS) {
                    Some(region) => {
                        let config = self.client().config().to_builder().region(Region::new(region)).build();
                        *self.client.lock().unwrap_or_else(PoisonError::into_inner) = Client::from_conf(config);
                        continue;
                    }
                    None => ReadError::Fatal("the bucket is in another region; name it with --region".into()),
                },
                Err(Fault::Stalled) => {
                    attempts += STALL_WEIGHT - 1;
                    ReadError::Failed(format!("S3 sent nothing for {} s; try again, or raise --timeout", self.patience.as_secs()))
                }
                Err(Fault::CustomerKey) => {
                    ReadError::Denied("it is encrypted with a customer key (SSE-C); set AWS_SSE_CUSTOMER_KEY to the key it was written with".into())
                }
                Err(Fault::Other(error)) => error,
            };
            if attempts >= ATTEMPTS || !error.is_worth_a_retry() {
                return Err(error);
            }
            std::thread::sleep(Duration::from_millis(25 << attempts));
        }
    }

    /// HeadBucket names the region even when it is refused.
    fn ask_region(&self) -> Option<String> {
        match self
            .runtime
            .block_on(async { timeout(self.patience, self.client().head_bucket().bucket(&self.bucket).send()).await })
            .ok()?
        {
            Ok(answer) => answer.bucket_region,
            Err(error) => error.raw_response()?.headers().get("x-amz-bucket-region").map(str::to_owned),
        }
    }

    fn list_prefix(&self, prefix: &str) -> Result<BucketListing, ReadError> {
        let (mut listing, mut markers) = (BucketListing::default(), (None::<String>, None::<String>));
        loop {
            let order = MarkerOrder::default();
            let page = self.with_retries(|client| {
                let request =
                    client.list_object_versions().bucket(&self.bucket).prefix(prefix).encoding_type(EncodingType::Url);
                let request = request.set_key_marker(markers.0.clone()).set_version_id_marker(markers.1.clone());
                let sent = request.set_request_payer(self.payer()).customize().interceptor(order.clone()).send();
                // A listing comes in one piece, and a server may think for a while before it starts.
                let answer = self
                    .runtime
                    .block_on(async { timeout(self.patience * 6, sent).await })
                    .map_err(|_| Fault::Stalled)?;
                answer.map_err(|error| fault(&error, "s3:ListBucketVersions on the bucket"))
            })?;
            let decode = |text: &str| match page.encoding_type {
                Some(_) => {
                    percent_encoding::percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
                }
                None => text.to_owned(),
            };
            entries(&page, &order).into_iter().for_each(|(key, entry)| listing.push(&decode(key), entry));
            let next =
                (page.next_key_marker().map(decode), page.next_version_id_marker.clone().filter(|id| !id.is_empty()));
            if page.is_truncated != Some(true) {
                return Ok(listing);
            } else if next == markers || next.0.is_none() {
                return Err(ReadError::Fatal("the server's listing does not advance; check the endpoint".into()));
            }
            markers = next;
        }
    }

    fn keys_of(&self, listing: BucketListing, wanted: impl Fn(&str) -> bool) -> Vec<Listed> {
        listing.into_keys(&format!("s3://{}/", self.bucket), true, |key| self.spec.admits(key) && wanted(key))
    }

    /// The keys `PREFIX/WORKSPACE/KEY`.
    fn workspaces(&self, prefix: &str, scope: &mut Scope) -> Result<Vec<Listed>, ReadError> {
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        // Terraform cleans this path, though not the default workspace's.
        let parts = || self.path.split('/').filter(|part| !matches!(*part, "" | "."));
        let listing = self.list_prefix(&prefix)?;
        scope.add(format!("s3://{}/{prefix}", self.bucket), &listing);
        Ok(self
            .keys_of(listing, |key| key.strip_prefix(&prefix).is_some_and(|rest| rest.split('/').skip(1).eq(parts()))))
    }
}

impl Source for S3 {
    fn list(&self) -> Result<Listing> {
        let path = self.path.as_str();
        let bucket = self.list_prefix(path).map_err(|error| match error {
            ReadError::Missing => {
                anyhow!("cannot list {}: the server knows no such bucket; check the endpoint", self.spec.url)
            }
            error => anyhow!("cannot list {}: {error}", self.spec.url),
        })?;
        let workspaces = self.spec.workspace_key_prefix.as_deref().map(|prefix| prefix.trim_matches('/'));
        // `prod` means that key if there is one, else `prod/` if there is one, and only then `production/` too.
        let is_key = workspaces.is_some() || (!path.ends_with('/') && bucket.keys().any(|key| key == path));
        let folder = Some(format!("{path}/"))
            .filter(|folder| bucket.keys().any(|key| key.starts_with(folder)))
            .unwrap_or_default();
        let mut scope = Scope::default();
        scope.add(format!("s3://{}/{path}", self.bucket), &bucket);
        let keys = self.keys_of(bucket, |key| if is_key { key == path } else { key.starts_with(&folder) });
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
        listing.keys.iter_mut().for_each(|listed| listed.is_certain |= is_key);
        Ok(Listing { scope: Some(scope), ..listing })
    }

    fn versions_of(&self, key: &str) -> Result<Vec<ListedVersion>> {
        let listing =
            self.list_prefix(key).map_err(|error| anyhow!("cannot list s3://{}/{key}: {error}", self.bucket))?;
        let listed = listing.into_keys("", true, |other| other == key).pop();
        Ok(listed.map(|listed| listed.entries).unwrap_or_default())
    }

    fn read(&self, key: &str, entry: &ListedVersion, limit: Option<u64>) -> Result<Vec<u8>, ReadError> {
        let part = limit.filter(|limit| *limit < entry.size);
        let attempt = |client: &Client, with_key: bool| {
            let mut request =
                client.get_object().bucket(&self.bucket).key(key).version_id(&entry.id).set_request_payer(self.payer());
            // Without versioning, the version `null` is overwritten in place.
            if entry.id == "null" && !entry.etag.is_empty() {
                request = request.if_match(format!("\"{}\"", entry.etag));
            }
            if let Some((key, digest)) = self.customer_key.as_ref().filter(|_| with_key) {
                request = request.sse_customer_algorithm("AES256").sse_customer_key(key).sse_customer_key_md5(digest);
            }
            let request = match part {
                Some(length) => request.range(format!("bytes=0-{}", length - 1)),
                None => request.checksum_mode(ChecksumMode::Enabled),
            };
            let task = self.runtime.spawn(download(request, part.unwrap_or(entry.size), self.patience));
            self.runtime.block_on(task).unwrap_or_else(|error| Err(Fault::Other(ReadError::Failed(error.to_string()))))
        };
        let mut last_digest = None;
        self.with_retries(|client| {
            let with_key = self.sends_customer_key.load(Ordering::Relaxed);
            let mut outcome = attempt(&client, with_key);
            if matches!(outcome, Err(Fault::CustomerKey)) && self.customer_key.is_some() {
                outcome = attempt(&client, !with_key);
                if outcome.is_ok() {
                    self.sends_customer_key.store(!with_key, Ordering::Relaxed);
                }
            }
            let body = outcome?;
            match part {
                Some(length) => body.check_part(length),
                None => body.check_whole(entry, &self.etags, &mut last_digest),
            }
            .map_err(Fault::Other)
        })
    }

    fn spec(&self) -> &SourceSpec {
        &self.spec
    }
}
