//! HTTP/1.1 on a bare socket, because server libraries will not cut a body short or stall in the middle of one.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

/// Answers on the loopback interface until it is dropped.
pub struct Server {
    address: SocketAddr,
    is_stopped: Arc<AtomicBool>,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), is_stopped: Arc::default() };
        let (is_stopped, answer) = (server.is_stopped.clone(), Arc::new(answer));
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !is_stopped.load(Ordering::SeqCst)) {
                let answer = answer.clone();
                thread::spawn(move || converse(&stream, &*answer));
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        // Wakes the listener, which then sees the flag.
        drop(TcpStream::connect(self.address));
    }
}

fn converse(stream: &TcpStream, answer: &dyn Fn(&Request) -> Response) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut reader = BufReader::new(stream);
    loop {
        answer(&Request::read(&mut reader)?).send(stream)?;
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// Decoded, and without its first slash.
    pub path: String,
    pub body: Vec<u8>,
    pub bucket: String,
    pub key: String,
    /// From the query string and, for STS, the body.
    parameters: BTreeMap<String, String>,
    headers: BTreeMap<String, String>,
}

impl Request {
    fn read(reader: &mut impl BufRead) -> Option<Self> {
        let mut lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let start = lines.next()?;
        let header =
            |line: String| line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()));
        let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
        let mut body = vec![0; headers.get("content-length").map_or(Some(0), |length| length.parse().ok())?];
        reader.read_exact(&mut body).ok()?;

        let mut words = start.split(' ');
        let (method, target) = (words.next()?.to_owned(), words.next()?);
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let path = percent_encoding::percent_decode_str(path.strip_prefix('/')?).decode_utf8().ok()?;
        let (bucket, key) = path.split_once('/').unwrap_or((&path, ""));
        let parameters = form_urlencoded::parse(query.as_bytes()).chain(form_urlencoded::parse(&body));
        let parameters = parameters.map(|(name, value)| (name.into_owned(), value.into_owned())).collect();
        Some(Self {
            method,
            path: path.to_string(),
            body,
            bucket: bucket.to_owned(),
            key: key.to_owned(),
            parameters,
            headers,
        })
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub fn version(&self) -> Option<&str> {
        self.parameter("versionId")
    }

    pub fn is_listing(&self) -> bool {
        self.parameter("versions").is_some() || self.parameter("comp") == Some("list")
    }

    /// Whether the signature's scope (`ACCESS_KEY/DATE/REGION/s3`) has this part.
    pub fn is_signed_with(&self, part: &str) -> bool {
        self.header("authorization").is_some_and(|header| header.split(['=', '/']).any(|word| word == part))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Delivery {
    Whole,
    Cut,
    Stalled,
}

pub struct Response {
    pub status: u16,
    headers: String,
    body: Vec<u8>,
    delivery: Delivery,
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: String::new(), body: body.into(), delivery: Delivery::Whole }
    }

    pub fn json(body: serde_json::Value) -> Self {
        Self::new(200, body.to_string())
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn with_body(self, change: impl FnOnce(&[u8]) -> Vec<u8>) -> Self {
        Self { body: change(&self.body), ..self }
    }

    /// Sends half of the body and hangs up.
    pub fn cut_short(self) -> Self {
        Self { delivery: Delivery::Cut, ..self }
    }

    /// Sends half of the body and waits for the client to hang up.
    pub fn stalled(self) -> Self {
        Self { delivery: Delivery::Stalled, ..self }
    }

    /// `None` when the connection is over.
    fn send(self, mut stream: &TcpStream) -> Option<()> {
        let length = self.body.len();
        let head = format!("HTTP/1.1 {} S3\r\ncontent-length: {length}\r\n{}\r\n", self.status, self.headers);
        let sent = if self.delivery == Delivery::Whole { length } else { length / 2 };
        stream.write_all(&[head.as_bytes(), &self.body[..sent]].concat()).ok()?;
        if self.delivery == Delivery::Stalled {
            io::copy(&mut stream, &mut io::sink()).ok()?;
        }
        (self.delivery == Delivery::Whole).then_some(())
    }
}
