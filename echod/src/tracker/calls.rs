//! Tool calls: started once and finished once, whichever source tells first.
//!
//! Ids pair the tellings where there are ids. A permission request has none, nor has any hook of
//! the oldest clients: those pair by the call's fingerprint.

use echo_proto::{BlockReason, Event, EventType, Outcome, Source, StopReason};
use serde::{Deserialize, Serialize};

use super::{Session, Step, is_over};
use crate::observation::{Call, CallResult};
use crate::wording::{Phrase, Verb};

/// Beyond this the oldest is forgotten, and its result is reported without its input.
const MAX_OPEN_CALLS: usize = 256;
const MAX_RECENT_CALLS: usize = 16;

/// How long a call that outlived its turn waits for the transcript to tell its end, in seconds.
const RESULT_GRACE: f64 = 3.0;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Calls {
    pub(super) open: Vec<OpenCall>,
    recent: Vec<FinishedCall>,
    next_number: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct OpenCall {
    /// Ties blocks to the call, even while it has no id.
    pub(super) number: u64,
    pub(super) call: Call,
    pub(super) agent_id: Option<String>,
    pub(super) started_at: f64,
    pub(super) permission: Permission,
    reported: bool,
    started_by_hook: bool,
    pub(super) abandoned_due: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Permission {
    #[default]
    NotAsked,
    /// When. Most answers give no signal of their own.
    Asked(f64),
    /// Asked then, but the dialog has not been shown and may never be.
    Withheld(f64),
    /// One way or the other, and the turn went on.
    Answered,
    Granted,
    Refused,
}

/// Fingerprint, when it finished, and which further telling can only be paired by fingerprint.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct FinishedCall(u64, f64, Awaits);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Awaits {
    Nothing,
    Id,
    Hook,
}

impl Calls {
    pub(super) fn newest(&self) -> Option<&OpenCall> {
        self.open.iter().rfind(|open| open.abandoned_due.is_none())
    }

    pub(super) fn numbered(&mut self, number: u64) -> Option<&mut OpenCall> {
        self.open.iter_mut().find(|open| open.number == number)
    }

    /// When a call just like this one last finished.
    pub(super) fn finished_at(&self, call: &Call) -> Option<f64> {
        self.recent.iter().rfind(|recent| recent.0 == call.fingerprint).map(|recent| recent.1)
    }

    pub(super) fn with_id(&self, id: Option<&str>) -> Option<usize> {
        self.open.iter().position(|open| id.is_some() && open.call.id.as_deref() == id)
    }

    /// Takes a second telling of a call that has finished, if there is one that awaits it.
    fn claim(&mut self, call: &Call) -> bool {
        let offered = if call.id.is_some() { Awaits::Id } else { Awaits::Hook };
        let awaiting =
            |recent: &&mut FinishedCall| (recent.0, recent.2) == (call.fingerprint, offered);
        self.recent.iter_mut().find(awaiting).map(|recent| recent.2 = Awaits::Nothing).is_some()
    }

    fn note_finished(&mut self, finished: FinishedCall) {
        if self.recent.len() == MAX_RECENT_CALLS {
            let paired = self.recent.iter().position(|recent| recent.2 == Awaits::Nothing);
            self.recent.remove(paired.unwrap_or(0));
        }
        self.recent.push(finished);
    }
}

impl OpenCall {
    /// Whether `call`, told by `agent_id`, could be this one. Older hooks name no subagent.
    pub(super) fn resembles(&self, call: &Call, agent_id: Option<&str>) -> bool {
        self.call.fingerprint == call.fingerprint && self.could_be(call, agent_id)
    }

    fn could_be(&self, call: &Call, agent_id: Option<&str>) -> bool {
        let is_same_agent = self.agent_id.as_deref() == agent_id;
        self.call.name == call.name
            && (self.call.id.is_none() || call.id.is_none())
            && (is_same_agent
                || agent_id.is_none() && !self.started_by_hook
                || self.agent_id.is_none() && self.started_by_hook && self.call.id.is_none())
    }

    pub(super) fn describe_in(&self, event: &mut Event) {
        event.agent_id.clone_from(&self.agent_id);
        event.call_id.clone_from(&self.call.id);
        event.tool_name = Some(self.call.name.clone()).filter(|name| !name.is_empty());
        event.tool_input.clone_from(&self.call.input);
        event.truncated |= self.call.marks.truncated;
        event.redacted |= self.call.marks.redacted;
    }

    /// Whether there was a question of permission, and no sign that it was granted.
    fn was_not_allowed(&self) -> bool {
        !matches!(self.permission, Permission::NotAsked | Permission::Granted)
    }
}

impl Session {
    pub(super) fn abandoned_calls_due(&self) -> Option<f64> {
        self.calls.open.iter().filter_map(|open| open.abandoned_due).reduce(f64::min)
    }
}

impl Step<'_, '_> {
    pub(super) fn start_call(&mut self, call: Call) {
        if self.is_finished(call.id.as_deref()) {
            return;
        }
        let by_hook = self.origin.source == Source::Hook;
        let (calls, agent_id) = (&self.session.calls, self.origin.agent_id.as_deref());
        let unpaired =
            |open: &OpenCall| open.resembles(&call, agent_id) && !(by_hook && open.started_by_hook);
        let known =
            calls.with_id(call.id.as_deref()).or_else(|| calls.open.iter().position(unpaired));
        let index = match known {
            Some(index) => self.merge_call(index, call),
            None if self.is_late_start(&call) => return,
            None => {
                self.work();
                self.close_guesses_for_new_call();
                self.open_call(call)
            }
        };
        let open = &mut self.session.calls.open[index];
        open.started_by_hook |= by_hook;
        if !std::mem::replace(&mut open.reported, true) {
            let open = &self.session.calls.open[index];
            let mut event = self.event(EventType::ToolStarted, open.call.phrase.started());
            open.describe_in(&mut event);
            self.emit(event);
        }
    }

    fn is_late_start(&mut self, call: &Call) -> bool {
        match &call.id {
            Some(id) if self.origin.source == Source::Transcript => {
                self.session.calls.claim(call) && self.remember("call", id)
            }
            Some(_) => false,
            None => self.session.calls.finished_at(call).is_some_and(|at| self.predates(at)),
        }
    }

    pub(super) fn adopt_calls(&mut self, calls: Vec<Call>) {
        for call in calls {
            let id = call.id.as_deref();
            if !self.is_finished(id) && self.session.calls.with_id(id).is_none() {
                self.work();
                let index = self.open_call(call);
                self.session.calls.open[index].reported = true;
            }
        }
    }

    pub(super) fn open_call(&mut self, call: Call) -> usize {
        let calls = &mut self.session.calls;
        if calls.open.len() == MAX_OPEN_CALLS {
            let unasked = calls.open.iter().position(|open| !open.was_not_allowed());
            calls.open.remove(unasked.unwrap_or(0));
        }
        calls.next_number += 1;
        let (agent_id, started_at) = (self.origin.agent_id.clone(), self.origin.at);
        let number = calls.next_number;
        calls.open.push(OpenCall { number, call, agent_id, started_at, ..OpenCall::default() });
        calls.open.len() - 1
    }

    /// Adds a further telling to an open call. Returns where the call is afterwards.
    fn merge_call(&mut self, index: usize, call: Call) -> usize {
        let open = &mut self.session.calls.open[index];
        let id = open.call.id.take().or(call.id.clone());
        // The transcript has the model's input; hooks have it as the client completed it.
        if self.origin.source != Source::Transcript {
            open.call = call;
        }
        open.call.id = id;
        open.agent_id = open.agent_id.take().or_else(|| self.origin.agent_id.clone());
        let (number, call) = (open.number, open.call.clone());
        self.absorb_request(number, &call);
        self.session.calls.open.iter().position(|open| open.number == number).unwrap_or(index)
    }

    /// A permission request that matched no call stood in for one. Hands its block to the real one.
    fn absorb_request(&mut self, number: u64, call: &Call) {
        let (calls, agent_id) = (&mut self.session.calls, self.origin.agent_id.as_deref());
        let is_stand_in = |open: &OpenCall| {
            open.number != number && !open.reported && open.resembles(call, agent_id)
        };
        let was_asked =
            calls.open.iter().any(|open| open.number == number && open.was_not_allowed());
        if let Some(index) = calls.open.iter().position(is_stand_in).filter(|_| !was_asked) {
            let stand_in = calls.open.remove(index);
            if let Some(real) = calls.numbered(number) {
                real.permission = stand_in.permission;
            }
            self.session.blocks.move_to_call(stand_in.number, number);
        }
    }

    pub(super) fn let_call_run(&mut self, id: &str) {
        if let Some(index) = self.session.calls.with_id(Some(id)) {
            let open = &mut self.session.calls.open[index];
            open.permission = Permission::Granted;
            let number = open.number;
            self.close_permission_block(number);
        }
    }

    pub(super) fn finish_call(&mut self, mut result: CallResult) {
        if let Some(id) = self.id_by_correlation(&result) {
            result.id.replace(id).map(|alias| self.remember("call", &alias));
        }
        if result.id.as_ref().is_some_and(|id| !self.remember("call", id)) {
            return;
        }
        let told = result.call.take();
        let open = match self.find_finished(result.id.as_deref(), told.as_ref()) {
            Some(index) => {
                let number = self.session.calls.open[index].number;
                told.iter().for_each(|call| self.absorb_request(number, call));
                let calls = &mut self.session.calls.open;
                let mut open = calls
                    .remove(calls.iter().position(|open| open.number == number).unwrap_or(index));
                if let (Some(id), None) = (&open.call.id, &result.id) {
                    self.remember("call", id);
                }
                open.call.id = open.call.id.or(result.id.clone());
                if let Some(told) = told.filter(|told| {
                    told.input.is_some() && told.dialog.reason != BlockReason::PlanApproval
                }) {
                    (open.call.input, open.call.marks) = (told.input, told.marks);
                }
                open
            }
            None if told
                .as_ref()
                .is_some_and(|call| call.id.is_none() && self.session.calls.claim(call)) =>
            {
                return;
            }
            None => {
                let is_straggler = self.session.turn.has_ended(self.origin.turn_id.as_deref());
                if self.origin.source != Source::Transcript && !is_straggler {
                    self.work();
                }
                let unknown =
                    || Call { phrase: Phrase::new(Verb::Use, "a tool"), ..Call::default() };
                let call = Call { id: result.id.clone(), ..told.unwrap_or_else(unknown) };
                OpenCall { call, agent_id: self.origin.agent_id.clone(), ..OpenCall::default() }
            }
        };
        let outcome = match result.outcome {
            Some(Outcome::Failed) if open.permission == Permission::Refused => Outcome::Denied,
            Some(outcome) => outcome,
            None if open.was_not_allowed() => Outcome::Denied,
            None => Outcome::Ok,
        };
        self.report_finished(&open, outcome, Some(result));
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
        let awaits = match (&open.call.id, self.origin.source) {
            (None, _) => Awaits::Id,
            (_, Source::Transcript) => Awaits::Hook,
            _ => Awaits::Nothing,
        };
        self.session.calls.note_finished(FinishedCall(
            open.call.fingerprint,
            self.origin.at,
            awaits,
        ));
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
        for open in untold {
            let outcome = if was_denied(&open) { Outcome::Denied } else { Outcome::Interrupted };
            if let Some(id) = &open.call.id {
                self.remember("call", id);
            }
            self.report_finished(&open, outcome, None);
        }
    }

    pub(super) fn is_finished(&mut self, id: Option<&str>) -> bool {
        id.is_some_and(|id| self.recalls("call", id))
    }
}
