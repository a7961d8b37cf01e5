//! Reading past a damaged stretch of events.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use rusqlite::{Connection, Row, params};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{corruption, is_corruption};

/// The search for a stretch's end strides ahead by this fraction of the way that it has come.
const STRIDE_DIVISOR: u64 = 1024;

/// An event's JSON, checked: SQLite does not notice damage within a long value.
pub(super) fn checked_json(seq: u64, json: &str) -> Result<&str> {
    let mut parser = serde_json::Deserializer::from_str(json);
    let is_whole = IgnoredAny::deserialize(&mut parser).is_ok() && parser.end().is_ok();
    let stated = json.strip_prefix(r#"{"seq":"#).and_then(|rest| rest.split_once(','));
    ensure!(is_whole && stated.is_some_and(|(number, _)| number.parse() == Ok(seq)), corruption());
    Ok(json)
}

/// Shows `visit` the events after `cursor` until it meets damage, and returns what that covers.
pub(super) fn read_up_to_damage(
    db: &Connection,
    mut cursor: u64,
    end: u64,
    mut visit: impl FnMut(&Row) -> Result<()>,
) -> Result<Option<RangeInclusive<u64>>> {
    let is_sound = cursor >= end
        || read(db, cursor + 1..=end, "ASC", |seq, row| {
            cursor = seq;
            visit(row).map(|()| true)
        })?;
    if is_sound {
        return Ok(None);
    }
    let first = cursor + 1;
    let mut beyond = cursor + 2;
    while beyond <= end && !read(db, beyond..=end, "ASC", |_, _| Ok(false))? {
        beyond += 1 + (beyond - first) / STRIDE_DIVISOR;
    }
    // The last stride may have passed over sound events.
    read(db, first + 1..=end.min(beyond - 1), "DESC", |seq, _| {
        beyond = seq;
        Ok(true)
    })?;
    Ok(Some(first..=end.min(beyond - 1)))
}

/// Reads until `visit` says to stop. Returns false if damage stopped it first.
fn read(
    db: &Connection,
    range: RangeInclusive<u64>,
    order: &str,
    mut visit: impl FnMut(u64, &Row) -> Result<bool>,
) -> Result<bool> {
    let sql = format!("SELECT * FROM events WHERE seq BETWEEN ? AND ? ORDER BY seq {order}");
    let mut attempt = || {
        let mut query = db.prepare_cached(&sql)?;
        let mut rows = query.query(params![range.start(), range.end()])?;
        while let Some(row) = rows.next()? {
            let (seq, _, _, _, _, json): (u64, String, Option<String>, f64, f64, String) =
                row.try_into()?;
            ensure!(range.contains(&seq), corruption());
            checked_json(seq, &json)?;
            if !visit(seq, row)? {
                break;
            }
        }
        Ok(())
    };
    match attempt() {
        Err(error) if is_corruption(&error) => Ok(false),
        result => result.map(|()| true),
    }
}

pub(crate) fn describe(stretch: &RangeInclusive<u64>) -> String {
    match (stretch.start(), stretch.end()) {
        (first, last) if first == last => format!("Event {first} is damaged, and cannot be read"),
        (first, last) => format!("Events {first} to {last} are damaged, and cannot be read"),
    }
}
