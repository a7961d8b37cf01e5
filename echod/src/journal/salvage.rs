//! A journal that is too damaged to write to is copied, as far as it can be read, into a new one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use echo_common::Time;
use echo_proto::Home;
use rusqlite::types::Value;
use rusqlite::{Connection, Row, params_from_iter};

use super::{Loss, checkpoint, damage, schema};

/// Each table but the events, with its key.
const TABLES: [[&str; 2]; 5] = [
    ["notes", "name"],
    ["sessions", "rowid"],
    ["parts", "id"],
    ["seen", "key"],
    ["positions", "file"],
];

/// Moves the damaged journal out of the way, where it is never deleted, and puts the copy in its place.
pub(crate) fn salvage(home: &Home) -> Result<Loss> {
    let path = super::path(home);
    let new_path = path.with_added_extension("new");
    let aside = path.with_added_extension(format!("corrupt-{:.0}", Time::now().unix() * 1000.0));
    discard(&new_path);
    let copied = copy(&path, &new_path).inspect_err(|error| {
        tracing::warn!("cannot copy the corrupt journal: {error:#}");
        discard(&new_path);
    });
    for (from, to) in files(&path).into_iter().zip(files(&aside)).filter(|(from, _)| from.exists())
    {
        fs::rename(from, to)
            .with_context(|| format!("cannot set the corrupt journal {} aside", path.display()))?;
    }
    let outcome = match copied {
        Ok(lost) => {
            fs::rename(&new_path, &path)?;
            discard(&new_path);
            format!("so what could be read was copied into a new one. {lost}")
        }
        Err(_) => "so a new one was begun".into(),
    };
    let message = format!("The journal was corrupt, {outcome}. The old one is {}", aside.display());
    Ok(Loss(message))
}

fn files(journal: &Path) -> [PathBuf; 3] {
    ["-wal", "-shm", ""].map(|suffix| {
        let mut name = journal.as_os_str().to_owned();
        name.push(suffix);
        name.into()
    })
}

fn discard(journal: &Path) {
    files(journal).into_iter().for_each(|file| drop(fs::remove_file(file)));
}

/// Returns a sentence on what was left behind.
fn copy(from: &Path, to: &Path) -> Result<String> {
    let old = schema::connect(from)?;
    let mut new = schema::open(to)?;
    // Lets a file that has lost its end be read.
    old.execute_batch("PRAGMA writable_schema = ON")?;
    old.prepare("SELECT seq FROM events")?;
    let copy = new.transaction()?;
    let mut lost = Vec::new();
    for [table, key] in TABLES {
        // From both ends, up to the damage. An older journal lacks some of the tables.
        let sql = |order| format!("SELECT * FROM {table} ORDER BY {key} {order}");
        let copy_rows = |order| copy_rows(&old, &sql(order), &copy, table);
        if old.table_exists(None, table)? && !copy_rows("ASC")? && !copy_rows("DESC")? {
            lost.push(format!("Part of the table `{table}` is lost"));
        }
    }
    let mut cursor = super::Pruned::read(&copy)?.seq;
    let end = i64::MAX.cast_unsigned() / 2;
    while let Some(stretch) =
        damage::read_up_to_damage(&old, cursor, end, |row| insert(&copy, "events", row))?
    {
        lost.push(match stretch.end() {
            last if *last == end => format!("Events from {} on are lost", stretch.start()),
            _ => damage::describe(&stretch),
        });
        cursor = *stretch.end();
    }
    copy.commit()?;
    checkpoint::checkpoint(&new, "TRUNCATE")?;
    Ok(match &lost[..] {
        [] => "No event is lost".into(),
        [few @ .., _] if few.len() < 4 => lost.join(". "),
        many => format!("{}. So are {} more stretches", many[..4].join(". "), many.len() - 4),
    })
}

/// Returns whether it got to the end.
fn copy_rows(old: &Connection, sql: &str, new: &Connection, table: &str) -> Result<bool> {
    let mut query = old.prepare(sql)?;
    let mut rows = query.query([])?;
    loop {
        match rows.next() {
            Ok(Some(row)) => insert(new, table, row)?,
            ended => return Ok(ended.is_ok()),
        }
    }
}

/// Passes over a row that holds what no row can.
fn insert(db: &Connection, table: &str, row: &Row) -> Result<()> {
    let names = Vec::from_iter(row.as_ref().column_names());
    let values = (0..names.len()).map(|column| match row.get_ref(column).ok()? {
        rusqlite::types::ValueRef::Text(text) => {
            Some(Value::Text(str::from_utf8(text).ok()?.into()))
        }
        _ => row.get(column).ok(),
    });
    let Some(values) = values.collect::<Option<Vec<_>>>() else { return Ok(()) };
    let placeholders = vec!["?"; names.len()].join(", ");
    let names = names.join(", ");
    let action = if table == "notes" { "REPLACE" } else { "IGNORE" };
    let sql = format!("INSERT OR {action} INTO {table} ({names}) VALUES ({placeholders})");
    db.prepare_cached(&sql)?.execute(params_from_iter(values))?;
    Ok(())
}
