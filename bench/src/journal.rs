//! The journal, seen from outside the daemon: the evidence that the work was done.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::Result;
use echo_proto::Home;
use rusqlite::types::FromSql;
use rusqlite::{Connection, OpenFlags, Params, params};

use crate::payload;

/// Holds no connection, since a reader's locks would get in the way of what is being measured.
pub(crate) struct Journal(PathBuf);

impl Journal {
    pub(crate) fn of(home: &Home) -> Self {
        Self(home.dir().join("journal.db"))
    }

    pub(crate) fn head(&self) -> Result<u64> {
        self.ask("SELECT coalesce(max(seq), 0) FROM events", [])
    }

    pub(crate) fn oldest(&self) -> Result<u64> {
        self.ask("SELECT coalesce(min(seq), 0) FROM events", [])
    }

    pub(crate) fn events(&self) -> Result<usize> {
        self.ask("SELECT count(*) FROM events", [])
    }

    pub(crate) fn events_of(&self, session: &str) -> Result<usize> {
        self.ask("SELECT count(*) FROM events WHERE session = ?", [session])
    }

    pub(crate) fn newest_event(&self) -> Result<String> {
        self.ask("SELECT json FROM events ORDER BY seq DESC LIMIT 1", [])
    }

    pub(crate) fn messages(&self) -> Result<usize> {
        self.ask("SELECT count(*) FROM events WHERE type = 'agent_message'", [])
    }

    pub(crate) fn calls(&self, session: &str, after: u64) -> Result<usize> {
        let sql =
            "SELECT count(*) FROM events WHERE session = ? AND seq > ? AND type = 'tool_executed'";
        self.ask(sql, params![session, after])
    }

    /// Calls that went well.
    pub(crate) fn successes(&self) -> Result<usize> {
        self.ask("SELECT count(*) FROM events WHERE json ->> 'outcome' = 'ok'", [])
    }

    /// Calls whose start or end was first reported by a hook.
    pub(crate) fn hooked_calls(&self) -> Result<usize> {
        let sql = "SELECT count(DISTINCT json ->> 'call_id') FROM events
                   WHERE json ->> 'source' = 'hook'";
        self.ask(sql, [])
    }

    pub(crate) fn has_session(&self, key: &str) -> Result<bool> {
        self.ask("SELECT EXISTS (SELECT 1 FROM sessions WHERE id = ?)", [key])
    }

    pub(crate) fn ended_sessions(&self) -> Result<usize> {
        self.ask("SELECT count(*) FROM sessions WHERE NOT live", [])
    }

    pub(crate) fn known_transcripts(&self) -> Result<usize> {
        self.ask("SELECT count(*) FROM positions", [])
    }

    pub(crate) fn transcript_bytes_read(&self) -> Result<u64> {
        self.ask("SELECT coalesce(sum(offset), 0) FROM positions", [])
    }

    /// Whether events up to `seq`, or the pages that held them, are still in the file.
    pub(crate) fn has_remains_through(&self, seq: u64) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM events WHERE seq <= ?) OR freelist_count > 0
                   FROM pragma_freelist_count";
        self.ask(sql, [seq])
    }

    /// Makes every event a year old. The daemon must be stopped.
    pub(crate) fn expire(&self) -> Result<()> {
        let sql = "UPDATE events SET stored_at = stored_at - 365 * 86400";
        Ok(Connection::open(&self.0)?.execute_batch(sql)?)
    }

    pub(crate) fn each_event(&self, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
        let db = Connection::open_with_flags(&self.0, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let mut query = db.prepare("SELECT json FROM events ORDER BY seq")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            visit(row.get_ref(0)?.as_str()?)?;
        }
        Ok(())
    }

    /// Copies its one session, with new ids and over the past 29 days, until it has about `events`.
    /// The copies have another word in the place of one. The daemon must be stopped.
    ///
    /// Returns how many sessions it then has.
    pub(crate) fn repeat_its_session(
        &self,
        events: usize,
        [word, other]: [&str; 2],
    ) -> Result<usize> {
        const EVENTS: &str = "
            INSERT INTO events
            SELECT seq + ?1, type, ?2, timestamp - ?3, stored_at, json_set(replace(json, ?4, ?5),
                '$.seq', seq + ?1, '$.session_id', ?2, '$.timestamp', timestamp - ?3)
            FROM events WHERE seq <= ?6";
        const SESSION: &str = "
            INSERT INTO sessions
            SELECT ?2, live, project, seq + ?1, json_set(state, '$.id', ?2), label, unseen, host
            FROM sessions ORDER BY rowid LIMIT 1";
        let length = usize::try_from(self.head()?)?;
        let sessions = events.div_ceil(length);
        let mut db = Connection::open(&self.0)?;
        let copying = db.transaction()?;
        for copy in 1..sessions {
            let id = payload::uuid();
            let age = 29.0 * 86_400.0 * (1.0 - copy as f64 / sessions as f64);
            copying.prepare_cached(EVENTS)?.execute(params![
                copy * length,
                id,
                age,
                word,
                other,
                length
            ])?;
            copying.prepare_cached(SESSION)?.execute(params![copy * length, id])?;
        }
        copying.commit()?;
        Ok(sessions)
    }

    /// A checkpoint notes in the log's index how far it means to go, and at its end how far it got.
    pub(crate) fn is_checkpointing(&self) -> Result<bool> {
        const BACKFILLED: usize = 96;
        const BACKFILL_ATTEMPTED: usize = 128;
        let index = self.log_index()?;
        Ok(index(BACKFILL_ATTEMPTED) > index(BACKFILLED))
    }

    /// Changes each time that the log starts over, which is the end of a checkpoint's work.
    pub(crate) fn log_generation(&self) -> Result<u32> {
        const SALT: usize = 32;
        Ok(self.log_index()?(SALT))
    }

    /// The numbers in the header of the log's index, by offset.
    fn log_index(&self) -> Result<impl Fn(usize) -> u32> {
        let mut header = [0; 136];
        File::open(self.0.with_extension("db-shm"))?.read_exact_at(&mut header, 0)?;
        Ok(move |offset: usize| u32::from_ne_bytes(header.as_chunks().0[offset / 4]))
    }

    fn ask<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<T> {
        let db = Connection::open_with_flags(&self.0, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        Ok(db.query_one(sql, params, |row| row.get(0))?)
    }
}
