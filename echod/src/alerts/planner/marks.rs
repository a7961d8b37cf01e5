//! What each pane adds to the marks on its tmux window. Marks are state, so no mute hides them.

use std::collections::BTreeMap;

use echo_common::state::State;
use echo_proto::SessionStatus;

/// By the socket of each tmux server that should have a mark.
pub(in crate::alerts) type Marks = BTreeMap<String, PaneMarks>;

/// By pane. One that adds nothing is left out.
pub(in crate::alerts) type PaneMarks = BTreeMap<String, Counts>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::alerts) struct Counts {
    /// Blocks.
    pub(in crate::alerts) waiting: usize,
    /// Sessions whose turn has ended well, unseen.
    pub(in crate::alerts) done: usize,
    /// Sessions whose turn has ended in an error, unseen.
    pub(in crate::alerts) failed: usize,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.waiting += more.waiting;
        self.done += more.done;
        self.failed += more.failed;
    }
}

/// `is_waiting` says whether the block with this `seq` counts.
pub(super) fn of(sessions: &[SessionStatus], is_waiting: impl Fn(u64) -> bool) -> Marks {
    let mut marks = Marks::new();
    for session in sessions {
        let Some(place) = &session.tmux else { continue };
        let state = State::of(session);
        let counts = Counts {
            waiting: session.blocks.iter().filter(|block| is_waiting(block.seq)).count(),
            done: (state == State::Done).into(),
            failed: (state == State::Failed).into(),
        };
        if counts != Counts::default() {
            let panes = marks.entry(place.socket.clone()).or_default();
            *panes.entry(place.pane.clone()).or_default() += counts;
        }
    }
    marks
}
