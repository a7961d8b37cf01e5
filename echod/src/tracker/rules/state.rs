//! Whether a session is blocked, working or idle. The end of a turn is only a hint: a prompt that was
//! typed ahead, another of the user's hooks or a subagent's result can send the agent straight back.

use std::time::Duration;

use echo_common::Time;
use echo_proto::SessionState;

use crate::tracker::Session;
use crate::tracker::parts::Worker;
use crate::tracker::step::{Step, has_passed};

pub(super) fn update(step: &mut Step) {
    let session = &mut *step.session;
    let mut at = step.origin.at;
    let worker = if session.is_live() { present_worker(session) } else { Worker::Nobody };
    if worker < session.activity.worker() && session.is_live() {
        let dropped_at = session.activity.note_drop(worker, at);
        if drop_deadline(session).is_some_and(|deadline| has_passed(deadline, step.cx.now)) {
            session.activity.set_worker(worker);
            at = dropped_at;
        }
    } else {
        session.activity.set_worker(worker);
    }

    let state = if !session.is_live() {
        SessionState::Ended
    } else if session.blocks.is_blocked() {
        SessionState::Blocked
    } else if session.activity.worker() == Worker::Nobody {
        SessionState::Idle
    } else {
        SessionState::Working
    };
    session.activity.set_state(state, at);
}

/// When a drop in activity will have lasted long enough to be shown.
pub(super) fn drop_deadline(session: &Session) -> Option<Time> {
    let dropped_at = session.activity.dropped_at()?;
    let delay = if !session.turn.may_go_on() && dropped_at <= session.turn.ended_at() {
        Duration::ZERO
    } else if session.has_status() {
        session.quirks.idle_delay_with_status
    } else if session.has_hooks && session.process.is_some() {
        session.quirks.idle_delay_with_hooks
    } else {
        Duration::ZERO
    };
    Some(dropped_at + delay)
}

/// Whether the status says busy for work that no stop has ended.
pub(super) fn is_busy_with_work(session: &Session) -> bool {
    is_busy_again(session) || session.status.is_busy() && session.subagents.has_background_tasks()
}

/// Whether an exit now would cut work short.
pub(super) fn has_unfinished_work(session: &Session) -> bool {
    present_worker(session) != Worker::Nobody || session.blocks.is_blocked()
}

fn is_busy_again(session: &Session) -> bool {
    session.status.is_busy() && session.status.since() > session.turn.ended_at()
}

fn present_worker(session: &Session) -> Worker {
    if session.turn.is_active() {
        Worker::MainAgent
    } else if session.subagents.has_background_tasks() {
        Worker::Subagents
    } else if is_busy_again(session) || session.status.is_busy() && session.turn.may_go_on() {
        Worker::MainAgent
    } else {
        Worker::Nobody
    }
}
