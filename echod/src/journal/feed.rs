//! The one read path. Replay and live are the same question: what comes after this cursor?
//!
//! The newest events are answered from memory and the rest from the file, on connections that
//! the writer never waits for.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use echo_common::Time;
use echo_proto::EventType;
use rusqlite::Connection;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::Selection;
use super::read::PAGE_ROWS;
use crate::locked;

const RECENT_BYTES: usize = 1 << 20;

/// A page ends at the first event that takes it past this.
pub(super) const PAGE_BYTES: usize = 96 << 10;

/// With two, a search reads twice as fast, and a status need not wait for a report.
pub(super) const CONNECTIONS: usize = 2;

pub(crate) struct Feed {
    id: String,
    connections: [Mutex<Connection>; CONNECTIONS],
    recent: Mutex<Recent>,
    head: watch::Sender<u64>,
}

#[derive(Debug)]
pub(super) struct Stored {
    pub(super) seq: u64,
    pub(super) kind: EventType,
    pub(super) session_id: Option<String>,
    pub(super) timestamp: Time,
    /// Not a `String`, whose spare capacity could double what `RECENT_BYTES` allows.
    pub(super) json: Box<str>,
}

#[derive(Debug, Default)]
struct Recent {
    /// Every event after `floor`.
    events: VecDeque<Stored>,
    floor: u64,
    bytes: usize,
    pruned: u64,
}

/// An event that has not been parsed, with what the journal keeps beside its JSON.
#[derive(Debug)]
pub(crate) struct StoredEvent<'a> {
    pub(crate) seq: u64,
    pub(crate) kind: EventType,
    /// With `HOST:` in front for another machine's.
    pub(crate) session_id: Option<&'a str>,
    pub(crate) timestamp: Time,
    pub(crate) json: &'a [u8],
}

#[derive(Debug, Default)]
pub(crate) struct Page {
    /// Events were pruned before the reader got to them, up to this one.
    pub(crate) missed_through: Option<u64>,
    /// One event on each line.
    pub(crate) lines: Vec<u8>,
    /// These come after the lines, and cannot be read.
    pub(crate) damaged: Option<RangeInclusive<u64>>,
    /// The cursor for the next page.
    pub(crate) next: u64,
}

impl<'a> StoredEvent<'a> {
    /// It comes straight after the `seq`, and has nothing to escape.
    pub(crate) fn host(&self) -> Option<&'a str> {
        let after_seq = &self.json[memchr::memchr(b',', self.json)?..];
        let name = after_seq.strip_prefix(br#","host":""#)?;
        str::from_utf8(&name[..memchr::memchr(b'"', name)?]).ok()
    }
}

impl Stored {
    fn borrowed(&self) -> StoredEvent<'_> {
        let &Self { seq, kind, timestamp, ref session_id, ref json } = self;
        StoredEvent {
            seq,
            kind,
            timestamp,
            session_id: session_id.as_deref(),
            json: json.as_bytes(),
        }
    }
}

impl Page {
    pub(super) fn push(&mut self, json: &[u8]) {
        self.lines.extend_from_slice(json);
        self.lines.push(b'\n');
    }
}

impl Feed {
    pub(super) fn new(
        connections: [Connection; CONNECTIONS],
        id: String,
        pruned: u64,
        head: u64,
    ) -> Self {
        let recent = Mutex::new(Recent { floor: head, pruned, ..Recent::default() });
        Self {
            id,
            connections: connections.map(Mutex::new),
            recent,
            head: watch::Sender::new(head),
        }
    }

    /// Distinguishes this journal from one that took its place.
    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn head(&self) -> u64 {
        *self.head.borrow()
    }

    /// Everything up to this `seq` has been pruned.
    pub(crate) fn pruned(&self) -> u64 {
        locked(&self.recent).pruned
    }

    /// Returns once there is something after `cursor`.
    pub(crate) async fn beyond(&self, cursor: u64) {
        let _ = self.head.subscribe().wait_for(|&head| head > cursor).await;
    }

    /// The next of the selected events after `cursor`, up to `end` at most.
    pub(crate) async fn page(
        self: &Arc<Self>,
        cursor: u64,
        end: u64,
        selection: &Selection,
    ) -> Result<Page> {
        // A search can be slow, and the writer needs the lock on the recent events.
        if selection.search.is_none()
            && let Some(page) = self.recent_page(cursor, end, selection)
        {
            return Ok(page);
        }
        let selection = selection.clone();
        self.off_thread(move |feed| feed.stored_page(cursor, end, &selection)).await
    }

    /// Begins to read the page that a search will probably want after the one at `cursor`. Returns
    /// that page's cursor too.
    pub(crate) fn read_ahead(
        self: &Arc<Self>,
        cursor: u64,
        end: u64,
        selection: &Selection,
    ) -> Option<(u64, JoinHandle<Result<Page>>)> {
        let later = cursor + PAGE_ROWS as u64;
        (selection.search.is_some() && selection.session_id.is_none() && later < end).then(|| {
            let (feed, selection) = (Arc::clone(self), selection.clone());
            (later, tokio::task::spawn_blocking(move || feed.stored_page(later, end, &selection)))
        })
    }

    /// Runs a query where waiting for the disk holds up no other task.
    pub(crate) async fn off_thread<T: Send + 'static>(
        self: &Arc<Self>,
        query: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let feed = Arc::clone(self);
        tokio::task::spawn_blocking(move || query(&feed)).await?
    }

    fn recent_page(&self, cursor: u64, end: u64, selection: &Selection) -> Option<Page> {
        let recent = locked(&self.recent);
        if cursor < recent.floor {
            return None;
        }
        let mut page = Page { next: end, ..Page::default() };
        let first = recent.events.partition_point(|event| event.seq <= cursor);
        for event in recent.events.range(first..).take_while(|event| event.seq <= end) {
            if selection.takes(&event.borrowed()) {
                page.push(event.json.as_bytes());
            }
            if page.lines.len() >= PAGE_BYTES {
                page.next = event.seq;
                break;
            }
        }
        Some(page)
    }

    pub(super) fn publish(&self, events: Vec<Stored>) {
        let Some(head) = events.last().map(|event| event.seq) else { return };
        let mut recent = locked(&self.recent);
        recent.bytes += events.iter().map(|event| event.json.len()).sum::<usize>();
        recent.events.extend(events);
        recent.drop_oldest_while(|recent, _| recent.bytes > RECENT_BYTES);
        drop(recent);
        self.head.send_replace(head);
    }

    pub(super) fn forget_through(&self, seq: u64) {
        let mut recent = locked(&self.recent);
        recent.pruned = seq;
        recent.drop_oldest_while(|_, oldest| oldest <= seq);
    }

    pub(super) fn db(&self) -> MutexGuard<'_, Connection> {
        let free = self.connections.iter().find_map(|connection| connection.try_lock().ok());
        free.unwrap_or_else(|| locked(&self.connections[0]))
    }
}

impl Recent {
    fn drop_oldest_while(&mut self, condition: impl Fn(&Self, u64) -> bool) {
        while self.events.front().is_some_and(|oldest| condition(self, oldest.seq))
            && let Some(oldest) = self.events.pop_front()
        {
            self.floor = oldest.seq;
            self.bytes -= oldest.json.len();
        }
    }
}
