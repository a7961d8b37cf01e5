//! The end of a tool call: one `tool_executed`, from its result, or else when its turn or its
//! session ends.

use echo_common::Time;
use echo_proto::{BlockReason, EventType, Outcome, Source, StopReason};

use super::{calls, commands, turns};
use crate::model::{Call, CallResult, Phrase, Verb};
use crate::tracker::end_blocks::{EndReason, end_blocks};
use crate::tracker::parts::{OpenCall, Permission};
use crate::tracker::step::{IdKind, Step};
use crate::tracker::{Session, precedence};

pub(super) fn finish(step: &mut Step, mut result: CallResult) {
    if let Some(id) = id_by_correlation(step, &result) {
        result.id.replace(id).map(|alias| step.mark_seen(IdKind::FinishedCall, &alias));
    }
    if let Some(id) = &result.id
        && !step.mark_seen(IdKind::FinishedCall, id)
        && !calls::is_reused(step, id)
    {
        return;
    }
    let id = result.id.take();
    let repeated = result.call.take();
    let open = match take_open_call(step, id.as_deref(), repeated.as_ref()) {
        Some(open) => complete(step, open, id, repeated),
        None if id.is_none()
            && repeated.as_ref().is_some_and(|call| step.session.calls.finished.pair(call)) =>
        {
            return;
        }
        None => call_never_started(step, id, repeated),
    };
    let outcome = match result.outcome {
        Some(Outcome::Failed) if open.permission == Permission::Refused => Outcome::Denied,
        Some(outcome) => outcome,
        // Had it run, its own hook would have said so.
        None if open.was_not_allowed() || open.started_by_hook => Outcome::Denied,
        None => Outcome::Ok,
    };
    if step.origin.source == Source::Hook {
        commands::note_call_ran(step, open.agent_id.as_deref());
    }
    report(step, &open, outcome, Some(result));
}

pub(super) fn finish_if_open(step: &mut Step, tool: Option<&str>, result: CallResult) {
    let is_it = |open: &&OpenCall| match &result.id {
        Some(_) => open.call.id == result.id,
        None => {
            Some(open.call.name.as_str()) == tool
                && open.agent_id == step.origin.agent_id
                && (result.outcome != Some(Outcome::Denied) || open.was_not_allowed())
        }
    };
    let id = step.session.calls.iter().rfind(is_it).and_then(|open| open.call.id.clone());
    if id.is_some() {
        finish(step, CallResult { id, ..result });
    }
}

/// An agent has stopped. An interruption explains its open calls; else their results may yet come.
pub(super) fn leave_calls_of(step: &mut Step, agent_id: Option<&str>, reason: StopReason) {
    if reason == StopReason::Interrupted {
        // An interruption at a dialog is a refusal.
        finish_without_result(
            step,
            |open| open.agent_id.as_deref() == agent_id,
            |open| matches!(open.permission, Permission::Asked(_) | Permission::Refused),
        );
    } else {
        let deadline = step.cx.now + step.session.quirks.wait_for_result;
        step.session.calls.abandon(agent_id, deadline);
    }
}

pub(super) fn deadline(session: &Session) -> Option<Time> {
    session.calls.iter().filter_map(|open| open.result_deadline).min()
}

pub(super) fn finish_overdue(step: &mut Step) {
    let passed = deadline(step.session);
    finish_without_result(step, |open| open.result_deadline == passed, OpenCall::was_not_allowed);
}

/// For the end of the session.
pub(super) fn finish_all(step: &mut Step) {
    finish_without_result(step, |_| true, |open| open.is_abandoned() && open.was_not_allowed());
}

fn take_open_call(step: &mut Step, id: Option<&str>, repeated: Option<&Call>) -> Option<OpenCall> {
    let agent_id = step.origin.agent_id.as_deref();
    let number = step.session.calls.find_for_result(id, repeated, agent_id)?.number;
    if let Some(call) = repeated {
        calls::merge_placeholder(step, number, call);
    }
    step.session.calls.remove(|open| open.number == number).pop()
}

/// Adds what the result says of the call.
fn complete(
    step: &mut Step,
    mut open: OpenCall,
    id: Option<String>,
    repeated: Option<Call>,
) -> OpenCall {
    match &open.call.id {
        Some(known) if id.is_none() => _ = step.mark_seen(IdKind::FinishedCall, known),
        Some(_) => {}
        None => open.call.id = id,
    }
    // The input as it was run, except that a plan's result leaves the plan out.
    if let Some(Call { input: Some(input), marks, dialog, phrase, .. }) = repeated
        && dialog.reason != BlockReason::PlanApproval
    {
        open.call.input = Some(input);
        open.call.marks = marks;
        if phrase.target().is_some() {
            open.call.phrase = open.call.phrase.with_target(phrase.target());
        }
    }
    open
}

fn call_never_started(step: &mut Step, id: Option<String>, repeated: Option<Call>) -> OpenCall {
    if precedence::result_shows_work(step.origin, &step.session.turn) {
        turns::note_work(step);
    }
    let unknown = || Call { phrase: Phrase::new(Verb::Use, "a tool"), ..Call::default() };
    calls::new_open_call(step, Call { id, ..repeated.unwrap_or_else(unknown) })
}

/// The id of the open call that a result names by its correlation id alone.
fn id_by_correlation(step: &mut Step, result: &CallResult) -> Option<String> {
    let correlation_id = result.correlation_id.as_ref()?;
    let id = result.id.as_deref();
    if step.session.calls.with_id(id).is_some() || calls::has_finished(step, id) {
        return None;
    }
    let mut calls = step.session.calls.iter().map(|open| &open.call);
    calls.find(|call| call.correlation_id.as_ref() == Some(correlation_id))?.id.clone()
}

fn finish_without_result(
    step: &mut Step,
    chosen: impl Fn(&OpenCall) -> bool,
    was_denied: fn(&OpenCall) -> bool,
) {
    let ended = step.session.calls.remove(chosen);
    for open in ended.iter().filter(|open| open.same_as.is_none()) {
        let is_this_call =
            |other: &&OpenCall| other.number == open.number || other.same_as == Some(open.number);
        let is_denied = ended.iter().filter(is_this_call).any(was_denied);
        if let Some(id) = &open.call.id {
            step.mark_seen(IdKind::FinishedCall, id);
        }
        report(step, open, if is_denied { Outcome::Denied } else { Outcome::Interrupted }, None);
    }
}

fn report(step: &mut Step, open: &OpenCall, outcome: Outcome, result: Option<CallResult>) {
    step.session.calls.finished.add(&open.call, step.origin);
    end_blocks(step, EndReason::CallFinished { call: open.number });
    end_blocks(step, EndReason::OtherCallFinished);
    let exit_code = result.as_ref().and_then(|result| result.exit_code);
    let summary = open.call.phrase.finished(outcome, exit_code);
    let mut event = match result {
        Some(result) => {
            let mut event = step.event_with_content(EventType::ToolExecuted, summary);
            event.tool_output = result.output;
            event.duration_ms = result.duration_ms;
            event
        }
        None => step.event(EventType::ToolExecuted, summary),
    };
    event.outcome = Some(outcome);
    event.exit_code = exit_code;
    open.describe_in(&mut event);
    step.emit(event);
}
