//! An alert for open blocks, from its raise to its clear.

use std::collections::BTreeMap;
use std::time::Duration;

use echo_common::Time;
use echo_proto::{Event, EventType, Source, TmuxPane};
use serde::{Deserialize, Serialize};

use super::viewers::{RECHECK, Viewers};
use super::{BURST_WINDOW, MIN_DELAY};
use crate::alerts::notification::{Action, Notification};
use crate::alerts::subject::{LiveSessions, Subject};
use crate::model::digest;

/// It is stored as JSON: add fields, and keep the stored names.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::alerts) struct BlockAlert {
    /// The `seq` of its first block.
    id: u64,
    /// The `seq` of each block that is still open.
    blocks: Vec<u64>,
    /// Where an earlier release marked windows for it.
    #[serde(rename = "panes")]
    legacy_panes: Vec<TmuxPane>,
    #[serde(rename = "told_at")]
    notified_at: Time,
    /// The first block's `agent_unblocked`. Until that is read, a stand-in whose `seq` is 0.
    ending: Event,
    /// Not stored, so a clear that a restart cut short is sent again.
    #[serde(skip)]
    is_cleared: bool,
    /// A digest of what it last showed. Not stored, so a new daemon redraws it, with live buttons.
    #[serde(skip)]
    appearance: Option<u64>,
    /// The blocks whose reminder was held back by a mute or a viewer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    owed: Vec<u64>,
    /// When to try that reminder again. `None` while all of those are muted.
    #[serde(skip)]
    retry_at: Option<Time>,
}

/// What holds for every alert in one plan.
pub(super) struct Round<'a> {
    pub(super) live: &'a LiveSessions<'a>,
    pub(super) viewers: &'a Viewers,
    pub(super) remind: Option<Duration>,
    pub(super) is_caught_up: bool,
    pub(super) now: Time,
}

impl BlockAlert {
    pub(super) fn new(raise: &Notification, now: Time) -> Self {
        Self {
            id: raise.id,
            blocks: raise.subjects.iter().map(|block| block.event.seq).collect(),
            legacy_panes: Vec::new(),
            notified_at: now,
            ending: stand_in_ending(&raise.event, now),
            is_cleared: false,
            appearance: Some(appearance(&raise.subjects)),
            owed: Vec::new(),
            retry_at: None,
        }
    }

    pub(super) fn id(&self) -> u64 {
        self.id
    }

    pub(in crate::alerts) fn legacy_panes(&self) -> &[TmuxPane] {
        &self.legacy_panes
    }

    pub(super) fn is_cleared(&self) -> bool {
        self.is_cleared
    }

    pub(super) fn covers(&self, block: u64) -> bool {
        self.blocks.contains(&block)
    }

    pub(super) fn unended(&self) -> Option<(u64, Option<String>)> {
        (self.ending.seq == 0).then(|| (self.id, self.ending.session_key().map(Into::into)))
    }

    pub(super) fn note_ending(&mut self, event: &Event) {
        if event.kind == EventType::AgentUnblocked && event.block_id == self.ending.block_id {
            self.ending = event.clone();
        }
    }

    pub(super) fn reminder_due(&self, remind: Option<Duration>) -> Option<Time> {
        Some(self.notified_at + remind?.max(BURST_WINDOW)).filter(|_| !self.is_cleared)
    }

    pub(super) fn retry_due(&self) -> Option<Time> {
        self.retry_at.filter(|_| !self.is_cleared)
    }

    pub(super) fn note_left_out(&mut self, blocks: &[u64]) {
        self.owed = blocks.into();
    }

    pub(super) fn postpone(&mut self, by: Duration, now: Time) {
        self.notified_at = (self.notified_at + by).min(now);
    }

