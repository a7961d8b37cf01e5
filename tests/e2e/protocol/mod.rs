//! The Live Tool Protocol: the daemon's side, the agent's side, and what programs read.

mod confirmations;
mod emit;
mod emitter;
mod examples;
mod export;
mod flow;
mod messages;
mod schema;

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use echo_proto::SessionState;
use serde_json::{Value, json};

use crate::support::Sandbox;

/// An agent's bare connection to the socket.
pub(crate) struct Wire(pub(crate) BufReader<UnixStream>);

impl Wire {
    pub(crate) fn to(sandbox: &Sandbox) -> Self {
        Self(BufReader::new(sandbox.client().connect().unwrap()))
    }

    pub(crate) fn write(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    /// Sends the messages, and returns the replies that came before they were committed.
    pub(crate) fn send(&mut self, messages: &[Value]) -> Vec<Value> {
        self.write(&lines(messages));
        self.write(&lines(&[json!({"type": "sync", "correlation_id": "sync"})]));
        std::iter::repeat_with(|| self.reply())
            .take_while(|reply| reply["correlation_id"] != "sync")
            .collect()
    }

    /// The next reply that is not about credit.
    pub(crate) fn reply(&mut self) -> Value {
        std::iter::repeat_with(|| self.line()).find(|line| line["type"] != "flow_control").unwrap()
    }

    fn line(&mut self) -> Value {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("a reply")
    }
}

/// A message of the session `s`.
pub(crate) fn message(kind: &str, data: Value) -> Value {
    json!({"type": kind, "timestamp": "2025-06-01T12:00:00Z", "session_id": "s", "data": data})
}

fn with(mut message: Value, fields: Value) -> Value {
    message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    message
}

fn prompt(text: &str) -> Value {
    message("user_input", json!({"content": text}))
}

fn confirmation(call_id: &str) -> Value {
    let request = json!({"callId": call_id, "name": "shell", "args": {"command": "make clean"}});
    let details = json!({"type": "exec", "title": "Clean up?", "command": "make clean"});
    message("tool_call_confirmation", json!({"request": request, "details": details}))
}

fn lines(messages: &[Value]) -> String {
    messages.iter().map(|message| format!("{message}\n")).collect()
}

/// These fields of each value, a row for each.
fn table(values: &[Value], fields: &[&str]) -> Value {
    let row = |value: &Value| Value::from_iter(fields.iter().map(|field| value[field].clone()));
    values.iter().map(row).collect()
}

fn states(sandbox: &Sandbox) -> Vec<SessionState> {
    sandbox.client().status().unwrap().sessions.iter().map(|session| session.state).collect()
}
