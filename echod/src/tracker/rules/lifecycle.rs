//! A session's start, end and return. A late signal never revives it; a resume does.

use std::time::Duration;

use echo_common::Time;
use echo_proto::wire::AgentProcess;
use echo_proto::{EventType, SessionState, StopReason};

use super::{results, state, subagents, surroundings, turns};
use crate::model::{AgentStatus, Fact, Origin, Start, TurnEnd, wording};
use crate::tracker::Session;
use crate::tracker::end_blocks::{EndReason, end_blocks};
use crate::tracker::parts::{Phase, Worker};
use crate::tracker::step::Step;

/// The reason for a session's end, when all that is known is its silence.
pub(crate) const EXPIRED: &str = "expired";
/// The same, when its process has gone and the agent gave none.
pub(in crate::tracker) const PROCESS_EXITED: &str = "process_exited";
/// The reason for the end of a session that the user cleared, and for the start of the next.
pub(crate) const CLEARED: &str = "clear";
const DISCOVERED: &str = "discovered";

/// A session whose process cannot be watched is given up after this much silence.
const MAX_SILENCE: Duration = Duration::from_hours(1);
/// Silence is just what a blocked session would keep.
const MAX_SILENCE_WHILE_BLOCKED: Duration = Duration::from_hours(24);
/// An old signal is followed by more of the same backlog, which gets this long to arrive.
const WAIT_FOR_BACKLOG: Duration = Duration::from_secs(3);

/// Notes a sign of life, which may be the first, or the first since the end.
pub(super) fn note_signal(step: &mut Step, fact: &Fact) {
    // None of these shows that a session is running.
    if matches!(
        fact,
        Fact::Unrecognized { .. }
            | Fact::Totals(_)
            | Fact::Title(_)
            | Fact::UserPresent
            | Fact::Status(AgentStatus::Unknown | AgentStatus::Removed)
    ) {
        return;
    }
    match *step.session.lifecycle.phase() {
        Phase::NotBegun => begin(step, DISCOVERED),
        Phase::Ended { at, expired: true } if !step.predates(at - MAX_SILENCE) => {
            begin(step, DISCOVERED);
        }
        Phase::Ended { at, .. } if is_resumption(step, fact, at) => begin(step, "resume"),
        _ => {}
    }
    surroundings::update(step);
    step.session.lifecycle.note_signal(step.origin.at, step.cx.now);
}

pub(super) fn start(step: &mut Step, start: Start) {
    let Step { session, origin, .. } = step;
    // A protocol agent gives its name only here, and this need not be its first message.
    session.agent.clone_from(&origin.agent);
    if start.reason == "fork" {
        session.lifecycle.note_fork(origin.at);
    }
    let lifecycle = &session.lifecycle;
    let is_another_run = lifecycle.other_process().is_some()
        || origin.at > lifecycle.started_at() + session.quirks.late_signals;
    match lifecycle.phase() {
        Phase::Starting { .. } => report_start(step, start),
        Phase::Live { reason }
            if start.reason == "resume" && (*reason != start.reason || is_another_run) =>
        {
            // Its previous run ended unseen, or goes on in another terminal.
            end_run(step);
            step.session.turn.reset();
            report_start(step, start);
        }
        _ => {}
    }
}

pub(super) fn start_deadline(session: &Session) -> Option<Time> {
    match session.lifecycle.phase() {
        Phase::Starting { at, .. } => Some(*at + session.quirks.wait_for_start),
        _ => None,
    }
}

/// Emits the `session_start` of a session that was found running, unless that has been done.
pub(in crate::tracker) fn report_pending_start(step: &mut Step) {
    if let Phase::Starting { reason, source, at } = step.session.lifecycle.phase() {
        let origin = Origin { claimed_at: step.origin.claimed_at, ..Origin::new(*source, *at) };
        let start = Start { reason: reason.clone(), ..Start::default() };
        report_start(&mut step.as_of(&origin), start);
    }
}

/// When to give the session up, if it stays silent.
pub(super) fn expiry(session: &Session) -> Option<Time> {
    let Session { lifecycle, blocks, .. } = session;
    let silence = if blocks.is_blocked() { MAX_SILENCE_WHILE_BLOCKED } else { MAX_SILENCE };
    let expiry = lifecycle.last_signal_at() + silence;
    (session.is_live() && session.watchable_process().or(session.watchable_server()).is_none())
        .then_some(expiry.max(lifecycle.last_heard_at() + WAIT_FOR_BACKLOG))
}

