//! Blocks that no request announced: from the status, a reminder, or a question in the transcript.

use echo_common::Time;
use echo_proto::{BlockReason, ResolvedBy, Source};

use super::{blocks, turns};
use crate::model::{AgentStatus, DialogHint, Origin, wording};
use crate::tracker::end_blocks::{EndReason, end_blocks};
use crate::tracker::parts::{Evidence, Permission};
use crate::tracker::step::{Step, has_passed};
use crate::tracker::{Session, precedence};

/// When a status of waiting has gone unexplained for too long. Until then its request may be on
/// the way, or the user's own hook may be about to answer it.
pub(super) fn status_deadline(session: &Session) -> Option<Time> {
    let Session { status, quirks, .. } = session;
    let AgentStatus::Waiting(hint) = status.value() else { return None };
    if !precedence::may_guess(session) {
        return None;
    }
    let has_call = session.calls.find_for_hint(hint).is_some();
    match session.blocks.last_ended().filter(|ended| ended.at >= status.since()) {
        Some(ended) if ended.by == ResolvedBy::Echo => Some(ended.at + quirks.wait_for_decision),
        // If the status stays, another dialog was queued, which a hook would have announced.
        Some(ended) => (has_call && !session.has_hooks).then_some(ended.at + quirks.status_lag),
        None if has_call => Some(status.since() + quirks.wait_for_request),
        None => Some(status.since() + quirks.wait_for_call),
    }
}

pub(super) fn open_from_status(step: &mut Step) {
    let Session { status, blocks, .. } = &*step.session;
    let AgentStatus::Waiting(hint) = status.value().clone() else { return };
    let last_ended_at = blocks.last_ended().map_or(Time::EPOCH, |ended| ended.at);
    let origin = Origin::new(Source::Status, status.since().max(last_ended_at).min(step.cx.now));
    open_guess(&mut step.as_of(&origin), &hint, Evidence::Status);
}

pub(super) fn open_from_reminder(step: &mut Step, hint: &DialogHint) {
    let session = &step.session;
    if session.is_live() && precedence::may_guess(session) && !is_reminder_of_ended_block(step) {
        open_guess(step, hint, Evidence::Reminder);
    }
}

pub(super) fn open_for_teammate(step: &mut Step, hint: &DialogHint) {
    if step.session.is_live() && precedence::may_guess_for_teammate(step.session, hint) {
        open_guess(step, hint, Evidence::Teammate);
    }
}

pub(super) fn question_deadline(session: &Session) -> Option<Time> {
    session.calls.iter().filter_map(|open| open.dialog_deadline).min()
}

/// A question or a plan that has no result is waiting.
pub(super) fn open_for_unanswered_questions(step: &mut Step) {
    let now = step.cx.now;
    for open in step.session.calls.take_overdue_dialogs(|deadline| has_passed(deadline, now)) {
        let is_unasked = open.permission == Permission::NotAsked && !open.is_abandoned();
        if is_unasked && precedence::may_guess_from_transcript(step.session) {
            step.session.calls.set_permission(open.number, Permission::Asked(Time::EPOCH));
            let origin = Origin::new(Source::Transcript, open.started_at);
            let mut step = step.as_of(&origin);
            let event = blocks::event_for_call(&step, &open);
            blocks::open(&mut step, event, Evidence::UnansweredCall, Some(open.number), None);
        }
    }
}

pub(super) fn open_idle_prompt(step: &mut Step, message: Option<String>) {
    if !step.session.is_live()
        || !precedence::idle_reminder_is_believed(step.session)
        || step.predates(step.session.turn.began_at())
    {
        return;
    }
    turns::confirm_suspected_end(step);
    end_blocks(step, EndReason::AgentMovedOn { agent_id: None });
    // The turn is long over, even if nothing said how it ended.
    step.session.turn.close(step.origin.at, false);
    let reason = BlockReason::IdlePrompt;
    let event = blocks::event_without_call(step, reason, wording::waiting(reason).into(), message);
    blocks::open(step, event, Evidence::Idle, None, None);
}

fn is_reminder_of_ended_block(step: &Step) -> bool {
    let Session { blocks, calls, status, quirks, .. } = &*step.session;
    let Some(ended) = blocks.last_ended() else { return false };
    let age = step.origin.at.since(ended.at);
    let has_moved_on = calls.iter().any(|open| open.started_at > ended.at);
    let delay = &quirks.reminder_delay;
    match ended.evidence {
        Evidence::Reminder => step.predates(ended.at),
        _ if status.is_waiting() && status.since() > ended.at => false,
        _ => step.predates(ended.at) || age < delay.start || age < delay.end && !has_moved_on,
    }
}

pub(super) fn open_guess(step: &mut Step, hint: &DialogHint, evidence: Evidence) {
    let likeliest = step.session.calls.find_for_hint(hint);
    let event = match likeliest {
        Some(open) => blocks::event_for_call(step, open),
        None => {
            let what = hint.message.as_deref().filter(|_| !hint.about_call).unwrap_or_default();
            let summary = wording::introduce(wording::waiting(hint.reason), what);
            blocks::event_without_call(step, hint.reason, summary, hint.message.clone())
        }
    };
    let call = likeliest.map(|open| open.number);
    if let Some(call) = call {
        step.session.calls.set_permission(call, Permission::Asked(Time::EPOCH));
    }
    blocks::open(step, event, evidence, call, None);
}
