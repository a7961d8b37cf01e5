//! The start of a tool call: one `tool_started`, whichever source reports it first.

use echo_proto::{BlockReason, EventType, Source};

use super::{announcements, turns};
use crate::model::Call;
use crate::tracker::end_blocks::{EndReason, end_blocks};
use crate::tracker::parts::{OpenCall, Permission};
use crate::tracker::precedence;
use crate::tracker::step::{IdKind, Step};

pub(super) fn start(step: &mut Step, call: Call) {
    if !step.session.quirks.reuses_call_ids && has_finished(step, call.id.as_deref()) {
        return;
    }
    let number = match step.session.calls.find_for_start(&call, step.origin).map(|it| it.number) {
        Some(number) => {
            merge_start(step, number, call);
            number
        }
        None if is_late_start(step, &call) => return,
        None => {
            turns::note_work(step);
            end_blocks(step, EndReason::OtherCallStarted);
            step.session.calls.add(new_open_call(step, call))
        }
    };
    let by_hook = step.origin.source == Source::Hook;
    if let Some(open) = step.session.calls.mark_started(number, by_hook).cloned() {
        let mut event = step.event(EventType::ToolStarted, open.call.phrase.started());
        open.describe_in(&mut event);
        step.emit(event);
    }
    announcements::open_for_named_calls(step);
}

/// Calls that began before Echo was looking get no `tool_started`.
pub(super) fn adopt(step: &mut Step, calls: Vec<Call>) {
    for call in calls {
        let id = call.id.as_deref();
        if !has_finished(step, id) && step.session.calls.with_id(id).is_none() {
            turns::note_work(step);
            step.session.calls.add(OpenCall { has_started: true, ..new_open_call(step, call) });
        }
    }
}

pub(super) fn decide_by_id(step: &mut Step, id: &str, permission: Permission) {
    if let Some(call) = step.session.calls.with_id(Some(id)).map(|open| open.number) {
        decide(step, call, permission);
    }
}

pub(super) fn decide(step: &mut Step, call: u64, permission: Permission) {
    step.session.calls.set_permission(call, permission);
    end_blocks(step, EndReason::CallDecided { call });
}

pub(super) fn has_finished(step: &mut Step, id: Option<&str>) -> bool {
    id.is_some_and(|id| step.has_seen(IdKind::FinishedCall, id) && !is_reused(step, id))
}

/// Whether an id that has been seen to finish now stands for an open call.
pub(super) fn is_reused(step: &Step, id: &str) -> bool {
    step.session.quirks.reuses_call_ids && step.session.calls.with_id(Some(id)).is_some()
}

/// Whether a call just like this one finished after this report of it was made.
pub(super) fn has_finished_since(step: &Step, call: &Call) -> bool {
    step.session.calls.finished.time_of(call).is_some_and(|at| step.predates(at))
}

pub(super) fn new_open_call(step: &Step, call: Call) -> OpenCall {
    let Step { session, origin, cx } = step;
    let always_asks = call.dialog.reason != BlockReason::PermissionPrompt;
    let dialog_deadline = (always_asks && origin.source == Source::Transcript)
        .then_some(cx.now + session.quirks.wait_for_question);
    OpenCall {
        call,
        agent_id: origin.agent_id.clone(),
        turn_id: session.turn.event_id(origin),
        started_at: origin.at,
        dialog_deadline,
        ..OpenCall::default()
    }
}

/// If a request that matched no call turns out to be about this one, hands its block over.
pub(super) fn merge_placeholder(step: &mut Step, number: u64, call: &Call) {
    let agent_id = step.origin.agent_id.as_deref();
    if let Some(placeholder) = step.session.calls.merge_placeholder(number, call, agent_id) {
        step.session.blocks.move_to_call(placeholder, number);
    }
}

fn is_late_start(step: &mut Step, call: &Call) -> bool {
    match &call.id {
        Some(id) if step.origin.source == Source::Transcript => {
            step.session.calls.finished.pair(call) && step.mark_seen(IdKind::FinishedCall, id)
        }
        Some(_) => false,
        None => has_finished_since(step, call),
    }
}

fn merge_start(step: &mut Step, number: u64, call: Call) {
    let source = step.origin.source;
    let calls = &mut step.session.calls;
    if let Some(open) = calls.get(number).filter(|open| open.may_be_changed_by(&call, source)) {
        // So that its next request finds it among calls that look the same.
        if open.started_by_hook {
            calls.set_permission(number, Permission::NotAsked);
        }
        end_blocks(step, EndReason::CallChanged { call: number });
    }
    let agent_id = step.origin.agent_id.as_deref();
    let replaces_input = precedence::replaces_call_input(source);
    if let Some(merged) = step.session.calls.merge_start(number, call, agent_id, replaces_input) {
        merge_placeholder(step, number, &merged);
    }
}
