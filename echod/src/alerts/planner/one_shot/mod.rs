//! One-shot alerts: errors, crashes and finished turns. Each is raised once, only while it is
//! recent, and is never reminded or cleared.

mod due;
mod unattended;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use echo_common::config::{self, Occasion};
use echo_common::{Time, closing_question};
use echo_proto::{BlockReason, Event, EventType, SessionState, SessionStatus, Source, StopReason};
use serde::{Deserialize, Serialize};

use self::unattended::{Stop, Unattended};
use super::viewers::Viewer;
use super::{MIN_DELAY, time_of};
use crate::alerts::subject::Subject;

/// A block that ends sooner was answered by one of the user's hooks, and not by the user.
const HUMAN_REACTION_MS: u64 = 1000;

/// An event that is older than this when it is read raises nothing.
const MAX_AGE: Duration = Duration::from_mins(1);

/// What the previous daemon did not get to report is dropped if it is older than this.
pub(in crate::alerts) const MAX_AGE_AFTER_RESTART: Duration = Duration::from_hours(1);

/// A session that keeps failing without a new prompt is reported this often.
const ERROR_INTERVAL: Duration = Duration::from_secs(30);

/// For each host. Past this, the turn of one of them is forgotten.
const MAX_UNLISTED: usize = 1024;

/// It is stored as JSON: add fields, and keep the stored names.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::alerts) struct OneShots {
    #[serde(skip)]
    on: Vec<Occasion>,
    #[serde(skip)]
    finished_after: Duration,
    /// When this daemon started.
    started_at: Time,
    #[serde(skip)]
    previous_daemon: PreviousDaemon,
    /// By session.
    #[serde(rename = "turns")]
    unattended: BTreeMap<String, Unattended>,
    /// By session. A later alert replaces one that is not yet due.
    pending: BTreeMap<String, Pending>,
    /// By `seq`: who was looking when a pending alert fell due.
    #[serde(skip)]
    held_for: BTreeMap<u64, Viewer>,
    /// By host: the sessions that are known by their events alone, as while it catches up.
    #[serde(skip)]
    unlisted: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Debug, Clone, Default)]
struct PreviousDaemon {
    /// The `seq` of the last event that it stored.
    head: u64,
    started_at: Time,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Pending {
    due: Time,
    subject: Subject,
}

impl OneShots {
    /// Carries on from what the previous daemon left.
    pub(in crate::alerts) fn resume(
        mut self,
        config: &config::Alerts,
        head: u64,
        now: Time,
    ) -> Self {
        let oldest = now - MAX_AGE_AFTER_RESTART;
        self.pending.retain(|_, pending| pending.due >= oldest);
        self.unattended
            .retain(|_, work| work.stop.as_ref().is_none_or(|stop| stop.read_at >= oldest));
        let previous_daemon = PreviousDaemon { head, started_at: self.started_at.max(oldest) };
        self.configure(config);
        Self { started_at: now, previous_daemon, ..self }
    }

    pub(super) fn configure(&mut self, config: &config::Alerts) {
        self.on.clone_from(&config.on);
        self.finished_after = config.finished_after;
    }

    /// Starts timing the sessions that were already at work when this daemon started.
    pub(super) fn track_running(&mut self, sessions: &[SessionStatus], now: Time) {
        for session in sessions.iter().filter(|session| session.state != SessionState::Idle) {
            let work = Unattended::new(Time::from_unix(session.since), now);
            self.unattended.entry(session.key().into()).or_insert(work);
        }
    }

    pub(super) fn observe(&mut self, event: Event, now: Time) {
        let Some(session) = event.session_key().map(String::from) else { return };
        let work = Unattended::new(time_of(&event), now);
        if let Some(host) = &event.host {
            let unlisted = self.unlisted.entry(host.clone()).or_default();
            if unlisted.len() >= MAX_UNLISTED {
                unlisted.pop_first().map(|other| self.unattended.remove(&other));
            }
            unlisted.insert(session.clone());
        }
        match event.kind {
            EventType::PromptSubmitted if !event.automated => {
                self.pending.remove(&session);
                self.unattended.insert(session, work);
            }
            // A scheduled prompt does not show that the user has seen the last turn end.
            EventType::PromptSubmitted if !self.has_unreported_end(&session) => {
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
                    work.resumed_at.get_or_insert(time_of(&event));
                }
            }
            // A transcript's last message can be read after its turn is over.
            EventType::AgentMessage
                if event.agent_id.is_none()
                    && (event.source == Source::Protocol
                        || self.unattended.contains_key(&session)) =>
            {
                let question = event.text.filter(|text| closing_question(text).is_some());
                self.unattended.entry(session).or_insert(work).question = question;
            }
            EventType::AgentError if event.severity.as_deref() != Some("warning") => {
                self.failed(session, event, now);
            }
            EventType::AgentStopped => self.stopped(session, event, now),
            EventType::SessionSeen => {
                self.pending.remove(&session);
                // In a catch-up, this comes before the session is known to be idle.
                if let Some(work) =
                    self.unattended.get_mut(&session).filter(|_| event.host.is_some())
                {
                    work.stop = None;
                }
            }
            EventType::SessionEnd => {
                if event.stop_reason == Some(StopReason::Error) {
                    let pane = self.unattended.remove(&session).and_then(|work| work.pane);
                    self.failed(session.clone(), event, now);
                    self.pending.entry(session.clone()).and_modify(|it| it.subject.pane = pane);
                } else if self.unattended.get(&session).is_some_and(Unattended::has_finished) {
                    self.finish(&session, None, now);
                }
                self.unattended.remove(&session);
            }
            _ => {}
        }
    }

