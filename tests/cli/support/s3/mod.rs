//! An S3 server on the loopback interface, for the real SDK to talk to. It logs requests and injects faults.

mod api;
mod http;

use std::collections::BTreeMap;
use std::io::BufReader;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

pub use api::error;
pub use http::{Request, Response};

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
    address: SocketAddr,
    contents: Arc<Mutex<Contents>>,
    is_stopped: Arc<AtomicBool>,
}

impl S3 {
    /// Serves `bucket` as `s3://states`.
    pub fn serve(bucket: &Bucket) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let buckets = BTreeMap::from([("states".to_owned(), bucket.clone())]);
        let contents = Arc::new(Mutex::new(Contents { buckets, page_size: 1000, requests: Vec::new(), fault: None }));
        let server =
            Self { address: listener.local_addr().unwrap(), contents: contents.clone(), is_stopped: Arc::default() };
        let is_stopped = server.is_stopped.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !is_stopped.load(Ordering::SeqCst)) {
                let contents = contents.clone();
                thread::spawn(move || converse(&stream, &contents));
            }
        });
        server
    }

    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address)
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

impl Drop for S3 {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        // Wakes the listener, which then sees the flag.
        drop(TcpStream::connect(self.address));
    }
}

fn converse(stream: &TcpStream, contents: &Mutex<Contents>) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut reader = BufReader::new(stream);
    loop {
        let request = Request::read(&mut reader)?;
        let (answer, fault) = {
            let mut contents = contents.lock().unwrap();
            contents.requests.push(request.clone());
            (api::answer(&contents, &request), contents.fault.clone())
        };
        match fault {
            Some(fault) => fault(&request, answer).send(stream)?,
            None => answer.send(stream)?,
        }
    }
}
