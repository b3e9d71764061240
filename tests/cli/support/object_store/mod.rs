//! S3, Cloud Storage or Azure on the loopback interface. It serves a [`Bucket`], logs requests and injects faults.
//!
//! Each service's answers are built from its documentation.

mod azure;
mod gcs;
mod s3;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

pub use azure::error as azure_error;
pub use gcs::error as gcs_error;
pub use s3::error;

pub use super::http::{Request, Response};

use super::http::Server;
use super::{Bucket, Sandbox};

pub const AZURE_KEY: &str = "ZHVtbXktYWNjb3VudC1rZXk=";

/// Sees a request and the right answer to it, and returns the answer to send. It may block.
type Fault = dyn Fn(&Request, Response) -> Response + Send + Sync;

pub struct Contents {
    pub buckets: BTreeMap<String, Bucket>,
    pub page_size: usize,
    requests: Vec<Request>,
    fault: Option<Arc<Fault>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    S3,
    Gcs,
    /// With blob versioning.
    Azure,
    /// With `snapshot = true` instead.
    AzureSnapshots,
}

pub struct ObjectStore {
    service: Service,
    server: Server,
    contents: Arc<Mutex<Contents>>,
}

impl ObjectStore {
    /// Serves `bucket` as `s3://states`.
    pub fn s3(bucket: &Bucket) -> Self {
        Self::serve(Service::S3, bucket)
    }

    pub fn serve(service: Service, bucket: &Bucket) -> Self {
        let buckets = BTreeMap::from([("states".to_owned(), bucket.clone())]);
        let contents = Arc::new(Mutex::new(Contents { buckets, page_size: 1000, requests: Vec::new(), fault: None }));
        let shared = contents.clone();
        Self { service, server: Server::start(move |request| answer(service, &shared, request)), contents }
    }

    /// The URL of the whole bucket.
    pub fn url(&self) -> &'static str {
        match self.service {
            Service::S3 => "s3://states",
            Service::Gcs => "gs://states",
            Service::Azure | Service::AzureSnapshots => "az://lab/states",
        }
    }

    /// The command that ingests the whole bucket.
    pub fn ingest(&self) -> String {
        format!("ingest {} --endpoint {}", self.url(), self.endpoint())
    }

    pub fn endpoint(&self) -> String {
        self.server.url()
    }

    pub fn sandbox(&self) -> Sandbox {
        let mut sandbox = Sandbox::new();
        self.give_access(&mut sandbox);
        sandbox
    }

    /// Sets credentials for this server or, for S3, `AWS_ENDPOINT_URL`.
    pub fn give_access(&self, sandbox: &mut Sandbox) {
        match self.service {
            Service::S3 => sandbox.set("AWS_ENDPOINT_URL", &self.endpoint()),
            Service::Gcs => sandbox.set("GOOGLE_OAUTH_ACCESS_TOKEN", "dummy-google-token"),
            Service::Azure | Service::AzureSnapshots => sandbox.set("ARM_ACCESS_KEY", AZURE_KEY),
        };
    }

    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap()
    }

    /// Replaces the content of `s3://states`.
    pub fn update(&self, bucket: &Bucket) {
        self.contents().buckets.insert("states".to_owned(), bucket.clone());
    }

    pub fn inject(&self, fault: impl Fn(&Request, Response) -> Response + Send + Sync + 'static) {
        self.contents().fault = Some(Arc::new(fault));
    }

    /// Injects a fault into the downloads of one version only.
    pub fn inject_at(&self, id: &str, fault: impl Fn(Response) -> Response + Send + Sync + 'static) {
        let id = id.to_owned();
        self.inject(move |request, answer| if request.version() == Some(&id) { fault(answer) } else { answer });
    }

    pub fn heal(&self) {
        self.contents().fault = None;
    }

    /// The requests since this was last called.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.contents().requests)
    }

    /// The version ids asked for since the requests were last taken.
    pub fn take_downloads(&self) -> Vec<String> {
        self.take_requests().iter().filter_map(|request| request.version().map(str::to_owned)).collect()
    }
}

fn answer(service: Service, contents: &Mutex<Contents>, request: &Request) -> Response {
    let (answer, fault) = {
        let mut contents = contents.lock().unwrap();
        contents.requests.push(request.clone());
        let answer = match service {
            Service::S3 => s3::answer(&contents, request),
            Service::Gcs => gcs::answer(&contents, request),
            Service::Azure | Service::AzureSnapshots => azure::answer(service, &contents, request),
        };
        (answer, contents.fault.clone())
    };
    match fault {
        Some(fault) => fault(request, answer),
        None => answer,
    }
}
