//! The agent's latest status, and since when it holds.

use echo_common::Time;
use serde::{Deserialize, Serialize};

use crate::model::AgentStatus;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::tracker) struct Status {
    #[serde(rename = "level")]
    value: AgentStatus,
    #[serde(rename = "level_since")]
    since: Time,
    /// The time that the status came with, by which a second reading of it is known.
    #[serde(rename = "level_stamp")]
    stamp: Option<Time>,
    /// Whose dialogs it waits for, if the agent says. `None` is the main agent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waiting_agents: Vec<Option<String>>,
}

impl Status {
    pub(in crate::tracker) fn value(&self) -> &AgentStatus {
        &self.value
    }

    pub(in crate::tracker) fn since(&self) -> Time {
        self.since
    }

    pub(in crate::tracker) fn is_known(&self) -> bool {
        !matches!(self.value, AgentStatus::Unknown | AgentStatus::Removed)
    }

    pub(in crate::tracker) fn is_busy(&self) -> bool {
        self.value == AgentStatus::Busy
    }

    pub(in crate::tracker) fn is_waiting(&self) -> bool {
        matches!(self.value, AgentStatus::Waiting(_))
    }

    pub(in crate::tracker) fn is_waiting_for(&self, agent_id: &Option<String>) -> bool {
        self.is_waiting()
            && (self.waiting_agents.is_empty() || self.waiting_agents.contains(agent_id))
    }

    /// Returns those that waited before.
    pub(in crate::tracker) fn set_waiting_agents(
        &mut self,
        agents: Vec<Option<String>>,
    ) -> Vec<Option<String>> {
        std::mem::replace(&mut self.waiting_agents, agents)
    }

    pub(in crate::tracker) fn is_repeat(&self, value: &AgentStatus, stamp: Time) -> bool {
        *value == self.value && stamp == self.stamp.unwrap_or(self.since)
    }

    pub(in crate::tracker) fn set(&mut self, value: AgentStatus, since: Time, stamp: Time) {
        if !self.is_waiting() {
            self.waiting_agents.clear();
        }
        (self.value, self.since, self.stamp) = (value, since, Some(stamp));
    }

    /// Goes back to what another process last said.
    pub(in crate::tracker) fn restore(&mut self, value: AgentStatus, since: Time) {
        self.value = value;
        self.since = since;
    }

    pub(in crate::tracker) fn forget(&mut self) {
        self.value = AgentStatus::Unknown;
    }

    pub(in crate::tracker) fn times(&mut self) -> impl Iterator<Item = &mut Time> {
        [&mut self.since].into_iter()
    }
}
