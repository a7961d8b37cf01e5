//! An open request in full, as `echo-ctl show` prints it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Event, is_default};

/// All that there is to read before deciding on a block. It may hold secrets: do not store it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Review {
    /// The block. Unless it is marked `truncated` or `redacted`, its `tool_input`, `detail` and
    /// `questions` are as the agent sent them.
    #[serde(flatten)]
    pub block: Event,
    /// Whether the request is known, and nothing of it is left out.
    pub whole: bool,
    /// Whether it can be resolved through Echo right now.
    pub answerable: bool,
    /// Whether code may be among what was redacted from the block's `summary`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary_hides_code: bool,
    /// What is risky about it, and what cannot be shown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// A plan's title, or the one that the agent gave its dialog.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Why the agent says that it asks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stated_reason: Option<String>,
    /// The file or folder concerned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// What the block's `detail` holds.
    #[serde(default)]
    pub detail_kind: DetailKind,
    /// The call's arguments that none of the other fields shows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub other_arguments: Map<String, Value>,
    /// What approving for the rest of the session would grant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub always_session: Vec<String>,
    /// What approving for the project would grant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub always_project: Vec<String>,
    /// The permission modes that a plan can be approved into.
    #[serde(default, skip_serializing_if = "is_default")]
    pub modes: Vec<String>,
}

/// What a [`Review`]'s `detail` holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DetailKind {
    /// A shell command.
    Command,
    /// A unified diff.
    Diff,
    /// Anything else, such as a plan.
    #[default]
    #[serde(other)]
    Text,
}
