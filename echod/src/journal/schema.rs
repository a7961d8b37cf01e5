//! The journal's file: its tables, their migrations, and what to do with one we cannot use.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use rusqlite::Connection;
use rusqlite::config::DbConfig;

/// Each takes the schema from its index to the next version. Add to the end; never edit one.
const MIGRATIONS: [&str; 4] = [
    include_str!("v1.sql"),
    include_str!("v2.sql"),
    include_str!("v3.sql"),
    include_str!("v4.sql"),
];

/// A file up to this size is checked whole at start. Damage in a larger one is met on reading.
const MAX_CHECKED_BYTES: u64 = 4 << 20;

const BUSY_TIMEOUT: Duration = Duration::from_secs(2);
const CACHE_KIB: i64 = 1024;

pub(super) fn connect(path: &Path) -> Result<Connection> {
    let db = Connection::open(path)?;
    db.busy_timeout(BUSY_TIMEOUT)?;
    // Closing must leave a file that we refuse, or set aside, just as it was.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    db.pragma_update(None, "cache_size", -CACHE_KIB)?;
    // Commits survive the daemon's death at once, and a power cut after the next checkpoint.
    db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA checkpoint_fullfsync = ON")?;
    Ok(db)
}

/// The writer's connection, to a journal of the current version.
pub(super) fn open(path: &Path) -> Result<Connection> {
    let mut db = connect(path)?;
    let version: usize = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > MIGRATIONS.len() {
        bail!(
            "a newer Echo wrote it (schema {version}, and this one knows {}); upgrade Echo, or move the file away",
            MIGRATIONS.len()
        );
    }
    let is_foreign = version == 0 && db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?;
    if is_foreign || fs::metadata(path)?.len() <= MAX_CHECKED_BYTES && !is_sound(&db)? {
        return Err(super::corruption());
    }
    if version == 0 {
        db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA temp_store = MEMORY")?;
    migrate(&mut db, &MIGRATIONS)?;
    Ok(db)
}

fn is_sound(db: &Connection) -> Result<bool> {
    Ok(db.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? == "ok")
}

/// All the steps or none.
fn migrate(db: &mut Connection, steps: &[&str]) -> Result<()> {
    let version: usize = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version >= steps.len() {
        return Ok(());
    }
    let migration = db.transaction()?;
    for step in &steps[version..] {
        migration.execute_batch(step)?;
    }
    let id = format!(r#""{:016x}""#, RandomState::new().hash_one(std::process::id()));
    migration.execute("INSERT OR IGNORE INTO notes (name, value) VALUES ('id', ?)", [id])?;
    migration.pragma_update(None, "user_version", steps.len())?;
    Ok(migration.commit()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_migration_keeps_the_data_and_a_failed_one_changes_nothing() {
        let mut db = Connection::open_in_memory().unwrap();
        migrate(&mut db, &MIGRATIONS).unwrap();
        let id = super::super::note::<String>(&db, "id").unwrap();
        let add_column = "ALTER TABLE notes ADD COLUMN extra";

        assert!(migrate(&mut db, &[&MIGRATIONS[..], &[add_column, "not sql"]].concat()).is_err());
        assert!(db.prepare("SELECT extra FROM notes").is_err());

        migrate(&mut db, &[&MIGRATIONS[..], &[add_column]].concat()).unwrap();
        assert!(db.prepare("SELECT extra FROM notes").is_ok());
        assert_eq!(super::super::note::<String>(&db, "id").unwrap(), id);
    }
}
