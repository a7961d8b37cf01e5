//! Prompts: each told once, however many sources tell, and known for a person's or a schedule's.

use echo_proto::{EventType, Source};

use super::turns::Turn;
use super::{Session, Step};
use crate::model::{digest, wording};

/// How many prompts may await their second telling.
const MAX_UNPAIRED_PROMPTS: usize = 8;

const MAX_SCHEDULED_PROMPTS: usize = 64;
/// A schedule may list only the start of a long prompt.
const SCHEDULED_PROMPT_CHARS: usize = 200;

fn schedule_key(prompt: &str) -> u64 {
    digest::of([String::from_iter(prompt.trim().chars().take(SCHEDULED_PROMPT_CHARS))])
}

impl Turn {
    pub(super) fn set_schedule(&mut self, prompts: &[String]) {
        let prompts = prompts.iter().take(MAX_SCHEDULED_PROMPTS);
        self.schedule = prompts.map(|prompt| schedule_key(prompt)).collect();
    }
}

impl Step<'_, '_> {
    pub(super) fn prompt(&mut self, text: Option<String>) {
        if !self.is_from_main_agent() {
            return;
        }
        if self.is_prompt_told(text.as_deref().unwrap_or_default()) {
            return self.begin_queued_turn();
        }
        let schedule = &self.session.turn.schedule;
        let is_scheduled = text.as_ref().map(|text| schedule.contains(&schedule_key(text)));
        if !self.predates(self.session.turn.ended_at) {
            self.confirm_turn_end();
            self.note_sender(is_scheduled);
            self.session.turn.began_at = self.origin.at;
            self.work();
            if is_scheduled == Some(false) {
                self.close_blocks_for_prompt();
            }
        }
        if let Some(text) = text {
            let summary = wording::introduce("Prompt", &text);
            let mut event = self.event_with_content(EventType::PromptSubmitted, summary);
            event.text = Some(text);
            event.automated = is_scheduled == Some(true) || self.session.attended == Some(false);
            self.emit(event);
        }
    }

    /// A prompt that is typed ahead has its hook at once, and its turn when the transcript shows it.
    fn begin_queued_turn(&mut self) {
        let is_new_turn = self.origin.turn_id.as_ref().is_some_and(|id| {
            self.session.turn.id.as_ref() != Some(id) && !self.recalls("turn", id)
        });
        if is_new_turn && !self.session.turn.open {
            self.work();
        }
    }

    pub(super) fn scheduled_prompt(&mut self, text: &str) {
        let (turn, key) = (&mut self.session.turn, schedule_key(text));
        if !turn.schedule.contains(&key) && turn.schedule.len() < MAX_SCHEDULED_PROMPTS {
            turn.schedule.push(key);
        }
        // Its hook may have come first, and been taken for a person's.
        if !self.predates(self.session.turn.ended_at) && self.session.background_tasks == 0 {
            self.session.turn.is_scheduled = true;
        }
    }

    /// A schedule's prompt does not take over work that a person is waiting for.
    fn note_sender(&mut self, is_schedule: Option<bool>) {
        let Session { turn, background_tasks, .. } = &mut *self.session;
        let is_free = !turn.open && *background_tasks == 0;
        turn.is_scheduled = match is_schedule {
            Some(is_schedule) => is_schedule && (is_free || turn.is_scheduled),
            None => turn.is_scheduled && !turn.left_tasks,
        };
    }

    fn is_prompt_told(&mut self, text: &str) -> bool {
        let (source, text) = (self.origin.source, digest::of([text.trim()]));
        let other = if source == Source::Hook { Source::Transcript } else { Source::Hook };
        let unpaired = &mut self.session.turn.unpaired_prompts;
        let paired =
            unpaired.iter().position(|&told| told == (other, text)).map(|at| unpaired.remove(at));
        let mut told = paired.is_some();
        if let Some(id) = &self.origin.turn_id {
            // A prompt typed during a turn shares its id, so only the first goes by the id alone.
            let is_first = self.remember("prompt", &format!("{source} {id}"));
            told |= is_first && self.recalls("prompt", &format!("{other} {id}"));
            told |= !self.remember("prompt", &format!("{id} {text}"));
        }
        let unpaired = &mut self.session.turn.unpaired_prompts;
        if !told && source != Source::Protocol {
            unpaired.drain(..(unpaired.len() + 1).saturating_sub(MAX_UNPAIRED_PROMPTS));
            unpaired.push((source, text));
        }
        told
    }
}
