//! Moves the write-ahead log into the journal on a thread of its own, since that syncs the disk
//! and would hold an acknowledgement up for many milliseconds.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

use anyhow::Result;
use rusqlite::Connection;
use rusqlite::hooks::Wal;

use super::schema;

const MAX_LOG_BYTES: u64 = 32 << 20;
const MIN_LOG_BYTES: u64 = 64 << 10;
const PAGE_BYTES: u64 = 4096;

/// The log starts over only when a checkpoint gets to its end, which under a steady stream of
/// commits none does. At this many times its usual size, the writer stops to finish the job.
const OVERRUN: u64 = 4;

pub(super) struct Checkpointer {
    thread: Option<(SyncSender<()>, JoinHandle<()>)>,
    pages_allowed: u64,
    pages_logged: Arc<AtomicU64>,
}

impl Checkpointer {
    pub(super) fn start(writer: &mut Connection, path: &Path, journal_bytes: u64) -> Result<Self> {
        let log_bytes = (journal_bytes / 16).clamp(MIN_LOG_BYTES, MAX_LOG_BYTES);
        let pages_logged = Arc::new(AtomicU64::new(0));
        let count = Arc::clone(&pages_logged);
        // This replaces SQLite's own hook, which would checkpoint in the middle of a commit.
        writer.wal_hook(Some(move |_: &mut Wal, pages: i32| {
            count.store(pages.unsigned_abs().into(), Ordering::Relaxed);
            Ok(())
        }))?;
        writer.pragma_update(None, "journal_size_limit", log_bytes)?;
        let (db, log) = (schema::connect(path)?, path.with_extension("db-wal"));
        let (wake, woken) = mpsc::sync_channel(1);
        let thread = thread::Builder::new().name("checkpoint".into()).spawn(move || {
            for () in woken {
                if let Err(error) = drain(&db, &log, log_bytes) {
                    tracing::warn!("cannot checkpoint the journal: {error}");
                }
            }
        })?;
        Ok(Self {
            thread: Some((wake, thread)),
            pages_allowed: log_bytes / PAGE_BYTES,
            pages_logged,
        })
    }

    /// Call after each commit.
    pub(super) fn note_commit(&self, writer: &Connection) {
        let logged = self.pages_logged.swap(0, Ordering::Relaxed);
        if logged > OVERRUN * self.pages_allowed {
            let _ = checkpoint(writer, "PASSIVE");
        }
        if logged > self.pages_allowed {
            self.request();
        }
    }

    pub(super) fn request(&self) {
        if let Some((wake, _)) = &self.thread {
            let _ = wake.try_send(());
        }
    }

    pub(super) fn stop(&mut self) {
        if let Some((wake, thread)) = self.thread.take() {
            drop(wake);
            let _ = thread.join();
        }
    }
}

impl Drop for Checkpointer {
    fn drop(&mut self) {
        self.stop();
    }
}

fn drain(db: &Connection, log: &Path, usual_bytes: u64) -> rusqlite::Result<()> {
    // The second pass is short, so it is likelier to end with nothing left.
    checkpoint(db, "PASSIVE")?;
    checkpoint(db, "PASSIVE")?;
    // A burst's log would keep its size until the next commit. This briefly holds the writer up.
    let is_swollen = log.metadata().is_ok_and(|log| log.len() > 2 * usual_bytes);
    if is_swollen { checkpoint(db, "TRUNCATE") } else { Ok(()) }
}

pub(super) fn checkpoint(db: &Connection, mode: &str) -> rusqlite::Result<()> {
    db.query_one(&format!("PRAGMA wal_checkpoint({mode})"), [], |_| Ok(()))
}
