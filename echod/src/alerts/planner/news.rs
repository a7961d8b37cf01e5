//! Errors and finished turns: told once, and only while they are fresh.

use std::collections::HashMap;

use echo_proto::{Event, EventType, SessionState, SessionStatus, Source, StopReason};

use super::SETTLE;
use crate::alerts::signal::Subject;
use crate::config::Occasion;

/// After this many seconds without a word from the user, they have probably looked away.
const LONG_TURN: f64 = 30.0;

/// A block that ends sooner was answered by one of the user's hooks, and says nothing of them.
const HUMAN_REACTION_MS: u64 = 1000;

/// What is this many seconds old when it is read is history.
const STALE: f64 = 60.0;

/// A session that keeps failing by itself is reported once in this many seconds.
const ERROR_PAUSE: f64 = 30.0;

pub(super) struct News {
    on: Vec<Occasion>,
    started_at: f64,
    /// By session.
    turns: HashMap<String, Turn>,
    /// By session: the latest thing to tell, and when.
    pending: HashMap<String, (f64, Subject)>,
}

/// The time since the user was last heard of.
struct Turn {
    began_by_its_clock: f64,
    began_by_ours: f64,
    error_due: Option<f64>,
}

impl Turn {
    fn new(timestamp: f64, now: f64) -> Self {
        Self { began_by_its_clock: timestamp, began_by_ours: now, error_due: None }
    }

    fn is_long(&self, end: &Event, now: f64) -> bool {
        (end.timestamp - self.began_by_its_clock).max(now - self.began_by_ours) >= LONG_TURN
    }
}

impl News {
    pub(super) fn new(on: &[Occasion], started_at: f64) -> Self {
        Self { on: on.into(), started_at, turns: HashMap::new(), pending: HashMap::new() }
    }

    pub(super) fn meet(&mut self, sessions: &[SessionStatus], now: f64) {
        for session in sessions.iter().filter(|session| session.state != SessionState::Idle) {
            self.turns.insert(session.session_id.clone(), Turn::new(session.since, now));
        }
    }

    pub(super) fn observe(&mut self, event: Event, now: f64) {
        let Some(session) = event.session_id.clone() else { return };
        let turn = Turn::new(event.timestamp, now);
        match event.kind {
            EventType::PromptSubmitted => {
                self.pending.remove(&session);
                self.turns.insert(session, turn);
            }
            EventType::AgentUnblocked if event.waited_ms >= Some(HUMAN_REACTION_MS) => {
                self.turns.insert(session, turn);
            }
            // Not every turn begins with a prompt.
            EventType::SessionStart | EventType::ToolStarted => {
                self.turns.entry(session).or_insert(turn);
            }
            EventType::AgentError if event.severity.as_deref() != Some("warning") => {
                self.failed(session, event, now);
            }
            EventType::AgentStopped => self.stopped(session, event, now),
            EventType::SessionEnd => drop(self.turns.remove(&session)),
            _ => {}
        }
    }

    /// Notes the panes now, since a session may be gone by the time that its news is due.
    pub(super) fn locate(&mut self, sessions: &[SessionStatus]) {
        for session in sessions {
            if let Some((_, subject)) = self.pending.get_mut(&session.session_id) {
                subject.pane.clone_from(&session.tmux);
            }
        }
    }

    pub(super) fn dues(&self) -> impl Iterator<Item = f64> {
        self.pending.values().map(|(due, _)| *due)
    }

    pub(super) fn take_due(&mut self, now: f64) -> Vec<Subject> {
        let due = self.pending.extract_if(|_, (due, _)| *due <= now);
        let mut subjects: Vec<_> = due.map(|(_, (_, subject))| subject).collect();
        subjects.sort_by_key(|subject| subject.event.seq);
        subjects
    }

    fn failed(&mut self, session: String, event: Event, now: f64) {
        if !self.is_wanted(Occasion::Error, &event, now) {
            return;
        }
        let turn = self.turns.entry(session.clone()).or_insert(Turn::new(event.timestamp, now));
        let due = match turn.error_due {
            Some(due) if due > now => due,
            Some(told) => (told + ERROR_PAUSE).max(now + SETTLE),
            None => now + SETTLE,
        };
        turn.error_due = Some(due);
        self.pending.insert(session, (due, Subject { event, pane: None }));
    }

    fn stopped(&mut self, session: String, event: Event, now: f64) {
        let turn = self.turns.get(&session);
        match event.stop_reason {
            Some(StopReason::Interrupted) => {}
            // The error itself says more, if it has just been told.
            Some(StopReason::Error) => {
                let error_due = turn.and_then(|turn| turn.error_due);
                if error_due.is_none_or(|due| due + ERROR_PAUSE < now) {
                    self.failed(session.clone(), event, now);
                } else if let Some((due, _)) = self.pending.get_mut(&session) {
                    *due = due.min(now + SETTLE);
                }
            }
            // The work goes on, and the stop that ends it is measured from the same beginning.
            _ if event.background_tasks.is_some_and(|running| running > 0) => return,
            _ => {
                let is_long = turn.is_some_and(|turn| turn.is_long(&event, now));
                if is_long && self.is_wanted(Occasion::Finished, &event, now) {
                    let subject = Subject { event, pane: None };
                    self.pending.insert(session.clone(), (now + SETTLE, subject));
                }
            }
        }
        self.turns.remove(&session);
    }

    fn is_wanted(&self, occasion: Occasion, event: &Event, now: f64) -> bool {
        // A protocol agent has no backlog: whatever its clock says, it has only just spoken.
        let is_fresh =
            event.source == Source::Protocol || event.timestamp >= self.started_at.max(now - STALE);
        is_fresh && self.on.contains(&occasion)
    }
}
