//! The rows on show, and which of them is selected.
//!
//! A selection holds one block as it was shown, and only a key changes it. When that block ends or
//! is updated, the cursor stays with its session but does not select its next block.

use echo_common::label::Labels;
use echo_common::state::State;
use echo_proto::{Event, SessionStatus, Status};

use crate::render::sessions::Row;

#[derive(Debug)]
pub(super) struct Board {
    status: Status,
    labels: Labels,
    filter: String,
    selection: Option<Selection>,
}

#[derive(Debug)]
struct Selection {
    session_key: String,
    block: Option<Event>,
    /// Where it stood while it was unseen. It stays there once read, so that `↓` skips no row.
    held_at: Option<usize>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub(super) index: usize,
    pub(super) row: Row<'a>,
    /// False while the row shows a block that came after the user's last choice.
    pub(super) is_selected: bool,
}

impl Board {
    pub(super) fn new(status: Status) -> Self {
        let labels = Labels::among(&status.sessions);
        let mut board = Self { status, labels, filter: String::new(), selection: None };
        board.select(0);
        board
    }

    pub(super) fn status(&self) -> &Status {
        &self.status
    }

    pub(super) fn labels(&self) -> &Labels {
        &self.labels
    }

    pub(super) fn update(&mut self, mut status: Status) {
        if let Some(Selection { session_key, held_at, .. }) = &mut self.selection {
            let place_as = |state: fn(State) -> bool, status: &Status| {
                status
                    .sessions
                    .iter()
                    .position(|it| it.key() == *session_key && state(State::of(it)))
            };
            let now_at = place_as(|state| state == State::Idle, &status);
            *held_at =
                place_as(State::is_unseen, &self.status).or(*held_at).filter(|_| now_at.is_some());
            if let Some((from, to)) = now_at.zip(*held_at).filter(|(from, to)| to < from) {
                status.sessions[to..=from].rotate_right(1);
            }
        }
        self.labels.update(&status.sessions);
        self.status = status;
        if self.selection.is_none() {
            let beside = |session: &SessionStatus| Selection {
                session_key: session.key().into_owned(),
                block: None,
                held_at: None,
            };
            self.selection = self.status.sessions.first().map(beside);
        }
    }

    pub(super) fn filter(&self) -> &str {
        &self.filter
    }

    pub(super) fn set_filter(&mut self, filter: &str) {
        filter.clone_into(&mut self.filter);
        if self.cursor().is_none() {
            self.select(0);
        }
    }

    pub(super) fn rows(&self) -> Vec<Row<'_>> {
        let wanted = self.filter.to_lowercase();
        let passes = |row: &Row<'_>| {
            let session @ SessionStatus { project, task, .. } = row.session;
            let has_it = |text: &str| text.to_lowercase().contains(&wanted);
            session.session_id.starts_with(&self.filter)
                || [project, task].into_iter().flatten().any(|text| has_it(text))
                || [State::of(session).word(), row.summary()].into_iter().any(has_it)
                || has_it(&self.labels.of(session).to_string())
        };
        self.status.sessions.iter().flat_map(Row::all_of).filter(passes).collect()
    }

    /// `None` if the selected session has ended or is filtered out.
    pub(super) fn cursor(&self) -> Option<Cursor<'_>> {
        let Selection { session_key, block, .. } = self.selection.as_ref()?;
        let rows = self.rows().into_iter().enumerate();
        let cursors =
            rows.filter(|(_, row)| row.session.key() == *session_key).map(|(index, row)| {
                let is_selected = row.block.is_none() || row.block == block.as_ref();
                Cursor { index, row, is_selected }
            });
        cursors.min_by_key(|cursor| !cursor.is_selected)
    }

    /// Selects the row `rows` further down; or, if the cursor's own row is not selected yet, that.
    pub(super) fn step(&mut self, rows: isize) {
        self.select(match self.cursor() {
            Some(cursor) if cursor.is_selected => cursor.index.saturating_add_signed(rows),
            Some(cursor) => cursor.index,
            None => 0,
        });
    }

    /// Goes round the open blocks, beginning with the oldest, and the failed and done sessions.
    pub(super) fn next_that_waits(&mut self) {
        let rows = self.rows();
        let selected = self.cursor().filter(|cursor| cursor.is_selected);
        let start = selected.map_or(0, |cursor| cursor.index + 1);
        if let Some(index) = (start..rows.len())
            .chain(0..start)
            .find(|&at| State::of(rows[at].session).needs_the_user())
        {
            self.select(index);
        }
    }

    /// An index past the end means the last row.
    pub(super) fn select(&mut self, index: usize) {
        let rows = self.rows();
        let Some(row) = rows.get(index).or(rows.last()) else { return };
        let session_key = row.session.key().into_owned();
        let block = row.block.cloned();
        self.selection = Some(Selection { session_key, block, held_at: None });
    }
}
