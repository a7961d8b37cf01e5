//! The agent's last message, for the body of a finished turn's alert.

use echo_common::both_ends;
use echo_proto::{Event, EventType, StopReason};

use crate::model::wording;

/// `None` unless the event is the end of a turn in which something was said.
pub(super) fn of(event: &Event) -> Option<String> {
    let message = event.message.as_deref().filter(|_| event.kind == EventType::AgentStopped)?;
    let lead = wording::turn_ended(event.stop_reason.unwrap_or(StopReason::EndTurn), 0);
    let line = Vec::from_iter(wording::words(message)).join(" ");
    (!line.is_empty()).then(|| format!("{lead}: {}", both_ends(&line)))
}
