//! The durable stream, in SQLite. One writer commits events together with the session state and
//! the file positions that produced them; any number of readers follow by cursor.

mod checkpoint;
mod damage;
mod feed;
mod grep;
mod read;
mod retention;
mod salvage;
mod schema;
mod selection;
mod sequence;
mod sessions;
mod sweep;
mod write;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use echo_common::config::Retention;
use echo_platform::FileId;
use echo_proto::Home;
use rusqlite::{Connection, ErrorCode, OptionalExtension, ffi};
use serde::de::DeserializeOwned;

use self::checkpoint::Checkpointer;
use self::sequence::Sequence;

pub(crate) use damage::describe as describe_damage;
pub(crate) use feed::{Feed, Page, StoredEvent};
pub(crate) use retention::{Pruned, Pruning};
pub(crate) use salvage::salvage;
pub(crate) use selection::{Namesakes, Selection};
pub(crate) use sessions::{Match, SessionTable};
pub(crate) use write::{Commit, Position};

pub(crate) struct Journal {
    db: Connection,
    path: PathBuf,
    file: FileId,
    sequence: Sequence,
    checkpointer: Checkpointer,
    feed: Arc<Feed>,
}

/// Something that opening the journal showed to be lost.
#[derive(Debug)]
pub(crate) struct Loss(pub(crate) String);

/// The note of the first `seq` after the latest stretch of numbers that no event has.
const UNBROKEN_FROM: &str = "unbroken_from";

fn path(home: &Home) -> PathBuf {
    home.dir().join("journal.db")
}

impl Journal {
    /// Opens, creates or migrates it. A newer one is refused.
    ///
    /// No event will get a `seq` at or below `used`.
    pub(crate) fn open(
        home: &Home,
        retention: Retention,
        used: u64,
    ) -> Result<(Self, Option<Loss>)> {
        let path = path(home);
        Self::open_at(&path, retention, used)
            .with_context(|| format!("cannot open the journal {}", path.display()))
    }

    fn open_at(path: &Path, retention: Retention, used: u64) -> Result<(Self, Option<Loss>)> {
        let mut db = schema::open(path)?;
        let id: String = note(&db, "id")?.unwrap_or_default();
        let pruned = Pruned::read(&db)?.seq;
        let newest: Option<u64> =
            db.query_one("SELECT max(seq) FROM events", [], |row| row.get(0))?;
        let head = newest.unwrap_or(pruned);
        let (sequence, loss) = Sequence::open(&path.with_extension("seq"), head, used)?;
        if sequence.next() > head + 1 {
            let sql = "INSERT OR REPLACE INTO notes VALUES (?, ?)";
            db.execute(sql, [UNBROKEN_FROM, &sequence.next().to_string()])?;
        }
        let feed =
            Arc::new(Feed::new([schema::connect(path)?, schema::connect(path)?], id, pruned, head));
        let checkpointer = Checkpointer::start(&mut db, path, retention.max_size)?;
        let file = FileId::of(path)?;
        Ok((Self { db, path: path.into(), file, sequence, checkpointer, feed }, loss))
    }

    pub(crate) fn feed(&self) -> &Arc<Feed> {
        &self.feed
    }

    /// False once the file has been deleted, moved or replaced.
    pub(crate) fn is_in_place(&self) -> bool {
        self.file.is_at(&self.path)
    }

    /// Makes everything durable, so that the next start knows that nothing was lost.
    pub(crate) fn close(&mut self) -> Result<()> {
        self.checkpointer.stop();
        checkpoint::checkpoint(&self.db, "TRUNCATE")?;
        Ok(self.sequence.release()?)
    }
}

/// A note from a journal that no daemon has open, if that can be read. Creates no journal.
pub(crate) fn stored_note<T: DeserializeOwned>(home: &Home, name: &str) -> Option<T> {
    let path = Some(path(home)).filter(|path| path.is_file())?;
    note(&schema::connect(&path).ok()?, name).ok()?
}

/// One that cannot be read counts as absent.
fn note<T: DeserializeOwned>(db: &Connection, name: &str) -> Result<Option<T>> {
    let mut query = db.prepare_cached("SELECT CAST(value AS BLOB) FROM notes WHERE name = ?")?;
    let json: Option<Vec<u8>> = query.query_one([name], |row| row.get(0)).optional()?;
    let damaged = |error: &serde_json::Error| tracing::warn!("cannot read note {name}: {error}");
    Ok(json.and_then(|json| serde_json::from_slice(&json).inspect_err(damaged).ok()))
}

/// A call's input may be nested to the parser's limit, and its event wraps it further.
pub(crate) fn parse_json<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    // Checked at once, which is quicker than the parser's check of each string.
    let json = str::from_utf8(json).map_err(serde::de::Error::custom)?;
    let mut parser = serde_json::Deserializer::from_str(json);
    parser.disable_recursion_limit();
    T::deserialize(&mut parser)
}

/// The error for damage that we, rather than SQLite, have found.
pub(crate) fn corruption() -> anyhow::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CORRUPT), None).into()
}

/// Whether an error means that the file is damaged, rather than that the disk is unwilling.
pub(crate) fn is_corruption(error: &anyhow::Error) -> bool {
    use rusqlite::Error::*;
    error.downcast_ref::<rusqlite::Error>().is_some_and(|error| {
        matches!(
            error,
            FromSqlConversionFailure(..)
                | IntegralValueOutOfRange(..)
                | InvalidColumnType(..)
                | Utf8Error(..)
        ) || matches!(
            error.sqlite_error_code(),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
        )
    })
}
