//! A subscriber is a cursor. One that stops reading holds a page or two, and misses nothing
//! without a `gap` for it.

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use echo_common::Time;
use echo_proto::Filter;
use echo_proto::wire::{Bookmark, Reply};
use tokio::net::UnixStream;

use super::outgoing::Outgoing;
use super::{Failure, outgoing, status};
use crate::engine::{self, Content, Engine, Input};
use crate::journal::{self, Feed, Namesakes, Page, Selection};

/// A reader whose filter passes nothing is sent its position after this many events.
const BOOKMARK_EVERY: u64 = 64;

pub(super) async fn serve(
    engine: &Arc<Engine>,
    stream: &UnixStream,
    filter: Filter,
) -> Result<(), Failure> {
    let mut reader = Reader::replay(engine, stream, &filter).await?;
    reader.bookmark(reader.cursor, true).await?;
    if filter.no_follow {
        return Ok(());
    }
    tokio::select! {
        followed = reader.follow() => followed,
        () = outgoing::hangup(stream, Duration::from_mins(1)) => Ok(()),
    }
}

/// The selection for the events up to `head`, and the one for those that follow.
async fn select(
    engine: &Arc<Engine>,
    filter: &Filter,
    head: u64,
) -> Result<(Selection, Selection), Failure> {
    let mut selection = Selection::of(filter)?;
    let Some(name) = filter.session.clone() else { return Ok((selection.clone(), selection)) };
    let mut ids = Vec::new();
    if filter.namesakes {
        let name = name.clone();
        ids = engine.off_thread(move |engine| engine.sessions_sharing(&name)).await?;
    }
    if ids.is_empty() {
        selection.session_id = match status::resolve(engine, &name).await {
            // A reader that resumes may have outlived its session, or all those of its name.
            Err(_) if filter.journal.is_some() => Some(name.clone()).filter(|_| !filter.namesakes),
            resolved => Some(resolved?),
        };
    }
    if selection.session_id.is_some() {
        return Ok((selection.clone(), selection));
    }
    let only = ids.first().filter(|_| ids.len() == 1).cloned();
    let namesakes = Namesakes { name, ids: ids.into_iter().collect(), as_of: head };
    selection.namesakes = Some(namesakes.into());
    Ok((Selection { session_id: only, ..selection.clone() }, selection))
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
        // No journal has as many, and counting them would take as long as reading them.
        Some(count) if count > head => earliest.unwrap_or_else(|| feed.pruned()),
        Some(count) => {
            let earliest = earliest.unwrap_or_else(|| feed.pruned());
            feed.before_last(count, earliest, head, selection)?.unwrap_or(earliest)
        }
        None => earliest.unwrap_or(head),
    })
}

pub(super) struct Reader<'a> {
    engine: &'a Engine,
    pub(super) out: Outgoing<'a>,
    selection: Selection,
    /// The one session that the filter was found to name.
    session_id: Option<String>,
    pub(super) cursor: u64,
    /// The `seq` at which it began.
    pub(super) began_at: u64,
    /// About where the reader believes itself to be.
    pub(super) last_sent: u64,
}

impl<'a> Reader<'a> {
    /// Sends the stored events that `filter` asks for.
    pub(super) async fn replay(
        engine: &'a Arc<Engine>,
        stream: &'a UnixStream,
        filter: &Filter,
    ) -> Result<Self, Failure> {
        let feed = engine.feed();
        let head = feed.head();
        let (selection, later) = select(engine, filter, head).await?;
        let invalid_cursor = invalid_cursor(filter, feed, head);
        let cursor = match &invalid_cursor {
            Some((cursor, _)) => *cursor,
            None => {
                let filter = filter.clone();
                let selection = selection.clone();
                feed.off_thread(move |feed| start(&filter, &selection, feed, head)).await?
            }
        };

        let session_id = later.session_id.clone();
        let mut reader = Self {
            engine,
            out: Outgoing::new(stream),
            selection,
            session_id,
            cursor,
            began_at: cursor,
            last_sent: cursor,
        };
        // Until the reader has the gap, its own cursor stands: a reconnection must not lose the gap.
        reader.bookmark(invalid_cursor.as_ref().and(filter.after).unwrap_or(cursor), false).await?;
        if let Some((seq, message)) = invalid_cursor {
            reader.out.send(&engine::gap(seq, Time::now(), message, None)).await?;
        }
        reader.send_through(head).await?;
        reader.selection = later;
        Ok(reader)
    }

    async fn follow(&mut self) -> Result<(), Failure> {
        loop {
            self.engine.feed().beyond(self.cursor).await;
            self.send_through(self.engine.feed().head()).await?;
            if self.cursor - self.last_sent >= BOOKMARK_EVERY {
                self.bookmark(self.cursor, false).await?;
            }
        }
    }

    pub(super) async fn send_through(&mut self, end: u64) -> Result<(), Failure> {
        let feed = self.engine.feed();
        while self.cursor < end {
            let ahead = feed.read_ahead(self.cursor, end, &self.selection);
            let until = ahead.as_ref().map_or(end, |(cursor, _)| *cursor);
            while self.cursor < until {
                self.send_page(feed.page(self.cursor, until, &self.selection).await?).await?;
            }
            // Pruning or damage may have taken the reader past it.
            if let Some((_, page)) = ahead.filter(|_| self.cursor == until) {
                self.send_page(page.await.map_err(io::Error::from)??).await?;
            }
        }
        Ok(())
    }

    async fn send_page(&mut self, page: Page) -> Result<(), Failure> {
        if let Some(seq) = page.missed_through {
            self.report_pruned(seq).await?;
        }
        self.out.write(&page.lines).await?;
        if let Some(stretch) = &page.damaged {
            self.report_damaged(stretch).await?;
        }
        self.cursor = page.next;
        if !page.lines.is_empty() {
            self.last_sent = page.next;
        }
        tokio::task::coop::consume_budget().await;
        Ok(())
    }

    async fn report_pruned(&mut self, last: u64) -> Result<(), Failure> {
        let cursor = self.cursor;
        let is_count_known = self.selection.takes_everything()
            && self.engine.feed().off_thread(move |feed| feed.is_unbroken_after(cursor)).await?;
        let message = format!("Events {} to {last} were pruned before they were read", cursor + 1);
        let lost = is_count_known.then_some(last - cursor);
        Ok(self.out.send(&engine::gap(last, Time::now(), message, lost)).await?)
    }

    /// To this reader in its place, and to everybody once.
    async fn report_damaged(&mut self, stretch: &RangeInclusive<u64>) -> Result<(), Failure> {
        let message = journal::describe_damage(stretch);
        let last = *stretch.end();
        let loss = Content::Lost { message: message.clone(), count: None };
        let once = Some(format!("damaged through {last}").into_bytes());
        let _ = self.engine.commit(Input { once, ..loss.into() }.into());
        Ok(self.out.send(&engine::gap(last, Time::now(), message, None)).await?)
    }

    pub(super) async fn bookmark(&mut self, seq: u64, caught_up: bool) -> Result<(), Failure> {
        let mut bookmark = Bookmark::default();
        bookmark.seq = seq;
        bookmark.caught_up = caught_up;
        bookmark.session_id.clone_from(&self.session_id);
        bookmark.searches = self.selection.is_search();
        self.last_sent = self.cursor;
        Ok(self.out.send(&Reply::Bookmark(bookmark)).await?)
    }
}
