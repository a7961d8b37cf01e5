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
    // Nor does a server end a request whose dialog it may be about to show.
    let may_lag = !known.is_waiting() && step.session.quirks.hidden_requests == HiddenRequests::All;
    let session = &mut *step.session;
    let stays =
        |&opened_at: &Time| is_undated || may_lag && at < opened_at + session.quirks.status_lag;
    let since =
        session.blocks.blocking().map(|block| block.opened_at).filter(stays).fold(at, Ord::min);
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
            if step.session.quirks.hidden_requests != HiddenRequests::All {
                open_hidden_requests(step, |_| true, at);
            }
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

/// Where a dialog can come long after its request, an agent that begins to wait shows its newest.
pub(super) fn update_waiting_agents(step: &mut Step, agents: Vec<Option<String>>) {
    if !step.session.status.is_waiting() {
        return;
    }
    let before = step.session.status.set_waiting_agents(agents.clone());
    for agent_id in before.iter().filter(|it| !agents.contains(it)) {
        end_blocks(step, EndReason::DialogsClosed { agent_id: agent_id.as_deref() });
    }
    for agent_id in agents.iter().filter(|it| !before.contains(it)) {
        let is_its = |open: &OpenCall| open.agent_id == *agent_id;
        if let Some(newest) = hidden_requests(step.session, is_its).map(|(_, at)| at).max() {
            open_hidden_requests(step, is_its, newest);
        }
    }
}

/// A wait that begins just after a hidden request, or before it, shows that request.
fn open_hidden_requests(step: &mut Step, chosen: impl Fn(&OpenCall) -> bool, shown_at: Time) {
    let session = &*step.session;
    let is_shown = |&(_, at): &(u64, Time)| {
        session.status.is_waiting() && shown_at < at + session.quirks.status_lag
    };
    let shown = Vec::from_iter(hidden_requests(session, chosen).filter(is_shown));
    open_requests(step, shown);
}

/// If the status is lost and does not come back, a request that waited for it counts as it would
/// have with hooks alone.
pub(super) fn loss_deadline(session: &Session) -> Option<Time> {
    left_hidden(session).next().map(|_| session.status.since() + session.quirks.status_lag)
}

pub(super) fn open_requests_left_hidden(step: &mut Step) {
    let left = Vec::from_iter(left_hidden(step.session));
    open_requests(step, left);
}

fn left_hidden(session: &Session) -> impl Iterator<Item = (u64, Time)> {
    let is_lost = session.quirks.hidden_requests == HiddenRequests::All && !session.has_status();
    hidden_requests(session, move |open| {
        is_lost && !open.is_abandoned() && precedence::asks_user(session, &open.call)
    })
}

/// Each one's call, and when it was made.
fn hidden_requests(
    session: &Session,
    chosen: impl Fn(&OpenCall) -> bool,
) -> impl Iterator<Item = (u64, Time)> {
    session.calls.iter().filter_map(move |open| match open.permission {
        Permission::Hidden(at) if chosen(open) => Some((open.number, at)),
        _ => None,
    })
}

fn open_requests(step: &mut Step, hidden: Vec<(u64, Time)>) {
    for (call, asked_at) in hidden {
        step.session.calls.set_permission(call, Permission::Asked(asked_at));
        requests::open_for_call(step, call);
    }
}
