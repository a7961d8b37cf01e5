//! What the agent's level and its reminders say about blocks.
//!
//! The level is the only sign of an approval, and of dialogs that fire no hook. Neither it nor a
//! reminder says which dialog it means, so both defer to a block that a request announced.

use echo_proto::{BlockReason, EventType, ResolvedBy, Source};

use super::blocks::{Basis, Block};
use super::calls::{OpenCall, Permission};
use super::{PROCESS_EXITED, Session, Step, is_over};
use crate::model::{Hint, Level, Origin, TurnEnd, wording};

// All in seconds.
/// How long a wait may go unexplained: its request may be on the way, or the user's own hook may
/// be about to answer it.
const REQUEST_GRACE: f64 = 0.2;
/// The same, when the transcript has yet to show a call that it could be about.
const TRANSCRIPT_GRACE: f64 = 0.5;
/// The level lags the end of a block by less than this. If it stays, another dialog was queued.
const LEVEL_LAG: f64 = 1.0;
/// If it stays this long after a decision through Echo, the agent did not take the decision.
const DECISION_LAG: f64 = 3.0;
/// A reminder comes no sooner than this after its dialog opened, and no later than the next.
const EARLIEST_REMINDER: f64 = 5.5;
const LATEST_REMINDER: f64 = 15.0;
/// A wait that begins within this long of a withheld request, or before it, shows that request.
const SAME_MOMENT: f64 = 1.0;

impl Session {
    pub(super) fn says_waiting(&self) -> bool {
        matches!(self.level, Level::Waiting(_))
    }

    pub(super) fn unexplained_wait_due(&self) -> Option<f64> {
        let Level::Waiting(hint) = &self.level else { return None };
        if self.blocks.real().next().is_some() {
            return None;
        }
        let has_suspect = self.suspect(hint).is_some();
        match &self.blocks.last_closed {
            Some(closed) if closed.at >= self.level_since => match closed.by {
                ResolvedBy::Echo => Some(closed.at + DECISION_LAG),
                _ => (has_suspect && !self.hooked).then_some(closed.at + LEVEL_LAG),
            },
            _ => {
                Some(self.level_since + if has_suspect { REQUEST_GRACE } else { TRANSCRIPT_GRACE })
            }
        }
    }

    pub(super) fn unannounced_question_due(&self) -> Option<f64> {
        self.calls.open.iter().filter_map(|open| open.dialog_due).reduce(f64::min)
    }

    /// The call that a dialog is likeliest to be about: the first in line, of the agent that
    /// moved last.
    fn suspect(&self, hint: &Hint) -> Option<&OpenCall> {
        let fits = |open: &&OpenCall| {
            hint.about_call
                && open.abandoned_due.is_none()
                && !matches!(
                    open.permission,
                    Permission::Answered | Permission::Granted | Permission::Refused
                )
                && (hint.reason == BlockReason::PermissionPrompt
                    || hint.reason == open.call.dialog.reason)
        };
        let is_withheld = |open: &&OpenCall| matches!(open.permission, Permission::Withheld(_));
        let mut suspects = self.calls.open.iter().filter(fits);
        suspects.clone().rfind(is_withheld).or_else(|| {
            let newest = suspects.clone().next_back()?;
            suspects.find(|open| open.agent_id == newest.agent_id)
        })
    }
}

