//! A subscriber is a cursor. One that stops reading holds a single page, and misses nothing
//! without a `gap` for it.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use echo_common::Time;
use echo_proto::Filter;
use echo_proto::wire::{Bookmark, Reply};
use tokio::net::UnixStream;

use super::{Failure, outgoing, send, status};
use crate::engine::{self, Content, Engine, Input};
use crate::journal::{self, Feed, Selection};

/// A reader whose filter passes nothing is sent its position after this many events.
const BOOKMARK_EVERY: u64 = 64;

pub(super) async fn serve(
    engine: &Arc<Engine>,
    stream: &UnixStream,
    filter: Filter,
) -> Result<(), Failure> {
    let session_id = match &filter.session {
        // A reader that resumes names its session exactly, and may have outlived it.
        Some(id) if filter.journal.is_some() => {
            Some(status::resolve(engine, id).await.unwrap_or_else(|_| id.clone()))
        }
        Some(name) => Some(status::resolve(engine, name).await?),
        None => None,
    };
    let since = filter.since.map(Time::from_unix);
    let selection = Selection { session_id, types: filter.types.clone(), since };
    let feed = engine.feed();
    let head = feed.head();
    let invalid_cursor = invalid_cursor(&filter, feed, head);
    let cursor = match &invalid_cursor {
        Some((cursor, _)) => *cursor,
        None => {
            let filter = filter.clone();
            let selection = selection.clone();
            feed.off_thread(move |feed| start(&filter, &selection, feed, head)).await?
        }
    };

    let mut reader = Reader { engine, stream, selection, cursor, last_sent: cursor };
    // Until the reader has the gap, its own cursor stands: a reconnection must not lose the gap.
    reader.bookmark(invalid_cursor.as_ref().and(filter.after).unwrap_or(cursor), false).await?;
    if let Some((seq, message)) = invalid_cursor {
        send(stream, &engine::gap(seq, Time::now(), message, None)).await?;
    }
    reader.send_through(head).await?;
    reader.bookmark(reader.cursor, true).await?;
    if filter.no_follow {
        return Ok(());
    }
    tokio::select! {
        followed = reader.follow() => followed,
        () = outgoing::hangup(stream, Duration::from_mins(1)) => Ok(()),
    }
}

/// For a cursor that means nothing here: where to go on from instead, and why.
fn invalid_cursor(filter: &Filter, feed: &Feed, head: u64) -> Option<(u64, String)> {
    let after = filter.after?;
    if filter.journal.as_ref().is_some_and(|journal| journal != feed.id()) {
        Some((
            feed.pruned(),
            format!("Cursor {after} belongs to another journal. Reading this one from its start"),
        ))
    } else {
        (after > head).then(|| (head, format!("Cursor {after} is in the future: the journal ends at {head}. Reading on from there")))
    }
}

fn start(filter: &Filter, selection: &Selection, feed: &Feed, head: u64) -> anyhow::Result<u64> {
    let by_time = selection.since.map(|since| feed.before_time(since, head)).transpose()?;
    let earliest = filter.after.max(by_time);
    Ok(match filter.last {
        Some(count) => {
            let earliest = earliest.unwrap_or_else(|| feed.pruned());
            feed.before_last(count, earliest, head, selection)?.unwrap_or(earliest)
        }
        None => earliest.unwrap_or(head),
    })
}

struct Reader<'a> {
    engine: &'a Engine,
    stream: &'a UnixStream,
    selection: Selection,
    cursor: u64,
    /// About where the reader believes itself to be.
    last_sent: u64,
}

impl Reader<'_> {
    async fn follow(&mut self) -> Result<(), Failure> {
        loop {
            self.engine.feed().beyond(self.cursor).await;
            self.send_through(self.engine.feed().head()).await?;
            if self.cursor - self.last_sent >= BOOKMARK_EVERY {
                self.bookmark(self.cursor, false).await?;
            }
        }
    }

    async fn send_through(&mut self, end: u64) -> Result<(), Failure> {
        while self.cursor < end {
            let page = self.engine.feed().page(self.cursor, end, &self.selection).await?;
            if let Some(seq) = page.missed_through {
                self.report_pruned(seq).await?;
            }
            outgoing::write_all(self.stream, &page.lines).await?;
            if let Some(stretch) = &page.damaged {
                self.report_damaged(stretch).await?;
            }
            self.cursor = page.next;
            if !page.lines.is_empty() {
                self.last_sent = page.next;
            }
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    async fn report_pruned(&self, last: u64) -> Result<(), Failure> {
        let cursor = self.cursor;
        let is_count_known = self.selection.takes_everything()
            && self.engine.feed().off_thread(move |feed| feed.is_unbroken_after(cursor)).await?;
        let message = format!("Events {} to {last} were pruned before they were read", cursor + 1);
        let lost = is_count_known.then_some(last - cursor);
        Ok(send(self.stream, &engine::gap(last, Time::now(), message, lost)).await?)
    }

    /// To this reader in its place, and to everybody once.
    async fn report_damaged(&self, stretch: &RangeInclusive<u64>) -> Result<(), Failure> {
        let message = journal::describe_damage(stretch);
        let last = *stretch.end();
        let loss = Content::Lost { message: message.clone(), count: None };
        let once = Some(format!("damaged through {last}").into_bytes());
        let _ = self.engine.commit(Input { once, ..loss.into() }.into());
        Ok(send(self.stream, &engine::gap(last, Time::now(), message, None)).await?)
    }

    async fn bookmark(&mut self, seq: u64, caught_up: bool) -> Result<(), Failure> {
        let mut bookmark = Bookmark::default();
        bookmark.seq = seq;
        bookmark.caught_up = caught_up;
        bookmark.session_id.clone_from(&self.selection.session_id);
        self.last_sent = self.cursor;
        Ok(send(self.stream, &Reply::Bookmark(bookmark)).await?)
    }
}
