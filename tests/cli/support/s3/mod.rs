//! An S3 server on the loopback interface, for the real SDK to talk to. It logs requests and injects faults.

mod api;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

pub use api::error;

pub use super::http::{Request, Response};

use super::http::Server;
use super::{Bucket, Sandbox};

/// Sees a request and the right answer to it, and returns the answer to send. It may block.
type Fault = dyn Fn(&Request, Response) -> Response + Send + Sync;

pub struct Contents {
    pub buckets: BTreeMap<String, Bucket>,
    pub page_size: usize,
    requests: Vec<Request>,
    fault: Option<Arc<Fault>>,
}

pub struct S3 {
    server: Server,
    contents: Arc<Mutex<Contents>>,
}

impl S3 {
    /// Serves `bucket` as `s3://states`.
    pub fn serve(bucket: &Bucket) -> Self {
        let buckets = BTreeMap::from([("states".to_owned(), bucket.clone())]);
        let contents = Arc::new(Mutex::new(Contents { buckets, page_size: 1000, requests: Vec::new(), fault: None }));
        let shared = contents.clone();
        Self { server: Server::start(move |request| answer(&shared, request)), contents }
    }

    pub fn endpoint(&self) -> String {
        self.server.url()
    }

    /// A new sandbox whose `AWS_ENDPOINT_URL` is this server.
    pub fn sandbox(&self) -> Sandbox {
        let mut sandbox = Sandbox::new();
        sandbox.set("AWS_ENDPOINT_URL", &self.endpoint());
        sandbox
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

fn answer(contents: &Mutex<Contents>, request: &Request) -> Response {
    let (answer, fault) = {
        let mut contents = contents.lock().unwrap();
        contents.requests.push(request.clone());
        (api::answer(&contents, request), contents.fault.clone())
    };
    match fault {
        Some(fault) => fault(request, answer),
        None => answer,
    }
}
