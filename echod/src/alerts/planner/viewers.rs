//! Who is looking at which tmux pane, and so needs no alert for it.

use std::time::Duration;

use echo_common::Time;
use echo_proto::TmuxPane;

use crate::alerts::subject::Subject;

/// Whoever has pressed no key for this long may have walked away.
const ACTIVE_WINDOW: Duration = Duration::from_mins(1);

/// tmux does not report that somebody looks away, so it is asked this often while an alert is held.
pub(super) const RECHECK: Duration = Duration::from_secs(2);

/// A client of a tmux server.
#[derive(Debug, Clone, PartialEq)]
pub(in crate::alerts) struct Viewer {
    /// Unique in its server.
    pub(in crate::alerts) name: String,
    /// Its active pane.
    pub(in crate::alerts) pane: TmuxPane,
    /// False if something is known to keep that pane's output from a person's eyes.
    pub(in crate::alerts) shows_pane: bool,
    /// Its last key, click or change of focus, in whole seconds.
    pub(in crate::alerts) active_at: Time,
}

/// Empty where tmux could not be asked, or was not to be, so that every alert is raised.
#[derive(Debug, Clone, Default)]
pub(in crate::alerts) struct Viewers(pub(in crate::alerts) Vec<Viewer>);

/// What becomes of an error or a finished turn that is due.
pub(super) enum Fate {
    Raise,
    /// This viewer is looking at it, or has only just left.
    Hold(Viewer),
    /// The viewer was there, and has seen it.
    Drop,
}

impl Viewers {
    /// Whether a block must not interrupt now.
    pub(super) fn keep_quiet(&self, block: &Subject, now: Time) -> bool {
        block.is_muted || self.looking_at(block, now).is_some()
    }

    /// `held_for` is the viewer for whom it was held back before, as they were then.
    pub(super) fn fate_of(&self, subject: &Subject, held_for: Option<&Viewer>, now: Time) -> Fate {
        let has_acted = |then: &Viewer| {
            let is_same = |it: &&Viewer| it.name == then.name && it.pane.socket == then.pane.socket;
            self.0.iter().find(is_same).is_some_and(|viewer| viewer.active_at > then.active_at)
        };
        match self.looking_at(subject, now) {
            _ if held_for.is_some_and(has_acted) => Fate::Drop,
            Some(viewer) => Fate::Hold(viewer.clone()),
            None => Fate::Raise,
        }
    }

    /// Of several, the one who was active last.
    fn looking_at(&self, subject: &Subject, now: Time) -> Option<&Viewer> {
        // Activity that lies far ahead is from before the clock was set back.
        let lately = now - ACTIVE_WINDOW..now + RECHECK;
        let is_looking = |viewer: &&Viewer| {
            let is_there = viewer.shows_pane && lately.contains(&viewer.active_at);
            is_there && subject.pane.as_ref() == Some(&viewer.pane)
        };
        self.0.iter().filter(is_looking).max_by_key(|viewer| viewer.active_at)
    }
}
