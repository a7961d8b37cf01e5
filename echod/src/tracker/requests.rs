//! Blocks that the agent announces: a request for permission, or a running tool's question.

use echo_proto::{BlockReason, Event, EventType, Question};

use super::Step;
use super::blocks::{Basis, Block, BlockState};
use super::calls::{OpenCall, Permission};
use crate::model::request::{self, Binding, Setting};
use crate::model::{Call, InputRequest, limits, wording};

impl Step<'_, '_> {
    pub(super) fn ask_permission(&mut self, call: Call) {
        let Some(index) = self.call_asked_about(call) else { return };
        let open = &self.session.calls.open[index];
        let (number, binding) = (open.number, open.call.binding.clone());
        let is_repeat = matches!(open.permission, Permission::Asked(at) if at == self.origin.at);
        let had_block = self.session.blocks.open.iter().any(|block| block.asks_about(number));
        self.close_blocks(|block| block.asks_about(number) && !block.has_digest_of(&binding));
        if self.join_block(number, &binding) || is_repeat && !had_block {
            return;
        }
        let open = &mut self.session.calls.open[index];
        open.permission = Permission::Asked(self.origin.at);
        self.work();
        // A script's run may refuse by itself. The user's own hooks may answer a subagent before
        // any dialog, and leave no sign.
        let may_show_nothing = self.session.attended == Some(false)
            || !self.is_from_main_agent() && self.session.has_level();
        if may_show_nothing && !self.session.says_waiting() {
            self.session.calls.open[index].permission = Permission::Withheld(self.origin.at);
        } else {
            self.open_permission_block(index);
            // The level can get here first with the news that it has been answered.
            self.close_blocks_that_the_level_outdates();
        }
    }

    /// Takes a repeated request for the block that it has already. Two askers that both wait get
    /// a block each, so that a decision has one place to go.
    fn join_block(&mut self, call: u64, binding: &Option<Binding>) -> bool {
        let waits = |binding: &Option<Binding>| binding.as_ref().is_some_and(|it| it.waits);
        let is_shared = |block: &&mut Block| {
            block.asks_about(call)
                && (block.binding == *binding || !waits(&block.binding) || !waits(binding))
        };
        let Some(block) = self.session.blocks.open.iter_mut().find(is_shared) else { return false };
        if waits(binding) {
            block.binding.clone_from(binding);
        }
        self.cx.asked.clone_from(&block.event.block_id);
        true
    }

    pub(super) fn open_permission_block(&mut self, call_index: usize) {
        let open = &self.session.calls.open[call_index];
        let (event, binding) = (self.blocked_on(open), open.call.binding.clone());
        self.open_announced(event, Basis::Permission, Some(open.number), binding);
    }

    /// The open call that a request is about, or else a stand-in. `None` if the request is stale.
    fn call_asked_about(&mut self, call: Call) -> Option<usize> {
        let turn_is_over = self.is_from_main_agent() && self.predates(self.session.turn.ended_at);
        if !self.session.is_live() || turn_is_over || self.is_finished(call.id.as_deref()) {
            return None;
        }
        let (calls, agent_id) = (&self.session.calls, self.origin.agent_id.as_deref());
        // Two calls can differ only in what was cut or redacted.
        let is_taken = |open: &OpenCall| {
            let mut blocks = self.session.blocks.open.iter();
            blocks.any(|block| block.asks_about(open.number) && !block.has_digest_of(&call.binding))
        };
        let alike = calls.open.iter().enumerate().filter(|(_, open)| {
            open.resembles(&call, agent_id) && open.abandoned_due.is_none() && !is_taken(open)
        });
        let likeliest = alike.min_by_key(|(_, open)| {
            (open.agent_id.as_deref() != agent_id, open.permission != Permission::NotAsked)
        });
        match calls.with_id(call.id.as_deref()).or(likeliest.map(|(index, _)| index)) {
            Some(index) => {
                // The user is to decide on what this request says, not on an earlier telling.
                let open = &mut self.session.calls.open[index];
                open.call = call.completed_by(std::mem::take(&mut open.call));
                Some(index)
            }
            None if calls.finished_at(&call).is_some_and(|at| self.predates(at)) => None,
            None => Some(self.open_stand_in(call)),
        }
    }

    /// The user's own hook may have rewritten the input. That is too weak a match to end a block
    /// by, but enough not to report the call twice.
    fn open_stand_in(&mut self, call: Call) -> usize {
        let is_alike = |open: &&OpenCall| {
            open.started_by_hook
                && open.permission == Permission::NotAsked
                && open.call.name == call.name
                && open.agent_id == self.origin.agent_id
        };
        let twin = self.session.calls.open.iter().rfind(is_alike).map(|open| open.number);
        let index = self.open_call(call);
        self.session.calls.open[index].twin = twin;
        index
    }

    pub(super) fn blocked_on(&self, open: &OpenCall) -> Event {
        let dialog = &open.call.dialog;
        let setting = Setting {
            project: self.session.cwd(),
            cwd: self.origin.cwd.as_deref(),
            files: self.cx.files,
        };
        let mut event = self.event(EventType::AgentBlocked, request::summary(&open.call, setting));
        open.describe_in(&mut event);
        event.agent_type = open.agent_id.as_deref().and_then(|id| self.type_of_subagent(id));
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
        let is_unattended = self.session.attended == Some(false) && !self.session.says_waiting();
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
        self.open_announced(event, basis, call, None);
        self.close_blocks_that_the_level_outdates();
    }

    pub(super) fn take_input(&mut self, key: &str) {
        let is_it = |block: &&Block| matches!(&block.basis, Basis::Input(asked) if asked == key);
        let oldest = self.session.blocks.open.iter().find(is_it).map(|block| block.event.seq);
        self.close_blocks(|block| Some(block.event.seq) == oldest);
    }

    /// Opens a block, unless a guess got there first: that one is then updated, not repeated.
    fn open_announced(
        &mut self,
        mut event: Event,
        basis: Basis,
        call: Option<u64>,
        binding: Option<Binding>,
    ) {
        let guessed_right =
            |block: &&mut Block| block.is_guess() && (block.call.is_none() || block.call == call);
        if let Some(block) = self.session.blocks.open.iter_mut().find(guessed_right) {
            event.block_id.clone_from(&block.event.block_id);
            limits::fit_event(&mut event);
            let mut update = event.clone();
            update.kind = EventType::BlockUpdated;
            (event.seq, event.timestamp) = (block.event.seq, block.event.timestamp);
            **block = BlockState { event, basis, call, binding, decision: None, ..**block };
            self.cx.asked.clone_from(&update.block_id);
            self.emit(update);
        } else {
            self.cx.asked = self.open_block(event, basis, call).and_then(|block| {
                block.binding = binding;
                block.event.block_id.clone()
            });
            // Readers were told of the wrong call, so that block ends rather than changes.
            self.close_blocks(|block| block.basis == Basis::Level);
        }
    }
}

impl Block {
    pub(super) fn asks_about(&self, call: u64) -> bool {
        self.basis == Basis::Permission && self.call == Some(call)
    }

    fn has_digest_of(&self, binding: &Option<Binding>) -> bool {
        self.binding.as_ref().map(|own| own.digest) == binding.as_ref().map(|other| other.digest)
    }
}

fn pose(event: &mut Event, questions: Vec<Question>) {
    if let Some(first) = questions.first() {
        (event.message, event.options) = (Some(first.text.clone()), first.options.clone());
    }
    event.questions = questions;
}
