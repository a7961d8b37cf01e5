//! What an agent says that it is doing, in a status file or over a socket.

use echo_proto::BlockReason;
use serde::{Deserialize, Serialize};

/// Unlike an event, a status cannot be missed, only outdated. It is stored as JSON.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AgentStatus {
    #[default]
    Unknown,
    /// The agent has removed its status, as it does when it exits in good order.
    #[serde(rename = "withdrawn")]
    Removed,
    Idle,
    /// Idle, but for a shell command in the background.
    Shell,
    Busy,
    /// Between turns, a menu that the user opened. In mid-turn, the agent's own pause.
    Menu,
    Waiting(DialogHint),
}

/// What is known of a dialog that no request announced.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct DialogHint {
    pub(crate) reason: BlockReason,
    pub(crate) message: Option<String>,
    /// Whether such a dialog is about a call that has yet to run.
    pub(crate) about_call: bool,
}

/// An agent's word that a dialog has opened.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Announcement {
    pub(crate) hint: DialogHint,
    /// How the name of the call that it is for ends, if the agent says.
    pub(crate) tool: Option<String>,
}
