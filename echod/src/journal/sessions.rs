//! The rows in which sessions are stored. What is in them is the tracker's business.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Params, ToSql, params};

use super::read::readable;
use super::{Commit, Feed, Journal};
use crate::model::{PartRow, SessionRows};

#[derive(Clone, Copy)]
pub(crate) struct SessionTable<'a>(&'a Connection);

/// A way in which a name can fit a session.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Match {
    Id,
    /// Its row may be lost while its events are kept.
    IdOfEvents,
    IdPrefix,
    Project,
    Label,
    LabelPrefix,
}

impl SessionTable<'_> {
    /// This machine's, or those of all the others.
    pub(crate) fn live_ids(self, are_own: bool) -> Result<Vec<String>> {
        self.ids_from("sessions WHERE live AND (host IS NULL) = ?", [are_own])
    }

    pub(crate) fn ended_ids(self) -> Result<Vec<String>> {
        self.ids_from("sessions WHERE NOT live", [])
    }

    /// This machine's ended sessions that have changed since the event `seq`.
    pub(crate) fn ended_after(self, seq: u64) -> Result<Vec<String>> {
        self.ids_from("sessions WHERE NOT live AND host IS NULL AND seq > ? ORDER BY seq", [seq])
    }

    /// The live ones, or the ended ones, that `name` fits in this way. The latest come first.
    pub(crate) fn matching(self, way: Match, name: &str, are_live: bool) -> Result<Vec<String>> {
        let starts = |column| format!("{column} > ?1 AND {column} < ?1 || char(0x10ffff)");
        let condition = match way {
            Match::IdOfEvents => {
                let events = "(SELECT session AS id FROM events WHERE session = ? LIMIT 1)";
                return self.ids_from(events, [name]);
            }
            Match::Id => "id = ?1".into(),
            Match::IdPrefix => starts("id"),
            Match::Project => "project = ?1".into(),
            Match::Label => "label = ?1".into(),
            Match::LabelPrefix => starts("label"),
        };
        // There are few live sessions, however many have had this name.
        let table = match are_live {
            true => "sessions INDEXED BY live_sessions WHERE live",
            false => "sessions WHERE NOT live",
        };
        self.ids_from(&format!("{table} AND {condition} ORDER BY seq DESC"), [name])
    }

    /// Those of this machine that last began, ended or changed their label, the latest first.
    pub(crate) fn latest(self, count: usize) -> Result<Vec<String>> {
        self.ids_from("sessions WHERE host IS NULL ORDER BY rowid DESC LIMIT ?", [count])
    }

    /// Those that ended with a turn that the user has not seen, the latest first.
    pub(crate) fn ended_unseen(self, count: usize) -> Result<Vec<String>> {
        let source = "sessions INDEXED BY unseen_sessions WHERE unseen ORDER BY unseen DESC, rowid DESC LIMIT ?";
        self.ids_from(source, [count])
    }

    fn ids_from(self, source: &str, params: impl Params) -> Result<Vec<String>> {
        let mut query = self.0.prepare_cached(&format!("SELECT id FROM {source}"))?;
        Ok(readable(query.query_map(params, |row| row.get(0))?)?)
    }

    pub(crate) fn row(self, id: &str) -> Result<Option<Vec<u8>>> {
        self.state("sessions WHERE host IS NULL AND", &id)
    }

    /// That of another machine's session.
    pub(crate) fn far_row(self, key: &str) -> Result<Option<Vec<u8>>> {
        self.state("sessions WHERE host IS NOT NULL AND", &key)
    }

    pub(crate) fn part(self, id: u64) -> Result<Option<Vec<u8>>> {
        self.state("parts WHERE", &id.cast_signed())
    }

    fn state(self, rows: &str, id: &dyn ToSql) -> Result<Option<Vec<u8>>> {
        let sql = format!("SELECT CAST(state AS BLOB) FROM {rows} id = ?");
        Ok(self.0.prepare_cached(&sql)?.query_one([id], |row| row.get(0)).optional()?.flatten())
    }
}

impl Journal {
    pub(crate) fn sessions(&self) -> SessionTable<'_> {
        SessionTable(&self.db)
    }
}

impl Feed {
    pub(crate) fn read_sessions<T>(&self, read: impl FnOnce(SessionTable) -> T) -> T {
        read(SessionTable(&self.db()))
    }
}

impl Commit<'_> {
    pub(crate) fn sessions(&self) -> SessionTable<'_> {
        self.journal.sessions()
    }

    /// Returns whether it had a row. Pruning removes its parts.
    pub(crate) fn delete_session(&mut self, id: &str) -> Result<bool> {
        Ok(self.run("DELETE FROM sessions WHERE id = ?", [id])? > 0)
    }

    pub(crate) fn save_session(&mut self, rows: SessionRows) -> Result<()> {
        for PartRow { id, state } in rows.parts {
            let id = id.cast_signed();
            match state {
                Some(state) => self.run(
                    "INSERT OR REPLACE INTO parts VALUES (?, ?, ?)",
                    params![id, rows.id, state],
                ),
                None => self.run("DELETE FROM parts WHERE id = ?", [id]),
            }?;
        }
        let SessionRows { id, host, is_live, project, label, is_unseen, state, .. } = rows;
        let row = params![id, is_live, project, self.next_seq() - 1, state, label, is_unseen, host];
        // Assigning an indexed column rewrites its index, even with the same value.
        let update = "UPDATE sessions SET seq = ?4, state = ?5
                      WHERE id = ?1 AND live = ?2 AND project IS ?3 AND label = ?6 AND unseen = ?7
                      AND host IS ?8";
        if self.run(update, row)? == 0 {
            self.run("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)?;
        }
        Ok(())
    }
}
