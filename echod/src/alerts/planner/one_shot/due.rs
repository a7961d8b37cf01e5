//! The one-shot alerts that wait: to fall due, or for their viewer to leave.

use echo_common::Time;
use echo_proto::TmuxPane;

use super::{OneShots, Pending};
use crate::alerts::planner::viewers::{Fate, RECHECK, Viewers};
use crate::alerts::subject::Subject;

impl OneShots {
    pub(in crate::alerts::planner) fn dues(&self) -> impl Iterator<Item = Time> {
        self.pending.values().map(|pending| pending.due)
    }

    pub(in crate::alerts::planner) fn panes(&self) -> impl Iterator<Item = &TmuxPane> {
        self.pending.values().filter_map(|pending| pending.subject.pane.as_ref())
    }

    pub(in crate::alerts::planner) fn drop_those_of(&mut self, is_muted: impl Fn(&str) -> bool) {
        self.pending.retain(|session, _| !is_muted(session));
    }

    pub(in crate::alerts::planner) fn take_due(
        &mut self,
        viewers: &Viewers,
        now: Time,
    ) -> Vec<Subject> {
        let mut subjects = Vec::new();
        let due: Vec<_> = self.pending.extract_if(.., |_, pending| pending.due <= now).collect();
        for (session, Pending { subject, .. }) in due {
            match viewers.fate_of(&subject, self.held_for.get(&subject.event.seq), now) {
                Fate::Raise => subjects.push(subject),
                Fate::Drop => {}
                Fate::Hold(viewer) => {
                    self.held_for.insert(subject.event.seq, viewer);
                    self.pending.insert(session, Pending { due: now + RECHECK, subject });
                }
            }
        }
        self.held_for.retain(|&seq, _| self.pending.values().any(|it| it.subject.event.seq == seq));
        subjects.sort_by_key(|subject| subject.event.seq);
        subjects
    }
}