pub(super) fn process_exited(step: &mut Step, process: AgentProcess) {
    if step.session.lifecycle.other_process() == Some(process) {
        step.session.lifecycle.take_other_process();
        end_blocks(step, EndReason::ProcessExited { pid: process.pid });
    } else if works_on_without(step.session, process) {
        let Session { process, tmux, terminal, .. } = &mut *step.session;
        (*process, *tmux, *terminal) = (None, None, None);
    } else {
        end(step, PROCESS_EXITED.into());
    }
}

/// A server carries a turn on when its terminal has gone. A dialog goes with the terminal.
fn works_on_without(session: &Session, exited: AgentProcess) -> bool {
    session.watchable_server().is_some_and(|server| server != exited)
        && session.lifecycle.other_process().is_none()
        && session.activity.state() == SessionState::Working
        && session.status.is_busy()
}

pub(super) fn end(step: &mut Step, reason: String) {
    if !step.session.is_live() {
        return;
    }
    turns::confirm_suspected_end(step);
    let has_crashed = reason == PROCESS_EXITED
        && *step.session.status.value() != AgentStatus::Removed
        && state::has_unfinished_work(step.session);
    if let Some((process, status)) = step.session.lifecycle.take_other_process() {
        step.session.lifecycle.defer_end(reason);
        return return_to(step, process, status, has_crashed);
    }
    let reason = step.session.lifecycle.take_deferred_end().unwrap_or(reason);
    end_run(step);
    let summary = if has_crashed { wording::CRASHED } else { wording::session_ended(&reason) };
    let mut event = step.event(EventType::SessionEnd, summary);
    let expired = reason == EXPIRED;
    event.reason = Some(reason);
    event.stop_reason = has_crashed.then_some(StopReason::Error);
    step.emit(event);
    step.session.lifecycle.mark_ended(step.origin.at, expired);
}

fn is_resumption(step: &Step, fact: &Fact, ended_at: Time) -> bool {
    let Step { session, origin, .. } = step;
    let reporting = origin.process.filter(|process| process.started.is_some());
    let is_new_process =
        session.process.zip(reporting).is_some_and(|(old, new)| old.pid != new.pid);
    match fact {
        Fact::SessionEnded { .. } => false,
        Fact::SessionStarted(_) => is_new_process || !step.predates(ended_at),
        _ if step.predates(ended_at) => false,
        Fact::Prompt(Some(_)) | Fact::Status(_) => {
            is_new_process || origin.at > ended_at + session.quirks.late_signals
        }
        Fact::PromptComing => true,
        // The end of its terminal was taken for its own.
        Fact::CallStarted(_) | Fact::CallProceeded(_) | Fact::PermissionAsked(_)
            if origin.server.is_some() =>
        {
            true
        }
        _ => is_new_process,
    }
}

fn begin(step: &mut Step, reason: &str) {
    let Step { session, origin, .. } = step;
    session.lifecycle.begin(reason, origin.source, origin.at);
    session.latest_summary = wording::session_started(reason).into();
    session.process = None;
    session.server = None;
    session.tmux = None;
    session.terminal = None;
    session.attended = None;
    session.has_hooks = false;
    session.turn.reset();
}

fn report_start(step: &mut Step, start: Start) {
    let summary = wording::session_started(&start.reason);
    let mut event = step.event_with_content(EventType::SessionStart, summary);
    event.reason = Some(start.reason.clone());
    event.model.clone_from(&step.session.model);
    event.parent_session_id = start.parent_session_id;
    event.metadata = start.metadata;
    step.session.spending.begin_run();
    step.session.lifecycle.mark_started(start.reason, step.origin.at);
    step.emit(event);
}

/// The session goes on in its other terminal. If that is gone as well, its watch says so at once.
fn return_to(step: &mut Step, process: AgentProcess, status: AgentStatus, has_crashed: bool) {
    end_blocks(step, EndReason::ProcessTookOver { pid: process.pid });
    if step.session.blocks.iter().next().is_none() {
        end_run(step);
        if has_crashed {
            let end = TurnEnd {
                reason: Some(StopReason::Error),
                message: Some(wording::CRASHED.into()),
                ..TurnEnd::default()
            };
            turns::end(step, end);
        }
        step.session.turn.reset();
    }
    step.session.process = Some(process);
    step.session.attended = None;
    step.session.status.restore(status, step.origin.at);
}

/// Ends all that the agent's process had open.
fn end_run(step: &mut Step) {
    end_blocks(step, EndReason::SessionEnded);
    results::finish_all(step);
    subagents::stop_where(step, |_| true);
    let session = &mut *step.session;
    session.subagents.clear_tasks();
    session.subagents.clear_shells();
    session.status.forget();
    session.activity.set_worker(Worker::Nobody);
}
