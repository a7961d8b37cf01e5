//! Errors, crashes and finished turns: told once, and only while they are fresh.

use std::collections::{BTreeMap, HashSet};

use echo_common::config::Occasion;
use echo_proto::{BlockReason, Event, EventType, SessionState, SessionStatus, Source, StopReason};
use serde::{Deserialize, Serialize};

use super::MIN_DELAY;
use crate::alerts::notification::Subject;
use crate::model::wording;

/// After this many seconds without a word from the user, they have probably looked away.
const LONG_TURN: f64 = 30.0;

/// A block that ends sooner was answered by one of the user's hooks, and says nothing of them.
const HUMAN_REACTION_MS: u64 = 1000;

/// What is this many seconds old when it is read is history.
const MAX_AGE: f64 = 60.0;

/// What the last daemon left untold is dropped if it is this many seconds old.
pub(in crate::alerts) const MAX_AGE_AFTER_RESTART: f64 = 3600.0;

/// A session that keeps failing by itself is reported once in this many seconds.
const ERROR_INTERVAL: f64 = 30.0;

/// It is stored as JSON: add fields, never rename.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::alerts) struct OneShots {
    #[serde(skip)]
    on: Vec<Occasion>,
    /// What is older than this happened while no daemon ran.
    started_at: f64,
    /// Events up to this `seq` were stored by an earlier daemon, and when that one started.
    #[serde(skip)]
    inherited: (u64, f64),
    /// By session.
    #[serde(rename = "turns")]
    unattended: BTreeMap<String, Unattended>,
    /// By session: the latest thing to tell, and when.
    pending: BTreeMap<String, (f64, Subject)>,
}

/// The time since the user was last heard of. It runs on across stops until the session is idle.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Unattended {
    #[serde(rename = "began_by_its_clock")]
    began_by_agent_clock: f64,
    #[serde(rename = "began_by_ours")]
    began_by_our_clock: f64,
    error_due: Option<f64>,
    /// The latest stop, and when we heard of it. It is only a hint.
    stop: Option<(Subject, f64)>,
    /// When the main agent first made a call after that.
    resumed_at: Option<f64>,
    /// What the latest message asks, for an agent whose stops do not repeat it.
    question: Option<String>,
    /// How many tasks ran on when the session last fell idle. The end of one is worth telling.
    tasks_left: Option<u64>,
}

impl Unattended {
    fn new(timestamp: f64, now: f64) -> Self {
        Self { began_by_agent_clock: timestamp, began_by_our_clock: now, ..Self::default() }
    }

    fn has_finished(&self) -> bool {
        let is_last = |(stop, _): &(Subject, f64)| stop.event.background_tasks <= Some(0);
        self.resumed_at.is_none() && self.stop.as_ref().is_some_and(is_last)
    }

    fn has_unreported_end(&self) -> bool {
        self.stop.is_some() || self.tasks_left.is_some()
    }

    fn is_worth_reporting(&self, stop: &Event, ended_by_our_clock: f64) -> bool {
        let length = (stop.timestamp - self.began_by_agent_clock)
            .max(ended_by_our_clock - self.began_by_our_clock);
        let is_a_monitors_turn =
            self.tasks_left.is_some_and(|left| stop.background_tasks >= Some(left));
        length >= LONG_TURN && !is_a_monitors_turn || ends_in_question(stop)
    }
}

fn ends_in_question(stop: &Event) -> bool {
    stop.message.as_deref().and_then(wording::closing_question).is_some()
}

impl OneShots {
    /// Carries on from what an earlier daemon left.
    pub(in crate::alerts) fn resume(mut self, on: &[Occasion], head: u64, now: f64) -> Self {
        let oldest = now - MAX_AGE_AFTER_RESTART;
        self.pending.retain(|_, (due, _)| *due >= oldest);
        self.unattended
            .retain(|_, work| work.stop.as_ref().is_none_or(|(_, read_at)| *read_at >= oldest));
        Self {
            on: on.into(),
            started_at: now,
            inherited: (head, self.started_at.max(oldest)),
            ..self
        }
    }

    pub(super) fn track_running(&mut self, sessions: &[SessionStatus], now: f64) {
        for session in sessions.iter().filter(|session| session.state != SessionState::Idle) {
            self.unattended
                .entry(session.session_id.clone())
                .or_insert(Unattended::new(session.since, now));
        }
    }

    pub(super) fn observe(&mut self, event: Event, now: f64) {
        let Some(session) = event.session_id.clone() else { return };
        let work = Unattended::new(event.timestamp, now);
        match event.kind {
            EventType::PromptSubmitted if !event.automated => {
                self.pending.remove(&session);
                self.unattended.insert(session, work);
            }
            // A schedule's prompt is no word from the user, who may be owed the last turn's end.
            EventType::PromptSubmitted
                if !self.unattended.get(&session).is_some_and(Unattended::has_unreported_end) =>
            {
                self.unattended.insert(session, work);
            }
            EventType::AgentUnblocked
                if event.waited_ms >= Some(HUMAN_REACTION_MS)
                    && event.block_reason != Some(BlockReason::IdlePrompt) =>
            {
                self.unattended.insert(session, work);
            }
            // Not every turn begins with a prompt.
            EventType::SessionStart | EventType::ToolStarted => {
                let work = self.unattended.entry(session).or_insert(work);
                if event.agent_id.is_none() {
                    work.question = None;
                    work.resumed_at.get_or_insert(event.timestamp);
                }
            }
            // A transcript's last words can come after their turn is over.
            EventType::AgentMessage
                if event.agent_id.is_none()
                    && (event.source == Source::Protocol
                        || self.unattended.contains_key(&session)) =>
            {
                let question = event.text.as_deref().and_then(wording::closing_question);
                self.unattended.entry(session).or_insert(work).question = question.map(Into::into);
            }
            EventType::AgentError if event.severity.as_deref() != Some("warning") => {
                self.failed(session, event, now);
            }
            EventType::AgentStopped => self.stopped(session, event, now),
            EventType::SessionEnd => {
                if event.stop_reason == Some(StopReason::Error) {
                    self.unattended.remove(&session);
                    self.failed(session.clone(), event, now);
                } else if self.unattended.get(&session).is_some_and(Unattended::has_finished) {
                    self.finish(&session, None, now);
                }
                self.unattended.remove(&session);
            }
            _ => {}
        }
    }

