//! Which prompts have been reported, and whether a person or a schedule sent them.

use echo_proto::Source;
use serde::{Deserialize, Serialize};

use crate::model::{Quirks, digest};

/// How many prompts may await their second report.
const MAX_UNPAIRED_PROMPTS: usize = 8;
const MAX_SCHEDULED_PROMPTS: usize = 64;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::tracker) struct Prompts {
    /// Who reported a prompt, and a digest of its text. Not every agent gives prompts an id.
    #[serde(rename = "unpaired_prompts")]
    unpaired: Vec<(Source, u64)>,
    /// Digests of the prompts that a schedule sends.
    schedule: Vec<u64>,
    /// Whether one of those, rather than a person, began what the agent is doing.
    is_scheduled: bool,
    /// Whether a person's turn left tasks running. Their results are that person's too.
    left_tasks: bool,
}

impl Prompts {
    /// Returns whether `source` has reported this text, and was waiting for a second report.
    pub(in crate::tracker) fn pair(&mut self, source: Source, text: u64) -> bool {
        let index = self.unpaired.iter().position(|&report| report == (source, text));
        index.map(|index| self.unpaired.remove(index)).is_some()
    }

    pub(in crate::tracker) fn add_unpaired(&mut self, source: Source, text: u64) {
        self.unpaired.drain(..(self.unpaired.len() + 1).saturating_sub(MAX_UNPAIRED_PROMPTS));
        self.unpaired.push((source, text));
    }

    pub(in crate::tracker) fn is_in_schedule(&self, prompt: &str, quirks: &Quirks) -> bool {
        self.schedule.contains(&schedule_key(prompt, quirks))
    }

    pub(in crate::tracker) fn set_schedule(&mut self, prompts: &[String], quirks: &Quirks) {
        let prompts = prompts.iter().take(MAX_SCHEDULED_PROMPTS);
        self.schedule = prompts.map(|prompt| schedule_key(prompt, quirks)).collect();
    }

    pub(in crate::tracker) fn add_to_schedule(&mut self, prompt: &str, quirks: &Quirks) {
        if !self.is_in_schedule(prompt, quirks) && self.schedule.len() < MAX_SCHEDULED_PROMPTS {
            self.schedule.push(schedule_key(prompt, quirks));
        }
    }

    pub(in crate::tracker) fn is_scheduled(&self) -> bool {
        self.is_scheduled
    }

    pub(in crate::tracker) fn mark_scheduled(&mut self) {
        self.is_scheduled = true;
    }

    /// A schedule's prompt does not take over work that a person is waiting for. `by_schedule` is
    /// `None` for a turn that the agent began by itself.
    pub(in crate::tracker) fn note_sender(&mut self, by_schedule: Option<bool>, was_idle: bool) {
        self.is_scheduled = match by_schedule {
            Some(by_schedule) => by_schedule && (was_idle || self.is_scheduled),
            None => self.is_scheduled && !self.left_tasks,
        };
    }

    pub(in crate::tracker) fn note_turn_end(&mut self, left_tasks: bool) {
        self.left_tasks = left_tasks && (self.left_tasks || !self.is_scheduled);
    }
}

fn schedule_key(prompt: &str, quirks: &Quirks) -> u64 {
    digest::of([String::from_iter(prompt.trim().chars().take(quirks.scheduled_prompt_chars))])
}
