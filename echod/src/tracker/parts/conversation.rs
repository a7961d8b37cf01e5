//! What the session is about, and what the agent said last. It can be long, and has a row of its own.

use echo_common::Time;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::tracker) struct Conversation {
    pub(in crate::tracker) task: Option<String>,
    pub(in crate::tracker) title: Option<String>,
    pub(in crate::tracker) last_message: Option<LastMessage>,
    /// A digest of the reason for the latest denial, which an agent may take in as a prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(in crate::tracker) denial_reason: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::tracker) struct LastMessage {
    pub(in crate::tracker) text: String,
    pub(in crate::tracker) at: Time,
    pub(in crate::tracker) turn_id: Option<String>,
    pub(in crate::tracker) is_truncated: bool,
}
