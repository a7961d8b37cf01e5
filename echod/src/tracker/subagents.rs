//! Subagents. They share their parent's session, and end only their own blocks and calls.

use echo_proto::{EventType, Source, StopReason, Subagent};

use super::Step;
use crate::model::{Failure, wording};

/// Beyond this the oldest counts as stopped: its end was never reported.
const MAX_SUBAGENTS: usize = 64;

impl Step<'_, '_> {
    pub(super) fn start_subagent(&mut self, agent_type: Option<String>) {
        let Some(id) = self.told_subagent() else { return };
        if self.session.subagents.iter().any(|known| known.agent_id == id)
            || !self.session.is_live()
        {
            return;
        }
        if self.session.subagents.len() == MAX_SUBAGENTS {
            let oldest = self.session.subagents[0].agent_id.clone();
            self.stop_subagents(|subagent| subagent.agent_id == oldest);
        }
        let mut subagent = Subagent::default();
        (subagent.agent_id, subagent.agent_type) = (id, agent_type);
        self.report_subagent(EventType::SubagentStart, "started", &subagent);
        self.session.subagents.push(subagent);
    }

    pub(super) fn stop_subagent(&mut self, agent_type: Option<String>) {
        let Some(id) = self.told_subagent() else { return };
        let is_known = self.session.subagents.iter().any(|known| known.agent_id == id);
        if !is_known {
            if self.origin.source == Source::Transcript || self.recalls("subagent", &id) {
                return;
            }
            let mut subagent = Subagent::default();
            (subagent.agent_id, subagent.agent_type) = (id.clone(), agent_type);
            self.session.subagents.push(subagent);
        }
        self.stop_subagents(|subagent| subagent.agent_id == id);
        self.session.background_tasks = self.session.background_tasks.saturating_sub(1);
    }

    /// Its hook and its transcript both tell of the error, and no other word of its end follows.
    pub(super) fn fail_subagent(&mut self, failure: Failure) {
        let id = self.origin.agent_id.clone().unwrap_or_default();
        let is_told = match self.origin.source {
            Source::Hook => self.remember("failure hook", &id) && self.recalls("failure line", &id),
            _ => self.recalls("failure hook", &id) || !self.remember("failure line", &id),
        };
        if !is_told {
            self.failure(failure);
        }
        self.stop_subagent(self.origin.agent_type.clone());
    }

    pub(super) fn type_of_subagent(&self, id: &str) -> Option<String> {
        let known = self.session.subagents.iter().find(|known| known.agent_id == id);
        let is_speaking = self.origin.agent_id.as_deref() == Some(id);
        let said = self.origin.agent_type.clone().filter(|_| is_speaking);
        said.or_else(|| known?.agent_type.clone())
    }

    /// Hooks know a subagent's type and its true end, so where they work the transcript defers.
    fn told_subagent(&self) -> Option<String> {
        let defers = self.origin.source == Source::Transcript && self.session.hooked;
        self.origin.agent_id.clone().filter(|_| !defers)
    }

    /// For when nothing runs in the background: a subagent's own end sometimes goes unreported.
    pub(super) fn stop_unblocked_subagents(&mut self) {
        let blocked: Vec<_> =
            self.session.open_blocks().filter_map(|block| block.agent_id.clone()).collect();
        self.stop_subagents(|subagent| !blocked.contains(&subagent.agent_id));
    }

    pub(super) fn stop_subagents(&mut self, chosen: impl Fn(&Subagent) -> bool) {
        let stopped: Vec<_> =
            self.session.subagents.extract_if(.., |known| chosen(known)).collect();
        for subagent in stopped {
            self.remember("subagent", &subagent.agent_id);
            self.close_blocks_of(Some(&subagent.agent_id));
            self.leave_calls_of(Some(&subagent.agent_id), StopReason::EndTurn);
            self.report_subagent(EventType::SubagentStop, "finished", &subagent);
        }
    }

    fn report_subagent(&mut self, kind: EventType, verb: &str, subagent: &Subagent) {
        let mut event = self.event(kind, wording::subagent(verb, subagent.agent_type.as_deref()));
        event.agent_id = Some(subagent.agent_id.clone());
        event.agent_type.clone_from(&subagent.agent_type);
        self.emit(event);
    }
}
