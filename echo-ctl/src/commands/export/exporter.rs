//! The loop: read events, send the spans that they end, and only then save how far reading came.

use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use anyhow::Result;
use echo_common::Time;
use echo_proto::EventType;

use super::backend::Backend;
use super::health::Health;
use super::reader::{Update, Updates};
use super::requests::{self, MAX_SPANS, Resource};
use super::state::{State, StateFile};
use super::traces::Span;
use crate::render::note;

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

impl Exporter {
    pub(super) fn run(mut self, updates: &Updates) -> Result<()> {
        self.file.save(&self.state)?;
        self.health.well();
        let mut ended = Vec::new();
        let mut commit_at: Option<Instant> = None;
        let mut is_caught_up = false;
        loop {
            let traces = &mut self.state.traces;
            let until_commit = commit_at.map(|at| at.saturating_duration_since(Instant::now()));
            let until_release = traces.until_release(Time::now()).filter(|_| is_caught_up);
            let update = match until_commit.into_iter().chain(until_release).min() {
                Some(wait) => updates.recv_timeout(wait.max(SILENCE)),
                None => updates.recv().map_err(RecvTimeoutError::from),
            };
            let mut has_read = false;
            match update {
                Ok(update) => match update? {
                    Update::Event(event, cursor) => {
                        if event.kind == EventType::Gap {
                            let cause = event.message.as_ref().unwrap_or(&event.summary);
                            note(format_args!("the traces have a gap: {cause}"));
                        }
                        ended.extend(traces.apply(
                            &cursor.journal,
                            &event,
                            self.content,
                            Time::now(),
                        ));
                        self.state.cursor = cursor;
                        has_read = true;
                    }
                    Update::CaughtUp => is_caught_up = true,
                    Update::Disconnected => {
                        note("lost the connection to echod; waiting to reconnect");
                        is_caught_up = false;
                    }
                },
                Err(RecvTimeoutError::Timeout) if is_caught_up => {
                    ended.extend(traces.release(Time::now()));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    ended.extend(traces.release_all());
                    return self.commit(ended);
                }
            }
            if ended.len() >= MAX_SPANS || commit_at.is_some_and(|at| at <= Instant::now()) {
                self.commit(std::mem::take(&mut ended))?;
                commit_at = None;
            } else if has_read || !ended.is_empty() {
                commit_at.get_or_insert_with(|| Instant::now() + BATCH_DELAY);
            }
        }
    }

    fn commit(&mut self, spans: Vec<Span>) -> Result<()> {
        for request in requests::pack(spans, &self.resource, self.content) {
            self.backend.deliver(&request, &mut self.health)?;
        }
        self.file.save(&self.state)
    }
}
