//! The loop: read events, send the spans that they end, and only then save how far reading came.

use std::mem;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use anyhow::Result;
use echo_common::Time;
use echo_proto::{Cursor, Event, EventType};

use super::backend::Backend;
use super::reader::{Update, Updates};
use super::requests::{self, MAX_SPANS, Resource};
use super::state::State;
use super::traces::Span;
use crate::render::note;
use crate::state_file::StateFile;
use crate::supervised::Health;

/// How long spans gather before they are sent together.
const BATCH_DELAY: Duration = Duration::from_millis(500);

/// Only a silence this long shows that no event is on its way. A span that is held for late
/// events must not go merely because a request took long, and those events wait unread.
const SILENCE: Duration = Duration::from_millis(100);

pub(super) struct Exporter {
    pub(super) backend: Backend,
    pub(super) resource: Resource,
    pub(super) content: bool,
    pub(super) health: Health,
    pub(super) file: StateFile,
    pub(super) state: State,
}

/// What has happened since the state was last saved.
#[derive(Default)]
struct Batch {
    spans: Vec<Span>,
    /// Absent while nothing has.
    due: Option<Instant>,
}

impl Exporter {
    /// Returns how many spans it has offered to the back end, once the updates have ended.
    pub(super) fn run(mut self, updates: &Updates) -> Result<u64> {
        self.file.save_and_sync(&self.state)?;
        self.health.well();
        let mut offered = 0;
        let mut batch = Batch::default();
        let mut is_caught_up = false;
        loop {
            let release = self.state.traces.until_release(Time::now()).filter(|_| is_caught_up);
            let received = match batch.time_left().into_iter().chain(release).min() {
                Some(wait) => updates.recv_timeout(wait.max(SILENCE)),
                None => updates.recv().map_err(RecvTimeoutError::from),
            };
            match received {
                Ok(Update::Event(event, cursor)) => batch.add(self.apply(&event, cursor)),
                Ok(Update::CaughtUp) => is_caught_up = true,
                Ok(Update::Disconnected) => {
                    note("lost the connection to echod; waiting to reconnect");
                    is_caught_up = false;
                }
                Ok(Update::Failed(error)) => return Err(error.into()),
                Err(RecvTimeoutError::Timeout) if is_caught_up => {
                    batch.add(self.state.traces.release(Time::now()));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    batch.add(self.state.traces.release_all());
                    return Ok(offered + self.commit(batch)?);
                }
            }
            if batch.spans.len() >= MAX_SPANS || batch.time_left() == Some(Duration::ZERO) {
                offered += self.commit(mem::take(&mut batch))?;
            }
        }
    }

    fn apply(&mut self, event: &Event, cursor: Cursor) -> Vec<Span> {
        if event.kind == EventType::Gap {
            let cause = event.message.as_ref().unwrap_or(&event.summary);
            note(format_args!("the traces have a gap: {cause}"));
        }
        let ended = self.state.traces.apply(&cursor.journal, event, self.content, Time::now());
        self.state.cursor = cursor;
        ended
    }

    fn commit(&mut self, batch: Batch) -> Result<u64> {
        let count = batch.spans.len() as u64;
        for request in requests::pack(batch.spans, &self.resource, self.content) {
            self.backend.deliver(&request, &mut self.health)?;
        }
        self.file.save_and_sync(&self.state).map(|()| count)
    }
}

impl Batch {
    /// It becomes due even with no span. A cursor left behind events that are later pruned would
    /// report them as a gap.
    fn add(&mut self, spans: Vec<Span>) {
        self.spans.extend(spans);
        self.due.get_or_insert_with(|| Instant::now() + BATCH_DELAY);
    }

    fn time_left(&self) -> Option<Duration> {
        self.due.map(|due| due.saturating_duration_since(Instant::now()))
    }
}
