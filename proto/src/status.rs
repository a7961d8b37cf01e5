//! The present state of the daemon and of every session.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::{Event, StopReason, is_default, session_key};

/// What `echo-ctl status --json` prints.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Status {
    /// The daemon's health.
    pub daemon: DaemonStatus,
    /// Longest-blocked first, then idle and unseen, working, idle, stale and ended ones.
    pub sessions: Vec<SessionStatus>,
    /// The other machines that the daemon follows.
    #[serde(default)]
    pub hosts: Vec<HostStatus>,
}

/// The link to another machine.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct HostStatus {
    /// The name that the user gave it.
    pub name: String,
    /// Whether its events arrive.
    pub connected: bool,
    /// When that last changed, or else when the daemon began to follow it, in Unix seconds.
    pub since: f64,
    /// Why they do not, and what to do. Absent until an attempt has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Its daemon's, from the latest hello. Two names with the same one are one machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance: Option<String>,
}

/// The daemon's health.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct DaemonStatus {
    /// Whether it answered.
    pub running: bool,
    /// Its process id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// Its release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The identity of its journal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub journal: Option<String>,
    /// The `seq` of the newest event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<u64>,
    /// Hooks that wait in the spool.
    #[serde(default)]
    pub spooled: u64,
    /// Inputs that could not be used. The log gives each one's cause.
    #[serde(default)]
    pub rejected: u64,
    /// `gap` events stored: known losses.
    #[serde(default)]
    pub gaps: u64,
    /// What the latest of them says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_gap: Option<String>,
    /// What is wrong right now, such as a full disk, with what to do about it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// The token of the latest test payload that `echo-ctl doctor` sent through the hook.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probe: Option<String>,
    /// Until when the alerts of all sessions are muted, in Unix seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub muted_until: Option<f64>,
    /// The back end that the configuration sends traces to. Any trouble is among the `warnings`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exports_to: Option<String>,
    /// The ntfy server that the configuration pushes to. Any trouble is among the `warnings`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pushes_to: Option<String>,
    /// How many of the `rejected` were replies from the phone: replayed, late, forged or malformed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rejected_replies: u64,
    /// Distinguishes builds of the same `version`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
}

/// One session.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SessionStatus {
    /// The agent's own id for it.
    pub session_id: String,
    /// The name that the user gave the machine where it runs. Absent for this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// Its host cannot be reached or is still catching up, so this is the last state known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stale: bool,
    /// The agent's name.
    pub agent: String,
    /// What it is doing.
    pub state: SessionState,
    /// When that began, in Unix seconds. If blocked, when the oldest open block did.
    pub since: f64,
    /// The folder in which it began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// That folder's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// The name that the user gave the session. Never one that a model made up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_name: Option<String>,
    /// The folder name of the Git repository's main checkout, also from a worktree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    /// The branch that is checked out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The agent's process id, if it runs on this machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// The model last seen in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// What it waits for, is doing, or did last.
    pub summary: String,
    /// The open `agent_blocked` events, oldest first.
    pub blocks: Vec<Event>,
    /// The ids of those blocks that can be resolved through Echo right now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answerable: Vec<String>,
    /// Its running subagents.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subagents: Vec<Subagent>,
    /// How many tasks still run after its last turn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub background_tasks: u64,
    /// Its turn is over, though subagents or other background tasks may run on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopped: bool,
    /// The start of the latest prompt that was more than a bare "yes" or "continue".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// A title that a model made up for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// What the main agent said last, or the error that stopped it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_message: Option<String>,
    /// That message was longer than Echo stores.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_message_truncated: bool,
    /// Why its last turn ended. Absent while the main agent works.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<StopReason>,
    /// Its turn is over, and the user has not jumped to it, read it or prompted it since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unseen: bool,
    /// When the user last jumped to it or read it, in Unix seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen_at: Option<f64>,
    /// Until when its alerts are muted, in Unix seconds. With no end, it is in the year 9999.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub muted_until: Option<f64>,
    /// How full the main agent's context is, from 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_used: Option<f64>,
    /// What its tokens cost, in dollars. Absent if any has no known price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    /// Some of that is from a price table, and not the agent's own figure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost_estimated: bool,
    /// Tokens spent while Echo knew it, subagents included.
    pub usage: Usage,
    /// Where it runs, if in tmux on this machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tmux: Option<TmuxPane>,
    /// Where it runs, if in another terminal program that Echo knows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terminal: Option<TerminalPane>,
    /// Where it runs, if in tmux on its host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_tmux: Option<TmuxPane>,
}

impl SessionStatus {
    /// Its id, with `HOST:` in front for another machine's, since two machines can have the same
    /// id. Every request that names a session takes it.
    pub fn key(&self) -> Cow<'_, str> {
        session_key(self.host.as_deref(), &self.session_id)
    }
}

/// What a session is doing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SessionState {
    /// It waits for a person.
    Blocked,
    /// It, or one of its subagents, is busy.
    Working,
    /// Its turn is over. A shell command or a monitor that it started may run on.
    Idle,
    /// It is gone.
    Ended,
    /// A value from a later release.
    #[default]
    #[serde(other)]
    Unknown,
}

/// A running subagent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Subagent {
    /// Its id, as on its events.
    pub agent_id: String,
    /// Its kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_type: Option<String>,
}

/// Token counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Usage {
    /// Sent to the model, apart from the cache.
    pub input_tokens: u64,
    /// Written by the model.
    pub output_tokens: u64,
    /// Read from the prompt cache.
    pub cache_read_tokens: u64,
    /// Written to the prompt cache.
    pub cache_write_tokens: u64,
}

/// A pane of a tmux server.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TmuxPane {
    /// The path of the server's socket.
    pub socket: String,
    /// The pane's id, such as `%3`.
    pub pane: String,
}

/// A pane of a terminal program other than tmux, as the agent's environment names it.
///
/// Variables are inherited, so it may lie further out than the agent's own pane, or be gone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct TerminalPane {
    /// `zellij` or `kitty`. A later release may add others.
    pub program: String,
    /// The id of zellij's pane or of kitty's window, such as `3`.
    pub pane: String,
    /// kitty's address, such as `unix:/tmp/kitty-71`, or the folder of zellij's sockets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub socket: Option<String>,
}
