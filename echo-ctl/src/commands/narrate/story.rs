//! Each session's events, gathered into reports. It is handed the clock.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use echo_proto::{Event, EventType, StopReason};

use super::queue::{Item, Queue};
use crate::narration::{Message, Report, Topic, Work};

/// A burst is over after this long without an event.
const QUIET: Duration = Duration::from_secs(2);
/// Progress is told after this long at the latest, and no more often.
const PACE: Duration = Duration::from_secs(7);
/// A session that has been silent for this long starts afresh.
const FORGET_AFTER: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(super) struct Story {
    sessions: HashMap<String, Session>,
}

/// An event, with what is known about it.
pub(super) struct News<'a> {
    pub(super) event: &'a Event,
    pub(super) name: String,
    /// When it happened. `None` for a stored event.
    pub(super) at: Option<Instant>,
}

#[derive(Default)]
struct Session {
    name: String,
    at: Option<Instant>,
    /// What has not been told yet, and when the first and the last of that arrived.
    work: Work,
    message: Option<Report>,
    gathered: Option<(Instant, Instant)>,
    told_at: Option<Instant>,
    active_at: Option<Instant>,
    /// The rest is about this turn, and keeps anything from being said twice.
    told_message: Option<Message>,
    told_looking: bool,
    told_error: bool,
    told_request: Option<String>,
}

impl Story {
    pub(super) fn add(&mut self, news: News, now: Instant, queue: &mut Queue) {
        let News { event, name, at } = news;
        let key = event.session_key().unwrap_or_default().into_owned();
        let session = self.sessions.entry(key.clone()).or_default();
        session.name = name;
        session.active_at = Some(now);
        match event.kind {
            EventType::PromptSubmitted => {
                session.flush(&key, now, queue);
                *session = Session::default();
            }
            EventType::ToolExecuted => session.add_call(event, at, now),
            // A subagent speaks to its parent.
            EventType::AgentMessage if event.agent_id.is_some() => {}
            EventType::AgentMessage => session.add_message(&key, event, at, now, queue),
            _ => session.add_ending(&key, event, at, now, queue),
        }
    }

    /// The command that a block has asked about need not be told again when it has run.
    pub(super) fn note_request(&mut self, block: &Event, now: Instant) {
        let key = block.session_key().unwrap_or_default().into_owned();
        let session = self.sessions.entry(key).or_default();
        session.told_request.clone_from(&block.target);
        session.active_at = Some(now);
    }

    pub(super) fn next_due(&self) -> Option<Instant> {
        self.sessions.values().filter_map(Session::due).min()
    }

    /// Queues what has been gathered for long enough, or else all of it.
    pub(super) fn flush(&mut self, is_all: bool, now: Instant, queue: &mut Queue) {
        let is_due = |it: &Session| it.due().is_some_and(|due| is_all || due <= now);
        let mut due = Vec::from_iter(self.sessions.iter_mut().filter(|(_, it)| is_due(it)));
        due.sort_by_key(|(_, session)| session.gathered);
        due.into_iter().for_each(|(key, session)| session.flush(key, now, queue));
        let is_forgotten = |it: &Session| it.active_at.is_none_or(|at| at + FORGET_AFTER < now);
        self.sessions.retain(|_, it| it.gathered.is_some() || !is_forgotten(it));
    }
}

impl Session {
    fn add_call(&mut self, call: &Event, at: Option<Instant>, now: Instant) {
        let was_asked =
            self.told_request.take_if(|it| Some(&*it) == call.target.as_ref()).is_some();
        if !(was_asked && Work::only_confirms(call)) {
            self.work.add(call);
            self.gather(at, now);
        }
    }

    /// The newest takes the place of one that is untold, unless that warns or asks.
    fn add_message(
        &mut self,
        key: &str,
        event: &Event,
        at: Option<Instant>,
        now: Instant,
        queue: &mut Queue,
    ) {
        let Some(report) = Report::of(event).filter(|it| it.message != self.told_message) else {
            return;
        };
        if self.message.as_ref().is_some_and(|untold| untold.topic != Topic::Progress) {
            self.flush(key, now, queue);
        }
        self.message = Some(report);
        self.gather(at, now);
    }

    /// A turn's last words come twice: as a message, and with its end, in either order.
    fn add_ending(
        &mut self,
        key: &str,
        event: &Event,
        at: Option<Instant>,
        now: Instant,
        queue: &mut Queue,
    ) {
        let mut report = Report::of(event);
        if let Some(ending) = report.as_mut().filter(|it| it.message.is_some()) {
            let untold = self
                .message
                .take_if(|it| it.topic == Topic::Progress || it.message == ending.message);
            if let Some(words) =
                untold.and_then(|it| it.message).filter(|_| event.message.is_none())
            {
                *ending = ending.clone().with(words);
            }
        }
        self.flush(key, now, queue);
        let is_error = event.stop_reason == Some(StopReason::Error);
        if event.kind == EventType::AgentStopped && is_error && self.told_error {
            return;
        }
        let Some(mut report) = report else { return };
        self.told_error = report.topic == Topic::Error && event.agent_id.is_none();
        if report.message.is_some() && report.message == self.told_message {
            (report.topic, report.message) = (Topic::Finished, None);
        }
        self.at = at;
        self.tell(key, report, now, queue);
    }

    fn gather(&mut self, at: Option<Instant>, now: Instant) {
        self.at = at;
        self.told_error = false;
        self.gathered = Some((self.gathered.map_or(now, |(first, _)| first), now));
    }

    fn due(&self) -> Option<Instant> {
        let (first, last) = self.gathered?;
        let over = (last + QUIET).min(first + PACE);
        Some(self.told_at.map_or(over, |told| over.max(told + PACE)))
    }

    fn flush(&mut self, key: &str, now: Instant, queue: &mut Queue) {
        self.gathered = None;
        let work = std::mem::take(&mut self.work);
        if let Some(report) = work.report() {
            let is_more_looking = self.told_looking && work.only_looks();
            self.told_looking = work.only_looks();
            if !is_more_looking {
                self.tell(key, report, now, queue);
            }
        }
        if let Some(message) = self.message.take() {
            self.tell(key, message, now, queue);
        }
    }

    fn tell(&mut self, key: &str, report: Report, now: Instant, queue: &mut Queue) {
        self.told_at = Some(now);
        self.told_message = report.message.clone().or(self.told_message.take());
        let (session, name) = (key.to_owned(), self.name.clone());
        queue.push(Item { session, name, report, at: self.at, block_id: None });
    }
}
