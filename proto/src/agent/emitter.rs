//! Turns what an agent does into protocol messages.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::link::Link;
use super::queue::Resend;
use super::session::unique_id;
use super::{Answer, Prompt, Session};
use crate::Home;
use crate::live_protocol::{
    Message as WireMessage, SessionStatus, ToolCall, ToolError, ToolResponse,
};

/// How long a silent daemon may hold up the emitter's end.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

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
        link.report(WireMessage::session_start(&session.start));
        Self { link, run: unique_id(), ids_made: AtomicU64::new(0) }
    }

    /// The session's id.
    pub fn session_id(&self) -> &str {
        self.link.session_id()
    }

    /// Reports a prompt from the user.
    pub fn user_input(&self, text: &str) {
        self.link.report(WireMessage::user_input(Some(text)));
    }

    /// Reports a tool call that the agent is about to make.
    pub fn tool_call(&self, name: &str, args: Value) -> Call {
        let call = Call { id: self.next_id(), name: name.to_owned(), args, began: Instant::now() };
        self.link.report(WireMessage::tool_call_request(call.on_the_wire()));
        call
    }

    /// Blocks the session, and waits for `echo-ctl approve` or `deny`.
    pub fn confirm(&self, call: &Call, prompt: Prompt) -> Answer {
        let confirmation =
            WireMessage::tool_call_confirmation(call.on_the_wire(), &prompt.details, false);
        self.link.ask(&call.id, confirmation, prompt.timeout)
    }

    /// Reports that a call succeeded.
    pub fn tool_result(&self, call: Call, result: Value) {
        self.respond(&call, Some(&result), None);
    }

    /// Reports that a call did not. The codes `PERMISSION_DENIED` and `INTERRUPTED` give it the
    /// outcomes `denied` and `interrupted`, and any other gives it `failed`.
    pub fn tool_error(&self, call: Call, code: &str, message: &str) {
        self.respond(&call, None, Some(ToolError::new(code, message)));
    }

    /// Reports an error that belongs to no tool call.
    pub fn error(&self, code: &str, message: &str, severity: Severity, retriable: bool) {
        self.link.report(WireMessage::error(code, message, Some(severity), Some(retriable)));
    }

    /// Begins a message to the user.
    pub fn message(&self) -> Message<'_> {
        self.link.send(WireMessage::message_start(&self.next_id(), None), Resend::Never);
        self.link.send(WireMessage::content_block_start(), Resend::Never);
        Message { link: &self.link }
    }

    /// Reports a change of state.
    pub fn state(&self, state: State) {
        let status = match state {
            State::Running => SessionStatus::Running,
            State::Paused => SessionStatus::Paused,
            State::Completed => SessionStatus::Completed,
            State::Interrupted => SessionStatus::Interrupted,
            State::Failed => SessionStatus::Failed,
        };
        self.link.report(WireMessage::session_state(status, None, None));
    }

    /// Waits until everything reported so far is stored, and returns whether it is. Gives up at
    /// once if the daemon is absent, and if it is silent for `timeout`.
    pub fn flush(&self, timeout: Duration) -> bool {
        self.link.flush(timeout)
    }

    /// How many messages have been given up: those that found the 64 MiB queue full, and pieces of
    /// a streamed message that were under way when a connection broke. Echo stores a `gap` for them.
    pub fn dropped(&self) -> u64 {
        self.link.dropped()
    }

    /// Ends the session. Returns how many of its messages are not known to have been stored.
    pub fn end(self, reason: &str) -> u64 {
        self.link.report(WireMessage::session_end(Some(reason)));
        self.link.close(CLOSE_TIMEOUT)
    }

    fn respond(&self, call: &Call, result: Option<&Value>, error: Option<ToolError>) {
        let execution_time_ms = Some(call.began.elapsed().as_millis() as u64);
        let response =
            ToolResponse { result, error, execution_time_ms, ..ToolResponse::new(&call.id) };
        self.link.report(WireMessage::tool_call_response(&response));
    }

    fn next_id(&self) -> String {
        format!("{}-{}", self.run, self.ids_made.fetch_add(1, Ordering::Relaxed))
    }
}

impl Drop for Emitter {
    fn drop(&mut self) {
        self.link.close(CLOSE_TIMEOUT);
    }
}

impl Call {
    fn on_the_wire(&self) -> ToolCall<'_> {
        ToolCall { call_id: &self.id, name: Some(&self.name), args: Some(&self.args) }
    }
}

impl Message<'_> {
    /// Adds a piece of text.
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.link.send(WireMessage::content_block_delta(text), Resend::Never);
        self
    }
}

impl Drop for Message<'_> {
    fn drop(&mut self) {
        self.link.send(WireMessage::content_block_stop(), Resend::Never);
        self.link.send(WireMessage::message_stop(), Resend::Safely);
    }
}
