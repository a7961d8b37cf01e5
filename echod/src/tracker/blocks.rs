//! Blocks that a request announces, and the end of every block: exactly once each.

use echo_proto::{BlockReason, Decision, Event, EventType, ResolvedBy, Source};
use serde::{Deserialize, Serialize};

use super::calls::{OpenCall, Permission};
use super::{Context, Session, Step};
use crate::intake::{self, Marks};
use crate::observation::{Call, InputRequest, Origin};
use crate::{digest, wording};

/// Beyond this the oldest is closed. No agent shows so many dialogs.
const MAX_OPEN_BLOCKS: usize = 128;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Blocks {
    pub(super) open: Vec<Block>,
    pub(super) last_closed: Option<Closed>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Block {
    pub(super) event: Event,
    pub(super) opened_at: f64,
    pub(super) basis: Basis,
    /// The number of the call that it is about.
    pub(super) call: Option<u64>,
}

/// How we know of a block.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Basis {
    Permission,
    /// A running tool's question, by its key.
    Input(String),
    /// The level says so; which call it is about is a guess.
    Level,
    /// A reminder says so; likewise.
    Reminder,
    Idleness,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Closed {
    pub(super) at: f64,
    pub(super) basis: Basis,
    pub(super) by: ResolvedBy,
}

/// A decision made through Echo.
#[derive(Debug, Clone)]
pub(crate) struct Resolution {
    pub(crate) decision: Decision,
    pub(crate) message: Option<String>,
    pub(crate) answers: Vec<String>,
    pub(crate) marks: Marks,
}

impl Blocks {
    /// Those that make the session count as blocked.
    pub(super) fn real(&self) -> impl Iterator<Item = &Block> {
        self.open.iter().filter(|block| block.basis != Basis::Idleness)
    }

    pub(super) fn move_to_call(&mut self, from: u64, to: u64) {
        for block in self.open.iter_mut().filter(|block| block.call == Some(from)) {
            block.call = Some(to);
        }
    }
}

impl Block {
    pub(super) fn is_guess(&self) -> bool {
        matches!(self.basis, Basis::Level | Basis::Reminder)
    }
}

impl Session {
    /// Ends a block by a decision made through Echo.
    pub(crate) fn resolve(&mut self, block_id: &str, resolution: Resolution, cx: &mut Context) {
        let origin = Origin {
            source: Source::Daemon,
            at: cx.now,
            marks: resolution.marks,
            ..Origin::default()
        };
        let mut step = Step { session: self, cx, origin: &origin };
        let Some(block) =
            step.take_blocks(|block| block.event.block_id.as_deref() == Some(block_id)).pop()
        else {
            return;
        };
        let (verb, permission) = match resolution.decision {
            Decision::Deny => ("Denied", Permission::Refused),
            Decision::Answer => ("Answered", Permission::Granted),
            _ => ("Approved", Permission::Granted),
        };
        if let Some(open) = block.call.and_then(|number| step.session.calls.numbered(number)) {
            open.permission = permission;
        }
        let mut event = step.unblocked(&block, ResolvedBy::Echo);
        event.summary =
            wording::introduce(&format!("{verb} through Echo"), &resolution.answers.join("; "));
        (event.truncated, event.redacted) = (resolution.marks.truncated, resolution.marks.redacted);
        event.decision = Some(resolution.decision);
        (event.message, event.answers) = (resolution.message, resolution.answers);
        step.emit(event);
        step.update_state();
    }

    /// Ends a block whose asker can no longer hear an answer.
    pub(crate) fn withdraw(&mut self, block_id: &str, cx: &mut Context) {
        let origin = Origin { source: Source::Protocol, at: cx.now, ..Origin::default() };
        let mut step = Step { session: self, cx, origin: &origin };
        step.close_blocks(|block| block.event.block_id.as_deref() == Some(block_id));
        step.update_state();
    }
}

impl Step<'_, '_> {
    pub(super) fn ask_permission(&mut self, call: Call) {
        let Some(index) = self.call_asked_about(call) else { return };
        let open = &mut self.session.calls.open[index];
        let (number, before) = (open.number, open.permission);
        if let Some(block) = self
            .session
            .blocks
            .open
            .iter()
            .find(|block| block.basis == Basis::Permission && block.call == Some(number))
        {
            self.cx.asked.clone_from(&block.event.block_id);
            return;
        }
        if matches!(before, Permission::Asked(at) if at == self.origin.at) {
            return;
        }
        open.permission = Permission::Asked(self.origin.at);
        self.work();
        if self.session.attended == Some(false) {
            // With nobody to ask, the agent refuses by itself.
        } else if !self.is_from_main_agent()
            && self.session.has_level()
            && !self.session.says_waiting()
        {
            // The user's own hooks may answer a subagent before any dialog, and leave no sign.
            self.session.calls.open[index].permission = Permission::Withheld(self.origin.at);
        } else {
            self.open_permission_block(index);
            // The level can get here first with the news that it has been answered.
            self.close_blocks_that_the_level_outdates();
        }
    }

    pub(super) fn open_permission_block(&mut self, call_index: usize) {
        let open = &self.session.calls.open[call_index];
        self.open_announced(self.blocked_on(open), Basis::Permission, Some(open.number));
    }

    /// The open call that a request is about, or else a stand-in. `None` if the request is stale.
    fn call_asked_about(&mut self, call: Call) -> Option<usize> {
        let turn_is_over = self.is_from_main_agent() && self.predates(self.session.turn.ended_at);
        if !self.session.is_live() || turn_is_over || self.is_finished(call.id.as_deref()) {
            return None;
        }
        let (calls, agent_id) = (&self.session.calls, self.origin.agent_id.as_deref());
        let alike =
            calls.open.iter().enumerate().filter(|(_, open)| {
                open.resembles(&call, agent_id) && open.abandoned_due.is_none()
            });
        let likeliest = alike.min_by_key(|(_, open)| {
            (open.agent_id.as_deref() != agent_id, open.permission != Permission::NotAsked)
        });
        match calls.with_id(call.id.as_deref()).or(likeliest.map(|(index, _)| index)) {
            Some(index) => {
                // The user is to decide on what this request says, not on an earlier telling.
                let open = &mut self.session.calls.open[index];
                let input = call.input.or(open.call.input.take());
                let correlation_id = open.call.correlation_id.take().or(call.correlation_id);
                open.call =
                    Call { id: open.call.id.take().or(call.id), correlation_id, input, ..call };
                Some(index)
            }
            None if calls.finished_at(&call).is_some_and(|at| self.predates(at)) => None,
            None => Some(self.open_call(call)),
        }
    }

    pub(super) fn blocked_on(&self, open: &OpenCall) -> Event {
        let dialog = &open.call.dialog;
        let summary = match (dialog.reason, dialog.questions.first()) {
            (_, Some(question)) => wording::introduce("Asks", &question.text),
            (BlockReason::PermissionPrompt, None) => open.call.phrase.wanted(),
            (reason, None) => wording::waiting(reason).into(),
        };
        let mut event = self.event(EventType::AgentBlocked, summary);
        open.describe_in(&mut event);
        event.block_reason = Some(dialog.reason);
        event.message = dialog.title.clone().or_else(|| Some(event.summary.clone()));
        event.detail.clone_from(&dialog.detail);
        pose(&mut event, dialog.questions.clone());
        event
    }

    pub(super) fn ask_for_input(&mut self, request: InputRequest) {
        let basis = Basis::Input(request.key);
        let is_known = |block: &Block| {
            block.basis == basis && block.event.message.as_ref() == Some(&request.question.text)
        };
        let is_over = self
            .session
            .blocks
            .last_closed
            .as_ref()
            .is_some_and(|closed| closed.basis == basis && self.predates(closed.at));
        let is_unattended = self.session.attended == Some(false);
        if !self.session.is_live()
            || is_unattended
            || is_over
            || self.session.blocks.open.iter().any(is_known)
        {
            return;
        }
        let summary = wording::introduce("Asks", &request.question.text);
        let mut event = self.event_with_content(EventType::AgentBlocked, summary);
        event.block_reason = Some(BlockReason::Question);
        pose(&mut event, vec![request.question]);
        let asker = self
            .session
            .calls
            .open
            .iter()
            .rfind(|open| open.call.name.starts_with(&request.tool_prefix));
        asker.inspect(|open| open.describe_in(&mut event));
        let call = asker.map(|open| open.number);
        self.open_announced(event, basis, call);
        self.close_blocks_that_the_level_outdates();
    }

    pub(super) fn take_input(&mut self, key: &str) {
        let is_it = |block: &&Block| matches!(&block.basis, Basis::Input(asked) if asked == key);
        let oldest = self.session.blocks.open.iter().find(is_it).map(|block| block.event.seq);
        self.close_blocks(|block| Some(block.event.seq) == oldest);
    }

    /// Opens a block, unless a guess got there first: that one is then filled in, not repeated.
    fn open_announced(&mut self, mut event: Event, basis: Basis, call: Option<u64>) {
        let guessed_right =
            |block: &&mut Block| block.is_guess() && (block.call.is_none() || block.call == call);
        if let Some(block) = self.session.blocks.open.iter_mut().find(guessed_right) {
            (event.seq, event.timestamp) = (block.event.seq, block.event.timestamp);
            event.block_id.clone_from(&block.event.block_id);
            intake::fit_event(&mut event);
            (block.event, block.basis, block.call) = (event, basis, call);
            self.cx.asked.clone_from(&block.event.block_id);
        } else {
            self.cx.asked = self.open_block(event, basis, call);
            let at = self.origin.at;
            self.close_blocks(|block| block.basis == Basis::Level && at < block.opened_at + 1.0);
        }
    }

    /// Returns the block's id.
    pub(super) fn open_block(
        &mut self,
        mut event: Event,
        basis: Basis,
        call: Option<u64>,
    ) -> Option<String> {
        self.close_idle_block();
        if self.session.blocks.open.len() == MAX_OPEN_BLOCKS {
            let oldest = self.session.blocks.open[0].event.seq;
            self.close_blocks(|block| block.event.seq == oldest);
        }
        self.announce();
        // The digest keeps an id from meaning something else in another journal.
        let salt = digest::of([self.session.id.as_bytes(), &self.origin.at.to_le_bytes()]) as u16;
        let id = Some(format!("b{}-{salt:04x}", self.cx.next_seq));
        event.block_id.clone_from(&id);
        self.emit(event);
        let event = self.cx.events.last()?.clone();
        self.session.blocks.open.push(Block { event, opened_at: self.origin.at, basis, call });
        id
    }

    pub(super) fn close_permission_block(&mut self, call: u64) {
        self.close_blocks(|block| {
            block.call == Some(call) && !matches!(block.basis, Basis::Input(_))
        });
    }

    pub(super) fn close_blocks_for_finished(&mut self, open: &OpenCall) {
        self.close_blocks(|block| block.call == Some(open.number));
        self.close_guesses(|block| block.call.is_none());
    }

    /// Nobody types a prompt through a dialog of the main agent's.
    pub(super) fn close_blocks_for_prompt(&mut self) {
        if self.origin.source != Source::Protocol {
            self.close_blocks_of(None);
            self.session.blocks.last_closed.take_if(|closed| closed.at < self.origin.at);
        }
    }

    /// Closes the blocks that this agent had open by now, and nobody else's.
    pub(super) fn close_blocks_of(&mut self, agent_id: Option<&str>) {
        let open = &self.session.blocks.open;
        let theirs = open.iter().filter(|block| {
            block.event.agent_id.as_deref() == agent_id && !self.predates(block.opened_at)
        });
        // A guess without a call could be anybody's, and the level says that it is still there.
        let over: Vec<_> = theirs
            .filter(|block| {
                block.call.is_some() || !block.is_guess() || !self.session.says_waiting()
            })
            .map(|block| block.event.seq)
            .collect();
        self.close_blocks(|block| over.contains(&block.event.seq));
    }

    pub(super) fn close_idle_block(&mut self) {
        let open = &self.session.blocks.open;
        if open
            .iter()
            .any(|block| block.basis == Basis::Idleness && !self.predates(block.opened_at))
        {
            self.close_blocks(|block| block.basis == Basis::Idleness);
        }
    }

    pub(super) fn close_blocks_with_session(&mut self) {
        for block in self.take_blocks(|_| true) {
            let event = self.unblocked(&block, ResolvedBy::SessionEnd);
            self.emit(event);
        }
    }

    pub(super) fn close_blocks(&mut self, is_over: impl Fn(&Block) -> bool) {
        for block in self.take_blocks(is_over) {
            let event = self.unblocked(&block, ResolvedBy::Agent);
            self.emit(event);
        }
    }

    fn take_blocks(&mut self, chosen: impl Fn(&Block) -> bool) -> Vec<Block> {
        self.session.blocks.open.extract_if(.., |block| chosen(block)).collect()
    }

    fn unblocked(&mut self, block: &Block, by: ResolvedBy) -> Event {
        if block.basis != Basis::Idleness {
            let (at, basis) =
                (self.origin.at.max(block.opened_at).min(self.cx.now), block.basis.clone());
            self.session.blocks.last_closed = Some(Closed { at, basis, by });
        }
        let waited = (self.origin.at - block.opened_at).max(0.0);
        let summary = format!("No longer waiting, after {}", wording::span(waited));
        let mut event = self.event(EventType::AgentUnblocked, summary);
        event.agent_id.clone_from(&block.event.agent_id);
        event.block_id.clone_from(&block.event.block_id);
        event.waited_ms = Some((waited * 1000.0).round() as u64);
        event.resolved_by = Some(by);
        event
    }
}

fn pose(event: &mut Event, questions: Vec<echo_proto::Question>) {
    if let Some(first) = questions.first() {
        (event.message, event.options) = (Some(first.text.clone()), first.options.clone());
    }
    event.questions = questions;
}
