//! Reading much of the journal for a report. These functions block: see [`Feed::off_thread`].

use std::sync::mpsc;
use std::thread;

use anyhow::Result;
use echo_common::Time;
use echo_proto::EventType;

use super::feed::CONNECTIONS;
use super::read::{PAGE_ROWS, each_row};
use super::{Feed, StoredEvent, damage, is_corruption};

impl Feed {
    /// Shows `visit` one session's events after `cursor`.
    pub(crate) fn each_of_session(
        &self,
        id: &str,
        cursor: u64,
        visit: impl FnMut(&StoredEvent),
    ) -> Result<()> {
        self.each_between(cursor, self.head(), Some(id), visit)
    }

    /// Passes every event after `cursor` through `pick`, on a thread for each connection, and hands
    /// what that returns to `take`, in order.
    pub(crate) fn sweep<T: Send>(
        &self,
        cursor: u64,
        pick: impl Fn(&StoredEvent) -> Option<T> + Sync,
        mut take: impl FnMut(T),
    ) -> Result<()> {
        let end = self.head();
        let starts = (cursor.max(self.pruned())..end).step_by(PAGE_ROWS);
        let read_slice = |after: u64| {
            let mut picked = Vec::new();
            let last = end.min(after + PAGE_ROWS as u64);
            self.each_between(after, last, None, |event| picked.extend(pick(event)))
                .map(|()| picked)
        };
        thread::scope(|scope| {
            let mut readers = Vec::new();
            for number in 0..CONNECTIONS {
                let (sender, slices) = mpsc::sync_channel(1);
                let mut own = starts.clone().skip(number).step_by(CONNECTIONS).map(&read_slice);
                thread::Builder::new()
                    .spawn_scoped(scope, move || own.all(|it| sender.send(it).is_ok()))?;
                readers.push(slices);
            }
            let mut slices = readers.iter().cycle().map_while(|slices| slices.recv().ok());
            slices.try_for_each(|slice| slice.map(|picked| picked.into_iter().for_each(&mut take)))
        })
    }

    /// Each stretch of damaged events is shown as a `gap` with no JSON.
    fn each_between(
        &self,
        mut cursor: u64,
        end: u64,
        session_id: Option<&str>,
        mut visit: impl FnMut(&StoredEvent),
    ) -> Result<()> {
        let db = self.db();
        while cursor < end {
            let read = each_row(&db, cursor, end, session_id, "ASC", |event| {
                visit(event);
                cursor = event.seq;
                Ok(true)
            });
            if !read.as_ref().is_err_and(is_corruption) {
                return read;
            }
            let Some(stretch) = damage::read_up_to_damage(&db, cursor, end, |_| Ok(()))? else {
                return read;
            };
            cursor = *stretch.end();
            let (kind, timestamp) = (EventType::Gap, Time::now());
            visit(&StoredEvent { seq: cursor, kind, timestamp, session_id: None, json: &[] });
        }
        Ok(())
    }
}
