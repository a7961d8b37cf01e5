//! The lines that pass over the socket. [`Client`](crate::Client) speaks them for you.
//!
//! A connection carries one [`Greeting`]. The daemon sends [`Reply`] lines, and on a
//! subscription bare [`Event`] lines between them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Cursor, DaemonStatus, Decision, Event, Filter, HostStatus, Review, SessionStatus, Status,
    TerminalPane, TmuxPane, Via, is_default,
};

/// The version of these messages. It rises only for a change that an older peer would misread.
pub const PROTOCOL: u32 = 1;

/// The size of the largest hook payload, transcript line or protocol line, in bytes.
pub const MAX_INPUT_BYTES: usize = 64 << 20;

/// The size of the longest [`Greeting`], in bytes.
pub const MAX_GREETING_BYTES: usize = 256 << 10;

/// The line by which a hook acknowledges an [`Answer`].
pub const DELIVERED: &str = r#"{"delivered":true}"#;

/// A connection's first line.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Greeting {
    /// The [`PROTOCOL`] that the client speaks.
    pub echo: u32,
    /// What it wants.
    #[serde(flatten)]
    pub request: Request,
}

impl From<Request> for Greeting {
    fn from(request: Request) -> Self {
        Self { echo: PROTOCOL, request }
    }
}

/// What a client wants.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Request {
    /// Store the hook payload that follows.
    Hook(Delivery),
    /// Describe the daemon and its sessions.
    Status(StatusQuery),
    /// Send events.
    Subscribe(Filter),
    /// Resolve a block.
    Decide(Verdict),
    /// Say which alert channels the daemon can reach.
    AlertChannels,
    /// Fire every alert channel, and say how each fared.
    AlertTest,
    /// Give the whole of an open block's request.
    Show(BlockQuery),
    /// Note that the user has seen a session.
    Seen(Seen),
    /// Silence alerts, or stop silencing them.
    Mute(Mute),
    /// Describe a session, if the caller may type a prompt into it now.
    CheckSend(StatusQuery),
    /// Say what happened in sessions.
    Recap(ReportQuery),
    /// Add up tokens, cost and waiting.
    Stats(ReportQuery),
    /// Send this machine's own events and sessions, for another machine's daemon.
    Follow(Follow),
    /// Have the bridge on a session's host type a prompt into it.
    Send(Prompt),
    /// Say whether the caller passes the guard that keeps agents from deciding.
    CheckCaller,
}

/// A line from the daemon.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "reply", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reply {
    /// Opens the answer to every request but a hook's.
    Hello(Hello),
    /// The payload or the request is committed, and there is nothing to wait for, or no longer.
    Stored,
    /// The hook's payload is committed, and an [`Answer`](Self::Answer) may follow.
    Hold,
    /// What a held hook should print.
    Answer(Answer),
    /// The daemon and its sessions.
    Status(Status),
    /// Everything up to here that passes the filter has been sent.
    Bookmark(Bookmark),
    /// The agent has the decision.
    Decided(Box<Decided>),
    /// The state of the alert channels.
    Channels(Channels),
    /// The request failed.
    Error(Refusal),
    /// The whole of a request.
    Review(Box<Review>),
    /// A recap or the stats.
    Report(Report),
    /// How the status differs from the last one that was sent.
    StatusChanges(StatusChanges),
    /// A [`Prompt`] has been typed.
    Sent(Sent),
    /// A line from a later release. Skip it.
    #[serde(other)]
    Unknown,
}

/// What `echo-hook` knows about a payload. A spool entry begins with the same line.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Delivery {
    /// The same on a retry, so that the payload is stored once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The hook's clock reading, in Unix seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<f64>,
    /// The length of the payload that follows. Without it, the payload is the next line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<usize>,
    /// The payload exceeded [`MAX_INPUT_BYTES`] and does not follow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub oversized: bool,
    /// The name in `echo-hook --agent`. Absent for the default agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The name in `echo-hook --event`, for payloads that do not name their own event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    /// The environment variables that the agent's adapter asks for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub variables: BTreeMap<String, String>,
    /// The process that ran the hook.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<AgentProcess>,
    /// The letters that begin each of that process's first arguments: enough to tell its program,
    /// subcommand and flags. Of a path it has the last part, and of a sentence nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub arguments: Vec<String>,
    /// Whether that process reads from a terminal.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_terminal: bool,
    /// Whether a person can see the agent's dialogs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attended: Option<bool>,
    /// Where the agent runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tmux: Option<TmuxPane>,
    /// Where it runs, if in another terminal program that Echo knows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terminal: Option<TerminalPane>,
    /// The hook is willing to wait for an answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub can_wait: bool,
    /// It will send [`DELIVERED`] once it has printed one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub acknowledges: bool,
}

/// An agent's process.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AgentProcess {
    /// Its id.
    pub pid: u32,
    /// Its start time in the system's unit, to distinguish it from a later one with that id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started: Option<u64>,
    /// The pid namespace in which the id has its meaning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<u64>,
}

/// Which sessions to describe.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StatusQuery {
    /// Ended ones too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub all: bool,
    /// Only this one, live or ended: its label, id or project, or the start of its label or id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// Stay connected, and send the status again whenever it changes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub watch: bool,
    /// With `watch`: after the first status, send only [`StatusChanges`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub changes: bool,
}

