//! What runs beside the main agent: its subagents, and the tasks that it left in the background.

use echo_proto::Subagent;
use serde::{Deserialize, Serialize};

use crate::model::TurnEnd;

/// Beyond this the oldest counts as stopped: its end was never reported.
const MAX_SUBAGENTS: usize = 64;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::tracker) struct Subagents {
    #[serde(rename = "subagents")]
    running: Vec<Subagent>,
    /// Subagents and the like, whose work is the session's own.
    background_tasks: u64,
    /// Shell commands and monitors, which may run all day.
    background_shells: u64,
}

impl Subagents {
    pub(in crate::tracker) fn running(&self) -> &[Subagent] {
        &self.running
    }

    pub(in crate::tracker) fn get(&self, id: &str) -> Option<&Subagent> {
        self.running.iter().find(|subagent| subagent.agent_id == id)
    }

    /// The one that must stop to make room for another.
    pub(in crate::tracker) fn excess(&self) -> Option<String> {
        (self.running.len() >= MAX_SUBAGENTS).then(|| self.running[0].agent_id.clone())
    }

    pub(in crate::tracker) fn add(&mut self, id: String, agent_type: Option<String>) -> Subagent {
        let mut subagent = Subagent::default();
        subagent.agent_id = id;
        subagent.agent_type = agent_type;
        self.running.push(subagent.clone());
        subagent
    }

    pub(in crate::tracker) fn remove(&mut self, chosen: impl Fn(&str) -> bool) -> Vec<Subagent> {
        self.running.extract_if(.., |subagent| chosen(&subagent.agent_id)).collect()
    }

    pub(in crate::tracker) fn has_background_tasks(&self) -> bool {
        self.background_tasks > 0
    }

    /// Tasks and shells together. `has_shell` says that there is a shell, counted or not.
    pub(in crate::tracker) fn background_count(&self, has_shell: bool) -> u64 {
        self.background_tasks.saturating_add(self.background_shells.max(has_shell.into()))
    }

    /// Takes the counts that the end of a turn gives, if it does.
    pub(in crate::tracker) fn note_left_running(&mut self, end: &TurnEnd) {
        self.background_tasks = end.background_tasks.unwrap_or(self.background_tasks);
        self.background_shells = end.background_shells.unwrap_or(self.background_shells);
    }

    pub(in crate::tracker) fn note_task_finished(&mut self) {
        self.background_tasks = self.background_tasks.saturating_sub(1);
    }

    pub(in crate::tracker) fn note_shell(&mut self) {
        self.background_shells = self.background_shells.max(1);
    }

    pub(in crate::tracker) fn clear_tasks(&mut self) {
        self.background_tasks = 0;
    }

    pub(in crate::tracker) fn clear_shells(&mut self) {
        self.background_shells = 0;
    }
}
