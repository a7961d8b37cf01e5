//! Traces, as a back end receives them.

pub(crate) mod back_end;
mod configured;
mod delivery;
mod settings;
mod spans;
mod supervised;
mod tls;

use serde_json::{Value, json};

use self::back_end::BackEnd;
use crate::protocol::Wire;
use crate::support::{Finished, Running, Sandbox};

/// A daemon, and a back end that is up.
struct Fixture {
    daemon: Running,
    sandbox: Sandbox,
    back_end: BackEnd,
}

impl Fixture {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        Self { daemon: sandbox.daemon(), sandbox, back_end: BackEnd::start(None) }
    }

    /// Stores messages of the Live Tool Protocol, each a type and its data.
    fn report(&self, session: &str, messages: &[(&str, Value)]) {
        let message =
            |(kind, data): &(_, _)| json!({"type": kind, "session_id": session, "data": data});
        let replies = Wire::to(&self.sandbox).send(&Vec::from_iter(messages.iter().map(message)));
        assert!(replies.iter().all(|reply| reply["type"] != "error"), "{replies:?}");
    }

    /// A whole turn with one call, which makes two spans.
    fn turn(&self, session: &str) {
        self.report(session, &[start(), prompt(), request("c"), response("c"), stop()]);
    }

    fn export(&self, flags: &[&str]) -> Running {
        let command = ["export", "otlp", "--endpoint", &self.back_end.url];
        self.sandbox.spawn("echo-ctl", &[&command, flags].concat())
    }

    fn export_stored(&self) -> Finished {
        self.export(&["--no-follow"]).wait()
    }

    fn state_file(&self) -> std::path::PathBuf {
        let files = std::fs::read_dir(self.sandbox.path(".echo-copilot/export")).unwrap();
        let mut paths = files.map(|file| file.unwrap().path());
        paths.find(|path| path.extension().is_some_and(|it| it == "json")).unwrap()
    }
}

type Message = (&'static str, Value);

fn start() -> Message {
    ("session_start", json!({"agent": "toy", "cwd": "/MARK-folder/shop"}))
}

fn prompt() -> Message {
    ("user_input", json!({"content": "MARK-prompt"}))
}

fn request(id: &str) -> Message {
    (
        "tool_call_request",
        json!({"call_id": id, "name": "shell", "args": {"command": "MARK-command"}}),
    )
}

fn response(id: &str) -> Message {
    ("tool_call_response", json!({"call_id": id, "result": "MARK-output"}))
}

fn stop() -> Message {
    ("session_state", json!({"status": "completed", "message": "MARK-answer"}))
}
