//! The open blocks, however they were learned of.

use echo_common::Time;
use echo_proto::{Decision, Event, ResolvedBy, Via};
use serde::{Deserialize, Serialize};

use crate::model::request::Binding;
use crate::model::{Announcement, Marks};
use crate::tracker::storage::Row;

/// Beyond this the oldest is ended. No agent shows so many dialogs.
const MAX_OPEN_BLOCKS: usize = 128;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::tracker) struct Blocks {
    /// Oldest first.
    open: Vec<Row<Block>>,
    #[serde(rename = "last_closed")]
    last_ended: Option<EndedBlock>,
    /// Dialogs that await the report of what they are for, each with its time. Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    announced: Vec<(Announcement, Time)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::tracker) struct Block {
    /// Its `agent_blocked`.
    pub(in crate::tracker) event: Event,
    pub(in crate::tracker) opened_at: Time,
    #[serde(rename = "basis")]
    pub(in crate::tracker) evidence: Evidence,
    /// The number of the call that it is about.
    pub(in crate::tracker) call: Option<u64>,
    /// The one request that a decision on it is about. A guess has none.
    #[serde(default)]
    pub(in crate::tracker) binding: Option<Binding>,
    /// A decision that is on its way to the agent.
    #[serde(default)]
    pub(in crate::tracker) decision: Option<DecisionRecord>,
    /// Whose dialog it is, for a session that is open in two terminals.
    #[serde(default)]
    pub(in crate::tracker) pid: Option<u32>,
}

/// How we know of a block.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::tracker) enum Evidence {
    /// The agent asked for permission.
    #[serde(rename = "permission")]
    Request,
    /// A running tool asked the question with this key.
    Input(String),
    /// The status says waiting. Which call it is about is a guess.
    #[serde(rename = "level")]
    Status,
    /// The agent sent a reminder. Likewise a guess.
    Reminder,
    /// The agent says that another in its team is waiting.
    Teammate,
    /// The transcript shows a call that always asks, and no result.
    #[serde(rename = "call")]
    UnansweredCall,
    /// The agent says that it has been idle for a while.
    #[serde(rename = "idleness")]
    Idle,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::tracker) struct EndedBlock {
    pub(in crate::tracker) at: Time,
    #[serde(rename = "basis")]
    pub(in crate::tracker) evidence: Evidence,
    pub(in crate::tracker) by: ResolvedBy,
}

/// A decision as the journal has it: without secrets.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct DecisionRecord {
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

impl Block {
    pub(in crate::tracker) fn id(&self) -> &str {
        self.event.block_id.as_deref().unwrap_or_default()
    }

    pub(in crate::tracker) fn agent_id(&self) -> Option<&str> {
        self.event.agent_id.as_deref()
    }

    pub(in crate::tracker) fn is_request_for(&self, call: u64) -> bool {
        self.evidence == Evidence::Request && self.call == Some(call)
    }

    /// Whether it is for this call, but for a request with other content.
    pub(in crate::tracker) fn is_another_request_for(
        &self,
        call: u64,
        binding: Option<&Binding>,
    ) -> bool {
        self.is_request_for(call)
            && self.binding.as_ref().map(|own| own.digest) != binding.map(|other| other.digest)
    }
}

impl Blocks {
    pub(in crate::tracker) fn iter(&self) -> impl Iterator<Item = &Block> {
        self.open.iter().map(|block| &**block)
    }

    /// Those that make the session count as blocked.
    pub(in crate::tracker) fn blocking(&self) -> impl Iterator<Item = &Block> {
        self.iter().filter(|block| block.evidence != Evidence::Idle)
    }

    pub(in crate::tracker) fn is_blocked(&self) -> bool {
        self.blocking().next().is_some()
    }

    pub(in crate::tracker) fn is_full(&self) -> bool {
        self.open.len() >= MAX_OPEN_BLOCKS
    }

    pub(in crate::tracker) fn get(&self, id: &str) -> Option<&Block> {
        self.iter().find(|block| block.id() == id)
    }

    pub(in crate::tracker) fn last_ended(&self) -> Option<&EndedBlock> {
        self.last_ended.as_ref()
    }

    pub(in crate::tracker) fn forget_last_ended(&mut self) {
        self.last_ended = None;
    }

    pub(in crate::tracker) fn announced(&self) -> &[(Announcement, Time)] {
        &self.announced
    }

    pub(in crate::tracker) fn announce(&mut self, dialog: Announcement, at: Time) {
        if self.announced.len() < MAX_OPEN_BLOCKS {
            self.announced.push((dialog, at));
        }
    }

    /// The oldest that is `chosen`.
    pub(in crate::tracker) fn take_announced(
        &mut self,
        chosen: impl Fn(&Announcement) -> bool,
    ) -> Option<(Announcement, Time)> {
        self.announced.extract_if(.., |(dialog, _)| chosen(dialog)).next()
    }

    /// Adds a block, or takes the place of the one with its id.
    pub(in crate::tracker) fn put(&mut self, block: Block) {
        match self.get_mut(block.id()) {
            Some(known) => *known = block,
            None => self.open.push(block.into()),
        }
    }

    /// Only `end_blocks` calls this, so that every block gets its `agent_unblocked`.
    pub(in crate::tracker) fn remove(&mut self, id: &str, at: Time, by: ResolvedBy) {
        for block in self.open.extract_if(.., |block| block.id() == id) {
            if block.evidence != Evidence::Idle {
                self.last_ended = Some(EndedBlock { at, evidence: block.evidence.clone(), by });
            }
        }
    }

    pub(in crate::tracker) fn set_binding(&mut self, id: &str, binding: Option<Binding>) {
        if let Some(block) = self.get_mut(id) {
            block.binding = binding;
        }
    }

    pub(in crate::tracker) fn set_decision(&mut self, id: &str, decision: Option<DecisionRecord>) {
        if let Some(block) = self.get_mut(id) {
            block.decision = decision;
        }
    }

    pub(in crate::tracker) fn move_to_call(&mut self, from: u64, to: u64) {
        for block in self.open.iter_mut().filter(|block| block.call == Some(from)) {
            block.call = Some(to);
        }
    }

    pub(in crate::tracker) fn times(&mut self) -> impl Iterator<Item = &mut Time> {
        let opened = self.open.iter_mut().map(|block| &mut block.opened_at);
        let announced = self.announced.iter_mut().map(|(_, at)| at);
        opened.chain(announced).chain(self.last_ended.as_mut().map(|ended| &mut ended.at))
    }

    /// For storing and loading.
    pub(in crate::tracker) fn rows(&mut self) -> &mut Vec<Row<Block>> {
        &mut self.open
    }

    fn get_mut(&mut self, id: &str) -> Option<&mut Block> {
        self.open.iter_mut().find(|block| block.id() == id).map(|block| &mut **block)
    }
}
