//! Decisions made through Echo. One is stored with its block before it is sent, and ends the block
//! only once the agent has it. So a crash in between leaves the block open, or the decision on record.

use echo_common::Time;
use echo_proto::{Decision, Source};

use crate::model::Origin;
use crate::model::request::{Binding, Digest, Risk};
use crate::tracker::end_blocks::{EndReason, end_blocks};
use crate::tracker::parts::{DecisionRecord, Permission};
use crate::tracker::{Context, Session, precedence};

impl Session {
    /// The request that a block is about, if the agent has said.
    pub(crate) fn binding_of(&self, block_id: &str) -> Option<&Binding> {
        self.blocks.get(block_id)?.binding.as_ref()
    }

    pub(crate) fn is_guess(&self, block_id: &str) -> bool {
        self.blocks.get(block_id).is_some_and(precedence::is_guess)
    }

    /// What was found risky about a block's call, in its stored form.
    pub(crate) fn risks_of(&self, block_id: &str) -> Vec<Risk> {
        let open = self.blocks.get(block_id).and_then(|block| self.calls.get(block.call?));
        open.map_or_else(Vec::new, |open| {
            open.call.dialog.all_risks(None, open.call.marks.hides_code)
        })
    }

    /// Whether the request with this digest has a dialog, or may yet get one.
    pub(crate) fn is_asking(&self, digest: Digest) -> bool {
        let hidden = self.calls.iter().filter(|it| matches!(it.permission, Permission::Hidden(_)));
        let bindings = self.blocks.iter().map(|block| &block.binding);
        let mut bindings = bindings.chain(hidden.map(|open| &open.call.binding)).flatten();
        bindings.any(|binding| binding.digest == digest)
    }

    /// Each decision that is not yet known to have arrived, with its block's id.
    pub(crate) fn decisions_under_way(&self) -> impl Iterator<Item = (&str, &DecisionRecord)> {
        self.blocks.iter().filter_map(|block| Some((block.id(), block.decision.as_ref()?)))
    }

    /// Notes a decision that is about to be sent. False if the block has ended, or has another.
    pub(crate) fn begin_decision(&mut self, block_id: &str, record: DecisionRecord) -> bool {
        let undecided = self.blocks.get(block_id).filter(|block| block.decision.is_none());
        let Some(block) = undecided else { return false };
        let permission = match record.decision {
            Decision::Deny => Permission::Refused,
            _ => Permission::Granted,
        };
        if let Some(call) = block.call {
            self.calls.set_permission(call, permission);
        }
        self.blocks.set_decision(block_id, Some(record));
        true
    }

    /// The agent has the decision.
    pub(crate) fn confirm_decision(&mut self, block_id: &str, cx: &mut Context) {
        let origin = Origin::new(Source::Daemon, cx.now);
        self.step(&origin, cx, |step| end_blocks(step, EndReason::DecisionDelivered { block_id }));
    }

    /// The agent did not get the decision.
    pub(crate) fn cancel_decision(&mut self, block_id: &str) {
        if let Some(block) = self.blocks.get(block_id).filter(|block| block.decision.is_some()) {
            if let Some(call) = block.call {
                self.calls.set_permission(call, Permission::Asked(block.opened_at));
            }
            self.blocks.set_decision(block_id, None);
        }
    }

    /// Ends a protocol agent's block, once its connection has gone.
    pub(crate) fn requester_left(&mut self, block_id: &str, cx: &mut Context) {
        let origin = Origin::new(Source::Protocol, cx.now);
        self.step(&origin, cx, |step| end_blocks(step, EndReason::RequesterLeft { block_id }));
    }

    /// The block of a hook that asks again, having first asked `at` this time. That it asks shows
    /// that no decision has reached it.
    pub(crate) fn reattach(&mut self, binding: &Binding, at: Time) -> Option<String> {
        let block = self.blocks.iter().find(|block| match &block.binding {
            Some(known) => known == binding,
            // The first release stored no binding.
            None => !precedence::is_guess(block) && block.opened_at == at,
        })?;
        let id = block.id().to_owned();
        self.blocks.set_binding(&id, Some(binding.clone()));
        self.cancel_decision(&id);
        Some(id)
    }
}
