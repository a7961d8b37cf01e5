//! Open blocks, however they were learned of, and their ends: exactly one each.

use echo_proto::{Event, EventType, ResolvedBy, Source};
use serde::{Deserialize, Serialize};

use super::calls::OpenCall;
use super::decisions::Resolution;
use super::part::Part;
use super::{Context, Session, Step};
use crate::model::request::Binding;
use crate::model::{Origin, digest, wording};

/// Beyond this the oldest is closed. No agent shows so many dialogs.
const MAX_OPEN_BLOCKS: usize = 128;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Blocks {
    pub(super) open: Vec<Block>,
    pub(super) last_closed: Option<Closed>,
}

pub(super) type Block = Part<BlockState>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct BlockState {
    pub(super) event: Event,
    pub(super) opened_at: f64,
    pub(super) basis: Basis,
    /// The number of the call that it is about.
    pub(super) call: Option<u64>,
    /// The one request that a decision on it is about. A guess has none.
    #[serde(default)]
    pub(super) binding: Option<Binding>,
    /// A decision that is on its way to the agent.
    #[serde(default)]
    pub(super) decision: Option<Resolution>,
    /// Whose dialog it is, for a session that is open in two terminals.
    #[serde(default)]
    pub(super) pid: Option<u32>,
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
    /// A notification says so of another agent in the team.
    Teammate,
    /// Its call is one that always asks.
    Call,
    Idleness,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Closed {
    pub(super) at: f64,
    pub(super) basis: Basis,
    pub(super) by: ResolvedBy,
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
    pub(super) fn is(&self, id: &str) -> bool {
        self.event.block_id.as_deref() == Some(id)
    }

    pub(super) fn is_guess(&self) -> bool {
        matches!(self.basis, Basis::Level | Basis::Reminder | Basis::Teammate | Basis::Call)
    }
}

impl Session {
    /// Ends a block whose asker can no longer hear an answer.
    pub(crate) fn withdraw(&mut self, block_id: &str, cx: &mut Context) {
        let origin = Origin { source: Source::Protocol, at: cx.now, ..Origin::default() };
        let mut step = Step { session: self, cx, origin: &origin };
        step.close_blocks(|block| block.is(block_id));
        step.update_state();
    }
}

impl Step<'_, '_> {
    /// Returns the block.
    pub(super) fn open_block(
        &mut self,
        mut event: Event,
        basis: Basis,
        call: Option<u64>,
    ) -> Option<&mut Block> {
        self.close_idle_block();
        if self.session.blocks.open.len() == MAX_OPEN_BLOCKS {
            let oldest = self.session.blocks.open[0].event.seq;
            self.close_blocks(|block| block.event.seq == oldest);
        }
        self.announce();
        // The digest keeps an id from meaning something else in another journal.
        let salt = digest::of([self.session.id.as_bytes(), &self.origin.at.to_le_bytes()]) as u16;
        event.block_id = Some(format!("b{}-{salt:04x}", self.cx.next_seq));
        self.emit(event);
        let event = self.cx.events.last()?.clone();
        let (opened_at, pid) = (self.origin.at, self.session.process.map(|process| process.pid));
        let open = &mut self.session.blocks.open;
        open.push(
            BlockState { event, opened_at, basis, call, binding: None, decision: None, pid }.into(),
        );
        open.last_mut()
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
            // While the level lags, it must stay known that its wait has been accounted for.
            let is_lagging = self.session.says_waiting();
            self.session
                .blocks
                .last_closed
                .take_if(|closed| closed.at < self.origin.at && !is_lagging);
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
            .filter(|block| block.basis != Basis::Teammate || !self.session.has_level())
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

    pub(super) fn close_blocks_with_session(&mut self, chosen: impl Fn(&Block) -> bool) {
        for block in self.take_blocks(chosen) {
            let event = self.unblocked(&block, ResolvedBy::SessionEnd);
            self.emit(event);
        }
    }

    pub(super) fn close_blocks(&mut self, is_over: impl Fn(&Block) -> bool) {
        for block in self.take_blocks(is_over) {
            // The agent may act on a decision before we hear that it has it.
            let event = match &block.decision {
                Some(decision) => decision.describe_in(self.unblocked(&block, ResolvedBy::Echo)),
                None => self.unblocked(&block, ResolvedBy::Agent),
            };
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
        event.block_reason = block.event.block_reason;
        event.waited_ms = Some((waited * 1000.0).round() as u64);
        event.resolved_by = Some(by);
        event
    }
}
