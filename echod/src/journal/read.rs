//! Queries on the readers' connections. They block: see [`Feed::off_thread`].

use std::collections::HashMap;

use anyhow::Result;
use echo_common::Time;
use echo_proto::EventType;
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde::de::value::{Error as ValueError, StrDeserializer};

use super::feed::PAGE_BYTES;
use super::{
    Feed, Page, Position, Pruned, Selection, StoredEvent, UNBROKEN_FROM, corruption, damage,
    is_corruption,
};

/// A page ends after looking at this many events, so that other readers get their turn. With far
/// fewer, a search's two threads spend a quarter of their time waiting to be woken.
pub(super) const PAGE_ROWS: usize = 1 << 15;

impl Feed {
    pub(super) fn stored_page(&self, cursor: u64, end: u64, selection: &Selection) -> Result<Page> {
        let mut db = self.db();
        // One snapshot, so that nothing is pruned between the two looks.
        let snapshot = db.transaction()?;
        let pruned = Pruned::read(&snapshot)?.seq;
        let mut page = Page {
            missed_through: (cursor < pruned).then_some(pruned),
            next: end.max(pruned),
            ..Page::default()
        };
        let mut looked_at = 0;
        let mut reached = cursor.max(pruned);
        let scanned = scan(&snapshot, cursor, end, selection, "ASC", |seq, json| {
            json.into_iter().for_each(|json| page.push(json));
            looked_at += 1;
            reached = seq;
            let is_full = page.lines.len() >= PAGE_BYTES || looked_at == PAGE_ROWS;
            page.next = if is_full { seq } else { page.next };
            !is_full
        });
        if scanned.as_ref().is_err_and(is_corruption)
            && let Some(stretch) = damage::read_up_to_damage(&snapshot, reached, end, |_| Ok(()))?
        {
            page.next = *stretch.end();
            page.damaged = Some(stretch);
        } else {
            scanned?;
        }
        Ok(page)
    }

    /// The cursor from which just `count` selected events lead up to `end`, if there are that many.
    pub(crate) fn before_last(
        &self,
        count: u64,
        cursor: u64,
        end: u64,
        selection: &Selection,
    ) -> Result<Option<u64>> {
        let mut wanted = count;
        let mut start = end;
        let scanned = scan(&self.db(), cursor, end, selection, "DESC", |seq, json| {
            if wanted > 0 && json.is_some() {
                wanted -= 1;
                start = seq - 1;
            }
            wanted > 0
        });
        match scanned {
            // From just within the damage, so that the reader gets its `gap`.
            Err(error) if is_corruption(&error) => Ok(Some(start.saturating_sub(1).max(cursor))),
            scanned => scanned.map(|()| (wanted == 0).then_some(start)),
        }
    }

    /// The latest cursor that misses nothing which happened at or after `time`.
    pub(crate) fn before_time(&self, time: Time, end: u64) -> Result<u64> {
        let db = self.db();
        if Pruned::read(&db)?.at >= time {
            return Ok(0);
        }
        let sql = "SELECT min(seq) FROM events INDEXED BY events_by_time WHERE timestamp >= ?";
        let first: Option<u64> = db.query_one(sql, [time.unix()], |row| row.get(0))?;
        Ok(first.map_or(end, |first| end.min(first - 1)))
    }

    /// When a session's first event from `seq` on happened.
    pub(crate) fn time_from(&self, id: &str, seq: u64) -> Result<Option<Time>> {
        let db = self.db();
        let sql =
            "SELECT timestamp FROM events WHERE session = ? AND seq >= ? ORDER BY seq LIMIT 1";
        let time = db.prepare_cached(sql)?.query_one(params![id, seq], |row| row.get(0));
        Ok(time.optional()?.map(Time::from_unix))
    }

    /// The last event before `seq` that was stored by `time`, or else the cursor of the oldest.
    pub(crate) fn last_stored_by(&self, time: Time, seq: u64) -> Result<u64> {
        let sql =
            "SELECT seq FROM events WHERE seq < ? AND stored_at <= ? ORDER BY seq DESC LIMIT 1";
        let seq = i64::try_from(seq).unwrap_or(i64::MAX);
        let found = self.db().query_one(sql, params![seq, time.unix()], |row| row.get(0));
        Ok(found.optional()?.unwrap_or_else(|| self.pruned()))
    }

