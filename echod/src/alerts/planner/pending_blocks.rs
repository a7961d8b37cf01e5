//! The open blocks that have no alert yet: they are too young, muted, or being looked at.

use std::collections::BTreeMap;
use std::time::Duration;

use echo_common::Time;

use super::MIN_DELAY;
use super::viewers::{RECHECK, Viewers};
use crate::alerts::subject::Subject;

/// By `seq`. Nothing is stored: after a restart, the open blocks give the same again.
#[derive(Default)]
pub(super) struct PendingBlocks(BTreeMap<u64, Pending>);

struct Pending {
    /// `None` while it waits for its mute to end.
    due: Option<Time>,
    /// It has been open for long enough to have an alert.
    is_overdue: bool,
}

impl PendingBlocks {
    /// `blocks` are all that should get an alert, each when it has been open for `after`.
    pub(super) fn schedule(&mut self, blocks: &BTreeMap<u64, Subject>, after: Duration, now: Time) {
        self.0.retain(|seq, _| blocks.contains_key(seq));
        for (&seq, block) in blocks {
            let pending = self.0.entry(seq).or_insert_with(|| Pending {
                due: Some(now + after.saturating_sub(block.waited).max(MIN_DELAY)),
                is_overdue: block.waited >= after.max(MIN_DELAY),
            });
            // The clock may have been set back.
            let latest = now + if pending.is_overdue { RECHECK } else { after.max(MIN_DELAY) };
            pending.due = match pending.due {
                _ if pending.is_overdue && block.is_muted => None,
                Some(due) => Some(due.min(latest)),
                None => Some(now + MIN_DELAY),
            };
        }
    }

    /// Takes those that are due and may interrupt. The rest of those that are due are held back.
    pub(super) fn take_due(
        &mut self,
        mut blocks: BTreeMap<u64, Subject>,
        viewers: &Viewers,
        now: Time,
    ) -> Vec<Subject> {
        let mut taken = Vec::new();
        self.0.retain(|seq, pending| {
            let is_due = pending.due.is_some_and(|due| due <= now);
            let Some(block) = blocks.remove(seq).filter(|_| is_due) else { return true };
            if !viewers.keep_quiet(&block, now) {
                taken.push(block);
                return false;
            }
            *pending = Pending { due: (!block.is_muted).then(|| now + RECHECK), is_overdue: true };
            true
        });
        taken
    }

    pub(super) fn dues(&self) -> impl Iterator<Item = Time> {
        self.0.values().filter_map(|pending| pending.due)
    }

    pub(super) fn contains(&self, seq: u64) -> bool {
        self.0.contains_key(&seq)
    }

    pub(super) fn is_overdue(&self, seq: u64) -> bool {
        self.0.get(&seq).is_some_and(|pending| pending.is_overdue)
    }
}
