//! One transaction. Nothing in it is acknowledged or shown until all of it is committed.

use std::borrow::Cow;

use anyhow::Result;
use echo_common::Time;
use echo_proto::Event;
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;

use super::Journal;
use super::feed::Stored;
use crate::model::SeenIds;

/// How far a file has been read. Only the offset means anything to the journal.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Position {
    pub(crate) offset: u64,
    /// Distinguishes this file, with this content up to the offset, from one that replaced it.
    pub(crate) identity: u64,
    /// Changes when there may be more to read.
    pub(crate) stamp: u64,
    pub(crate) flags: u8,
    /// Lines that are stamped before this are history. The first release stored none.
    pub(crate) history_end: Option<Time>,
}

/// Rolls back unless [`Self::finish`] succeeds.
pub(crate) struct Commit<'a> {
    pub(super) journal: &'a mut Journal,
    now: Time,
    stored: Vec<Stored>,
    /// [`SeenIds`] has no way to fail, so its first error waits here.
    failure: Option<rusqlite::Error>,
}

impl Journal {
    pub(crate) fn begin(&mut self, now: Time) -> Result<Commit<'_>> {
        run(&self.db, "BEGIN IMMEDIATE", [])?;
        Ok(Commit { journal: self, now, stored: Vec::new(), failure: None })
    }
}

impl Commit<'_> {
    pub(crate) fn next_seq(&self) -> u64 {
        self.journal.sequence.next() + self.stored.len() as u64
    }

    /// The event must carry [`Self::next_seq`].
    pub(crate) fn append(&mut self, event: Event) -> Result<()> {
        debug_assert_eq!(event.seq, self.next_seq());
        let json = serde_json::to_string(&event)?;
        let session_id = event.session_key().map(Cow::into_owned);
        let Event { seq, kind, timestamp, .. } = event;
        let row = params![seq, kind.to_string(), session_id, timestamp, self.now.unix(), json];
        self.run("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", row)?;
        self.stored.push(Stored {
            seq,
            kind,
            session_id,
            timestamp: Time::from_unix(timestamp),
            json: json.as_str().into(),
        });
        Ok(())
    }

    pub(crate) fn save_position(&mut self, file: u64, position: Option<Position>) -> Result<()> {
        match position {
            Some(Position { offset, identity, stamp, flags, history_end }) => self.run(
                "INSERT OR REPLACE INTO positions VALUES (?, ?, ?, ?, ?, ?)",
                params![
                    file as i64,
                    offset,
                    identity as i64,
                    stamp as i64,
                    flags,
                    history_end.map(Time::unix)
                ],
            ),
            None => self.run("DELETE FROM positions WHERE file = ?", [file as i64]),
        }?;
        Ok(())
    }

    pub(crate) fn save_note(&mut self, name: &str, value: &impl Serialize) -> Result<()> {
        self.run(
            "INSERT OR REPLACE INTO notes VALUES (?, ?)",
            [name, &serde_json::to_string(value)?],
        )?;
        Ok(())
    }

    /// Commits, and only then shows the events to readers. Returns their size in bytes.
    pub(crate) fn finish(mut self) -> Result<usize> {
        if let Some(failure) = self.failure.take() {
            return Err(failure.into());
        }
        let last = self.next_seq() - 1;
        self.journal.sequence.reserve(last)?;
        self.run("COMMIT", [])?;
        let bytes = self.stored.iter().map(|event| event.json.len()).sum();
        if !self.stored.is_empty() {
            self.journal.sequence.advance(last);
            self.journal.feed.publish(std::mem::take(&mut self.stored));
        }
        self.journal.checkpointer.note_commit(&self.journal.db);
        Ok(bytes)
    }

    pub(super) fn run(&self, sql: &str, params: impl rusqlite::Params) -> rusqlite::Result<usize> {
        run(&self.journal.db, sql, params)
    }

    fn or_fail<T: Default>(&mut self, result: rusqlite::Result<T>) -> T {
        result.unwrap_or_else(|error| {
            self.failure.get_or_insert(error);
            T::default()
        })
    }

    /// What [`SeenIds::replace`] last stored under `key`.
    pub(crate) fn seen_value(&self, key: &[u8]) -> rusqlite::Result<Option<String>> {
        let mut query = self.journal.db.prepare_cached("SELECT value FROM seen WHERE key = ?")?;
        query.query_one([key], |row| Ok(row.get(0).unwrap_or_default())).optional()
    }
}

impl SeenIds for Commit<'_> {
    fn contains(&mut self, key: &[u8]) -> bool {
        let query = self.journal.db.prepare_cached("SELECT 1 FROM seen WHERE key = ?");
        let found = query.and_then(|mut query| query.query_one([key], |_| Ok(())).optional());
        self.or_fail(found.map(|row| row.is_some()))
    }

    fn insert(&mut self, key: &[u8]) -> bool {
        let inserted =
            self.run("INSERT OR IGNORE INTO seen VALUES (?, ?, '')", params![key, self.next_seq()]);
        self.or_fail(inserted.map(|rows| rows == 1))
    }

    fn replace(&mut self, key: &[u8], value: &str) -> Option<String> {
        let replace = || {
            let earlier = self.seen_value(key)?;
            if earlier.as_deref() != Some(value) {
                let row = params![key, self.next_seq(), value];
                self.run("INSERT OR REPLACE INTO seen VALUES (?, ?, ?)", row)?;
            }
            Ok(earlier)
        };
        let earlier = replace();
        self.or_fail(earlier)
    }
}

impl Drop for Commit<'_> {
    fn drop(&mut self) {
        if !self.journal.db.is_autocommit() {
            let _ = self.journal.db.execute_batch("ROLLBACK");
        }
    }
}

fn run(db: &Connection, sql: &str, params: impl rusqlite::Params) -> rusqlite::Result<usize> {
    // On a full disk SQLite rolls back by itself, and what followed would be committed piecemeal.
    if db.is_autocommit() && !sql.starts_with("BEGIN") {
        return Err(rusqlite::Error::SqliteFailure(
            rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_FULL),
            None,
        ));
    }
    db.prepare_cached(sql)?.execute(params)
}
