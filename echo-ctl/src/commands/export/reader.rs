//! Reads the journal on a thread of its own, so that the exporter can also wait for a time.

use std::sync::mpsc::{self, Receiver};
use std::thread;

use anyhow::Result;
use echo_proto::{Client, Cursor, Error, Event, EventType, Filter, Subscription};

use super::state::State;
use super::traces::Traces;

/// How many events are read ahead. The rest wait in the journal, as all do during an outage.
const READ_AHEAD: usize = 64;

pub(super) enum Update {
    Event(Box<Event>, Cursor),
    CaughtUp,
    Disconnected,
    Failed(Error),
}

/// It ends after the stored events, unless it follows.
pub(super) type Updates = Receiver<Update>;

/// Reads on from a saved state, or else makes one that begins at the oldest stored event.
pub(super) fn start(
    client: &Client,
    saved: Option<State>,
    follows: bool,
) -> Result<(State, Updates)> {
    let mut filter = Filter::new();
    filter.no_follow = !follows;
    match &saved {
        Some(state) => filter = filter.resume(state.cursor.clone()),
        // A cursor of 0 would report what was pruned long ago as a gap.
        None => filter.last = Some(u64::MAX),
    }
    let mut subscription = client.subscribe(filter)?;
    let state = saved.unwrap_or_else(|| State {
        cursor: subscription.cursor().clone(),
        traces: Traces::default(),
    });

    let (sender, updates) = mpsc::sync_channel(READ_AHEAD);
    thread::spawn(move || {
        while let Some(update) = next(&mut subscription).transpose()
            && sender.send(update.unwrap_or_else(Update::Failed)).is_ok()
        {}
    });
    Ok((state, updates))
}

fn next(subscription: &mut Subscription) -> Result<Option<Update>, Error> {
    while let Some(update) = subscription.next_update()? {
        return Ok(Some(match update {
            echo_proto::Update::Event(json) => {
                let parsed = serde_json::from_str(json);
                let cursor = subscription.cursor().clone();
                Update::Event(Box::new(parsed.unwrap_or_else(|_| unreadable(cursor.seq))), cursor)
            }
            echo_proto::Update::CaughtUp => Update::CaughtUp,
            echo_proto::Update::Disconnected => Update::Disconnected,
            _ => continue,
        }));
    }
    Ok(None)
}

/// An error would stop every later run at the same event.
fn unreadable(seq: u64) -> Event {
    let mut gap = Event::default();
    gap.seq = seq;
    gap.kind = EventType::Gap;
    gap.message = Some(format!("Event {seq} could not be read"));
    gap.lost = Some(1);
    gap
}
