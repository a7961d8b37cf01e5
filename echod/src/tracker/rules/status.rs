//! A change of the agent's status. It is often the only sign of an approval, and of an interruption.

use echo_common::Time;
use echo_proto::{BlockReason, Source};

use super::lifecycle::{self, PROCESS_EXITED};
use super::{requests, state, turns};
use crate::model::{AgentStatus, DialogHint, HiddenRequests, Origin, TurnEnd, wording};
use crate::tracker::end_blocks::{EndReason, end_blocks};
use crate::tracker::parts::{OpenCall, Permission};
use crate::tracker::step::Step;
use crate::tracker::{Session, precedence};

pub(super) fn update(step: &mut Step, value: AgentStatus) {
    let &Origin { at, claimed_at, .. } = step.origin;
    let value = if value == AgentStatus::Menu && is_in_mid_turn(step) { paused() } else { value };
    let stamp = claimed_at.unwrap_or(at);
    let known = &step.session.status;
    if !step.session.is_live()
        || known.is_repeat(&value, stamp)
        || known.is_known() && step.predates(known.since())
    {
        return;
    }
    // A status from before the clock was set back ends no wait but one that we saw it begin.
    let is_undated = claimed_at.is_some() && !known.is_waiting();
    let session = &mut *step.session;
    let opening_times = session.blocks.blocking().map(|block| block.opened_at);
    let since = opening_times.filter(|_| is_undated).fold(at, Ord::min);
    if *session.status.value() == AgentStatus::Shell && value == AgentStatus::Menu {
        session.subagents.note_shell();
    }
    session.status.set(value.clone(), since, stamp);
    let is_only_source = !session.has_hooks && session.watchable_process().is_none();
    if value == AgentStatus::Removed && is_only_source {
        return lifecycle::end(step, PROCESS_EXITED.into());
    }

    end_outdated_blocks(step);
    match value {
        AgentStatus::Idle | AgentStatus::Shell if !step.predates(step.session.turn.ended_at()) => {
            step.session.subagents.clear_tasks();
            if value == AgentStatus::Idle {
                step.session.subagents.clear_shells();
            }
            if since == at {
                turns::suspect_end(step, TurnEnd::default());
            }
        }
        AgentStatus::Busy | AgentStatus::Waiting(_) => {
            if step.session.turn.suspected_end().is_some_and(precedence::status_dismisses) {
                step.session.turn.take_suspected_end();
            }
            end_blocks(step, EndReason::NoLongerIdle);
            open_hidden_requests(step);
        }
        _ => {}
    }
}

pub(super) fn end_outdated_blocks(step: &mut Step) {
    let session = &mut *step.session;
    if session.status.is_busy() {
        let ending = session.blocks.iter().filter(|block| precedence::status_ends(block, session));
        let answered = ending.filter(|block| block.decision.is_none()).filter_map(|it| it.call);
        for call in Vec::from_iter(answered) {
            session.calls.set_permission(call, Permission::Answered);
        }
    }
    let origin = Origin::new(Source::Status, session.status.since());
    end_blocks(&mut step.as_of(&origin), EndReason::StatusMovedOn);
}

/// Whether the agent was at work, with no sign of an end.
fn is_in_mid_turn(step: &Step) -> bool {
    let turn = &step.session.turn;
    (turn.is_active() || state::is_busy_with_work(step.session))
        && turn.suspected_end().is_none()
        && !step.predates(turn.began_at())
}

fn paused() -> AgentStatus {
    let message = Some(wording::PAUSED.into());
    AgentStatus::Waiting(DialogHint { reason: BlockReason::Question, message, about_call: false })
}

/// A wait that begins just after a hidden request, or before it, shows that request. Where a dialog
/// can come much later, it shows the newest.
fn open_hidden_requests(step: &mut Step) {
    let Step { session, origin, .. } = &*step;
    let may_be_late = session.quirks.hidden_requests == HiddenRequests::All;
    let hidden = |open: &OpenCall| match open.permission {
        Permission::Hidden(at) if !may_be_late || open.agent_id == origin.agent_id => {
            Some((open.number, at))
        }
        _ => None,
    };
    let hidden = session.calls.iter().filter(|_| session.status.is_waiting()).filter_map(hidden);
    let newest = hidden.clone().map(|(_, at)| at).max().filter(|_| may_be_late);
    let shown_at = newest.unwrap_or(origin.at);
    let is_shown = |&(_, at): &(u64, Time)| shown_at < at + session.quirks.status_lag;
    for (call, asked_at) in Vec::from_iter(hidden.filter(is_shown)) {
        step.session.calls.set_permission(call, Permission::Asked(asked_at));
        requests::open_for_call(step, call);
    }
}

/// If the status is lost and does not come back, a request that waited for it counts as it would
/// have with hooks alone.
pub(super) fn loss_deadline(session: &Session) -> Option<Time> {
    left_hidden(session).next().map(|_| session.status.since() + session.quirks.status_lag)
}

pub(super) fn open_requests_left_hidden(step: &mut Step) {
    for (call, asked_at) in Vec::from_iter(left_hidden(step.session)) {
        step.session.calls.set_permission(call, Permission::Asked(asked_at));
        requests::open_for_call(step, call);
    }
}

fn left_hidden(session: &Session) -> impl Iterator<Item = (u64, Time)> {
    let is_lost = session.quirks.hidden_requests == HiddenRequests::All && !session.has_status();
    session.calls.iter().take_while(move |_| is_lost).filter_map(|open| match open.permission {
        Permission::Hidden(at)
            if !open.is_abandoned() && precedence::asks_user(session, &open.call) =>
        {
            Some((open.number, at))
        }
        _ => None,
    })
}
