//! The conversation itself: messages, errors and compaction.

use echo_proto::{EventType, Source};
use serde::{Deserialize, Serialize};

use super::Step;
use crate::model::{Failure, wording};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Compaction {
    reason: Option<String>,
    /// Who has told of the latest one. When one of them speaks again, it is of a new one.
    witnesses: Vec<String>,
}

impl Step<'_, '_> {
    pub(super) fn message(&mut self, id: Option<String>, text: String) {
        if text.trim().is_empty() || id.is_some_and(|id| !self.remember("message", &id)) {
            return;
        }
        // A turn's last words often reach the transcript after the hook that ends it.
        if !(self.origin.source == Source::Transcript && self.session.turn.was_ended_by_hook()) {
            self.work();
            self.session.turn.replied |= self.is_from_main_agent();
        }
        let mut event = self.event_with_content(EventType::AgentMessage, wording::quote(&text));
        event.text = Some(text);
        self.emit(event);
    }

    pub(super) fn delta(&mut self, text: String) {
        self.work();
        let mut event =
            self.event_with_content(EventType::MessageDelta, wording::introduce("Writing", &text));
        event.text = Some(text);
        self.emit(event);
    }

    pub(super) fn failure(&mut self, failure: Failure) {
        let lead = if failure.severity.as_deref() == Some("warning") { "Warning" } else { "Error" };
        let mut event = self
            .event_with_content(EventType::AgentError, wording::introduce(lead, &failure.message));
        event.message = Some(failure.message);
        event.error_code = failure.code;
        event.severity = failure.severity.or_else(|| Some("error".into()));
        event.retriable = failure.retriable;
        event.agent_type = event.agent_id.as_deref().and_then(|id| self.type_of_subagent(id));
        self.emit(event);
    }

    pub(super) fn begin_compaction(&mut self, reason: Option<String>) {
        self.session.compaction = Compaction { reason, witnesses: Vec::new() };
    }

    pub(super) fn compacted(&mut self, reason: Option<String>, witness: &str) {
        let compaction = &mut self.session.compaction;
        if compaction.witnesses.iter().any(|known| known == witness) {
            compaction.witnesses.clear();
        }
        compaction.witnesses.push(witness.into());
        if compaction.witnesses.len() == 1 {
            let reason = reason.or(compaction.reason.take());
            let mut event = self.event(EventType::ContextCompacted, "Compacted its context");
            event.reason = reason;
            self.emit(event);
        }
    }
}
