//! The main agent's turn: whether one is open, and how the last one ended.

use echo_common::Time;
use echo_proto::Source;
use serde::{Deserialize, Serialize};

use super::prompts::Prompts;
use super::turn_ids::TurnIds;
use crate::model::{Marks, Origin, TurnEnd};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::tracker) struct Turn {
    open: bool,
    /// Still open, but the agent has gone quiet after a message.
    paused: bool,
    /// The agent's own id for it.
    id: Option<String>,
    event_ids: TurnIds,
    began_at: Time,
    ended_at: Time,
    /// Whether work may follow the last end at once.
    may_go_on: bool,
    /// Who reported the last end, and a digest of the report.
    last_end: Option<(Source, u64)>,
    suspected_end: Option<SuspectedEnd>,
    /// Whether the agent's latest act was to write a message.
    replied: bool,
    #[serde(flatten)]
    pub(in crate::tracker) prompts: Prompts,
}

/// An end that waits, until its deadline, for a source that knows more.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::tracker) struct SuspectedEnd {
    pub(in crate::tracker) end: TurnEnd,
    pub(in crate::tracker) source: Source,
    pub(in crate::tracker) at: Time,
    pub(in crate::tracker) marks: Marks,
    #[serde(rename = "due")]
    pub(in crate::tracker) deadline: Time,
}

impl Turn {
    pub(in crate::tracker) fn is_open(&self) -> bool {
        self.open
    }

    pub(in crate::tracker) fn has_ended(&self) -> bool {
        !self.open && self.last_end.is_some()
    }

    pub(in crate::tracker) fn was_ended_by_hook(&self) -> bool {
        !self.open && matches!(self.last_end, Some((Source::Hook, _)))
    }

    pub(in crate::tracker) fn is_active(&self) -> bool {
        self.open && !self.paused
    }

    /// The agent's own id for the open turn, or else for the last.
    pub(in crate::tracker) fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The `turn_id` for an event with this origin.
    pub(in crate::tracker) fn event_id(&self, origin: &Origin) -> Option<String> {
        self.event_ids.of(origin)
    }

    pub(in crate::tracker) fn began_at(&self) -> Time {
        self.began_at
    }

    pub(in crate::tracker) fn ended_at(&self) -> Time {
        self.ended_at
    }

    pub(in crate::tracker) fn may_go_on(&self) -> bool {
        self.may_go_on
    }

    pub(in crate::tracker) fn has_replied(&self) -> bool {
        self.replied
    }

    pub(in crate::tracker) fn last_end(&self) -> Option<(Source, u64)> {
        self.last_end
    }

    pub(in crate::tracker) fn suspected_end(&self) -> Option<&SuspectedEnd> {
        self.suspected_end.as_ref()
    }

    /// The main agent is at work, so a turn is open.
    pub(in crate::tracker) fn note_work(&mut self, origin: &Origin, next_seq: u64) {
        self.suspected_end.take_if(|suspected| origin.at > suspected.at);
        if self.open {
            self.event_ids.carry_on(origin, next_seq);
        } else {
            self.event_ids.begin(origin, next_seq);
            self.open = true;
            self.began_at = origin.at;
            self.id = None;
        }
        self.paused = false;
        self.replied = false;
        self.note_id(origin);
    }

    /// Call before [`Self::note_work`]. If `is_new_turn`, the open turn's end was never reported.
    pub(in crate::tracker) fn note_prompt(
        &mut self,
        origin: &Origin,
        is_new_turn: bool,
        next_seq: u64,
    ) {
        self.began_at = origin.at;
        if self.open && is_new_turn {
            self.event_ids.begin(origin, next_seq);
        }
    }

    pub(in crate::tracker) fn note_reply(&mut self) {
        self.replied = true;
    }

    pub(in crate::tracker) fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
    }

    pub(in crate::tracker) fn suspect_end(&mut self, end: SuspectedEnd) {
        self.suspected_end = Some(end);
    }

    pub(in crate::tracker) fn take_suspected_end(&mut self) -> Option<SuspectedEnd> {
        self.suspected_end.take()
    }

    pub(in crate::tracker) fn note_end_report(&mut self, source: Source, digest: u64) {
        self.last_end = Some((source, digest));
    }

    pub(in crate::tracker) fn end(&mut self, origin: &Origin, may_go_on: bool, next_seq: u64) {
        if self.open {
            self.event_ids.carry_on(origin, next_seq);
        } else {
            // Its end is all that was seen of it.
            self.event_ids.begin(origin, next_seq);
        }
        self.suspected_end = None;
        self.note_id(origin);
        self.close(origin.at, may_go_on);
    }

    /// Without an end to report.
    pub(in crate::tracker) fn close(&mut self, at: Time, may_go_on: bool) {
        self.open = false;
        self.ended_at = at;
        self.may_go_on = may_go_on;
    }

    /// For a new run of the agent. What the old one has yet to report keeps its `turn_id`.
    pub(in crate::tracker) fn reset(&mut self) {
        *self = Self { event_ids: std::mem::take(&mut self.event_ids), ..Self::default() };
    }

    pub(in crate::tracker) fn times(&mut self) -> impl Iterator<Item = &mut Time> {
        let suspected = self.suspected_end.iter_mut().flat_map(|it| [&mut it.at, &mut it.deadline]);
        let own = [&mut self.began_at, &mut self.ended_at].into_iter();
        own.chain(suspected).chain(self.event_ids.times())
    }

    fn note_id(&mut self, origin: &Origin) {
        if origin.turn_id.is_some() {
            self.id.clone_from(&origin.turn_id);
        }
    }
}