    /// Takes its own blocks out of `open`, and adds to `notifications` what has become of it.
    ///
    /// A reminder must not name a block that has ended. So a merged alert that has outlived its
    /// first block is cleared instead, and the others are returned, to be raised in its place.
    /// Those that must keep quiet go back into `open`, to be raised when they may.
    pub(super) fn follow_up(
        &mut self,
        open: &mut BTreeMap<u64, Subject>,
        round: &Round,
        notifications: &mut Vec<Notification>,
    ) -> Option<Vec<Subject>> {
        if self.is_cleared {
            return None;
        }
        let &Round { live, viewers, remind, now, .. } = round;
        let subjects: Vec<_> = self.blocks.iter().filter_map(|seq| open.remove(seq)).collect();
        let has_shrunk = subjects.len() < self.blocks.len();
        self.blocks = subjects.iter().map(|block| block.event.seq).collect();
        // The clock may have been set back.
        self.notified_at = self.notified_at.min(now);
        let is_due = self.reminder_due(remind).is_some_and(|due| due <= now);

        if subjects.is_empty() || is_due && !self.covers(self.id) {
            self.is_cleared = true;
            self.blocks.clear();
            let label = live.label_of(&self.ending);
            notifications.push(Notification::clear(self.id, self.ending.clone(), label));
            let (quiet, successors): (Vec<_>, Vec<_>) =
                subjects.into_iter().partition(|block| viewers.keep_quiet(block, now));
            open.extend(quiet.into_iter().map(|block| (block.event.seq, block)));
            return Some(successors).filter(|successors| !successors.is_empty());
        }
        if is_due {
            self.notified_at = now;
            self.owed.clone_from(&self.blocks);
            self.retry_at = Some(now);
        }
        let reminder = self.remind(&subjects, round);
        let redraw = self.redraw(subjects, has_shrunk);
        notifications.extend(reminder.or(redraw));
        None
    }

    /// A reminder of the blocks that may interrupt, once one of them is owed it.
    fn remind(&mut self, blocks: &[Subject], round: &Round) -> Option<Notification> {
        let &Round { viewers, is_caught_up, now, .. } = round;
        let mut reminder = None;
        let is_time = self.retry_at.is_some_and(|at| at <= now);
        if is_time {
            let heard = blocks.iter().filter(|block| !viewers.keep_quiet(block, now));
            let heard: Vec<_> = heard.cloned().collect();
            let owed = self.owed.len();
            self.owed.retain(|&seq| heard.iter().all(|block| block.event.seq != seq));
            if self.owed.len() < owed {
                self.notified_at = now;
                reminder = Some(Notification::about(Action::Remind, self.id, heard));
            }
        }
        self.owed.retain(|seq| self.blocks.contains(seq));
        let may_be_heard =
            |block: &Subject| !block.is_muted && self.owed.contains(&block.event.seq);
        let retry_at = match self.retry_at {
            _ if is_time => now + RECHECK,
            Some(at) => at.min(now + RECHECK),
            // A mute has just ended, and the viewers are yet to be checked.
            None => now + MIN_DELAY,
        };
        self.retry_at = Some(retry_at).filter(|_| is_caught_up && blocks.iter().any(may_be_heard));
        reminder
    }

    /// It leaves out muted blocks. If all are muted, it is redrawn only to drop one that has ended.
    fn redraw(&mut self, mut blocks: Vec<Subject>, has_shrunk: bool) -> Option<Notification> {
        if blocks.iter().any(|block| !block.is_muted) {
            blocks.retain(|block| !block.is_muted);
        } else if !has_shrunk {
            return None;
        }
        let appearance = appearance(&blocks);
        let has_changed = self.appearance.replace(appearance) != Some(appearance);
        has_changed.then(|| Notification::about(Action::Redraw, self.id, blocks))
    }
}

/// What a clear carries if the block's real `agent_unblocked` is never read.
fn stand_in_ending(block: &Event, now: Time) -> Event {
    let mut ending = Event::default();
    ending.kind = EventType::AgentUnblocked;
    ending.source = Source::Daemon;
    ending.timestamp = now.unix();
    ending.summary = "No longer waiting".into();
    ending.host.clone_from(&block.host);
    ending.session_id.clone_from(&block.session_id);
    ending.block_id.clone_from(&block.block_id);
    ending.agent.clone_from(&block.agent);
    ending.project.clone_from(&block.project);
    ending.session_name.clone_from(&block.session_name);
    ending.repo.clone_from(&block.repo);
    ending.branch.clone_from(&block.branch);
    ending
}

/// A digest of all that decides the text and the buttons.
fn appearance(blocks: &[Subject]) -> u64 {
    digest::of(blocks.iter().map(|Subject { event, label, is_answerable, can_jump, .. }| {
        format!("{:?}", (event.seq, &event.summary, label, is_answerable, can_jump))
    }))
}