    /// Finishes the turns of the sessions that are idle. Records their panes now, since a session
    /// may be gone by the time that its alert is due.
    pub(super) fn follow(&mut self, sessions: &[SessionStatus], now: Time) {
        let live = HashSet::<_>::from_iter(sessions.iter().map(SessionStatus::key));
        for unlisted in self.unlisted.values_mut() {
            unlisted.retain(|it| !live.contains(it.as_str()) && self.unattended.contains_key(it));
        }
        let is_unlisted = |session: &String| self.unlisted.values().any(|it| it.contains(session));
        self.unattended
            .retain(|session, _| live.contains(session.as_str()) || is_unlisted(session));
        for session in sessions {
            let key = &*session.key();
            if let Some(work) = self.unattended.get_mut(key) {
                work.pane.clone_from(&session.tmux);
            }
            if session.state == SessionState::Idle && !session.stale {
                self.finish(key, Some(session), now);
            } else if session.stopped && !session.stale {
                self.report_question(key, now);
            }
            if session.muted_until.is_some() {
                self.pending.remove(key);
            } else if let Some(pending) = self.pending.get_mut(key) {
                pending.subject.pane.clone_from(&session.tmux);
                // The clock may have been set back.
                pending.due = pending.due.min(now + ERROR_INTERVAL);
            }
        }
    }

    fn failed(&mut self, session: String, event: Event, now: Time) {
        if !self.is_wanted(Occasion::Error, &event, now) {
            return;
        }
        let work = Unattended::new(time_of(&event), now);
        let work = self.unattended.entry(session.clone()).or_insert(work);
        let due = match work.error_due {
            Some(due) if due > now => due,
            Some(reported_at) => (reported_at + ERROR_INTERVAL).max(now + MIN_DELAY),
            None => now + MIN_DELAY,
        };
        work.error_due = Some(due);
        self.pending.insert(session, Pending { due, subject: Subject::new(event) });
    }

    fn stopped(&mut self, session: String, event: Event, now: Time) {
        let occasion =
            if event.automated { Occasion::FinishedAutomated } else { Occasion::Finished };
        match event.stop_reason {
            Some(StopReason::Interrupted) => {}
            // A recent `agent_error` says more than the stop that it caused.
            Some(StopReason::Error) => {
                let error_due = self.unattended.get(&session).and_then(|work| work.error_due);
                if error_due.is_none_or(|due| due + ERROR_INTERVAL < now) {
                    self.failed(session.clone(), event, now);
                } else if let Some(pending) = self.pending.get_mut(&session) {
                    pending.due = pending.due.min(now + MIN_DELAY);
                }
            }
            _ if self.is_wanted(occasion, &event, now) => {
                let work = Unattended::new(time_of(&event), now);
                self.unattended.entry(session).or_insert(work).record_stop(event, now);
                return;
            }
            _ if event.automated && self.has_unreported_end(&session) => return,
            _ => {}
        }
        self.unattended.remove(&session);
    }

    /// A question from the main agent does not wait for its subagents to finish.
    fn report_question(&mut self, session: &str, now: Time) {
        let work = self.unattended.get_mut(session);
        if let Some(stop) = work.and_then(|work| work.stop.take_if(|it| it.ends_in_question())) {
            self.report(session, stop, now);
        }
    }

    /// The session is idle or has ended, so its latest stop was the end of the turn.
    fn finish(&mut self, session: &str, idle: Option<&SessionStatus>, now: Time) {
        let Some(work) = self.unattended.get_mut(session) else { return };
        let Some(mut stop) = work.stop.take() else { return };
        let event = &mut stop.subject.event;
        event.message = event.message.take().or(work.question.take());
        let idle_since = idle.map(|session| Time::from_unix(session.since));
        let is_worth_reporting = work.is_worth_reporting(&stop, idle_since, self.finished_after);
        // Not every agent repeats its last message when it stops.
        let message = &mut stop.subject.event.message;
        *message = message.take().or_else(|| idle?.last_message.clone());
        work.tasks_left = stop.subject.event.background_tasks.filter(|&tasks| tasks > 0);
        if work.tasks_left.is_none() {
            self.unattended.remove(session);
        }
        if is_worth_reporting {
            self.report(session, stop, now);
        }
    }

    fn report(&mut self, session: &str, stop: Stop, now: Time) {
        let pending = Pending { due: now + MIN_DELAY, subject: stop.subject };
        self.pending.insert(session.into(), pending);
    }

    fn has_unreported_end(&self, session: &str) -> bool {
        self.unattended.get(session).is_some_and(Unattended::has_unreported_end)
    }

    /// What happened while no daemon ran is not wanted.
    fn is_wanted(&self, occasion: Occasion, event: &Event, now: Time) -> bool {
        let oldest = if event.seq <= self.previous_daemon.head {
            self.previous_daemon.started_at
        } else if self.started_at > now || event.host.is_some() {
            // The clock has been set back, or it happened where a daemon did run.
            now - MAX_AGE
        } else {
            self.started_at.max(now - MAX_AGE)
        };
        // A protocol agent here has no backlog, so its events are recent whatever its clock says.
        let has_no_backlog = event.source == Source::Protocol && event.host.is_none();
        let is_recent = has_no_backlog || time_of(event) >= oldest;
        is_recent && self.on.contains(&occasion)
    }
}