    /// Finishes the turns of the sessions that are idle. Notes their panes now, since a session may
    /// be gone by the time that its news is due.
    pub(super) fn follow(&mut self, sessions: &[SessionStatus], now: f64) {
        let live = HashSet::<_>::from_iter(sessions.iter().map(|session| &session.session_id));
        self.unattended.retain(|session, _| live.contains(session));
        for session in sessions {
            if session.state == SessionState::Idle {
                self.finish(&session.session_id, Some(session.since), now);
            } else if session.stopped {
                self.report_question(&session.session_id, now);
            }
            if let Some((due, subject)) = self.pending.get_mut(&session.session_id) {
                subject.pane.clone_from(&session.tmux);
                // The clock may have been set back.
                *due = due.min(now + ERROR_INTERVAL);
            }
        }
    }

    pub(super) fn dues(&self) -> impl Iterator<Item = f64> {
        self.pending.values().map(|(due, _)| *due)
    }

    pub(super) fn take_due(&mut self, now: f64) -> Vec<Subject> {
        let due = self.pending.extract_if(.., |_, (due, _)| *due <= now);
        let mut subjects: Vec<_> = due.map(|(_, (_, subject))| subject).collect();
        subjects.sort_by_key(|subject| subject.event.seq);
        subjects
    }

    fn failed(&mut self, session: String, event: Event, now: f64) {
        if !self.is_wanted(Occasion::Error, &event, now) {
            return;
        }
        let work =
            self.unattended.entry(session.clone()).or_insert(Unattended::new(event.timestamp, now));
        let due = match work.error_due {
            Some(due) if due > now => due,
            Some(reported_at) => (reported_at + ERROR_INTERVAL).max(now + MIN_DELAY),
            None => now + MIN_DELAY,
        };
        work.error_due = Some(due);
        self.pending.insert(session, (due, Subject { event, pane: None }));
    }

    fn stopped(&mut self, session: String, event: Event, now: f64) {
        let occasion =
            if event.automated { Occasion::FinishedAutomated } else { Occasion::Finished };
        match event.stop_reason {
            Some(StopReason::Interrupted) => {}
            // The error itself says more, if it has just been told.
            Some(StopReason::Error) => {
                let error_due = self.unattended.get(&session).and_then(|work| work.error_due);
                if error_due.is_none_or(|due| due + ERROR_INTERVAL < now) {
                    self.failed(session.clone(), event, now);
                } else if let Some((due, _)) = self.pending.get_mut(&session) {
                    *due = due.min(now + MIN_DELAY);
                }
            }
            _ if self.is_wanted(occasion, &event, now) => {
                let work =
                    self.unattended.entry(session).or_insert(Unattended::new(event.timestamp, now));
                let since_resumed = work.resumed_at.take().map(|at| event.timestamp - at);
                work.tasks_left.take_if(|_| since_resumed >= Some(LONG_TURN));
                work.stop = Some((Subject { event, pane: None }, now));
                return;
            }
            _ if event.automated
                && self.unattended.get(&session).is_some_and(Unattended::has_unreported_end) =>
            {
                return;
            }
            _ => {}
        }
        self.unattended.remove(&session);
    }

    /// The main agent has asked something, and only its subagents go on.
    fn report_question(&mut self, session: &str, now: f64) {
        let work = self.unattended.get_mut(session);
        if let Some((stop, _)) =
            work.and_then(|work| work.stop.take_if(|(stop, _)| ends_in_question(&stop.event)))
        {
            self.pending.insert(session.into(), (now + MIN_DELAY, stop));
        }
    }

    /// The latest stop was the real one.
    fn finish(&mut self, session: &str, idle_since: Option<f64>, now: f64) {
        let Some(work) = self.unattended.get_mut(session) else { return };
        let Some((mut stop, read_at)) = work.stop.take() else { return };
        stop.event.message = stop.event.message.or(work.question.take());
        // Other hooks may have run for long after it. A protocol agent's clock may say anything.
        let idle_since = idle_since.filter(|_| stop.event.source != Source::Protocol);
        let is_worth_reporting =
            work.is_worth_reporting(&stop.event, idle_since.unwrap_or(read_at));
        work.tasks_left = stop.event.background_tasks.filter(|&tasks| tasks > 0);
        if work.tasks_left.is_none() {
            self.unattended.remove(session);
        }
        if is_worth_reporting {
            self.pending.insert(session.into(), (now + MIN_DELAY, stop));
        }
    }

    fn is_wanted(&self, occasion: Occasion, event: &Event, now: f64) -> bool {
        // A protocol agent has no backlog: whatever its clock says, it has only just spoken.
        let oldest = match self.inherited {
            (head, started_at) if event.seq <= head => started_at,
            // If the clock has been set back, it no longer tells when we started.
            _ if self.started_at > now => now - MAX_AGE,
            _ => self.started_at.max(now - MAX_AGE),
        };
        let is_fresh = event.source == Source::Protocol || event.timestamp >= oldest;
        is_fresh && self.on.contains(&occasion)
    }
}
