//! A session's start, end and return. A late signal never revives it; a resume does.

use echo_proto::wire::AgentProcess;
use echo_proto::{EventType, Source, StopReason};
use serde::{Deserialize, Serialize};

use super::activity::Activity;
use super::turns::Turn;
use super::{Context, PROCESS_EXITED, Session, Step};
use crate::model::{Fact, Level, Origin, Start, TurnEnd, wording};

/// The reason for a session's end, when all that is known is its silence.
pub(crate) const EXPIRED: &str = "expired";
const DISCOVERED: &str = "discovered";

/// A session whose process cannot be watched is given up after this much silence, in seconds.
const SILENCE: f64 = 60.0 * 60.0;
/// Silence is just what a blocked session would keep.
const SILENCE_WHILE_BLOCKED: f64 = 24.0 * SILENCE;
/// Old news is followed by more of the same backlog, so it gets this long to arrive.
const CATCH_UP_GRACE: f64 = 3.0;
/// A status file can appear just before the hook that says why the session started.
const START_GRACE: f64 = 0.5;
/// Signals this soon after an end are its stragglers.
const AFTERMATH: f64 = 2.0;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Life {
    phase: Phase,
    /// When the newest signal was made, and when the last one reached us.
    last_signal_at: f64,
    pub(super) last_heard_at: f64,
    /// A fork's transcript opens with a copy of everything before this.
    forked_at: Option<f64>,
    started_at: f64,
    /// The process that spoke before the present one did, and its level then. It may still be
    /// running: a session can be resumed in a second terminal.
    standby: Option<(AgentProcess, Level)>,
    /// Why the session would have ended, had there been no process on standby.
    deferred_end: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    #[default]
    Unborn,
    /// Live, and its `session_start` comes before its first event or after a short wait.
    Unannounced {
        reason: String,
        source: Source,
        at: f64,
    },
    Live {
        reason: String,
    },
    Ended {
        at: f64,
        expired: bool,
    },
}

impl Session {
    pub(crate) fn is_live(&self) -> bool {
        matches!(self.life.phase, Phase::Unannounced { .. } | Phase::Live { .. })
    }

    /// Whether anything has shown that there is such a session.
    pub(crate) fn exists(&self) -> bool {
        !matches!(self.life.phase, Phase::Unborn)
    }

    pub(crate) fn last_heard_at(&self) -> f64 {
        self.life.last_heard_at
    }

    /// Every process that has it open, and whose exit can be seen from here.
    pub(crate) fn watchable_processes(&self) -> impl Iterator<Item = AgentProcess> {
        let standby = self.life.standby.as_ref().map(|(process, _)| *process);
        self.watchable_process().into_iter().chain(standby)
    }

    /// One of [those](Self::watchable_processes) has exited.
    pub(crate) fn lose_process(&mut self, process: AgentProcess, cx: &mut Context) {
        let origin = Origin { source: Source::Process, at: cx.now, ..Origin::default() };
        self.follow_clock(cx.now);
        let mut step = Step { session: self, cx, origin: &origin };
        match step.session.life.standby.take_if(|(standby, _)| *standby == process) {
            Some(_) => step.close_blocks_with_session(|block| block.pid == Some(process.pid)),
            None => step.end(PROCESS_EXITED.into()),
        }
        step.update_state();
    }

    pub(super) fn is_fork(&self) -> bool {
        self.life.forked_at.is_some()
    }

    /// Whether this is a copy of another session's past.
    pub(crate) fn inherited(&self, origin: &Origin) -> bool {
        origin.source == Source::Transcript && self.life.forked_at.is_some_and(|at| origin.at < at)
    }

    pub(super) fn announcement_due(&self) -> Option<f64> {
        match self.life.phase {
            Phase::Unannounced { at, .. } => Some(at + START_GRACE),
            _ => None,
        }
    }

    pub(super) fn expiry_due(&self) -> Option<f64> {
        let blocked = self.blocks.real().next().is_some();
        let silence = if blocked { SILENCE_WHILE_BLOCKED } else { SILENCE };
        let due =
            (self.life.last_signal_at + silence).max(self.life.last_heard_at + CATCH_UP_GRACE);
        (self.is_live() && self.watchable_process().is_none()).then_some(due)
    }
}

impl Step<'_, '_> {
    /// Notes a sign of life, which may be the first, or the first since the end.
    pub(super) fn greet(&mut self, fact: &Fact) {
        if matches!(fact, Fact::Level(Level::Unknown | Level::Withdrawn)) {
            return;
        }
        match self.session.life.phase {
            Phase::Unborn => self.begin(DISCOVERED),
            Phase::Ended { at, expired: true } if !self.predates(at - SILENCE) => {
                self.begin(DISCOVERED)
            }
            Phase::Ended { at, .. } if self.is_resumption(fact, at) => self.begin("resume"),
            _ => {}
        }
        self.learn_surroundings();
        let life = &mut self.session.life;
        life.last_signal_at = life.last_signal_at.max(self.origin.at).min(self.cx.now);
        life.last_heard_at = self.cx.now;
    }

