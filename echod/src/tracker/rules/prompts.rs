//! Prompts: one `prompt_submitted` each, however many sources report it.

use echo_proto::{EventType, Source};

use super::{attention, turns};
use crate::model::{digest, wording};
use crate::tracker::Session;
use crate::tracker::end_blocks::{EndReason, end_blocks};
use crate::tracker::step::{IdKind, Step};

/// It has no text if the agent began the turn by itself.
pub(super) fn submit(step: &mut Step, text: Option<String>) {
    if !step.is_from_main_agent() {
        return;
    }
    if is_repeat(step, text.as_deref().unwrap_or_default()) {
        return begin_queued_turn(step);
    }
    let Session { turn, quirks, .. } = &*step.session;
    let by_schedule = text.as_ref().map(|text| turn.prompts.is_in_schedule(text, quirks));
    if !step.predates(turn.ended_at()) {
        // An end that came after this prompt is that of its own turn.
        if turn.suspected_end().is_some_and(|end| !step.predates(end.at)) {
            turns::confirm_suspected_end(step);
        }
        if by_schedule == Some(false) {
            attention::note_users_prompt(step);
        }
        begin_turn(step, by_schedule);
    }
    if let Some(text) = text {
        let summary = wording::introduce("Prompt", &text);
        let mut event = step.event_with_content(EventType::PromptSubmitted, summary);
        event.text = Some(text);
        event.automated = by_schedule == Some(true) || step.session.is_headless();
        step.emit(event);
    }
}

pub(super) fn set_schedule(step: &mut Step, prompts: &[String]) {
    step.session.turn.prompts.set_schedule(prompts, step.session.quirks);
}

pub(super) fn note_scheduled(step: &mut Step, text: &str) {
    step.session.turn.prompts.add_to_schedule(text, step.session.quirks);
    // Its hook may have come first, and been taken for a person's.
    if !step.predates(step.session.turn.ended_at())
        && !step.session.subagents.has_background_tasks()
    {
        step.session.turn.prompts.mark_scheduled();
    }
}

fn begin_turn(step: &mut Step, by_schedule: Option<bool>) {
    let origin = step.origin;
    let Session { turn, subagents, calls, .. } = &mut *step.session;
    let was_idle = !turn.is_open() && !subagents.has_background_tasks();
    turn.prompts.note_sender(by_schedule, was_idle);
    let is_typed_ahead = match origin.turn_id.as_deref() {
        Some(id) => turn.id() == Some(id),
        None => calls.iter().any(|open| open.agent_id.is_none() && !open.is_abandoned()),
    };
    turn.note_prompt(origin, !is_typed_ahead, step.cx.next_seq);
    turns::note_work(step);

    // Nobody types a prompt through a dialog of the main agent's.
    if by_schedule == Some(false) && origin.source != Source::Protocol {
        end_blocks(step, EndReason::AgentMovedOn { agent_id: None });
        // While the status lags, it must stay known that its wait has been accounted for.
        let Session { blocks, status, .. } = &mut *step.session;
        if blocks.last_ended().is_some_and(|ended| ended.at < origin.at) && !status.is_waiting() {
            blocks.forget_last_ended();
        }
    }
}

/// A prompt that is typed ahead has its hook at once, and its turn when the transcript shows it.
fn begin_queued_turn(step: &mut Step) {
    let is_new_turn = step.origin.turn_id.as_deref().is_some_and(|id| {
        step.session.turn.id() != Some(id) && !step.has_seen(IdKind::EndedTurn, id)
    });
    if is_new_turn && !step.session.turn.is_open() {
        turns::note_work(step);
    }
}

fn is_repeat(step: &mut Step, text: &str) -> bool {
    let source = step.origin.source;
    let other = if source == Source::Hook { Source::Transcript } else { Source::Hook };
    let text = digest::of([text.trim()]);
    let mut is_repeat = step.session.turn.prompts.pair(other, text);
    if let Some(id) = &step.origin.turn_id {
        // A prompt typed during a turn shares its id, so only the first goes by the id alone.
        let is_first = step.mark_seen(IdKind::Prompt, &format!("{source} {id}"));
        is_repeat |= is_first && step.has_seen(IdKind::Prompt, &format!("{other} {id}"));
        is_repeat |= !step.mark_seen(IdKind::Prompt, &format!("{id} {text}"));
    }
    if !is_repeat && source != Source::Protocol {
        step.session.turn.prompts.add_unpaired(source, text);
    }
    is_repeat
}
