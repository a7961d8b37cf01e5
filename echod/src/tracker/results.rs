//! The end of a tool call: told by a result, or else by the end of its turn or its session.

use echo_proto::{BlockReason, EventType, Outcome, Source, StopReason};

use super::calls::{CallState, OpenCall, Permission};
use super::{Session, Step, is_over};
use crate::model::wording::{Phrase, Verb};
use crate::model::{Call, CallResult};

/// How long a call that outlived its turn waits for the transcript to tell its end, in seconds.
const RESULT_GRACE: f64 = 3.0;

impl Session {
    pub(super) fn abandoned_calls_due(&self) -> Option<f64> {
        self.calls.open.iter().filter_map(|open| open.abandoned_due).reduce(f64::min)
    }
}

impl Step<'_, '_> {
    pub(super) fn finish_call(&mut self, mut result: CallResult) {
        if let Some(id) = self.id_by_correlation(&result) {
            result.id.replace(id).map(|alias| self.remember("call", &alias));
        }
        if result.id.as_ref().is_some_and(|id| !self.remember("call", id)) {
            return;
        }
        let (id, told) = (result.id.take(), result.call.take());
        let open = match (self.find_finished(id.as_deref(), told.as_ref()), told) {
            (Some(index), told) => self.take_open_call(index, id, told),
            (None, Some(told)) if id.is_none() && self.session.calls.claim(&told) => return,
            (None, told) => self.call_never_started(id, told),
        };
        let outcome = match result.outcome {
            Some(Outcome::Failed) if open.permission == Permission::Refused => Outcome::Denied,
            Some(outcome) => outcome,
            // Had it run, its own hook would have said so.
            None if open.was_not_allowed() || open.started_by_hook => Outcome::Denied,
            None => Outcome::Ok,
        };
        self.report_finished(&open, outcome, Some(result));
    }

    /// Removes the call, completed by what its result says of it.
    fn take_open_call(&mut self, index: usize, id: Option<String>, told: Option<Call>) -> OpenCall {
        let index = told.as_ref().map_or(index, |told| self.absorb_request(index, told));
        let mut open = self.session.calls.open.remove(index);
        match &open.call.id {
            Some(known) if id.is_none() => _ = self.remember("call", known),
            Some(_) => {}
            None => open.call.id = id,
        }
        // The input as it was run, except that a plan's result leaves the plan out.
        if let Some(Call { input: Some(input), marks, dialog, .. }) = told
            && dialog.reason != BlockReason::PlanApproval
        {
            (open.call.input, open.call.marks) = (Some(input), marks);
        }
        open
    }

    fn call_never_started(&mut self, id: Option<String>, told: Option<Call>) -> OpenCall {
        let is_straggler = self.session.turn.has_ended(self.origin.turn_id.as_deref());
        if self.origin.source != Source::Transcript && !is_straggler {
            self.work();
        }
        let unknown = || Call { phrase: Phrase::new(Verb::Use, "a tool"), ..Call::default() };
        let call = Call { id, ..told.unwrap_or_else(unknown) };
        CallState { call, agent_id: self.origin.agent_id.clone(), ..CallState::default() }.into()
    }

    /// The id of the open call that a result names by its correlation id alone.
    fn id_by_correlation(&mut self, result: &CallResult) -> Option<String> {
        let (id, correlation_id) = (result.id.as_deref(), result.correlation_id.as_ref()?);
        if self.session.calls.with_id(id).is_some() || self.is_finished(id) {
            return None;
        }
        let mut calls = self.session.calls.open.iter().map(|open| &open.call);
        calls.find(|call| call.correlation_id.as_ref() == Some(correlation_id))?.id.clone()
    }

    fn find_finished(&self, id: Option<&str>, told: Option<&Call>) -> Option<usize> {
        let (calls, agent_id) = (&self.session.calls, self.origin.agent_id.as_deref());
        calls.with_id(id).or_else(|| {
            let told = told?;
            // A question's input gains its answers, and a plan's loses the plan.
            let input_changes = told.dialog.reason != BlockReason::PermissionPrompt;
            let by_name = || {
                calls.open.iter().position(|open| input_changes && open.could_be(told, agent_id))
            };
            calls.open.iter().position(|open| open.resembles(told, agent_id)).or_else(by_name)
        })
    }

    fn report_finished(&mut self, open: &OpenCall, outcome: Outcome, result: Option<CallResult>) {
        self.session.calls.note_finished(&open.call, self.origin);
        self.close_blocks_for_finished(open);
        let summary =
            open.call.phrase.finished(outcome, result.as_ref().and_then(|result| result.exit_code));
        let mut event = match result {
            Some(result) => {
                let mut event = self.event_with_content(EventType::ToolExecuted, summary);
                event.tool_output = result.output;
                (event.exit_code, event.duration_ms) = (result.exit_code, result.duration_ms);
                event
            }
            None => self.event(EventType::ToolExecuted, summary),
        };
        event.outcome = Some(outcome);
        open.describe_in(&mut event);
        self.emit(event);
    }

    /// An agent has stopped. An interruption explains its open calls; else the transcript may.
    pub(super) fn leave_calls_of(&mut self, agent_id: Option<&str>, reason: StopReason) {
        let is_theirs = |open: &OpenCall| open.agent_id.as_deref() == agent_id;
        if reason == StopReason::Interrupted {
            // An interruption at a dialog is a refusal.
            return self.finish_untold(is_theirs, |open| {
                matches!(open.permission, Permission::Asked(_) | Permission::Refused)
            });
        }
        for open in self.session.calls.open.iter_mut().filter(|open| is_theirs(open)) {
            open.abandoned_due.get_or_insert(self.cx.now + RESULT_GRACE);
        }
    }

    pub(super) fn finish_abandoned_calls(&mut self) {
        if let Some(due) =
            self.session.abandoned_calls_due().filter(|&due| is_over(due, self.cx.now))
        {
            self.finish_untold(|open| open.abandoned_due == Some(due), OpenCall::was_not_allowed);
        }
    }

    pub(super) fn finish_calls_with_session(&mut self) {
        self.finish_untold(|_| true, |open| open.abandoned_due.is_some() && open.was_not_allowed());
    }

    fn finish_untold(
        &mut self,
        chosen: impl Fn(&OpenCall) -> bool,
        was_denied: fn(&OpenCall) -> bool,
    ) {
        let untold: Vec<_> = self.session.calls.open.extract_if(.., |open| chosen(open)).collect();
        for open in untold.iter().filter(|open| open.twin.is_none()) {
            let mut tellings = untold
                .iter()
                .filter(|other| other.number == open.number || other.twin == Some(open.number));
            let outcome =
                if tellings.any(was_denied) { Outcome::Denied } else { Outcome::Interrupted };
            if let Some(id) = &open.call.id {
                self.remember("call", id);
            }
            self.report_finished(open, outcome, None);
        }
    }
}
