//! A bare insert loop on the journal's schema: no socket, no parsing, no sessions, no readers.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use rusqlite::{Connection, params};
use tempfile::TempDir;

use crate::options::in_repository;
use crate::payload;

const SCHEMA: &str = "echod/src/journal/v1.sql";

/// Those of `echod/src/journal/schema.rs`, and a log as long as `checkpoint.rs` lets it grow.
const PRAGMAS: &str = "
    PRAGMA cache_size = -1024;
    PRAGMA synchronous = NORMAL;
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 8192;";

/// Times `count` inserts of `event` into a new file, with `batch` of them to a transaction.
pub(crate) fn insert(event: &str, count: usize, batch: usize) -> Result<Duration> {
    let dir = TempDir::new()?;
    let db = Connection::open(dir.path().join("bare.db"))?;
    db.execute_batch(PRAGMAS)?;
    db.execute_batch(&fs::read_to_string(in_repository(SCHEMA))?)?;
    let mut begin = db.prepare("BEGIN IMMEDIATE")?;
    let mut commit = db.prepare("COMMIT")?;
    let mut insert =
        db.prepare("INSERT INTO events VALUES (?1, 'tool_executed', ?2, ?3, ?3, ?4)")?;
    let session = payload::uuid();

    let began = Instant::now();
    for first in (0..count).step_by(batch) {
        begin.execute([])?;
        for seq in first..count.min(first + batch) {
            let now = Timestamp::now().as_duration().as_secs_f64();
            insert.execute(params![seq + 1, session, now, event])?;
        }
        commit.execute([])?;
    }
    let time = began.elapsed();

    let stored: usize = db.query_one("SELECT count(*) FROM events", [], |row| row.get(0))?;
    ensure!(stored == count, "the bare loop stored {stored} of {count} events");
    Ok(time)
}
