//! An alert for open blocks, from its raise to its clear.

use std::collections::BTreeMap;
use std::time::Duration;

use echo_common::Time;
use echo_proto::{Event, EventType, Source, TmuxPane};
use serde::{Deserialize, Serialize};

use super::BURST_WINDOW;
use crate::alerts::notification::{Action, Notification, Subject};
use crate::model::digest;

/// It is stored as JSON: add fields, and keep the stored names.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::alerts) struct BlockAlert {
    /// The `seq` of its first block.
    id: u64,
    /// The `seq` of each block that is still open.
    blocks: Vec<u64>,
    panes: Vec<TmuxPane>,
    #[serde(rename = "told_at")]
    notified_at: Time,
    /// The first block's `agent_unblocked`. Until that is read, a stand-in whose `seq` is 0.
    ending: Event,
    /// Not stored, so a clear that a restart cut short is sent again.
    #[serde(skip)]
    is_cleared: bool,
    /// A digest of its blocks' summaries as last shown.
    #[serde(skip)]
    summaries: Option<u64>,
}

impl BlockAlert {
    pub(super) fn new(raise: &Notification, now: Time) -> Self {
        Self {
            id: raise.id,
            blocks: raise.subjects.iter().map(|block| block.event.seq).collect(),
            panes: raise.panes.clone(),
            notified_at: now,
            ending: stand_in_ending(&raise.event, now),
            is_cleared: false,
            summaries: Some(summaries(&raise.subjects)),
        }
    }

    pub(super) fn id(&self) -> u64 {
        self.id
    }

    pub(in crate::alerts) fn panes(&self) -> &[TmuxPane] {
        &self.panes
    }

    pub(super) fn covers(&self, block: u64) -> bool {
        self.blocks.contains(&block)
    }

    pub(super) fn unended(&self) -> Option<(u64, Option<String>)> {
        (self.ending.seq == 0).then(|| (self.id, self.ending.session_id.clone()))
    }

    pub(super) fn note_ending(&mut self, event: &Event) {
        if event.kind == EventType::AgentUnblocked && event.block_id == self.ending.block_id {
            self.ending = event.clone();
        }
    }

    pub(super) fn reminder_due(&self, remind: Option<Duration>) -> Option<Time> {
        Some(self.notified_at + remind?.max(BURST_WINDOW)).filter(|_| !self.is_cleared)
    }

    pub(super) fn postpone(&mut self, by: Duration, now: Time) {
        self.notified_at = (self.notified_at + by).min(now);
    }

    /// Takes its own blocks out of `open`, and adds to `notifications` what has become of it.
    ///
    /// A reminder must not name a block that has ended. So a merged alert that has outlived its
    /// first block is cleared instead, and the others are returned, to be raised in its place.
    pub(super) fn follow_up(
        &mut self,
        open: &mut BTreeMap<u64, Subject>,
        remind: Option<Duration>,
        now: Time,
        notifications: &mut Vec<Notification>,
    ) -> Option<Vec<Subject>> {
        if self.is_cleared {
            return None;
        }
        let subjects: Vec<_> = self.blocks.iter().filter_map(|seq| open.remove(seq)).collect();
        let has_shrunk = subjects.len() < self.blocks.len();
        self.blocks = subjects.iter().map(|block| block.event.seq).collect();
        let summaries = summaries(&subjects);
        let has_changed = self.summaries.replace(summaries).is_some_and(|old| old != summaries);
        // A block may be found before any hook has reported its pane.
        for pane in subjects.iter().filter_map(|block| block.pane.as_ref()) {
            if !self.panes.contains(pane) {
                self.panes.push(pane.clone());
            }
        }
        // The clock may have been set back.
        self.notified_at = self.notified_at.min(now);
        let is_due = self.reminder_due(remind).is_some_and(|due| due <= now);

        if subjects.is_empty() || is_due && !self.covers(self.id) {
            self.is_cleared = true;
            self.blocks.clear();
            notifications.push(self.notification(Action::Clear, Vec::new()));
            return Some(subjects).filter(|successors| !successors.is_empty());
        }
        if is_due {
            self.notified_at = now;
            notifications.push(self.notification(Action::Remind, subjects));
        } else if has_shrunk || has_changed {
            notifications.push(self.notification(Action::Redraw, subjects));
        }
        None
    }

    fn notification(&self, action: Action, subjects: Vec<Subject>) -> Notification {
        let event = subjects.first().map_or(&self.ending, |block| &block.event).clone();
        Notification { action, id: self.id, event, subjects, panes: self.panes.clone() }
    }
}

/// What a clear carries if the block's real `agent_unblocked` is never read.
fn stand_in_ending(block: &Event, now: Time) -> Event {
    let mut ending = Event::default();
    ending.kind = EventType::AgentUnblocked;
    ending.source = Source::Daemon;
    ending.timestamp = now.unix();
    ending.summary = "No longer waiting".into();
    ending.session_id.clone_from(&block.session_id);
    ending.block_id.clone_from(&block.block_id);
    ending.agent.clone_from(&block.agent);
    ending.project.clone_from(&block.project);
    ending
}

fn summaries(subjects: &[Subject]) -> u64 {
    digest::of(subjects.iter().map(|subject| &subject.event.summary))
}