/// What has changed in a status.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StatusChanges {
    /// The daemon's health.
    pub daemon: DaemonStatus,
    /// The sessions that are new or different.
    pub changed: Vec<SessionStatus>,
    /// The [key](SessionStatus::key) of every session, in order.
    pub order: Vec<String>,
    /// Every link to another machine.
    #[serde(default)]
    pub hosts: Vec<HostStatus>,
}

/// How far a follower has come.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Follow {
    /// It has the events up to here. Without it, it gets all that are kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<Cursor>,
    /// It has the sessions that had ended by the event with this `seq`.
    #[serde(default)]
    pub ended_through: u64,
    /// By which the host can tell that its journal has since been restored from a backup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_event: Option<LastEvent>,
}

/// The last stored event that a follower got. Times are by the host's clock, in Unix seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LastEvent {
    /// Its `seq`.
    pub seq: u64,
    /// Its `timestamp`.
    pub timestamp: f64,
    /// The latest time that was known to have passed when it came.
    pub heard_at: f64,
}

/// A prompt for another machine's session.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Prompt {
    /// As in a [`StatusQuery`].
    pub session: String,
    /// What to type.
    pub text: String,
    /// Send it together with what is already typed there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub append: bool,
}

/// What became of a [`Prompt`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sent {
    /// Whether the agent has reported a prompt since.
    pub confirmed: bool,
}

/// A session that the user has looked at.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Seen {
    /// Its [key](SessionStatus::key).
    pub session_id: String,
    /// The `head` of the status that they saw. A turn that has ended since stays unseen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub through: Option<u64>,
}

/// Whose alerts to silence, and for how long.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mute {
    /// As in a [`StatusQuery`]. Without it, every session, present or future.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// In Unix seconds. Without it, the mute is lifted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<f64>,
}

/// What a recap or the stats should cover.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReportQuery {
    /// Only what happened at or after this time, in Unix seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<f64>,
    /// For a recap: only this session, as in a [`StatusQuery`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// For the stats: `day`, `project`, `agent`, `model` or `host`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// For the stats: the zone of the days, by name or as a POSIX rule. Without it, the daemon's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
}

/// A recap or the stats.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// In the form that `docs/protocol.md` describes.
    pub report: Value,
}

/// Which block to show.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlockQuery {
    /// Its id. It must be open.
    pub block_id: String,
    /// For a review that is to leave the machine: with secrets redacted, and with nothing of a file
    /// but what the request itself holds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub redacted: bool,
}

/// A decision on one block.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The block. A decision on one that has ended is refused.
    pub block_id: String,
    /// What to do.
    pub decision: Decision,
    /// What to tell the agent along with a denial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// A label, a number or free text for each question; commas separate a multiple choice.
    #[serde(default, skip_serializing_if = "is_default")]
    pub choices: Vec<String>,
    /// Refuse a choice that could mean two options, rather than take it for a label.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strict: bool,
    /// With an approval, add the permissions that the agent suggests. The [`Review`] lists them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub always: Option<Scope>,
    /// With a plan's approval, the permission mode to go on in. The [`Review`] lists them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// Where the decision was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<Via>,
}

/// How far an added permission reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scope {
    /// The rest of this session.
    Session,
    /// Every session in this project.
    Project,
}

/// Who is answering.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hello {
    /// The [`PROTOCOL`] that the daemon speaks.
    pub protocol: u32,
    /// Its release.
    pub version: String,
    /// Its process id.
    pub pid: u32,
    /// The identity of its journal.
    pub journal: String,
    /// Differs between daemons, even if one's folder is a copy of the other's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance: Option<String>,
    /// The answer comes through `echo-ctl bridge --read-only`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,
}

/// A decision, in the form that the agent reads.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    /// The JSON for the hook's standard output.
    pub output: Value,
    /// The daemon waits for [`DELIVERED`]. If it has hung up, the decision is withdrawn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wants_ack: bool,
}

/// A subscription's position.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bookmark {
    /// Resume after this.
    pub seq: u64,
    /// The [key](SessionStatus::key) of the session that the filter was found to name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    /// The replay is over, and whatever follows is live.
    #[serde(default, skip_serializing_if = "is_default")]
    pub caught_up: bool,
    /// The filter's `until`, `grep`, `project`, `agent`, `host` or `words` is applied. The first
    /// release ignores them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub searches: bool,
}

/// A decision that is committed, and that the agent has been given.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decided {
    /// What was decided on.
    pub blocked: Event,
    /// The record of the decision.
    pub unblocked: Event,
}

/// The state of the alert channels.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Channels {
    /// One entry for each, switched on or not.
    pub channels: Vec<Channel>,
}

/// One way of reaching the developer.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Channel {
    /// `desktop`, `tmux`, `speak` or `command`.
    pub name: String,
    /// Whether it works.
    pub state: ChannelState,
    /// What it uses, or why it does not work and what to do.
    pub detail: String,
}

/// Whether an alert channel works.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChannelState {
    /// It is there; if it was fired, it took the alert.
    Ok,
    /// The configuration switches it off.
    Off,
    /// This machine lacks it.
    Absent,
    /// It failed or timed out.
    Failed,
    /// A value from a later release.
    #[default]
    #[serde(other)]
    Unknown,
}

/// Why a request failed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// A stable name for the cause, such as `no_such_session`.
    pub code: String,
    /// The cause and the next step, for a person.
    pub message: String,
}

impl Refusal {
    /// A refusal with a stable `code` and a `message` for a person.
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into() }
    }
}
