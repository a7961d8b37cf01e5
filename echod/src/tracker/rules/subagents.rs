//! Subagents. They share their parent's session, and end only their own blocks and calls.

use echo_proto::{EventType, Source, StopReason, Subagent};

use super::{messages, results};
use crate::model::{Failure, wording};
use crate::tracker::end_blocks::{EndReason, end_blocks};
use crate::tracker::precedence;
use crate::tracker::step::{IdKind, Step};

pub(super) fn start(step: &mut Step, agent_type: Option<String>) {
    let Some(id) = reported_id(step) else { return };
    if step.session.subagents.get(&id).is_some() || !step.session.is_live() {
        return;
    }
    if let Some(oldest) = step.session.subagents.excess() {
        stop_where(step, |id| id == oldest);
    }
    let subagent = step.session.subagents.add(id, agent_type);
    report(step, EventType::SubagentStart, "started", subagent);
}

pub(super) fn stop(step: &mut Step, agent_type: Option<String>) {
    let Some(id) = reported_id(step) else { return };
    if step.session.subagents.get(&id).is_none() {
        if step.origin.source == Source::Transcript || step.has_seen(IdKind::StoppedSubagent, &id) {
            return;
        }
        step.session.subagents.add(id.clone(), agent_type);
    }
    stop_where(step, |other| other == id);
    step.session.subagents.note_task_finished();
}

/// Its hook and its transcript both report the error, and no other report of its end follows.
pub(super) fn fail(step: &mut Step, failure: Failure) {
    use IdKind::{SubagentErrorByHook as ByHook, SubagentErrorByTranscript as ByTranscript};
    let id = step.origin.agent_id.as_deref().unwrap_or_default();
    let is_repeat = match step.origin.source {
        Source::Hook => step.mark_seen(ByHook, id) && step.has_seen(ByTranscript, id),
        _ => step.has_seen(ByHook, id) || !step.mark_seen(ByTranscript, id),
    };
    if !is_repeat {
        messages::error(step, failure);
    }
    stop(step, step.origin.agent_type.clone());
}

/// For when nothing runs in the background: a subagent's own end sometimes goes unreported.
pub(super) fn stop_unblocked(step: &mut Step) {
    let blocks = step.session.open_blocks();
    let blocked: Vec<_> = blocks.filter_map(|block| block.agent_id.clone()).collect();
    stop_where(step, |id| !blocked.iter().any(|blocked| blocked == id));
}

pub(super) fn stop_where(step: &mut Step, chosen: impl Fn(&str) -> bool) {
    for subagent in step.session.subagents.remove(chosen) {
        let id = subagent.agent_id.as_str();
        step.mark_seen(IdKind::StoppedSubagent, id);
        end_blocks(step, EndReason::AgentMovedOn { agent_id: Some(id) });
        results::leave_calls_of(step, Some(id), StopReason::EndTurn);
        report(step, EventType::SubagentStop, "finished", subagent);
    }
}

pub(super) fn type_of(step: &Step, id: &str) -> Option<String> {
    let is_speaking = step.origin.agent_id.as_deref() == Some(id);
    let reported = step.origin.agent_type.clone().filter(|_| is_speaking);
    reported.or_else(|| step.session.subagents.get(id)?.agent_type.clone())
}

fn reported_id(step: &Step) -> Option<String> {
    let is_believed = precedence::reports_subagents(step.origin.source, step.session);
    step.origin.agent_id.clone().filter(|_| is_believed)
}

fn report(step: &mut Step, kind: EventType, verb: &str, subagent: Subagent) {
    let mut event = step.event(kind, wording::subagent(verb, subagent.agent_type.as_deref()));
    event.agent_id = Some(subagent.agent_id);
    event.agent_type = subagent.agent_type;
    step.emit(event);
}
