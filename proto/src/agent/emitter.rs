//! Puts what an agent does into the protocol's words.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::link::Link;
use super::queue::Resend;
use super::session::unique_id;
use super::{Answer, Prompt, Session};
use crate::Home;

/// How long a silent daemon may hold up the emitter's end.
const PARTING_PATIENCE: Duration = Duration::from_secs(1);

/// Reports one session. Threads may share it.
///
/// Dropping it delivers what is queued, and leaves the session to end with the process.
#[derive(Debug)]
pub struct Emitter {
    link: Link,
    /// Sets this emitter's ids apart from those of an earlier run of the same session.
    run: String,
    ids_made: AtomicU64,
}

/// A tool call that has yet to end.
#[derive(Debug)]
#[must_use = "end the call with `tool_result` or `tool_error`"]
pub struct Call {
    id: String,
    name: String,
    args: Value,
    began: Instant,
}

/// A message that is being streamed. Dropping it ends it. Stream one at a time.
#[derive(Debug)]
pub struct Message<'a> {
    link: &'a Link,
}

/// What the agent is doing. The last three end its turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// It is at work.
    Running,
    /// It is idle, in the middle of a turn.
    Paused,
    /// It is done.
    Completed,
    /// The user stopped it.
    Interrupted,
    /// An error stopped it.
    Failed,
}

/// How bad an error is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// The work goes on.
    Warning,
    /// Some of the work failed.
    Error,
    /// The agent cannot go on.
    Fatal,
}

impl Emitter {
    /// Starts `session` with the daemon that the environment names.
    pub fn from_env(session: Session) -> Self {
        Self::start(Home::from_env().ok(), session)
    }

    /// Starts `session` with the daemon in `home`.
    pub fn new(home: Home, session: Session) -> Self {
        Self::start(Some(home), session)
    }

    fn start(home: Option<Home>, session: Session) -> Self {
        let link = Link::open(home, session.id);
        link.report("session_start", session.data);
        Self { link, run: unique_id(), ids_made: AtomicU64::new(0) }
    }

    /// The session's id.
    pub fn session_id(&self) -> &str {
        self.link.session_id()
    }

    /// Reports a prompt from the user.
    pub fn user_input(&self, text: &str) {
        self.link.report("user_input", json!({"content": text}));
    }

    /// Reports a tool call that the agent is about to make.
    pub fn tool_call(&self, name: &str, args: Value) -> Call {
        let id = self.next_id();
        self.link.report("tool_call_request", json!({"call_id": id, "name": name, "args": args}));
        Call { id, name: name.to_owned(), args, began: Instant::now() }
    }

    /// Blocks the session, and waits for `echo-ctl approve` or `deny`.
    pub fn confirm(&self, call: &Call, prompt: Prompt) -> Answer {
        let request = json!({"callId": call.id, "name": call.name, "args": call.args});
        let data = json!({"request": request, "details": prompt.details});
        self.link.ask(&call.id, data, prompt.timeout)
    }

    /// Reports that a call succeeded.
    pub fn tool_result(&self, call: Call, result: Value) {
        self.respond(call, result, Value::Null);
    }

    /// Reports that a call did not. The codes `PERMISSION_DENIED` and `INTERRUPTED` give it the
    /// outcomes `denied` and `interrupted`, and any other gives it `failed`.
    pub fn tool_error(&self, call: Call, code: &str, message: &str) {
        self.respond(call, Value::Null, json!({"error_code": code, "message": message}));
    }

    /// Reports an error that belongs to no tool call.
    pub fn error(&self, code: &str, message: &str, severity: Severity, retriable: bool) {
        let data = json!({
            "error_code": code, "message": message, "severity": severity, "retriable": retriable,
        });
        self.link.report("error", data);
    }

    /// Begins a message to the user.
    pub fn message(&self) -> Message<'_> {
        let message = json!({"id": self.next_id(), "role": "assistant"});
        let block = json!({"index": 0, "content_block": {"type": "text"}});
        self.link.send("message_start", json!({"message": message}), Resend::Never);
        self.link.send("content_block_start", block, Resend::Never);
        Message { link: &self.link }
    }

    /// Reports a change of state.
    pub fn state(&self, state: State) {
        self.link.report("session_state", json!({"status": state}));
    }

    /// Waits until everything reported so far is stored, and returns whether it is. Gives up at
    /// once if the daemon is absent, and after `patience` if it is silent for that long.
    pub fn flush(&self, patience: Duration) -> bool {
        self.link.flush(patience)
    }

    /// How many messages have been given up: those that found the 64 MiB queue full, and pieces of
    /// a streamed message that were under way when a connection broke. Echo stores a `gap` for them.
    pub fn dropped(&self) -> u64 {
        self.link.dropped()
    }

    /// Ends the session. Returns how many of its messages are not known to have been stored.
    pub fn end(self, reason: &str) -> u64 {
        self.link.report("session_end", json!({"completion_reason": reason}));
        self.link.close(PARTING_PATIENCE)
    }

    fn respond(&self, call: Call, result: Value, error: Value) {
        let elapsed = call.began.elapsed().as_millis() as u64;
        let data = json!({
            "call_id": call.id, "result": result, "error": error, "execution_time_ms": elapsed,
        });
        self.link.report("tool_call_response", data);
    }

    fn next_id(&self) -> String {
        format!("{}-{}", self.run, self.ids_made.fetch_add(1, Ordering::Relaxed))
    }
}

impl Drop for Emitter {
    fn drop(&mut self) {
        self.link.close(PARTING_PATIENCE);
    }
}

impl Message<'_> {
    /// Adds a piece of text.
    pub fn text(&mut self, text: &str) -> &mut Self {
        let delta = json!({"index": 0, "delta": {"type": "text_delta", "text": text}});
        self.link.send("content_block_delta", delta, Resend::Never);
        self
    }
}

impl Drop for Message<'_> {
    fn drop(&mut self) {
        self.link.send("content_block_stop", json!({"index": 0}), Resend::Never);
        self.link.send("message_stop", json!({}), Resend::Safely);
    }
}
