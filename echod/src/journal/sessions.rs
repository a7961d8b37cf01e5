//! The rows in which sessions are stored. What is in them is the tracker's business.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, ToSql, params};

use super::read::readable;
use super::{Commit, Feed, Journal};
use crate::model::{PartRow, SessionRows};

#[derive(Clone, Copy)]
pub(crate) struct SessionTable<'a>(&'a Connection);

impl SessionTable<'_> {
    pub(crate) fn ids(self, are_live: bool) -> Result<Vec<String>> {
        let condition = if are_live { "live" } else { "NOT live" };
        let sql = format!("SELECT id FROM sessions WHERE {condition}");
        Ok(readable(self.0.prepare_cached(&sql)?.query_map([], |row| row.get(0))?)?)
    }

    pub(crate) fn row(self, id: &str) -> Result<Option<Vec<u8>>> {
        self.state("sessions", &id)
    }

    pub(crate) fn part(self, id: u64) -> Result<Option<Vec<u8>>> {
        self.state("parts", &id.cast_signed())
    }

    fn state(self, table: &str, id: &dyn ToSql) -> Result<Option<Vec<u8>>> {
        let sql = format!("SELECT CAST(state AS BLOB) FROM {table} WHERE id = ?");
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
        let row = params![rows.id, rows.is_live, rows.project, self.next_seq() - 1, rows.state];
        // Assigning an indexed column rewrites its index, even with the same value.
        let update = "UPDATE sessions SET seq = ?4, state = ?5 WHERE id = ?1 AND live = ?2 AND project IS ?3";
        if self.run(update, row)? == 0 {
            self.run("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?)", row)?;
        }
        Ok(())
    }
}
