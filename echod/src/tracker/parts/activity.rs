//! The state that is shown. A drop in activity is shown only once it has lasted.

use echo_common::Time;
use echo_proto::SessionState;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::tracker) struct Activity {
    #[serde(rename = "activity")]
    worker: Worker,
    #[serde(rename = "lull")]
    pending_drop: Option<PendingDrop>,
    state: SessionState,
    state_since: Time,
}

/// Who is at work, from least to most.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::tracker) enum Worker {
    #[default]
    Nobody,
    Subagents,
    MainAgent,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct PendingDrop {
    to: Worker,
    since: Time,
}

impl Activity {
    pub(in crate::tracker) fn worker(&self) -> Worker {
        self.worker
    }

    pub(in crate::tracker) fn state(&self) -> SessionState {
        self.state
    }

    pub(in crate::tracker) fn since(&self) -> Time {
        self.state_since
    }

    /// When the drop that is not yet shown began.
    pub(in crate::tracker) fn dropped_at(&self) -> Option<Time> {
        self.pending_drop.map(|drop| drop.since)
    }

    /// Returns when this drop began.
    pub(in crate::tracker) fn note_drop(&mut self, to: Worker, at: Time) -> Time {
        let earlier = self.pending_drop.filter(|drop| drop.to == to);
        self.pending_drop.insert(earlier.unwrap_or(PendingDrop { to, since: at })).since
    }

    pub(in crate::tracker) fn set_worker(&mut self, worker: Worker) {
        self.worker = worker;
        self.pending_drop = None;
    }

    pub(in crate::tracker) fn set_state(&mut self, state: SessionState, at: Time) {
        if state != self.state {
            self.state = state;
            self.state_since = at;
        }
    }

    pub(in crate::tracker) fn times(&mut self) -> impl Iterator<Item = &mut Time> {
        [&mut self.state_since].into_iter()
    }
}
