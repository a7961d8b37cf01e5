//! What the selected session did, as `recap` says it, and whether the user has read that.

use std::time::Duration;

use echo_common::Time;
use echo_common::reports::SessionRecap;
use echo_common::state::State;
use echo_proto::SessionStatus;

use crate::render::{Line, recap};

/// A row that the cursor only passes over has not been read.
const READING_TIME: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct Reading {
    /// The latest that was fetched, which may be another session's.
    recap: Option<Box<SessionRecap>>,
    /// A message can be long, so it is laid out when it changes, and not for every frame.
    layout: Option<Layout>,
    shown: Option<Shown>,
    /// Whether a key has been pressed since the last frame.
    has_key: bool,
}

#[derive(Debug)]
struct Layout {
    session: SessionStatus,
    width: usize,
    lines: Vec<Line>,
}

/// An unseen turn whose end is on the screen.
#[derive(Debug)]
struct Shown {
    session_key: String,
    idle_since: Time,
    shown_at: Time,
    /// A `top` that nobody looks at must not mark anything as seen, so it takes a key.
    is_attended: bool,
    is_reported: bool,
}

impl Reading {
    pub(super) fn set_recap(&mut self, recap: Option<Box<SessionRecap>>) {
        self.recap = recap;
        self.layout = None;
    }

    pub(super) fn lines(&mut self, session: &SessionStatus, width: usize) -> &[Line] {
        self.layout.take_if(|layout| layout.width != width || layout.session != *session);
        let lay_out = || {
            let own = self.recap.as_ref().filter(|it| it.session.key() == session.key());
            let files = own.map_or(&[][..], |recap| &recap.files_changed);
            let denials = own.map_or(&[][..], |recap| &recap.denials);
            let mut lines = recap::body(session, files, denials, Some(width));
            if !session.stopped || session.last_message.is_none() {
                lines.splice(..0, Line::plain(&session.summary).wrap(width));
            }
            Layout { session: session.clone(), width, lines }
        };
        &self.layout.get_or_insert_with(lay_out).lines
    }

    pub(super) fn note_key(&mut self) {
        self.has_key = true;
        self.shown.iter_mut().for_each(|shown| shown.is_attended = true);
    }

    /// Call it for every frame, with the session whose last line it shows.
    pub(super) fn note_frame(&mut self, session: Option<&SessionStatus>, now: Time) {
        let is_attended = std::mem::take(&mut self.has_key);
        let unseen = session.filter(|session| State::of(session).is_unseen());
        self.shown = unseen.map(|session| {
            let idle_since = Time::from_unix(session.since);
            let is_same =
                |it: &Shown| it.session_key == session.key() && it.idle_since == idle_since;
            self.shown.take().filter(is_same).unwrap_or_else(|| Shown {
                session_key: session.key().into_owned(),
                idle_since,
                shown_at: now,
                is_attended,
                is_reported: false,
            })
        });
    }

    /// The id of a session that has now been read, once.
    pub(super) fn take_read(&mut self, now: Time) -> Option<String> {
        let shown = self.shown.as_mut().filter(|shown| {
            shown.is_attended && !shown.is_reported && now.since(shown.shown_at) >= READING_TIME
        })?;
        shown.is_reported = true;
        Some(shown.session_key.clone())
    }
}
