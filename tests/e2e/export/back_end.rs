//! A back end of the test's own, which decodes what it gets with the official types.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Instant;

use flate2::read::GzDecoder;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::eventually;

pub(crate) struct BackEnd {
    pub(crate) url: String,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    is_down: bool,
    /// For the next requests. After these, each is accepted.
    replies: VecDeque<(String, Vec<u8>)>,
    requests: Vec<Request>,
}

#[derive(Clone)]
pub(super) struct Request {
    pub(super) at: Instant,
    pub(super) path: String,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) message: ExportTraceServiceRequest,
    is_accepted: bool,
}

impl BackEnd {
    pub(crate) fn start(tls: Option<ServerConfig>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let back_end = Self { url, shared: Arc::default() };
        let (shared, tls) = (Arc::clone(&back_end.shared), tls.map(Arc::new));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // The exporter may be killed, or refuse the certificate.
                let _ = match tls.clone().map(|tls| ServerConnection::new(tls).unwrap()) {
                    Some(tls) => serve(StreamOwned::new(tls, stream), &shared),
                    None => serve(stream, &shared),
                };
            }
        });
        back_end
    }

    /// While it is down it hangs up on every request. It keeps the port, which another test could take.
    pub(super) fn set_down(&self, is_down: bool) {
        self.shared().is_down = is_down;
    }

    /// `head` is a status, and any headers on further lines.
    pub(super) fn reply_once(&self, head: &str, body: &[u8]) {
        self.shared().replies.push_back((head.replace('\n', "\r\n"), body.into()));
    }

    pub(super) fn requests(&self) -> Vec<Request> {
        self.shared().requests.clone()
    }

    /// Those that it accepted, in order.
    pub(super) fn spans(&self) -> Vec<Span> {
        self.requests().iter().filter(|it| it.is_accepted).flat_map(Request::spans).collect()
    }

    /// The same, and it forgets them.
    #[cfg(target_os = "linux")]
    pub(crate) fn take_spans(&self) -> Vec<Span> {
        let requests = std::mem::take(&mut self.shared().requests);
        requests.iter().filter(|it| it.is_accepted).flat_map(Request::spans).collect()
    }

    #[track_caller]
    pub(super) fn await_spans(&self, count: usize) -> Vec<Span> {
        eventually(&format!("{count} spans"), || Some(self.spans()).filter(|it| it.len() >= count))
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap()
    }
}

impl Request {
    pub(super) fn spans(&self) -> Vec<Span> {
        let scopes = self.message.resource_spans.iter().flat_map(|it| &it.scope_spans);
        scopes.flat_map(|it| it.spans.clone()).collect()
    }
}

fn serve(stream: impl Read + Write, shared: &Mutex<Shared>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let lines =
        stream.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let lines: Vec<_> = lines.collect::<io::Result<_>>()?;
    let Some(path) = lines.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
    let headers = lines.iter().filter_map(|line| line.split_once(": "));
    let headers =
        BTreeMap::from_iter(headers.map(|(name, it)| (name.to_lowercase(), it.to_owned())));
    let length = headers.get("content-length").and_then(|it| it.parse().ok());
    let mut body = vec![0; length.ok_or(io::ErrorKind::UnexpectedEof)?];
    stream.read_exact(&mut body)?;
    if headers.get("content-encoding").is_some_and(|it| it == "gzip") {
        GzDecoder::new(std::mem::take(&mut body).as_slice()).read_to_end(&mut body).unwrap();
    }
    let message = Message::decode(body.as_slice()).unwrap();

    let mut shared = shared.lock().unwrap();
    let reply = (!shared.is_down).then(|| shared.replies.pop_front());
    let is_accepted = reply == Some(None);
    shared.requests.push(Request {
        at: Instant::now(),
        path: path.into(),
        headers,
        message,
        is_accepted,
    });
    let Some(reply) = reply else { return Ok(()) };
    let (head, body) = reply.unwrap_or(("200 OK".into(), Vec::new()));
    let head =
        format!("HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
    stream.get_mut().write_all(&[head.as_bytes(), &body].concat())
}

pub(super) fn names(spans: &[Span]) -> Vec<&str> {
    spans.iter().map(|span| span.name.as_str()).collect()
}

/// An attribute that is a string.
#[track_caller]
pub(crate) fn text<'a>(attributes: &'a [KeyValue], key: &str) -> &'a str {
    let found = attributes.iter().find(|it| it.key == key);
    match found.and_then(|it| it.value.as_ref()?.value.as_ref()) {
        Some(any_value::Value::StringValue(text)) => text,
        _ => panic!("no text for {key} in {attributes:#?}"),
    }
}
