//! A stand-in for Codex's background server, which tells of its threads and takes answers.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use tungstenite::protocol::Role;
use tungstenite::{Message, WebSocket};

use crate::support::{Sandbox, until};

pub(super) const THREAD: &str = "t1";

#[derive(Clone, Default)]
pub(crate) struct Server(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// By thread: the parameters of its open request.
    requests: HashMap<String, Value>,
    /// By thread: each answer, with the request that it was given to.
    answers: HashMap<String, Vec<(Value, Value)>>,
    /// By thread. They outrank what `requests` implies.
    statuses: HashMap<String, Value>,
    clients: Vec<WebSocket<UnixStream>>,
    heard: Vec<Value>,
}

pub(super) fn listen(sandbox: &Sandbox) -> UnixListener {
    let path = sandbox.path(".codex/app-server-control/app-server-control.sock");
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    UnixListener::bind(path).unwrap()
}

impl Server {
    pub(crate) fn start(sandbox: &Sandbox) -> Self {
        let (server, listener) = (Self::default(), listen(sandbox));
        let accepting = server.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = accepting.clone();
                thread::spawn(move || server.serve(stream));
            }
        });
        server
    }

    /// Opens a dialog, or closes it, and tells the clients.
    pub(super) fn set_request(&self, request: Option<Value>) {
        self.set_request_silently(request);
        self.0.lock().unwrap().tell_status(THREAD);
    }

    pub(crate) fn set_status(&self, thread: &str, status: &Value) {
        let mut state = self.0.lock().unwrap();
        state.statuses.insert(thread.into(), status.clone());
        state.tell_status(thread);
    }

    pub(super) fn set_request_silently(&self, request: Option<Value>) {
        self.set_request_of(THREAD, request);
    }

    pub(crate) fn set_request_of(&self, thread: &str, request: Option<Value>) {
        let requests = &mut self.0.lock().unwrap().requests;
        requests.remove(thread);
        requests.extend(request.map(|request| (thread.into(), request)));
    }

    /// Each new answer in that thread, with the request that it was given to.
    pub(crate) fn take_answers(&self, thread: &str) -> Vec<(Value, Value)> {
        self.0.lock().unwrap().answers.remove(thread).unwrap_or_default()
    }

    pub(super) fn tell_all(&self, message: &Value) {
        self.0.lock().unwrap().tell_all(message);
    }

    pub(super) fn heard(&self) -> Vec<Value> {
        self.0.lock().unwrap().heard.clone()
    }

    /// Echo asks about the terminal once it has a status.
    pub(super) fn await_follower(&self) {
        until("Echo to follow", || {
            self.heard().iter().any(|it| it["method"] == "mcpServerStatus/list")
        });
    }

    fn serve(&self, mut stream: UnixStream) -> Option<()> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            let mut byte = [0];
            stream.read_exact(&mut byte).ok()?;
            head.extend(byte);
        }
        stream.write_all(b"HTTP/1.1 101 Switching Protocols\r\n\r\n").ok()?;
        let socket = || WebSocket::from_raw_socket(stream.try_clone().unwrap(), Role::Server, None);
        self.0.lock().unwrap().clients.push(socket());
        let mut socket = socket();
        let (mut joined, mut request) = (String::new(), Value::Null);
        loop {
            let message: Value = serde_json::from_slice(&socket.read().ok()?.into_data()).ok()?;
            let mut state = self.0.lock().unwrap();
            state.heard.push(message.clone());
            let reply = match message["method"].as_str() {
                Some("initialized") => continue,
                Some("thread/read") => {
                    let status = state.status(message["params"]["threadId"].as_str()?);
                    json!({"id": message["id"], "result": {"thread": {"status": status}}})
                }
                Some("thread/resume") => {
                    joined = message["params"]["threadId"].as_str()?.into();
                    request = json!(state.requests.get(&joined));
                    json!({"id": 7, "method": "item/commandExecution/requestApproval", "params": request})
                }
                Some(_) => json!({"id": message["id"], "result": {}}),
                None => {
                    let answer = (message["result"].clone(), request.clone());
                    state.answers.entry(joined.clone()).or_default().push(answer);
                    json!({"method": "serverRequest/resolved", "params": {"threadId": joined, "requestId": 7}})
                }
            };
            socket.send(Message::text(reply.to_string())).ok()?;
        }
    }
}

impl State {
    fn status(&self, thread: &str) -> Value {
        let flags = Vec::from_iter(self.requests.get(thread).map(|_| "waitingOnApproval"));
        self.statuses
            .get(thread)
            .cloned()
            .unwrap_or(json!({"type": "active", "activeFlags": flags}))
    }

    fn tell_status(&mut self, thread: &str) {
        let params = json!({"threadId": thread, "status": self.status(thread)});
        self.tell_all(&json!({"method": "thread/status/changed", "params": params}));
    }

    fn tell_all(&mut self, message: &Value) {
        self.clients.retain_mut(|client| client.send(Message::text(message.to_string())).is_ok());
    }
}
