//! Alerts that have been raised, but that some channel has yet to deliver. They are stored, so that
//! a crash loses none, and repeats one only in a channel that was in the middle of it.

use echo_proto::{Event, TmuxPane};
use serde::{Deserialize, Serialize};

use super::notification::{Notification, Subject};

/// It is stored as JSON: add fields, never rename.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Unsent {
    pub(super) id: u64,
    /// Each one's `seq` and pane.
    subjects: Vec<(u64, Option<TmuxPane>)>,
    pub(super) channels: Vec<String>,
}

impl Unsent {
    pub(super) fn new(raise: &Notification, channels: Vec<String>) -> Self {
        let subjects = raise.subjects.iter().map(|it| (it.event.seq, it.pane.clone())).collect();
        Self { id: raise.id, subjects, channels }
    }

    /// The raise again, about those of its subjects that `find` still has.
    pub(super) fn notification(&self, find: impl Fn(u64) -> Option<Event>) -> Option<Notification> {
        let subject = |(seq, pane): &(u64, Option<TmuxPane>)| {
            Some(Subject { event: find(*seq)?, pane: pane.clone() })
        };
        let subjects: Vec<_> = self.subjects.iter().filter_map(subject).collect();
        (!subjects.is_empty())
            .then(|| Notification { id: self.id, ..Notification::raise(subjects) })
    }

    pub(super) fn seqs(&self) -> impl Iterator<Item = u64> {
        self.subjects.iter().map(|(seq, _)| *seq)
    }
}
