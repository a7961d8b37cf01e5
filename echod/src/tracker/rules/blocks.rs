//! The one way in which a block opens, and what its `agent_blocked` says.

use echo_proto::{Action, BlockReason, Event, EventType, Question};

use super::{lifecycle, subagents};
use crate::model::digest;
use crate::model::request::{self, Binding, Workspace};
use crate::tracker::end_blocks::{EndReason, end_blocks};
use crate::tracker::parts::{Block, Evidence, OpenCall};
use crate::tracker::step::Step;

/// Returns the block's id.
pub(super) fn open(
    step: &mut Step,
    mut event: Event,
    evidence: Evidence,
    call: Option<u64>,
    binding: Option<Binding>,
) -> String {
    end_blocks(step, EndReason::NoLongerIdle);
    end_blocks(step, EndReason::TooManyBlocks);
    lifecycle::report_pending_start(step);
    let opened_at = step.origin.at;
    // The digest keeps an id from meaning something else in another journal.
    let salt = digest::of([step.session.id.as_bytes(), &opened_at.unix().to_le_bytes()]) as u16;
    let id = format!("b{}-{salt:04x}", step.cx.next_seq);
    event.block_id = Some(id.clone());
    step.emit(event);
    if let Some(event) = step.cx.events.last().cloned() {
        let pid = step.session.process.map(|process| process.pid);
        let block = Block { event, opened_at, evidence, call, binding, decision: None, pid };
        step.session.blocks.put(block);
    }
    id
}

/// The `agent_blocked` for a dialog about a call.
pub(super) fn event_for_call(step: &Step, open: &OpenCall) -> Event {
    let dialog = &open.call.dialog;
    let workspace = Workspace {
        project: step.session.cwd(),
        cwd: step.origin.cwd.as_deref(),
        files: step.cx.files,
    };
    let mut event = step.event(EventType::AgentBlocked, request::summary(&open.call, workspace));
    open.describe_in(&mut event);
    event.agent_type = open.agent_id.as_deref().and_then(|id| subagents::type_of(step, id));
    event.block_reason = Some(dialog.reason);
    event.message = dialog.title.clone().or_else(|| Some(event.summary.clone()));
    event.detail.clone_from(&dialog.detail);
    set_questions(&mut event, dialog.questions.clone());
    event
}

/// The `agent_blocked` for a dialog of which no call is known.
pub(super) fn event_without_call(
    step: &Step,
    reason: BlockReason,
    summary: String,
    message: Option<String>,
) -> Event {
    let mut event = step.event_with_content(EventType::AgentBlocked, summary);
    event.block_reason = Some(reason);
    event.message = message.or_else(|| Some(event.summary.clone()));
    match reason {
        BlockReason::IdlePrompt => event.turn_id = None,
        BlockReason::Question | BlockReason::PlanApproval => event.action = Some(Action::Ask),
        _ => event.action = Some(Action::Other),
    }
    event
}

pub(super) fn set_questions(event: &mut Event, questions: Vec<Question>) {
    if let Some(first) = questions.first() {
        event.message = Some(first.text.clone());
        event.options.clone_from(&first.options);
        event.action = Some(Action::Ask);
    }
    event.questions = questions;
}
