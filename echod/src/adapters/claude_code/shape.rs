//! What the client's JSON looks like, and how to tell it from that of agents which copied its hooks.

use std::path::Path;

use super::layout;
use crate::model::{FieldNames, Fields};

pub(super) const FIELD_NAMES: FieldNames = FieldNames {
    ids: &[
        "agentId",
        "agent_id",
        "hook_event_name",
        "id",
        "promptId",
        "prompt_id",
        "sessionId",
        "session_id",
        "timestamp",
        "toolUseId",
        "tool_use_id",
        "transcript_path",
        "uuid",
    ],
    content: &["input", "toolUseResult", "tool_input", "tool_response"],
};

/// What shows a payload to be another agent's.
///
/// Refusing the client's own would miss every block, and a later version may add any field. So a
/// payload that has the client's kind of transcript or of prompt id is always taken.
pub(super) fn foreign_trait(payload: &Fields, session_id: &str) -> Option<&'static str> {
    let transcript = payload.str("transcript_path").map(Path::new);
    let is_its_own = |path: &Path| {
        layout::config_dir_of(path).is_some() || path.file_stem().is_some_and(|it| it == session_id)
    };
    let name = transcript.and_then(|path| path.file_name()?.to_str()).unwrap_or_default();
    if transcript.is_some_and(is_its_own) || payload.get("prompt_id").is_some() {
        None
    } else if payload.str("timestamp").is_some() {
        Some("a timestamp")
    } else if payload.get("turn_id").is_some() {
        Some("a turn_id")
    } else if payload.is_null("transcript_path") && payload.str("model").is_some() {
        Some("a model and a null transcript_path")
    } else {
        name.starts_with("rollout-").then_some("another kind of transcript")
    }
}
