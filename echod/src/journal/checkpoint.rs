//! Moves the write-ahead log into the journal on a thread of its own, since that syncs the disk
//! and would hold an acknowledgement up for many milliseconds.
//!
//! The log starts over only when a checkpoint gets to its end, which under a steady stream of
//! commits none does. So the thread gets as close as it can, and the writer does the last few pages.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use rusqlite::Connection;
use rusqlite::hooks::Wal;

use super::schema;
use crate::locked;

const MAX_LOG_BYTES: u64 = 32 << 20;
const MIN_LOG_BYTES: u64 = 64 << 10;
const PAGE_BYTES: u64 = 4096;

/// Shrinking the log's file holds the writer up, so it waits for this long without a commit.
const QUIET: Duration = Duration::from_millis(500);

pub(super) struct Checkpointer {
    thread: Option<(SyncSender<()>, JoinHandle<()>)>,
    shared: Arc<Shared>,
}

struct Shared {
    owner: Mutex<Owner>,
    pages_logged: AtomicU64,
    /// The size at which the log starts over.
    usual_bytes: AtomicU64,
    /// Closing it would drop SQLite's locks too, so it must outlive the writer's connection.
    journal_file: File,
}

/// Who has work to do on the log.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Owner {
    Nobody,
    Thread,
    Writer,
}

impl Checkpointer {
    pub(super) fn start(writer: &mut Connection, path: &Path, journal_bytes: u64) -> Result<Self> {
        let shared = Arc::new(Shared {
            owner: Mutex::new(Owner::Nobody),
            pages_logged: AtomicU64::new(0),
            usual_bytes: AtomicU64::new(MAX_LOG_BYTES),
            journal_file: File::open(path)?,
        });
        let for_hook = Arc::clone(&shared);
        // This replaces SQLite's own hook, which would checkpoint in the middle of a commit.
        writer.wal_hook(Some(move |_: &mut Wal, pages: i32| {
            for_hook.pages_logged.store(pages.unsigned_abs().into(), Ordering::Relaxed);
            Ok(())
        }))?;
        let worker = Worker {
            db: schema::connect(path)?,
            log: path.with_extension("db-wal"),
            shared: Arc::clone(&shared),
        };
        // It must not hold the writer's lock while it waits for a reader.
        worker.db.busy_timeout(Duration::ZERO)?;
        let (wake, woken) = mpsc::sync_channel(1);
        let mut checkpointer = Self { thread: None, shared };
        checkpointer.resize(writer, journal_bytes)?;
        let thread =
            thread::Builder::new().name("checkpoint".into()).spawn(move || worker.run(&woken))?;
        checkpointer.thread = Some((wake, thread));
        Ok(checkpointer)
    }

    pub(super) fn resize(&self, writer: &Connection, journal_bytes: u64) -> Result<()> {
        let usual_bytes = (journal_bytes / 16).clamp(MIN_LOG_BYTES, MAX_LOG_BYTES);
        self.shared.usual_bytes.store(usual_bytes, Ordering::Relaxed);
        // The writer itself cuts the file to this, so it is a last resort.
        Ok(writer.pragma_update(None, "journal_size_limit", 3 * usual_bytes)?)
    }

    fn usual_pages(&self) -> u64 {
        self.shared.usual_bytes.load(Ordering::Relaxed) / PAGE_BYTES
    }

