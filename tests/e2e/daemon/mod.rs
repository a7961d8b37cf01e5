//! The daemon and the hook: what they store, what they survive, and what they know.

mod agents;
mod answers;
mod backlog;
pub(crate) mod client;
mod config;
mod damage;
mod hook;
mod hostile;
mod input;
mod instance;
mod journal;
mod limits;
mod privacy;
mod processes;
mod reload;
mod spool;
mod status_files;
mod transcripts;

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use echo_proto::wire::StatusQuery;
use echo_proto::{DaemonStatus, SessionState, SessionStatus};
use serde_json::{Value, json};

use crate::support::{Running, Sandbox, eventually, strings};

/// The payload of a Bash call that has run.
fn ran(session: &str, command: &str) -> Value {
    json!({"hook_event_name": "PostToolUse", "session_id": session, "tool_name": "Bash", "tool_input": {"command": command}})
}

/// The payload of a request to run a Bash call.
fn asks(session: &str, command: &str) -> Value {
    with(ran(session, command), json!({"hook_event_name": "PermissionRequest"}))
}

pub(crate) fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

impl Sandbox {
    /// The commands of the calls in the journal, in order.
    fn commands(&self) -> Vec<String> {
        let inputs: Vec<_> =
            self.events_of("tool_executed").iter().map(|call| call["tool_input"].clone()).collect();
        strings(&inputs, "command").into_iter().map(Into::into).collect()
    }

    fn daemon_without_watches(&self) -> Running {
        let script = "echo 0 > /proc/sys/user/max_inotify_watches && exec echod";
        self.await_daemon(self.spawn("unshare", &["--user", "--map-root-user", "sh", "-c", script]))
    }

    fn health(&self) -> DaemonStatus {
        let drained = || self.client().status().ok().filter(|status| status.daemon.spooled == 0);
        eventually("an empty spool", drained).daemon
    }

    pub(crate) fn sessions(&self) -> Vec<SessionStatus> {
        let mut all = StatusQuery::default();
        all.all = true;
        self.health();
        self.client().query(all).unwrap().sessions
    }

    #[track_caller]
    fn await_state(&self, id: &str, state: SessionState) -> SessionStatus {
        let is_it = |session: &SessionStatus| session.session_id == id && session.state == state;
        eventually(&format!("{id} to be {state}"), || self.sessions().into_iter().find(is_it))
    }

    /// Starts the daemon through a shell, which can first set limits on it.
    fn daemon_after(&self, commands: &str) -> Running {
        self.await_daemon(self.spawn("sh", &["-c", &format!("{commands} && exec echod")]))
    }

    fn connect(&self) -> UnixStream {
        self.client().connect().unwrap()
    }

    /// Sends `text` as a person with socat would, and returns the lines that come back.
    fn converse(&self, text: &str) -> Vec<Value> {
        let mut stream = self.connect();
        stream.write_all(text.as_bytes()).unwrap();
        BufReader::new(stream)
            .lines()
            .map(|line| serde_json::from_str(&line.unwrap()).unwrap())
            .collect()
    }

    /// Stores a payload more quickly than starting a hook for it would.
    fn store(&self, payload: &Value) {
        let replies =
            self.converse(&format!("{}\n{payload}\n", json!({"echo": 1, "request": "hook"})));
        assert_eq!(replies, [json!({"reply": "stored"})]);
    }
}

#[cfg(target_os = "linux")]
fn memory_mib(process: &Running, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.trim_matches([':', '\t', ' ', 'k', 'B']).parse::<u64>().unwrap() / 1024
}
