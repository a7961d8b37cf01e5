//! Turns of the main agent: one `agent_stopped` each, however many sources report it.

use echo_common::Time;
use echo_proto::{EventType, Source, StopReason};

use super::{messages, results, state, subagents};
use crate::model::{Origin, TurnEnd, digest, wording};
use crate::tracker::end_blocks::{EndReason, end_blocks};
use crate::tracker::parts::SuspectedEnd;
use crate::tracker::step::{IdKind, Step};
use crate::tracker::{Session, precedence};

/// If it is the main agent that is at work, a turn is open.
pub(super) fn note_work(step: &mut Step) {
    if step.is_from_main_agent() && !step.predates(step.session.turn.ended_at()) {
        step.session.turn.note_work(step.origin, step.cx.next_seq);
        end_blocks(step, EndReason::NoLongerIdle);
    }
}

pub(super) fn pause(step: &mut Step) {
    let is_paused = step.session.calls.newest().is_none();
    // Some agents never say that a turn is over.
    if is_paused && step.session.turn.is_active() {
        step.session.attention.note_end(None, step.cx.next_seq - 1);
    }
    step.session.turn.set_paused(is_paused);
}

pub(super) fn suspect_end(step: &mut Step, end: TurnEnd) {
    if !precedence::may_suspect_end(step.origin, &step.session.turn)
        || is_about_an_earlier_turn(step)
    {
        return;
    }
    let &Origin { source, at, marks, .. } = step.origin;
    let deadline = step.cx.now + step.session.quirks.wait_for_turn_end;
    let mut suspected = SuspectedEnd { end, source, at, marks, deadline };
    if let Some(earlier) = step.session.turn.take_suspected_end() {
        suspected = precedence::merge_suspected_ends(earlier, suspected);
    }
    step.session.turn.suspect_end(suspected);
    if !step.session.is_live() {
        confirm_suspected_end(step);
    }
}

pub(super) fn end_deadline(session: &Session) -> Option<Time> {
    session.turn.suspected_end().map(|suspected| suspected.deadline)
}

pub(super) fn confirm_suspected_end(step: &mut Step) {
    if let Some(suspected) = step.session.turn.take_suspected_end() {
        let origin =
            Origin { marks: suspected.marks, ..Origin::new(suspected.source, suspected.at) };
        let mut step = step.as_of(&origin);
        end(&mut step, suspected.end);
        state::update(&mut step);
    }
}

pub(super) fn end(step: &mut Step, mut end: TurnEnd) {
    if !step.is_from_main_agent() || is_about_an_earlier_turn(step) {
        return;
    }
    let Step { session, origin, cx } = step;
    if session.quirks.reports_every_subagent {
        end.background_tasks.get_or_insert(session.subagents.running().len() as u64);
    }
    let guess =
        if session.turn.has_replied() { StopReason::EndTurn } else { StopReason::Interrupted };
    let reason = end.reason.unwrap_or(guess);
    let report = digest::of([
        origin.turn_id.as_deref().unwrap_or_default(),
        &reason.to_string(),
        end.message.as_deref().unwrap_or_default(),
    ]);
    let is_new = precedence::is_new_turn_end(origin, report, &session.turn);
    if is_new || precedence::replaces_turn_end(origin.source) {
        session.turn.note_end_report(origin.source, report);
    }
    if session.is_live() {
        session.subagents.note_left_running(&end);
    }
    if is_new {
        let may_go_on = reason != StopReason::Interrupted
            && matches!(origin.source, Source::Hook | Source::Transcript);
        session.turn.end(origin, may_go_on, cx.next_seq);
        report_end(step, end, reason);
    }
}

fn report_end(step: &mut Step, end: TurnEnd, reason: StopReason) {
    if let Some(id) = step.session.turn.id().map(str::to_owned) {
        step.mark_seen(IdKind::EndedTurn, &id);
    }
    end_blocks(step, EndReason::AgentMovedOn { agent_id: None });
    results::leave_calls_of(step, None, reason);
    if end.background_tasks == Some(0) {
        subagents::stop_unblocked(step);
    }
    if let Some(failure) = end.failure {
        messages::error(step, failure);
    }
    let running = step.session.subagents.background_count(false);
    step.session.turn.prompts.note_turn_end(running > 0);
    let summary = wording::turn_ended(reason, running);
    let mut event = step.event_with_content(EventType::AgentStopped, summary);
    event.stop_reason = Some(reason);
    event.message = end.message;
    event.background_tasks = Some(running);
    event.automated = step.session.turn.prompts.is_scheduled() || step.session.is_headless();
    step.emit(event);
}

fn is_about_an_earlier_turn(step: &mut Step) -> bool {
    let other = step.origin.turn_id.as_deref().filter(|&id| step.session.turn.id() != Some(id));
    step.predates(step.session.turn.began_at())
        || other.is_some_and(|id| step.has_seen(IdKind::EndedTurn, id))
}
