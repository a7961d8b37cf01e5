//! Tool calls that are under way, each started once, whichever source tells first.
//!
//! Ids pair the tellings where there are ids. A permission request has none, nor has any hook of
//! the oldest clients: those pair by the call's fingerprint.

use echo_proto::{BlockReason, Event, EventType, Source};
use serde::{Deserialize, Serialize};

use super::Step;
use super::part::Part;
use crate::model::{Call, Origin};

/// Beyond this the oldest is forgotten, and its result is reported without its input.
const MAX_OPEN_CALLS: usize = 256;
const MAX_RECENT_CALLS: usize = 16;

/// How long a question that the transcript shows waits for its hook or its answer, in seconds.
const DIALOG_GRACE: f64 = 0.5;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Calls {
    pub(super) open: Vec<OpenCall>,
    recent: Vec<FinishedCall>,
    next_number: u64,
}

pub(super) type OpenCall = Part<CallState>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct CallState {
    /// Ties blocks to the call, even while it has no id.
    pub(super) number: u64,
    pub(super) call: Call,
    pub(super) agent_id: Option<String>,
    pub(super) started_at: f64,
    pub(super) permission: Permission,
    /// For a request that matched no call: the one that it probably is, with a rewritten input.
    pub(super) twin: Option<u64>,
    pub(super) reported: bool,
    pub(super) started_by_hook: bool,
    pub(super) abandoned_due: Option<f64>,
    /// For a question or a plan: when to stop waiting for word of its dialog.
    pub(super) dialog_due: Option<f64>,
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
    pub(super) fn claim(&mut self, call: &Call) -> bool {
        let offered = if call.id.is_some() { Awaits::Id } else { Awaits::Hook };
        let awaiting =
            |recent: &&mut FinishedCall| (recent.0, recent.2) == (call.fingerprint, offered);
        self.recent.iter_mut().find(awaiting).map(|recent| recent.2 = Awaits::Nothing).is_some()
    }

    pub(super) fn note_finished(&mut self, call: &Call, origin: &Origin) {
        let awaits = match (&call.id, origin.source) {
            (None, _) => Awaits::Id,
            (_, Source::Transcript) => Awaits::Hook,
            _ => Awaits::Nothing,
        };
        if self.recent.len() == MAX_RECENT_CALLS {
            let paired = self.recent.iter().position(|recent| recent.2 == Awaits::Nothing);
            self.recent.remove(paired.unwrap_or(0));
        }
        self.recent.push(FinishedCall(call.fingerprint, origin.at, awaits));
    }
}

impl OpenCall {
    /// Whether `call`, told by `agent_id`, could be this one. Older hooks name no subagent.
    pub(super) fn resembles(&self, call: &Call, agent_id: Option<&str>) -> bool {
        self.call.fingerprint == call.fingerprint && self.could_be(call, agent_id)
    }

    pub(super) fn could_be(&self, call: &Call, agent_id: Option<&str>) -> bool {
        let is_same_agent = self.agent_id.as_deref() == agent_id;
        self.call.name == call.name
            && (self.call.id.is_none() || call.id.is_none())
            && (is_same_agent
                || agent_id.is_none() && !self.started_by_hook
                || self.agent_id.is_none() && self.started_by_hook && self.call.id.is_none())
    }

    /// Whether the agent now says something else of this call than it did, or may: a difference
    /// can lie in what was cut or redacted.
    fn may_be_changed_by(&self, call: &Call, source: Source) -> bool {
        let is_second_start = match source {
            Source::Hook => self.started_by_hook,
            Source::Protocol => self.reported,
            _ => return false,
        };
        let differs = self.call.fingerprint != call.fingerprint;
        let is_partly_hidden = call.marks.redacted || call.marks.truncated;
        differs && self.call.input.is_some() && call.input.is_some()
            || is_second_start && is_partly_hidden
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
    pub(super) fn was_not_allowed(&self) -> bool {
        !matches!(self.permission, Permission::NotAsked | Permission::Granted)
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
        (open.started_by_hook, open.twin) = (open.started_by_hook || by_hook, None);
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
        let always_asks = call.dialog.reason != BlockReason::PermissionPrompt
            && self.origin.source == Source::Transcript;
        let dialog_due = always_asks.then_some(self.cx.now + DIALOG_GRACE);
        let open =
            CallState { number, call, agent_id, started_at, dialog_due, ..CallState::default() };
        calls.open.push(open.into());
        calls.open.len() - 1
    }

    /// Adds a further telling to an open call. Returns where the call is afterwards.
    fn merge_call(&mut self, index: usize, call: Call) -> usize {
        let open = &mut self.session.calls.open[index];
        if open.may_be_changed_by(&call, self.origin.source) {
            // So that its next request finds it among calls that look the same.
            if open.started_by_hook {
                open.permission = Permission::NotAsked;
            }
            let number = open.number;
            self.close_blocks(|block| block.asks_about(number));
        }
        let open = &mut self.session.calls.open[index];
        let id = open.call.id.take().or(call.id.clone());
        // The transcript has the model's input; hooks have it as the client completed it.
        if self.origin.source != Source::Transcript {
            open.call = Call { binding: open.call.binding.take(), ..call };
        }
        open.call.id = id;
        open.agent_id = open.agent_id.take().or_else(|| self.origin.agent_id.clone());
        let call = open.call.clone();
        self.absorb_request(index, &call)
    }

    /// A permission request that matched no call stood in for one. Hands its block to the real
    /// one, and returns where that is afterwards.
    pub(super) fn absorb_request(&mut self, index: usize, call: &Call) -> usize {
        let (calls, agent_id) = (&mut self.session.calls.open, self.origin.agent_id.as_deref());
        let (number, was_asked) = (calls[index].number, calls[index].was_not_allowed());
        let is_stand_in = |open: &OpenCall| {
            open.number != number && !open.reported && open.resembles(call, agent_id)
        };
        let Some(stand_in) = calls.iter().position(is_stand_in).filter(|_| !was_asked) else {
            return index;
        };
        calls[index].permission = calls[stand_in].permission;
        calls[index].call.binding = calls[stand_in].call.binding.take();
        self.session.blocks.move_to_call(calls.remove(stand_in).number, number);
        index - usize::from(stand_in < index)
    }

    pub(super) fn let_call_run(&mut self, id: &str) {
        if let Some(index) = self.session.calls.with_id(Some(id)) {
            let open = &mut self.session.calls.open[index];
            open.permission = Permission::Granted;
            let number = open.number;
            self.close_permission_block(number);
        }
    }

    pub(super) fn is_finished(&mut self, id: Option<&str>) -> bool {
        id.is_some_and(|id| self.recalls("call", id))
    }
}
