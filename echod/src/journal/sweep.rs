//! Reading much of the journal for a report. These functions block: see [`Feed::off_thread`].

use std::panic::resume_unwind;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use anyhow::Result;
use echo_common::Time;
use echo_proto::EventType;

use super::feed::CONNECTIONS;
use super::read::each_row;
use super::{Feed, StoredEvent, damage, is_corruption};
use crate::locked;

/// What is picked from this many events stays in the processor's cache until its turn comes.
const SLICE_ROWS: usize = 1024;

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

    /// What `read` makes of one event, if that is still there.
    pub(crate) fn read_one<T>(&self, seq: u64, read: impl Fn(&[u8]) -> Option<T>) -> Option<T> {
        let db = self.db();
        let mut query = db.prepare_cached("SELECT json FROM events WHERE seq = ?").ok()?;
        query.query_one([seq], |row| Ok(read(row.get_ref(0)?.as_bytes()?))).ok()?
    }

    /// Passes every event after `cursor` through `pick`, on a thread for each connection, and hands
    /// what that returns to `take`, in order.
    ///
    /// The threads take turns at `take`. Sending their results to a third would cost more than
    /// parsing them, in memory that one thread allocates and another frees.
    pub(crate) fn sweep<T>(
        &self,
        cursor: u64,
        pick: impl Fn(&StoredEvent) -> Option<T> + Sync,
        take: impl FnMut(T) + Send,
    ) -> Result<()> {
        let end = self.head();
        let starts = (cursor.max(self.pruned())..end).step_by(SLICE_ROWS);
        let take = Mutex::new(take);
        let read = |number: usize, turn: Receiver<()>, next_turn: Sender<()>| {
            let mut picked = Vec::new();
            for after in starts.clone().skip(number).step_by(CONNECTIONS) {
                let last = end.min(after + SLICE_ROWS as u64);
                self.each_between(after, last, None, |event| picked.extend(pick(event)))?;
                // With no turn to come, the other thread has failed, and says why.
                let Ok(()) = turn.recv() else { break };
                picked.drain(..).for_each(&mut *locked(&take));
                let _ = next_turn.send(());
            }
            Ok(())
        };
        let [(to_first, first), (to_second, second)] = [(); CONNECTIONS].map(|()| mpsc::channel());
        to_first.send(())?;
        thread::scope(|scope| {
            let other = thread::Builder::new().spawn_scoped(scope, || read(1, second, to_first))?;
            let own = read(0, first, to_second);
            own.and(other.join().unwrap_or_else(|panic| resume_unwind(panic)))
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
            let read = each_row(&db, cursor, end, session_id, "ASC", |row| {
                let event = row.event()?;
                visit(&event);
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
