//! Pruning by age and size, in steps so short that a hook never waits long for one.

use std::time::Duration;

use anyhow::Result;
use echo_common::Time;
use echo_common::config::Retention;
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{Commit, Journal, checkpoint};

const STEP_ROWS: usize = 48;
const STEP_BYTES: u64 = 64 << 10;
const STEP_KEYS: usize = 512;
const STEP_PAGES: u32 = 24;

/// The newest event that is gone.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Pruned {
    pub(super) seq: u64,
    pub(super) at: Time,
}

impl Pruned {
    const NOTE: &str = "pruned";

    pub(super) fn read(db: &Connection) -> Result<Self> {
        Ok(super::note(db, Self::NOTE)?.unwrap_or_default())
    }
}

/// Where a round of pruning has got to.
#[derive(Debug, Default)]
pub(crate) enum Pruning {
    #[default]
    Start,
    /// Down to this size.
    Events(u64),
    /// Ended sessions that have no event left, after this row.
    Sessions(i64),
    /// Ids that have no event left, after this key.
    Keys(Vec<u8>),
    FreePages,
    /// It is next worth trying after this long.
    Done(Duration),
}

impl Journal {
    /// Does a little of the work, and says what comes next.
    pub(crate) fn prune(
        &mut self,
        stage: Pruning,
        limits: Retention,
        now: Time,
    ) -> Result<Pruning> {
        let cutoff = now - limits.max_age;
        // The write-ahead log needs its share, and pruning a margin keeps the rounds apart.
        let ceiling = limits.max_size / 16 * 13;
        let goal = limits.max_size / 16 * 11;
        let mut commit = self.begin(now)?;
        let mut pruned = None;
        let next = match stage {
            Pruning::Start | Pruning::Done(_) => match commit.oldest_stored_at()? {
                _ if commit.used_bytes()? > ceiling => Pruning::Events(goal),
                Some(oldest) if oldest < cutoff => Pruning::Events(ceiling),
                oldest => {
                    let until_expiry = oldest.unwrap_or(now).since(cutoff);
                    Pruning::Done(until_expiry.saturating_add(limits.max_age / 32))
                }
            },
            Pruning::Events(size) => {
                pruned = commit.prune_events(cutoff, size)?;
                if pruned.is_some() { Pruning::Events(size) } else { Pruning::Sessions(0) }
            }
            Pruning::Sessions(after) => {
                commit.prune_sessions(after)?.map_or(Pruning::Keys(Vec::new()), Pruning::Sessions)
            }
            Pruning::Keys(after) => {
                commit.prune_keys(&after)?.map_or(Pruning::FreePages, Pruning::Keys)
            }
            Pruning::FreePages if commit.free_pages()? => Pruning::FreePages,
            Pruning::FreePages => Pruning::Done(limits.max_age / 32),
        };
        commit.finish()?;
        pruned.inspect(|&seq| self.feed.forget_through(seq));
        Ok(next)
    }

    /// The write-ahead log gets a share of the limit.
    pub(crate) fn fit_log_to(&self, limits: Retention) -> Result<()> {
        self.checkpointer.resize(&self.db, limits.max_size)?;
        self.checkpointer.request();
        Ok(())
    }

    /// Has the file shrink to what is left in it.
    pub(crate) fn release_space(&self) {
        self.checkpointer.request();
    }

    pub(crate) fn is_checkpointing(&self) -> bool {
        self.checkpointer.is_busy()
    }

    /// A full disk may be full of our own log.
    pub(crate) fn empty_log(&self) {
        let _ = checkpoint::checkpoint(&self.db, "PASSIVE");
    }
}

impl Commit<'_> {
    fn pragma(&self, name: &str) -> Result<u64> {
        Ok(self.journal.db.pragma_query_value(None, name, |row| row.get(0))?)
    }

    fn used_bytes(&self) -> Result<u64> {
        Ok(self.pragma("page_count")?.saturating_sub(self.pragma("freelist_count")?)
            * self.pragma("page_size")?)
    }

    fn oldest_stored_at(&self) -> Result<Option<Time>> {
        let sql = format!(
            "SELECT min(stored_at) FROM (SELECT stored_at FROM events ORDER BY seq LIMIT {STEP_ROWS})"
        );
        let oldest: Option<f64> = self.journal.db.query_one(&sql, [], |row| row.get(0))?;
        Ok(oldest.map(Time::from_unix))
    }

    /// Returns the `seq` up to which it deleted, if it did.
    fn prune_events(&mut self, cutoff: Time, size: u64) -> Result<Option<u64>> {
        let is_too_large = self.used_bytes()? > size;
        let head = self.journal.feed.head();
        let mut last = None;
        let mut bytes = 0;
        {
            let sql = format!(
                "SELECT seq, stored_at, length(json) FROM events ORDER BY seq LIMIT {STEP_ROWS}"
            );
            let mut query = self.journal.db.prepare_cached(&sql)?;
            let mut rows = query.query([])?;
            while bytes < STEP_BYTES
                && let Some(row) = rows.next()?
            {
                let event = Pruned { seq: row.get(0)?, at: Time::from_unix(row.get(1)?) };
                bytes += row.get::<_, u64>(2)?;
                if event.at < cutoff || is_too_large && event.seq < head {
                    last = Some(event);
                }
            }
        }
        let Some(last) = last else { return Ok(None) };
        self.run("DELETE FROM events WHERE seq <= ?", [last.seq])?;
        self.save_note(Pruned::NOTE, &last)?;
        Ok(Some(last.seq))
    }

    /// Returns the row to go on from, if any is left.
    fn prune_sessions(&self, after: i64) -> Result<Option<i64>> {
        let sql = "SELECT rowid FROM sessions WHERE rowid > ? ORDER BY rowid LIMIT 1 OFFSET ?";
        let end: Option<i64> = self
            .journal
            .db
            .query_one(sql, params![after, STEP_ROWS], |row| row.get(0))
            .optional()?;
        let sql = "DELETE FROM sessions WHERE rowid > ? AND rowid <= ? AND NOT live AND seq <= ?";
        self.run(sql, params![after, end.unwrap_or(i64::MAX), self.journal.feed.pruned()])?;
        if end.is_none() {
            self.run("DELETE FROM parts WHERE session NOT IN (SELECT id FROM sessions)", [])?;
        }
        Ok(end)
    }

    /// Returns the key to go on from, if any is left.
    fn prune_keys(&self, after: &[u8]) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT max(key) FROM (SELECT key FROM seen WHERE key > ? ORDER BY key LIMIT ?)";
        let end: Option<Vec<u8>> =
            self.journal.db.query_one(sql, params![after, STEP_KEYS], |row| row.get(0))?;
        let sql = "DELETE FROM seen WHERE key > ? AND key <= ? AND seq <= ?";
        self.run(sql, params![after, end, self.journal.feed.pruned()])?;
        Ok(end)
    }

    /// Returns whether any are left.
    fn free_pages(&self) -> Result<bool> {
        let before = self.pragma("freelist_count")?;
        self.journal.db.pragma(None, "incremental_vacuum", STEP_PAGES, |_| Ok(()))?;
        Ok((1..before).contains(&self.pragma("freelist_count")?))
    }
}