    pub(crate) fn positions(&self) -> Result<HashMap<u64, Position>> {
        let db = self.db();
        let mut query =
            db.prepare("SELECT file, offset, identity, stamp, flags, horizon FROM positions")?;
        let rows = query.query_map([], |row| {
            let bits = |column| row.get(column).map(i64::cast_unsigned);
            Ok((
                bits(0)?,
                Position {
                    offset: row.get(1)?,
                    identity: bits(2)?,
                    stamp: bits(3)?,
                    flags: row.get(4)?,
                    history_end: row.get::<_, Option<f64>>(5)?.map(Time::from_unix),
                },
            ))
        })?;
        Ok(readable(rows)?)
    }

    /// A small value that an earlier commit stored under `name`.
    pub(crate) fn note<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        super::note(&self.db(), name)
    }

    /// Whether every number after `cursor` is, or was, an event's.
    pub(crate) fn is_unbroken_after(&self, cursor: u64) -> Result<bool> {
        Ok(self.note(UNBROKEN_FROM)?.is_none_or(|first: u64| first <= cursor + 1))
    }

    /// When the newest event was stored. `None` also if it is damaged.
    pub(crate) fn last_stored_at(&self) -> Option<Time> {
        let sql = "SELECT stored_at FROM events ORDER BY seq DESC LIMIT 1";
        self.db().query_one(sql, [], |row| row.get(0)).ok().map(Time::from_unix)
    }

    /// When the newest pruned event was stored. Ids from before then are forgotten.
    pub(crate) fn pruned_at(&self) -> Result<Time> {
        Ok(Pruned::read(&self.db())?.at)
    }
}

/// Shows `visit` each event in the range, with its JSON if it is selected, until it says to stop.
fn scan(
    db: &Connection,
    after: u64,
    end: u64,
    selection: &Selection,
    order: &str,
    mut visit: impl FnMut(u64, Option<&[u8]>) -> bool,
) -> Result<()> {
    each_row(db, after, end, selection.session_id.as_deref(), order, |row| {
        let (seq, json) = (row.0.get(0)?, row.json()?);
        let is_taken = selection.may_take(json) && selection.takes(&row.event()?);
        let checked = || damage::checked_json(seq, str::from_utf8(json).map_err(|_| corruption())?);
        Ok(visit(seq, is_taken.then(checked).transpose()?.map(str::as_bytes)))
    })
}

/// Its columns are fetched only when they are asked for, which a search seldom does.
pub(super) struct EventRow<'a>(&'a Row<'a>);

impl<'a> EventRow<'a> {
    fn json(&self) -> Result<&'a [u8]> {
        self.0.get_ref(4)?.as_bytes().map_err(|_| corruption())
    }

    pub(super) fn event(&self) -> Result<StoredEvent<'a>> {
        let text = |column| self.0.get_ref(column)?.as_str_or_null().map_err(|_| corruption());
        let kind = StrDeserializer::<ValueError>::new(text(1)?.ok_or_else(corruption)?);
        Ok(StoredEvent {
            seq: self.0.get(0)?,
            kind: EventType::deserialize(kind)?,
            session_id: text(2)?,
            timestamp: Time::from_unix(self.0.get(3)?),
            json: self.json()?,
        })
    }
}

pub(super) fn each_row(
    db: &Connection,
    after: u64,
    end: u64,
    session_id: Option<&str>,
    order: &str,
    mut visit: impl FnMut(EventRow) -> Result<bool>,
) -> Result<()> {
    // Not `seq > after`, which would look in the page of `after`, and that may be damaged.
    let session = if session_id.is_some() { "AND session = ?3" } else { "AND ?3 IS NULL" };
    let sql = format!(
        "SELECT seq, type, session, timestamp, json FROM events WHERE seq >= ?1 AND seq <= ?2 {session} ORDER BY seq {order}"
    );
    let mut query = db.prepare_cached(&sql)?;
    let mut rows = query.query(params![after + 1, end, session_id])?;
    while let Some(row) = rows.next()? {
        if !visit(EventRow(row))? {
            break;
        }
    }
    Ok(())
}

/// Leaves out the rows that hold a value of the wrong type.
pub(super) fn readable<T, C: FromIterator<T>>(
    rows: impl Iterator<Item = rusqlite::Result<T>>,
) -> rusqlite::Result<C> {
    rows.filter(|row| matches!(row, Ok(_) | Err(rusqlite::Error::SqliteFailure(..)))).collect()
}
