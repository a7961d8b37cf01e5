//! A real ntfy server, behind a proxy that can fail in Echo's face. The test's own requests, which
//! stand for the phone's, go past the proxy.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use serde_json::Value;

use crate::support::{Running, Sandbox, until};

pub(super) const TOKEN: &str = "tk_0123456789abcdefghijklmnopqrs";

/// Nobody logs in with the password, so the hash is of none.
const USER: &str = "me:$2a$10$00000000000000000000000000000000000000000000000000000:user";

/// ntfy can mix up the users of simultaneous requests from one address, so the phone has its own.
const PHONE: &str = "X-Forwarded-For: 192.0.2.9\r\n";

pub(crate) struct Server {
    pub(crate) url: String,
    sandbox: Sandbox,
    process: Option<Running>,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    /// For Echo's next publishes and withdrawals.
    faults: VecDeque<Fault>,
    requests: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Fault {
    /// A status with any headers on further lines, and a body. The server never sees the request.
    Answer(&'static str, &'static str),
    LoseRequest,
    LoseAnswer,
    /// The server has the request, and Echo goes on waiting.
    WithholdAnswer,
}

impl Server {
    /// With these lines in its configuration.
    pub(crate) fn start(config: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.link("ntfy");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let socket = sandbox.path("ntfy.sock");
        let usual = format!(
            "listen-http: '-'\nlisten-unix: {}\nbase-url: {url}\ncache-file: cache.db\n\
             behind-proxy: true\nlog-level: error\nvisitor-request-limit-burst: 1000000\n",
            socket.display()
        );
        sandbox.write("server.yml", usual + config);
        let shared = Arc::default();
        let mut server = Self { url, sandbox, process: None, shared: Arc::clone(&shared) };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (socket, shared) = (socket.clone(), Arc::clone(&shared));
                thread::spawn(move || pass_on(stream, &socket, &shared));
            }
        });
        server.resume();
        server
    }

    /// Only the holder of [`TOKEN`] has access, and everyone what these rules say.
    pub(super) fn with_access_control(rules: &[&str]) -> Self {
        let rules = Value::from_iter(rules.iter().chain(&["me:*:rw"]).copied());
        Self::start(&format!(
            "auth-file: auth.db\nauth-default-access: deny-all\nauth-users: ['{USER}']\n\
             auth-tokens: ['me:{TOKEN}']\nauth-access: {rules}\n"
        ))
    }

    pub(super) fn stop(&mut self) {
        self.process = None;
    }

    pub(super) fn resume(&mut self) {
        let _ = fs::remove_file(self.socket());
        self.process = Some(self.sandbox.spawn("ntfy", &["serve", "--config", "server.yml"]));
        until("ntfy to listen", || {
            assert!(
                self.process.as_mut().unwrap().is_running(),
                "{}",
                self.process.as_ref().unwrap().stderr()
            );
            UnixStream::connect(self.socket()).is_ok()
        });
    }

    pub(super) fn fail_once(&self, fault: Fault) {
        self.shared.lock().unwrap().faults.push_back(fault);
    }

    /// The first line of each request of Echo's.
    pub(super) fn requests(&self) -> Vec<String> {
        self.shared.lock().unwrap().requests.clone()
    }

    /// What the topic holds, withdrawals included.
    pub(super) fn messages(&self, topic: &str) -> Vec<Value> {
        let has_users = self.sandbox.path("auth.db").exists();
        let login =
            if has_users { format!("Authorization: Bearer {TOKEN}\r\n") } else { String::new() };
        let body = self.request(&format!("GET /{topic}/json?poll=1"), &login, b"");
        body.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// As if the topic's messages had come this many seconds earlier.
    pub(super) fn backdate(&self, topic: &str, seconds: u32) {
        let cache = rusqlite::Connection::open(self.sandbox.path("cache.db")).unwrap();
        let update = "UPDATE messages SET time = time - ? WHERE topic = ?";
        until("a message", || cache.execute(update, (seconds, topic)).unwrap() > 0);
    }

    /// Does what the button says, and no more.
    #[track_caller]
    pub(crate) fn tap(&self, button: &Value) {
        let text = |field: &str| button[field].as_str().unwrap();
        assert_eq!(text("action"), "http");
        let path = text("url").strip_prefix(&self.url).unwrap();
        let headers = button["headers"].as_object().into_iter().flatten();
        let headers =
            headers.map(|(name, value)| format!("{name}: {}\r\n", value.as_str().unwrap()));
        self.request(
            &format!("{} {path}", text("method")),
            &String::from_iter(headers),
            text("body").as_bytes(),
        );
    }

    #[track_caller]
    pub(crate) fn request(&self, line: &str, headers: &str, body: &[u8]) -> String {
        let mut stream = UnixStream::connect(self.socket()).unwrap();
        write!(stream, "{line} HTTP/1.0\r\n{PHONE}{headers}Content-Length: {}\r\n\r\n", body.len())
            .unwrap();
        stream.write_all(body).unwrap();
        let answer = io::read_to_string(stream).unwrap();
        assert!(answer.starts_with("HTTP/1.0 200"), "{answer}");
        answer.split_once("\r\n\r\n").unwrap().1.into()
    }

    fn socket(&self) -> PathBuf {
        self.sandbox.path("ntfy.sock")
    }
}

fn pass_on(mut echo: TcpStream, socket: &Path, shared: &Mutex<Shared>) -> io::Result<()> {
    let mut reader = BufReader::new(echo.try_clone()?);
    let head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = Vec::from_iter(head);
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let Some(first) = head.first() else { return Ok(()) };
    shared.lock().unwrap().requests.push(first.clone());
    let fault = ["POST / ", "DELETE"]
        .iter()
        .any(|it| first.starts_with(it))
        .then(|| shared.lock().unwrap().faults.pop_front())
        .flatten();
    match fault {
        Some(Fault::Answer(head, body)) => {
            let (head, length) = (head.replace('\n', "\r\n"), body.len());
            return write!(echo, "HTTP/1.1 {head}\r\ncontent-length: {length}\r\n\r\n{body}");
        }
        Some(Fault::LoseRequest) => return Ok(()),
        _ => {}
    }
    let mut server = UnixStream::connect(socket)?;
    write!(server, "{}\r\nconnection: close\r\n\r\n", head.join("\r\n"))?;
    server.write_all(&body)?;
    match fault {
        Some(Fault::LoseAnswer) => io::copy(&mut server, &mut io::sink()),
        Some(Fault::WithholdAnswer) => io::copy(&mut reader, &mut io::sink()),
        _ => io::copy(&mut server, &mut echo),
    }
    .map(drop)
}
