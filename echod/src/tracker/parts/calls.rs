//! The tool calls that are under way, and which of them a report is about.
//!
//! Ids pair the reports where there are ids. Many requests for permission have none, and some
//! agents give none at all: those pair by the call's fingerprint.

use echo_common::Time;
use echo_proto::{BlockReason, Source};
use serde::{Deserialize, Serialize};

use super::finished_calls::FinishedCalls;
use super::{OpenCall, Permission};
use crate::model::{Call, DialogHint, Origin};
use crate::tracker::storage::Row;

/// Beyond this the oldest is forgotten, and its result is reported without its input.
const MAX_OPEN_CALLS: usize = 256;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::tracker) struct Calls {
    /// Oldest first.
    open: Vec<Row<OpenCall>>,
    #[serde(rename = "recent")]
    pub(in crate::tracker) finished: FinishedCalls,
    #[serde(rename = "next_number")]
    last_number: u64,
}

// Finding a call.
impl Calls {
    pub(in crate::tracker) fn iter(&self) -> impl DoubleEndedIterator<Item = &OpenCall> + Clone {
        self.open.iter().map(|open| &**open)
    }

    pub(in crate::tracker) fn get(&self, number: u64) -> Option<&OpenCall> {
        self.iter().find(|open| open.number == number)
    }

    pub(in crate::tracker) fn newest(&self) -> Option<&OpenCall> {
        self.iter().rfind(|open| !open.is_abandoned())
    }

    /// A transcript has all of a reply's calls at once, also those that must wait for their turn.
    pub(in crate::tracker) fn running(&self) -> Option<&OpenCall> {
        let has_begun =
            |open: &OpenCall| open.started_by_hook || open.permission != Permission::NotAsked;
        let newest = self.newest()?;
        let is_beside_it =
            |open: &OpenCall| !open.is_abandoned() && open.agent_id == newest.agent_id;
        self.iter().rfind(|open| is_beside_it(open) && has_begun(open)).or(Some(newest))
    }

    pub(in crate::tracker) fn with_id(&self, id: Option<&str>) -> Option<&OpenCall> {
        self.iter().find(|open| id.is_some() && open.call.id.as_deref() == id)
    }

    /// The call whose start this reports again. Two hooks that look alike are two calls.
    pub(in crate::tracker) fn find_for_start(
        &self,
        call: &Call,
        origin: &Origin,
    ) -> Option<&OpenCall> {
        let is_unpaired = |open: &&OpenCall| {
            open.matches(call, origin.agent_id.as_deref())
                && !(origin.source == Source::Hook && open.started_by_hook)
        };
        self.with_id(call.id.as_deref()).or_else(|| self.iter().find(is_unpaired))
    }

    /// The call that a request for permission is about. Without an id, none that `is_taken`.
    pub(in crate::tracker) fn find_for_request(
        &self,
        call: &Call,
        agent_id: Option<&str>,
        is_taken: impl Fn(u64) -> bool,
    ) -> Option<&OpenCall> {
        let alike = self.iter().filter(|open| {
            open.matches(call, agent_id) && !open.is_abandoned() && !is_taken(open.number)
        });
        self.with_id(call.id.as_deref()).or_else(|| {
            alike.min_by_key(|open| {
                (open.agent_id.as_deref() != agent_id, open.permission != Permission::NotAsked)
            })
        })
    }

    /// The call that a result is for. `call` is there if the result repeats it.
    pub(in crate::tracker) fn find_for_result(
        &self,
        id: Option<&str>,
        call: Option<&Call>,
        agent_id: Option<&str>,
    ) -> Option<&OpenCall> {
        self.with_id(id).or_else(|| {
            let call = call?;
            // A question's input gains its answers, and a plan's loses the plan.
            let input_changes = call.dialog.reason != BlockReason::PermissionPrompt;
            let by_name =
                || self.iter().find(|open| input_changes && open.matches_by_name(call, agent_id));
            self.iter().find(|open| open.matches(call, agent_id)).or_else(by_name)
        })
    }

    /// The call that a dialog is likeliest to be about: the first in line, of the agent that
    /// moved last.
    pub(in crate::tracker) fn find_for_hint(&self, hint: &DialogHint) -> Option<&OpenCall> {
        let fits = |open: &&OpenCall| {
            hint.about_call
                && !open.is_abandoned()
                && !matches!(
                    open.permission,
                    Permission::Answered | Permission::Granted | Permission::Refused
                )
                && (hint.reason == BlockReason::PermissionPrompt
                    || hint.reason == open.call.dialog.reason)
        };
        let is_hidden = |open: &&OpenCall| matches!(open.permission, Permission::Hidden(_));
        let mut candidates = self.iter().filter(fits);
        candidates.clone().rfind(is_hidden).or_else(|| {
            let newest = candidates.clone().next_back()?;
            candidates.find(|open| open.agent_id == newest.agent_id)
        })
    }
}

