//! Turns of the main agent: one `agent_stopped` each, however many sources tell.

use echo_proto::{EventType, Source, StopReason};
use serde::{Deserialize, Serialize};

use super::{Session, Step};
use crate::model::{Marks, Origin, TurnEnd, digest, wording};

/// How long a turn that seems over waits for a source that knows why, in seconds.
const END_GRACE: f64 = 0.4;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Turn {
    pub(super) open: bool,
    /// Still open, but the agent has gone quiet after a message.
    paused: bool,
    pub(super) id: Option<String>,
    pub(super) began_at: f64,
    pub(super) ended_at: f64,
    /// Whether the last end was only a hint.
    pub(super) may_go_on: bool,
    /// Who told of the last end, and a digest of what they said.
    last_end: Option<(Source, u64)>,
    suspected_end: Option<SuspectedEnd>,
    /// Whether the agent's latest act was to speak.
    pub(super) replied: bool,
    /// Who told of a prompt, and a digest of its text. Older clients give prompts no id.
    pub(super) unpaired_prompts: Vec<(Source, u64)>,
    /// Digests of the prompts that a schedule sends.
    pub(super) schedule: Vec<u64>,
    /// Whether one of those, rather than a person, began what the agent is doing.
    pub(super) is_scheduled: bool,
    /// Whether a person's turn left tasks running. Their results are that person's too.
    pub(super) left_tasks: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct SuspectedEnd {
    end: TurnEnd,
    source: Source,
    at: f64,
    marks: Marks,
    due: f64,
}

impl Turn {
    pub(super) fn is_active(&self) -> bool {
        self.open && !self.paused
    }

    pub(super) fn was_ended_by_hook(&self) -> bool {
        !self.open && matches!(self.last_end, Some((Source::Hook, _)))
    }

    /// Whether something made in the turn `id` belongs to one that is over.
    pub(super) fn has_ended(&self, id: Option<&str>) -> bool {
        !self.open && id.is_some() && id == self.id.as_deref()
    }

    /// The agent is not idle after all.
    pub(super) fn dismiss_idleness(&mut self) {
        self.suspected_end.take_if(|suspected| suspected.source == Source::Status);
    }

    /// The turn is long over, and nothing said how it ended.
    pub(super) fn close_quietly(&mut self, at: f64) {
        (self.open, self.ended_at, self.may_go_on) = (false, at, false);
    }
}

impl Session {
    /// Whether the agent was at work, with no sign of an end.
    pub(super) fn is_under_way(&self) -> bool {
        (self.turn.is_active() || self.is_busy_with_work()) && self.turn.suspected_end.is_none()
    }

    pub(super) fn turn_end_due(&self) -> Option<f64> {
        self.turn.suspected_end.as_ref().map(|suspected| suspected.due)
    }
}

impl Step<'_, '_> {
    /// The main agent is at work, so a turn is open.
    pub(super) fn work(&mut self) {
        let turn = &self.session.turn;
        if !self.is_from_main_agent() || self.predates(turn.ended_at) {
            return;
        }
        let is_later = turn.suspected_end.as_ref().is_some_and(|end| self.origin.at > end.at);
        let turn = &mut self.session.turn;
        if is_later {
            turn.suspected_end = None;
        }
        if !turn.open {
            (turn.open, turn.began_at, turn.id) = (true, self.origin.at, None);
        }
        (turn.paused, turn.replied) = (false, false);
        if let Some(id) = &self.origin.turn_id
            && turn.id.as_ref() != Some(id)
        {
            turn.id = Some(id.clone());
        }
        self.close_idle_block();
    }

    pub(super) fn pause(&mut self) {
        self.session.turn.paused = self.session.calls.newest().is_none();
    }

    pub(super) fn suspect_turn_end(&mut self, mut end: TurnEnd) {
        if !self.session.turn.open || self.is_about_an_earlier_turn() {
            return;
        }
        let (mut source, mut marks) = (self.origin.source, self.origin.marks);
        if let Some(earlier) = self.session.turn.suspected_end.take()
            && earlier.end.reason.is_some()
        {
            let background_tasks = end.background_tasks.or(earlier.end.background_tasks);
            end = TurnEnd { background_tasks, ..earlier.end };
            (source, marks) = (earlier.source, earlier.marks);
        }
        let (at, due) = (self.origin.at, self.cx.now + END_GRACE);
        self.session.turn.suspected_end = Some(SuspectedEnd { end, source, at, marks, due });
        if !self.session.is_live() {
            self.confirm_turn_end();
        }
    }

    pub(super) fn confirm_turn_end(&mut self) {
        if let Some(SuspectedEnd { end, source, at, marks, .. }) =
            self.session.turn.suspected_end.take()
        {
            let origin = Origin { source, at, marks, ..Origin::default() };
            self.as_of(&origin).end_turn(end);
            self.as_of(&origin).update_state();
        }
    }

    pub(super) fn end_turn(&mut self, end: TurnEnd) {
        if !self.is_from_main_agent() || self.is_about_an_earlier_turn() {
            return;
        }
        let replied = self.session.turn.replied;
        let guess = if replied { StopReason::EndTurn } else { StopReason::Interrupted };
        let reason = end.reason.unwrap_or(guess);
        let (id, message) = (self.origin.turn_id.as_deref(), end.message.as_deref());
        let said =
            digest::of([id.unwrap_or_default(), &reason.to_string(), message.unwrap_or_default()]);
        let is_news = self.is_new_end(said);
        if is_news || self.origin.source != Source::Transcript {
            self.session.turn.last_end = Some((self.origin.source, said));
        }
        if self.session.is_live() {
            let Session { background_tasks, background_shells, .. } = &mut *self.session;
            *background_tasks = end.background_tasks.unwrap_or(*background_tasks);
            *background_shells = end.background_shells.unwrap_or(*background_shells);
        }
        if !is_news {
            return;
        }

        let turn = &mut self.session.turn;
        (turn.open, turn.ended_at, turn.suspected_end) = (false, self.origin.at, None);
        turn.may_go_on = reason != StopReason::Interrupted
            && matches!(self.origin.source, Source::Hook | Source::Transcript);
        turn.id = self.origin.turn_id.clone().or(turn.id.take());
        if let Some(id) = turn.id.clone() {
            self.remember("turn", &id);
        }
        self.close_blocks_of(None);
        self.leave_calls_of(None, reason);
        if end.background_tasks == Some(0) {
            self.stop_unblocked_subagents();
        }
        if let Some(failure) = end.failure {
            self.failure(failure);
        }
        let running = self.session.background_tasks.saturating_add(self.session.background_shells);
        let mut event =
            self.event_with_content(EventType::AgentStopped, wording::turn_ended(reason, running));
        event.stop_reason = Some(reason);
        event.message = end.message;
        event.background_tasks = Some(running);
        let turn = &mut self.session.turn;
        turn.left_tasks = running > 0 && (turn.left_tasks || !turn.is_scheduled);
        event.automated = self.session.turn.is_scheduled || self.session.attended == Some(false);
        self.emit(event);
    }

    fn is_about_an_earlier_turn(&mut self) -> bool {
        let (turn, id) = (&self.session.turn, self.origin.turn_id.as_ref());
        let other = id.filter(|&id| turn.id.as_ref() != Some(id));
        self.predates(turn.began_at) || other.is_some_and(|id| self.recalls("turn", id))
    }

    /// With no turn open, an end is news only if it cannot be the last one, told again.
    fn is_new_end(&self, said: u64) -> bool {
        let (turn, origin) = (&self.session.turn, self.origin);
        let is_another_turn =
            origin.turn_id.is_some() && turn.id.is_some() && origin.turn_id != turn.id;
        match turn.last_end {
            _ if turn.open => true,
            None => true,
            Some(_) if origin.source == Source::Transcript => false,
            Some((source, earlier)) => {
                is_another_turn || source == origin.source && earlier != said
            }
        }
    }
}
