//! The phone, against a real ntfy server. `tests/rig/phone.py` adds the real client.

mod answers;
mod faults;
mod news;
mod pushes;
mod requests;
pub(crate) mod server;
mod setup;

use std::fs::File;
use std::io::Write;
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use self::server::Server;
use crate::sessions::agent::Agent;
use crate::support::{Running, Sandbox, eventually, strings, until};

const TOPIC: &str = "echo-SECRETTOPIC";
const ANSWERS: &str = "answers = true";

struct Fixture {
    sandbox: Sandbox,
    server: Server,
}

impl Fixture {
    /// With these lines under `[phone]`, and any tables after them.
    fn new(keys: &str) -> Self {
        Self::with(Server::start(""), keys)
    }

    fn with(server: Server, keys: &str) -> Self {
        let fixture = Self { sandbox: Sandbox::new(), server };
        fixture.configure(keys);
        fixture
    }

    fn configure(&self, keys: &str) {
        let after = if keys.starts_with("after") { "" } else { "after = '0s'" };
        let config = format!("[phone]\nurl = '{}/{TOPIC}'\n{after}\n{keys}\n", self.server.url);
        self.sandbox.write(".echo-copilot/config.toml", config);
    }

    /// The daemon, once its child reads the journal.
    fn start(&self) -> Running {
        let daemon = self.sandbox.daemon();
        until("the state", || self.sandbox.path(".echo-copilot/phone/pushes.json").exists());
        daemon
    }

    /// Kills the daemon, and waits until its child has followed it.
    fn stop(&self, daemon: Running) {
        drop(daemon);
        let lock = File::open(self.sandbox.path(".echo-copilot/phone/pushes.lock")).unwrap();
        until("the child to exit", || lock.try_lock().is_ok());
    }

    /// A session whose label is its id.
    fn agent(&self, name: &str) -> Agent<'_> {
        Agent::start(&self.sandbox, name, name)
    }

    /// A protocol agent that has sent these messages, each as its type and its data.
    fn protocol_agent(&self, name: &str, messages: &[(&str, Value)]) -> UnixStream {
        let mut socket = self.sandbox.client().connect().unwrap();
        for (kind, data) in [("session_start", json!({"cwd": name}))].iter().chain(messages) {
            writeln!(socket, "{}", json!({"type": kind, "session_id": name, "data": data}))
                .unwrap();
        }
        socket
    }

    fn messages(&self) -> Vec<Value> {
        self.server.messages(TOPIC)
    }

    /// Waits for it. They are counted from 1, withdrawals included.
    #[track_caller]
    fn message(&self, number: usize) -> Value {
        eventually(&format!("message {number}"), || self.messages().into_iter().nth(number - 1))
    }

    /// The titles of all messages, where a withdrawal has an empty one. It ends with a block of its
    /// own, and its withdrawal, so that whatever was wrongly due before has been pushed too.
    #[track_caller]
    fn all_titles(&self) -> Vec<String> {
        let last = self.agent("last");
        last.block("true");
        let is_last = |it: &Value| it["title"] == "last is waiting";
        let id = eventually("the last block", || self.messages().into_iter().find(is_last))["sequence_id"].take();
        last.end();
        let is_withdrawal = |it: &Value| it["sequence_id"] == id && it["event"] == "message_delete";
        until("its withdrawal", || self.messages().iter().any(is_withdrawal));
        let mut messages = self.messages();
        messages.retain(|it| it["sequence_id"] != id);
        strings(&messages, "title").into_iter().map(String::from).collect()
    }

    #[track_caller]
    fn tap(&self, message: &Value, label: &str) {
        let buttons = message["actions"].as_array().unwrap();
        self.server.tap(buttons.iter().find(|it| it["label"] == label).unwrap());
    }

    #[track_caller]
    fn await_rejected(&self, count: u64) {
        let rejected = || self.sandbox.client().status().unwrap().daemon.rejected_replies;
        until(&format!("{count} rejected replies"), || rejected() >= count);
        assert_eq!(rejected(), count);
    }

    #[track_caller]
    fn await_warning(&self, part: &str) -> String {
        let warnings = || self.sandbox.client().status().unwrap().daemon.warnings;
        eventually(part, || warnings().into_iter().find(|it| it.contains(part)))
    }

    fn await_no_warning(&self) {
        until("no warning", || self.sandbox.client().status().unwrap().daemon.warnings.is_empty());
    }
}

fn buttons(message: &Value) -> Vec<&str> {
    message["actions"].as_array().map_or_else(Vec::new, |actions| strings(actions, "label"))
}

fn text(message: &Value) -> &str {
    message["message"].as_str().unwrap()
}

fn question(options: &[&str], is_multiple: bool) -> Value {
    let options =
        Value::from_iter(options.iter().map(|it| json!({"label": it, "description": "Fine"})));
    let question = json!({"question": "Which?", "options": options, "multiSelect": is_multiple});
    json!({"tool_name": "AskUserQuestion", "tool_input": {"questions": [question]}})
}
