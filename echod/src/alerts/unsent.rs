//! Alerts that have been raised, but that some channel has yet to deliver. They are stored, so that
//! a crash loses none, and repeats one only in a channel that was in the middle of it.

use echo_proto::{Event, TmuxPane};
use serde::{Deserialize, Serialize};

use super::channels::ChannelName;
use super::notification::Notification;
use super::subject::{LiveSessions, Subject};

/// It is stored as JSON: add fields, and keep the stored names.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Unsent {
    pub(super) id: u64,
    subjects: Vec<SubjectRef>,
    pub(super) channels: Vec<ChannelName>,
}

/// A subject whose event is left in the journal.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct SubjectRef {
    seq: u64,
    pane: Option<TmuxPane>,
}

impl Unsent {
    pub(super) fn new(raise: &Notification, channels: Vec<ChannelName>) -> Self {
        let refer = |it: &Subject| SubjectRef { seq: it.event.seq, pane: it.pane.clone() };
        Self { id: raise.id, subjects: raise.subjects.iter().map(refer).collect(), channels }
    }

    /// Those of its subjects that are among `current`.
    pub(super) fn subjects(&self, current: &[Event], live: &LiveSessions) -> Vec<Subject> {
        let resolve = |it: &SubjectRef| {
            let event = current.iter().find(|event| event.seq == it.seq)?;
            Some(live.describe(Subject { pane: it.pane.clone(), ..Subject::new(event.clone()) }))
        };
        self.subjects.iter().filter_map(resolve).collect()
    }

    pub(super) fn seqs(&self) -> impl Iterator<Item = u64> {
        self.subjects.iter().map(|subject| subject.seq)
    }
}