impl Step<'_, '_> {
    pub(super) fn set_level(&mut self, level: Level) {
        let (session, Origin { at, claimed_at, .. }) = (&self.session, self.origin);
        let stamp = claimed_at.unwrap_or(*at);
        let level = match level {
            // A menu that the user opens in mid-turn leaves the level busy.
            Level::Menu if session.is_under_way() && !self.predates(session.turn.began_at) => {
                let message = Some(wording::PAUSED.into());
                Level::Waiting(Hint { reason: BlockReason::Question, message, about_call: false })
            }
            level => level,
        };
        let is_repeat =
            level == session.level && stamp == session.level_stamp.unwrap_or(session.level_since);
        if !session.is_live()
            || is_repeat
            || session.has_level() && self.predates(session.level_since)
        {
            return;
        }
        // A level from before the clock was set back ends no wait but one that we saw it begin.
        let is_undated = claimed_at.is_some() && !session.says_waiting();
        let open_since = session.blocks.real().map(|block| block.opened_at);
        let since = open_since.filter(|_| is_undated).fold(*at, f64::min);
        let session = &mut *self.session;
        if (&session.level, &level) == (&Level::Shell, &Level::Menu) {
            session.background_shells = session.background_shells.max(1);
        }
        (session.level, session.level_since, session.level_stamp) = (level, since, Some(stamp));
        if session.level == Level::Withdrawn
            && !session.hooked
            && session.watchable_process().is_none()
        {
            // No other source would tell us.
            return self.end(PROCESS_EXITED.into());
        }
        self.close_blocks_that_the_level_outdates();
        match self.session.level {
            Level::Idle | Level::Shell if !self.predates(self.session.turn.ended_at) => {
                self.session.background_tasks = 0;
                if self.session.level == Level::Idle {
                    self.session.background_shells = 0;
                }
                if since == *at {
                    self.suspect_turn_end(TurnEnd::default());
                }
            }
            Level::Busy | Level::Waiting(_) => {
                self.session.turn.dismiss_idleness();
                self.close_idle_block();
                self.show_withheld_requests();
            }
            _ => {}
        }
    }

    fn show_withheld_requests(&mut self) {
        for index in 0..self.session.calls.open.len() {
            if let Permission::Withheld(at) = self.session.calls.open[index].permission
                && self.session.says_waiting()
                && self.origin.at < at + SAME_MOMENT
            {
                self.session.calls.open[index].permission = Permission::Asked(at);
                self.open_permission_block(index);
            }
        }
    }

    /// Goes by the level and its time, since a short wait can come and go unseen.
    pub(super) fn close_blocks_that_the_level_outdates(&mut self) {
        if !matches!(self.session.level, Level::Busy | Level::Idle | Level::Shell) {
            return;
        }
        let (at, pid) = (self.session.level_since, self.session.process.map(|it| it.pid));
        let is_its_own = |block: &Block| block.pid.is_none() || block.pid == pid;
        let open = self.session.blocks.real();
        let over = open.filter(|block| at > block.opened_at && is_its_own(block));
        let (over, calls): (Vec<_>, Vec<_>) = over
            .map(|block| (block.event.seq, block.call.filter(|_| block.decision.is_none())))
            .unzip();
        for number in calls.into_iter().flatten().filter(|_| self.session.level == Level::Busy) {
            if let Some(open) = self.session.calls.numbered(number) {
                open.permission = Permission::Answered;
            }
        }
        let origin = Origin { source: Source::Status, at, ..Origin::default() };
        self.as_of(&origin).close_blocks(|block| over.contains(&block.event.seq));
    }

    pub(super) fn open_unexplained_wait(&mut self) {
        let Level::Waiting(hint) = self.session.level.clone() else { return };
        let closed_at = self.session.blocks.last_closed.as_ref().map_or(0.0, |closed| closed.at);
        let at = self.session.level_since.max(closed_at).min(self.cx.now);
        let origin = Origin { source: Source::Status, at, ..Origin::default() };
        self.as_of(&origin).open_guess(&hint, Basis::Level);
    }

    pub(super) fn remind_of_wait(&mut self, hint: &Hint) {
        let session = &self.session;
        let is_known = session.blocks.real().next().is_some();
        if session.is_live() && !is_known && !self.is_reminder_of_ended_block() {
            self.open_guess(hint, Basis::Reminder);
        }
    }

    /// Unlike a reminder this comes at once, and is never about a dialog of the main agent's.
    pub(super) fn wait_for_teammate(&mut self, hint: &Hint) {
        let could_be_it = |block: &Block| {
            block.event.agent_id.is_some()
                || block.basis == Basis::Level
                || block.is_guess()
                    && (hint.message.is_none() || block.event.message == hint.message)
        };
        if self.session.is_live() && !self.session.blocks.real().any(could_be_it) {
            self.open_guess(hint, Basis::Teammate);
        }
    }

    pub(super) fn stop_waiting_for_teammates(&mut self) {
        if !self.session.says_waiting() {
            self.close_blocks(|block| block.basis == Basis::Teammate);
        }
    }