    /// Call after each commit.
    pub(super) fn note_commit(&self, writer: &Connection) {
        let is_full = self.shared.pages_logged.swap(0, Ordering::Relaxed) > self.usual_pages();
        let mut owner = locked(&self.shared.owner);
        match *owner {
            Owner::Nobody if is_full => {
                *owner = Owner::Thread;
                self.request();
            }
            Owner::Writer => {
                *owner = Owner::Nobody;
                if is_full {
                    let _ = checkpoint(writer, "PASSIVE");
                }
            }
            Owner::Nobody | Owner::Thread => {}
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        *locked(&self.shared.owner) == Owner::Thread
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

struct Worker {
    db: Connection,
    log: PathBuf,
    shared: Arc<Shared>,
}

impl Worker {
    fn run(&self, woken: &Receiver<()>) {
        loop {
            let oversized = self.oversized_at();
            match woken.recv_timeout(oversized.map_or(Duration::MAX, |_| QUIET)) {
                Ok(()) => {
                    if let Err(error) = self.catch_up() {
                        tracing::warn!("cannot checkpoint the journal: {error}");
                    }
                    *locked(&self.shared.owner) = Owner::Writer;
                }
                Err(RecvTimeoutError::Timeout) if self.oversized_at() == oversized => {
                    if let Err(error) = self.shrink() {
                        tracing::debug!("cannot shrink the journal's log: {error}");
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// When the log was last written, if a burst has left its file too large.
    fn oversized_at(&self) -> Option<SystemTime> {
        let oversized_bytes = 2 * self.shared.usual_bytes.load(Ordering::Relaxed);
        self.log.metadata().ok().filter(|log| log.len() > oversized_bytes)?.modified().ok()
    }

    /// Each pass copies what was logged during the one before, for as long as that gets less.
    fn catch_up(&self) -> Result<()> {
        let mut copied = 0;
        let mut last_pass = u64::MAX;
        loop {
            let copied_before = std::mem::replace(&mut copied, checkpoint(&self.db, "PASSIVE")?);
            // SQLite syncs this only in a pass that gets to the end, which may be the writer's.
            self.shared.journal_file.sync_data()?;
            let pass = copied.saturating_sub(copied_before);
            if pass == 0 || pass >= last_pass {
                return Ok(());
            }
            last_pass = pass;
        }
    }

    fn shrink(&self) -> Result<()> {
        self.catch_up()?;
        Ok(checkpoint(&self.db, "TRUNCATE").map(drop)?)
    }
}

/// Returns how many of the log's pages are now in the journal.
pub(super) fn checkpoint(db: &Connection, mode: &str) -> rusqlite::Result<u64> {
    let copied: i64 =
        db.query_one(&format!("PRAGMA wal_checkpoint({mode})"), [], |row| row.get(2))?;
    // It is -1 while another connection checkpoints.
    Ok(copied.try_into().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    const SMALL: &str = "INSERT INTO notes VALUES (random(), '')";
    const LARGE: &str = "INSERT INTO notes VALUES (random(), hex(zeroblob(200000)))";

    fn start(dir: &Path) -> (Connection, Checkpointer) {
        let path = dir.join("journal.db");
        let mut writer = schema::open(&path).unwrap();
        let checkpointer = Checkpointer::start(&mut writer, &path, 0).unwrap();
        (writer, checkpointer)
    }

    fn until(holds: impl Fn() -> bool) {
        let began = Instant::now();
        while !holds() {
            assert!(began.elapsed() < Duration::from_secs(30));
            thread::sleep(Duration::from_millis(2));
        }
    }

    #[test]
    fn the_log_starts_over_though_a_commit_overtakes_the_thread() {
        let dir = tempfile::tempdir().unwrap();
        let (writer, checkpointer) = start(dir.path());
        writer.execute_batch(&format!("{LARGE}; BEGIN IMMEDIATE; {SMALL}")).unwrap();
        checkpointer.note_commit(&writer);
        until(|| !checkpointer.is_busy());
        writer.execute_batch("COMMIT").unwrap();
        checkpointer.note_commit(&writer);

        writer.execute_batch(SMALL).unwrap();
        let logged = checkpointer.shared.pages_logged.load(Ordering::Relaxed);
        assert!(logged < checkpointer.usual_pages(), "{logged} pages");
    }

    #[test]
    fn a_log_that_a_burst_has_swollen_shrinks_with_no_further_commit() {
        let dir = tempfile::tempdir().unwrap();
        let (writer, checkpointer) = start(dir.path());
        writer.execute_batch(LARGE).unwrap();
        checkpointer.note_commit(&writer);
        until(|| dir.path().join("journal.db-wal").metadata().unwrap().len() == 0);
    }
}
