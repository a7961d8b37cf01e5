//! The conversation itself: messages, errors, compaction, and what is not understood.

use echo_proto::EventType;
use serde_json::Value;

use super::{subagents, turns};
use crate::model::{Failure, wording};
use crate::tracker::precedence;
use crate::tracker::step::{IdKind, Step};

pub(super) fn message(step: &mut Step, id: Option<String>, text: String) {
    if text.trim().is_empty() || id.is_some_and(|id| !step.mark_seen(IdKind::Message, &id)) {
        return;
    }
    if precedence::message_shows_work(step.origin.source, &step.session.turn) {
        turns::note_work(step);
        if step.is_from_main_agent() {
            step.session.turn.note_reply();
        }
    }
    let mut event = step.event_with_content(EventType::AgentMessage, wording::quote(&text));
    event.text = Some(text);
    step.emit(event);
}

pub(super) fn delta(step: &mut Step, text: String) {
    turns::note_work(step);
    let summary = wording::introduce("Writing", &text);
    let mut event = step.event_with_content(EventType::MessageDelta, summary);
    event.text = Some(text);
    step.emit(event);
}

pub(super) fn error(step: &mut Step, failure: Failure) {
    let lead = if failure.severity.as_deref() == Some("warning") { "Warning" } else { "Error" };
    let summary = wording::introduce(lead, &failure.message);
    let mut event = step.event_with_content(EventType::AgentError, summary);
    event.message = Some(failure.message);
    event.error_code = failure.code;
    event.severity = failure.severity.or_else(|| Some("error".into()));
    event.retriable = failure.retriable;
    event.agent_type = event.agent_id.as_deref().and_then(|id| subagents::type_of(step, id));
    step.emit(event);
}

pub(super) fn compacted(step: &mut Step, reason: Option<String>, reporter: &str) {
    if step.session.compaction.note_report(reporter) {
        if step.is_from_main_agent() {
            step.session.context.note_compaction();
        }
        let mut event = step.event(EventType::ContextCompacted, "Compacted its context");
        event.reason = reason.or(step.session.compaction.take_reason());
        step.emit(event);
    }
}

pub(super) fn unrecognized(step: &mut Step, name: String, payload: Value) {
    let summary = wording::introduce("Sent something unrecognized", &name);
    let mut event = step.event_with_content(EventType::Unrecognized, summary);
    event.name = Some(name);
    event.payload = Some(payload);
    step.append(event);
}
