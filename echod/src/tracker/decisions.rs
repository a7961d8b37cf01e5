//! Decisions made through Echo. One is stored with its block before it is sent, and ends the block
//! only once the agent has it. So a crash in between leaves the block open, or the decision on record.

use echo_proto::{Decision, Event, Source, Via};
use serde::{Deserialize, Serialize};

use super::blocks::Block;
use super::calls::Permission;
use super::{Context, Session, Step};
use crate::model::request::{Binding, Digest, Risk};
use crate::model::{Marks, Origin, wording};

/// A decision as the journal has it: without secrets.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Resolution {
    pub(crate) decision: Decision,
    pub(crate) message: Option<String>,
    pub(crate) answers: Vec<String>,
    pub(crate) granted: Vec<String>,
    pub(crate) mode: Option<String>,
    pub(crate) via: Option<Via>,
    pub(crate) marks: Marks,
    /// The pid and start time of the hook that it is sent to.
    pub(crate) hook: Option<(u32, u64)>,
}

impl Resolution {
    pub(super) fn describe_in(&self, mut event: Event) -> Event {
        let (lead, words) = match (self.decision, &self.mode) {
            (Decision::Deny, _) => ("Denied through Echo".into(), self.message.as_slice()),
            (Decision::Answer, _) => ("Answered through Echo".into(), &self.answers[..]),
            (_, Some(mode)) => {
                (format!("Approved through Echo, into {mode} mode"), &self.granted[..])
            }
            (_, None) => ("Approved through Echo".into(), &self.granted[..]),
        };
        event.summary = wording::introduce(&lead, &words.join("; "));
        event.source = Source::Daemon;
        event.truncated = self.marks.truncated;
        event.redacted = self.marks.redacted;
        event.decision = Some(self.decision);
        event.message.clone_from(&self.message);
        event.answers.clone_from(&self.answers);
        event.granted.clone_from(&self.granted);
        event.mode.clone_from(&self.mode);
        event.via = self.via;
        event
    }
}

impl Session {
    /// The request that a block is about, if the agent has said.
    pub(crate) fn binding_of(&self, block_id: &str) -> Option<&Binding> {
        self.blocks.open.iter().find(|block| block.is(block_id))?.binding.as_ref()
    }

    pub(crate) fn is_guess(&self, block_id: &str) -> bool {
        self.blocks.open.iter().any(|block| block.is(block_id) && block.is_guess())
    }

    /// What was found risky about a block's call, in its stored form.
    pub(crate) fn risks_of(&self, block_id: &str) -> Vec<Risk> {
        let block = self.blocks.open.iter().find(|block| block.is(block_id));
        let open =
            self.calls.open.iter().find(|open| Some(open.number) == block.and_then(|it| it.call));
        open.map_or_else(Vec::new, |open| {
            open.call.dialog.all_risks(None, open.call.marks.hides_code)
        })
    }

    /// Whether the request with this digest has a dialog, or may yet get one.
    pub(crate) fn is_asking(&self, digest: Digest) -> bool {
        let withheld = self
            .calls
            .open
            .iter()
            .filter(|open| matches!(open.permission, Permission::Withheld(_)));
        let bindings = self.blocks.open.iter().map(|block| &block.binding);
        let mut bindings = bindings.chain(withheld.map(|open| &open.call.binding)).flatten();
        bindings.any(|binding| binding.digest == digest)
    }

    /// Each decision that is not yet known to have arrived, with its block's id.
    pub(crate) fn decisions_under_way(&self) -> impl Iterator<Item = (&str, &Resolution)> {
        self.blocks
            .open
            .iter()
            .filter_map(|block| block.event.block_id.as_deref().zip(block.decision.as_ref()))
    }

    /// Notes a decision that is about to be sent. False if the block has ended, or has another.
    pub(crate) fn begin_decision(&mut self, block_id: &str, resolution: Resolution) -> bool {
        let is_free = |block: &&mut Block| block.is(block_id) && block.decision.is_none();
        let Some(block) = self.blocks.open.iter_mut().find(is_free) else { return false };
        if let Some(open) = block.call.and_then(|number| self.calls.numbered(number)) {
            open.permission = match resolution.decision {
                Decision::Deny => Permission::Refused,
                _ => Permission::Granted,
            };
        }
        block.decision = Some(resolution);
        true
    }

    /// The agent has the decision.
    pub(crate) fn confirm_decision(&mut self, block_id: &str, cx: &mut Context) {
        let origin = Origin { source: Source::Daemon, at: cx.now, ..Origin::default() };
        let mut step = Step { session: self, cx, origin: &origin };
        step.close_blocks(|block| block.is(block_id) && block.decision.is_some());
        step.update_state();
    }

    /// The agent did not get the decision.
    pub(crate) fn cancel_decision(&mut self, block_id: &str) {
        if let Some(block) = self.blocks.open.iter_mut().find(|block| block.is(block_id))
            && block.decision.take().is_some()
            && let Some(open) = block.call.and_then(|number| self.calls.numbered(number))
        {
            open.permission = Permission::Asked(block.opened_at);
        }
    }

    /// The block of a hook that asks again, having first asked `at` this time. That it asks shows
    /// that no decision has reached it.
    pub(crate) fn reattach(&mut self, binding: &Binding, at: f64) -> Option<String> {
        let block = self.blocks.open.iter_mut().find(|block| match &block.binding {
            Some(known) => known == binding,
            // The first release stored no binding.
            None => !block.is_guess() && block.opened_at == at,
        })?;
        block.binding = Some(binding.clone());
        let id = block.event.block_id.clone()?;
        self.cancel_decision(&id);
        Some(id)
    }
}