    fn is_resumption(&self, fact: &Fact, ended_at: f64) -> bool {
        let is_new_process = self.is_from_another_process();
        match fact {
            Fact::SessionEnded { .. } => false,
            Fact::SessionStarted(_) => is_new_process || !self.predates(ended_at),
            _ if self.predates(ended_at) => false,
            Fact::Prompt(Some(_)) | Fact::Level(_) => {
                is_new_process || self.origin.at > ended_at + AFTERMATH
            }
            _ => is_new_process,
        }
    }

    fn is_from_another_process(&self) -> bool {
        let ours = self.session.process.map(|process| process.pid);
        let theirs = self.origin.process.filter(|process| process.started.is_some());
        ours.zip(theirs).is_some_and(|(ours, theirs)| ours != theirs.pid)
    }

    pub(super) fn note_process(&mut self, news: AgentProcess) {
        let session = &mut *self.session;
        match session.watchable_process() {
            Some(known) if known.pid == news.pid && news.started.is_none() => return,
            Some(known) if known.pid != news.pid => {
                session.life.standby = Some((known, session.level.clone()));
                session.attended = None;
            }
            _ => {}
        }
        session.process = Some(news);
        session.life.deferred_end = None;
    }

    fn begin(&mut self, reason: &str) {
        let (session, Origin { source, at, .. }) = (&mut *self.session, self.origin);
        session.life.phase = Phase::Unannounced { reason: reason.into(), source: *source, at: *at };
        session.latest_summary = wording::session_started(reason).into();
        (session.process, session.tmux, session.attended) = (None, None, None);
        (session.hooked, session.turn) = (false, Turn::default());
    }

    /// Says that the session started, if that is still to be said.
    pub(super) fn announce(&mut self) {
        if let Phase::Unannounced { reason, source, at } = self.session.life.phase.clone() {
            let claimed_at = self.origin.claimed_at;
            let origin = Origin { source, at, claimed_at, ..Origin::default() };
            self.as_of(&origin).report_start(Start { reason, ..Start::default() });
        }
    }

    pub(super) fn start(&mut self, start: Start) {
        // A protocol agent gives its name only here, and this need not be its first message.
        self.session.agent.clone_from(&self.origin.agent);
        if start.reason == "fork" {
            self.session.life.forked_at.get_or_insert(self.origin.at);
        }
        let life = &self.session.life;
        let is_another_run = life.standby.is_some() || self.origin.at > life.started_at + AFTERMATH;
        match &life.phase {
            Phase::Unannounced { .. } => self.report_start(start),
            Phase::Live { reason }
                if start.reason == "resume" && (*reason != start.reason || is_another_run) =>
            {
                // Its previous run ended unseen, or goes on in another terminal.
                self.leave_everything();
                self.session.turn = Turn::default();
                self.report_start(start);
            }
            _ => {}
        }
    }

    fn report_start(&mut self, start: Start) {
        let summary = wording::session_started(&start.reason);
        let mut event = self.event_with_content(EventType::SessionStart, summary);
        event.reason = Some(start.reason.clone());
        event.model.clone_from(&self.session.model);
        (event.parent_session_id, event.metadata) = (start.parent_session_id, start.metadata);
        self.session.life.started_at = self.origin.at;
        self.session.life.phase = Phase::Live { reason: start.reason };
        self.emit(event);
    }

    pub(super) fn end(&mut self, reason: String) {
        if !self.session.is_live() {
            return;
        }
        self.confirm_turn_end();
        // An agent that exits in good order takes its level with it.
        let has_crashed = reason == PROCESS_EXITED
            && self.session.level != Level::Withdrawn
            && self.session.is_in_mid_turn();
        if let Some((process, level)) = self.session.life.standby.take() {
            self.session.life.deferred_end = Some(reason);
            return self.return_to(process, level, has_crashed);
        }
        let reason = self.session.life.deferred_end.take().unwrap_or(reason);
        self.leave_everything();
        let summary = if has_crashed { wording::CRASHED } else { wording::session_ended(&reason) };
        let mut event = self.event(EventType::SessionEnd, summary);
        let expired = reason == EXPIRED;
        event.reason = Some(reason);
        event.stop_reason = has_crashed.then_some(StopReason::Error);
        self.emit(event);
        self.session.life.phase = Phase::Ended { at: self.origin.at, expired };
    }

    /// The session goes on in its other terminal. If that is gone as well, its watch says so at once.
    fn return_to(&mut self, process: AgentProcess, level: Level, has_crashed: bool) {
        self.close_blocks_with_session(|block| block.pid != Some(process.pid));
        if self.session.blocks.open.is_empty() {
            self.leave_everything();
            if has_crashed {
                let (reason, message) = (Some(StopReason::Error), Some(wording::CRASHED.into()));
                self.end_turn(TurnEnd { reason, message, ..TurnEnd::default() });
            }
            self.session.turn = Turn::default();
        }
        let session = &mut *self.session;
        (session.process, session.attended) = (Some(process), None);
        (session.level, session.level_since) = (level, self.origin.at);
    }

    fn leave_everything(&mut self) {
        self.close_blocks_with_session(|_| true);
        self.finish_calls_with_session();
        self.stop_subagents(|_| true);
        (self.session.background_tasks, self.session.background_shells) = (0, 0);
        (self.session.level, self.session.activity) = (Level::Unknown, Activity::Nobody);
    }
}