// Changing one.
impl Calls {
    /// Gives the call its number, and returns that.
    pub(in crate::tracker) fn add(&mut self, call: OpenCall) -> u64 {
        if self.open.len() == MAX_OPEN_CALLS {
            let unasked = self.iter().position(|open| !open.was_not_allowed());
            self.open.remove(unasked.unwrap_or(0));
        }
        self.last_number += 1;
        self.open.push(OpenCall { number: self.last_number, ..call }.into());
        self.last_number
    }

    pub(in crate::tracker) fn remove(
        &mut self,
        chosen: impl Fn(&OpenCall) -> bool,
    ) -> Vec<OpenCall> {
        self.open.extract_if(.., |open| chosen(open)).map(Row::into_inner).collect()
    }

    /// Returns the call if this is the first report of its start.
    pub(in crate::tracker) fn mark_started(
        &mut self,
        number: u64,
        by_hook: bool,
    ) -> Option<&OpenCall> {
        let open = self.get_mut(number)?;
        open.started_by_hook |= by_hook;
        open.same_as = None;
        (!std::mem::replace(&mut open.has_started, true)).then_some(open)
    }

    /// Adds a further report of a call's start. Returns the call as it is now.
    pub(in crate::tracker) fn merge_start(
        &mut self,
        number: u64,
        call: Call,
        agent_id: Option<&str>,
        replaces_input: bool,
    ) -> Option<Call> {
        let open = self.get_mut(number)?;
        let id = open.call.id.take().or(call.id.clone());
        if replaces_input || open.call.is_sketch {
            open.call = Call { binding: open.call.binding.take(), ..call };
        }
        open.call.id = id;
        open.agent_id = open.agent_id.take().or_else(|| agent_id.map(Into::into));
        Some(open.call.clone())
    }

    /// The user is to decide on what the request says, not on an earlier report.
    pub(in crate::tracker) fn merge_request(&mut self, number: u64, request: Call) {
        if let Some(open) = self.get_mut(number) {
            open.call = request.completed_by(std::mem::take(&mut open.call));
        }
    }

    /// Folds in the placeholder of a request that matched no call, if it matches this one now.
    /// Returns the placeholder's number.
    pub(in crate::tracker) fn merge_placeholder(
        &mut self,
        number: u64,
        call: &Call,
        agent_id: Option<&str>,
    ) -> Option<u64> {
        self.get(number).filter(|open| !open.was_not_allowed())?;
        let index = self.iter().position(|open| {
            open.number != number && !open.has_started && open.matches(call, agent_id)
        })?;
        let placeholder = self.open.remove(index).into_inner();
        let open = self.get_mut(number)?;
        open.permission = placeholder.permission;
        open.call.binding = placeholder.call.binding;
        Some(placeholder.number)
    }

    pub(in crate::tracker) fn set_permission(&mut self, number: u64, permission: Permission) {
        if let Some(open) = self.get_mut(number) {
            open.permission = permission;
        }
    }

    /// A request can be the first that is heard of its turn.
    pub(in crate::tracker) fn note_turn(&mut self, number: u64, turn_id: Option<String>) {
        if let Some(open) = self.get_mut(number).filter(|open| !open.has_started) {
            open.turn_id = turn_id;
        }
    }

    /// An agent has stopped, and the results of its calls have until `deadline` to arrive.
    pub(in crate::tracker) fn abandon(&mut self, agent_id: Option<&str>, deadline: Time) {
        for open in self.open.iter_mut().filter(|open| open.agent_id.as_deref() == agent_id) {
            open.result_deadline.get_or_insert(deadline);
        }
    }

    /// Clears the dialog deadlines that have passed, and returns their calls.
    pub(in crate::tracker) fn take_overdue_dialogs(
        &mut self,
        has_passed: impl Fn(Time) -> bool,
    ) -> Vec<OpenCall> {
        let overdue = self.open.iter_mut().filter(|it| it.dialog_deadline.is_some_and(&has_passed));
        let clear = |open: &mut Row<OpenCall>| {
            open.dialog_deadline = None;
            OpenCall::clone(open)
        };
        overdue.map(clear).collect()
    }

    pub(in crate::tracker) fn times(&mut self) -> impl Iterator<Item = &mut Time> {
        self.open.iter_mut().map(|open| &mut open.started_at)
    }

    /// For storing and loading.
    pub(in crate::tracker) fn rows(&mut self) -> &mut Vec<Row<OpenCall>> {
        &mut self.open
    }

    fn get_mut(&mut self, number: u64) -> Option<&mut OpenCall> {
        self.open.iter_mut().find(|open| open.number == number).map(|open| &mut **open)
    }
}
