//! What an alert is about, and what the live sessions add to that: a label, a mute and a pane.

use std::borrow::Cow;
use std::collections::HashMap;
use std::time::Duration;

use echo_common::label::{Label, Labels};
use echo_proto::{Event, SessionStatus, TmuxPane};
use serde::{Deserialize, Serialize};

use crate::model::wording;

/// A block, an error, a crash or a finished turn. Only its event and its pane are stored.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Subject {
    pub(super) event: Event,
    pub(super) pane: Option<TmuxPane>,
    /// Agent text, on one line.
    #[serde(skip)]
    pub(super) label: String,
    #[serde(skip)]
    pub(super) is_muted: bool,
    #[serde(skip)]
    pub(super) is_answerable: bool,
    #[serde(skip)]
    pub(super) can_jump: bool,
    /// How long a block has been open.
    #[serde(skip)]
    pub(super) waited: Duration,
}

impl Subject {
    pub(super) fn new(event: Event) -> Self {
        Self { event, ..Self::default() }
    }
}

pub(super) struct LiveSessions<'a> {
    by_key: HashMap<Cow<'a, str>, &'a SessionStatus>,
    labels: Labels,
}

impl<'a> LiveSessions<'a> {
    pub(super) fn new(sessions: &'a [SessionStatus]) -> Self {
        let by_key = sessions.iter().map(|it| (it.key(), it)).collect();
        Self { by_key, labels: Labels::among(sessions) }
    }

    /// Fills in what is known of its session now.
    pub(super) fn describe(&self, mut subject: Subject) -> Subject {
        subject.label = self.label_of(&subject.event);
        if let Some(session) = self.session_of(&subject.event) {
            let block_id = subject.event.block_id.as_ref();
            subject.pane.clone_from(&session.tmux);
            // A stale block may have ended. It keeps its alert, but gets none and no reminder.
            subject.is_muted = session.muted_until.is_some() || session.stale && block_id.is_some();
            subject.is_answerable = block_id.is_some_and(|id| session.answerable.contains(id));
            subject.can_jump = can_jump_to(session);
        }
        subject
    }

    /// A session that has ended goes by what the event says of it.
    pub(super) fn label_of(&self, event: &Event) -> String {
        let Label { base, qualifier, shared_chars } = match self.session_of(event) {
            Some(session) => self.labels.of(session),
            None => self.labels.of(event),
        };
        // Each is cut by itself, so that a long name keeps its qualifier.
        let qualifier = qualifier.as_deref().map(wording::quote);
        Label { base: wording::quote(&base), qualifier, shared_chars }.to_string()
    }

    fn session_of(&self, event: &Event) -> Option<&'a SessionStatus> {
        self.by_key.get(&*event.session_key()?).copied()
    }
}

/// Whether it has a pane for `echo-ctl jump` to go to.
fn can_jump_to(session: &SessionStatus) -> bool {
    session.tmux.is_some() || session.terminal.is_some() || session.host_tmux.is_some()
}
