//! One tool call that is under way.

use echo_common::Time;
use echo_proto::{Event, Source};
use serde::{Deserialize, Serialize};

use crate::model::Call;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::tracker) struct OpenCall {
    /// Ties blocks to the call, even while it has no id.
    pub(in crate::tracker) number: u64,
    pub(in crate::tracker) call: Call,
    pub(in crate::tracker) agent_id: Option<String>,
    /// That of its events.
    pub(in crate::tracker) turn_id: Option<String>,
    pub(in crate::tracker) started_at: Time,
    pub(in crate::tracker) permission: Permission,
    /// For a request that matched no call: the one that it probably is, with a rewritten input.
    #[serde(rename = "twin")]
    pub(in crate::tracker) same_as: Option<u64>,
    /// False while it is only a placeholder for a request that matched no call.
    #[serde(rename = "reported")]
    pub(in crate::tracker) has_started: bool,
    pub(in crate::tracker) started_by_hook: bool,
    /// Set once its agent has stopped: when to stop waiting for its result.
    #[serde(rename = "abandoned_due")]
    pub(in crate::tracker) result_deadline: Option<Time>,
    /// For a question or a plan: when to stop waiting for a report of its dialog.
    #[serde(rename = "dialog_due")]
    pub(in crate::tracker) dialog_deadline: Option<Time>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::tracker) enum Permission {
    #[default]
    NotAsked,
    /// When, or the epoch for a guess. Most answers give no signal of their own.
    Asked(Time),
    /// Asked then, but the dialog has not been shown and may never be.
    #[serde(rename = "withheld")]
    Hidden(Time),
    /// One way or the other, and the turn went on.
    Answered,
    Granted,
    Refused,
}

impl OpenCall {
    /// Whether its agent has stopped without reporting its result.
    pub(in crate::tracker) fn is_abandoned(&self) -> bool {
        self.result_deadline.is_some()
    }

    /// Whether there was a question of permission, and no sign that it was granted.
    pub(in crate::tracker) fn was_not_allowed(&self) -> bool {
        !matches!(self.permission, Permission::NotAsked | Permission::Granted)
    }

    /// Whether `call`, reported by `agent_id`, is this one by all but an id.
    pub(super) fn matches(&self, call: &Call, agent_id: Option<&str>) -> bool {
        self.call.fingerprint == call.fingerprint && self.matches_by_name(call, agent_id)
    }

    /// A hook may not say which subagent it is from.
    pub(super) fn matches_by_name(&self, call: &Call, agent_id: Option<&str>) -> bool {
        let is_same_agent = self.agent_id.as_deref() == agent_id;
        let is_from_hook = self.started_by_hook || self.call.is_sketch;
        self.call.name == call.name
            && (self.call.id.is_none() || call.id.is_none())
            && (is_same_agent
                || agent_id.is_none() && !self.started_by_hook
                || self.agent_id.is_none() && is_from_hook && self.call.id.is_none())
    }

    /// Whether the agent now says something else of this call than it did, or may: a difference
    /// can lie in what was cut or redacted.
    pub(in crate::tracker) fn may_be_changed_by(&self, call: &Call, source: Source) -> bool {
        let is_second_start = match source {
            Source::Hook => self.started_by_hook,
            Source::Protocol => self.has_started,
            _ => return false,
        };
        let differs = self.call.fingerprint != call.fingerprint;
        let is_partly_hidden = call.marks.redacted || call.marks.truncated;
        differs && self.call.input.is_some() && call.input.is_some()
            || is_second_start && is_partly_hidden
    }

    /// Fills in the fields that every event about this call has.
    pub(in crate::tracker) fn describe_in(&self, event: &mut Event) {
        let call = &self.call;
        event.agent_id.clone_from(&self.agent_id);
        event.turn_id = self.turn_id.clone().or(event.turn_id.take());
        event.call_id.clone_from(&call.id);
        event.action = Some(call.phrase.action());
        event.target = call.phrase.target().map(Into::into);
        event.targets = call.phrase.targets().into();
        event.tool_name = Some(call.name.clone()).filter(|name| !name.is_empty());
        event.tool_input.clone_from(&call.input);
        event.truncated |= call.marks.truncated;
        event.redacted |= call.marks.redacted;
    }
}