    /// Where nothing else would tell of it, a question or a plan that has no result is waiting.
    pub(super) fn open_unannounced_questions(&mut self) {
        for index in 0..self.session.calls.open.len() {
            let session = &mut *self.session;
            let has_other_witness = session.has_level() || session.attended == Some(false);
            let open = &mut session.calls.open[index];
            if !open.dialog_due.is_some_and(|due| is_over(due, self.cx.now)) {
                continue;
            }
            open.dialog_due = None;
            let is_unasked =
                open.permission == Permission::NotAsked && open.abandoned_due.is_none();
            if is_unasked && !has_other_witness && self.session.is_live() {
                let open = &mut self.session.calls.open[index];
                open.permission = Permission::Asked(0.0);
                let open = open.clone();
                let origin =
                    Origin { source: Source::Transcript, at: open.started_at, ..Origin::default() };
                let mut step = self.as_of(&origin);
                step.open_block(step.blocked_on(&open), Basis::Call, Some(open.number));
            }
        }
    }

    fn is_reminder_of_ended_block(&self) -> bool {
        let session = &self.session;
        let Some(closed) = &session.blocks.last_closed else { return false };
        let age = self.origin.at - closed.at;
        let has_moved_on = session.calls.open.iter().any(|open| open.started_at > closed.at);
        match closed.basis {
            Basis::Reminder => self.predates(closed.at),
            _ if session.says_waiting() && session.level_since > closed.at => false,
            _ => age < EARLIEST_REMINDER || age < LATEST_REMINDER && !has_moved_on,
        }
    }

    fn open_guess(&mut self, hint: &Hint, basis: Basis) {
        let suspect = self.session.suspect(hint);
        let event = match suspect {
            Some(open) => self.blocked_on(open),
            None => {
                let lead = wording::waiting(hint.reason);
                let what = hint.message.as_deref().filter(|_| !hint.about_call).unwrap_or_default();
                let summary = wording::introduce(lead, what);
                let mut event = self.event_with_content(EventType::AgentBlocked, summary);
                event.block_reason = Some(hint.reason);
                event.message = hint.message.clone().or_else(|| Some(event.summary.clone()));
                event
            }
        };
        let call = suspect.map(|open| open.number);
        if let Some(open) = call.and_then(|number| self.session.calls.numbered(number)) {
            open.permission = Permission::Asked(0.0);
        }
        self.open_block(event, basis, call);
    }

    pub(super) fn close_guesses_for_new_call(&mut self) {
        self.close_guesses(|_| true);
    }

    /// The agent has moved on, which is all the end that a guess may get where there is no level.
    pub(super) fn close_guesses(&mut self, chosen: impl Fn(&Block) -> bool) {
        let (at, agent_id) = (self.origin.at, self.origin.agent_id.clone());
        let is_theirs = |block: &Block| block.event.agent_id == agent_id && at > block.opened_at;
        let has_level = self.session.has_level();
        let is_vague = |block: &Block| match block.basis {
            Basis::Level | Basis::Reminder => true,
            Basis::Teammate => !has_level,
            _ => false,
        };
        if !self.session.says_waiting() {
            self.close_blocks(|block| is_vague(block) && is_theirs(block) && chosen(block));
        }
    }

    pub(super) fn remind_of_idleness(&mut self, message: Option<String>) {
        let session = &self.session;
        let is_not_the_main_agents =
            |block: &Block| block.basis == Basis::Idleness || block.event.agent_id.is_some();
        if !session.is_live()
            || session.background_tasks > 0
            || session.blocks.open.iter().any(is_not_the_main_agents)
            || session.says_waiting()
            || self.predates(session.turn.began_at)
        {
            return;
        }
        self.confirm_turn_end();
        self.close_blocks_of(None);
        self.session.turn.close_quietly(self.origin.at);
        let reason = BlockReason::IdlePrompt;
        let mut event = self.event_with_content(EventType::AgentBlocked, wording::waiting(reason));
        event.block_reason = Some(reason);
        event.message = message.or_else(|| Some(event.summary.clone()));
        self.open_block(event, Basis::Idleness, None);
    }
}
