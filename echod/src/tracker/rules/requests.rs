//! Blocks that the agent announces: a request for permission, or a running tool's question.

use echo_proto::{Action, BlockReason, Event, EventType};

use super::{blocks, calls, status, turns};
use crate::model::request::Binding;
use crate::model::{Call, InputRequest, limits, wording};
use crate::tracker::end_blocks::{EndReason, end_blocks};
use crate::tracker::parts::{Block, Evidence, OpenCall, Permission};
use crate::tracker::step::Step;
use crate::tracker::{Session, precedence};

pub(super) fn ask_permission(step: &mut Step, request: Call) {
    bind_unbound_block(step, &request);
    let Some(call) = call_asked_about(step, request) else { return };
    let Some(open) = step.session.calls.get(call) else { return };
    let at = step.origin.at;
    let binding = open.call.binding.clone();
    let is_repeat = open.permission == Permission::Asked(at);
    let needs_status = precedence::request_needs_status(step.session, step.origin, &open.call);
    let had_block = step.session.blocks.iter().any(|block| block.is_request_for(call));
    end_blocks(step, EndReason::RequestReplaced { call, by: binding.as_ref() });
    if join_block(step, call, binding) || is_repeat && !had_block {
        return;
    }
    turns::note_work(step);
    step.session.calls.note_turn(call, step.session.turn.event_id(step.origin));
    if needs_status {
        step.session.calls.set_permission(call, Permission::Hidden(at));
    } else {
        step.session.calls.set_permission(call, Permission::Asked(at));
        open_for_call(step, call);
        // The status can get here first, and show that it has been answered.
        status::end_outdated_blocks(step);
    }
}

/// Opens the block of a call whose request is known.
pub(super) fn open_for_call(step: &mut Step, call: u64) {
    if let Some(open) = step.session.calls.get(call) {
        let event = blocks::event_for_call(step, open);
        open_or_confirm(step, event, Evidence::Request, Some(call), open.call.binding.clone());
    }
}

pub(super) fn ask_for_input(step: &mut Step, request: InputRequest) {
    let InputRequest { key, question, tool_prefix } = request;
    let evidence = Evidence::Input(key);
    let session = &step.session;
    let is_open = session.blocks.iter().any(|block| {
        block.evidence == evidence && block.event.message.as_ref() == Some(&question.text)
    });
    let last_ended = session.blocks.last_ended();
    let is_over = last_ended.is_some_and(|it| it.evidence == evidence && step.predates(it.at));
    let is_unseen = session.is_headless() && !session.status.is_waiting();
    if !session.is_live() || is_open || is_over || is_unseen {
        return;
    }
    let summary = wording::introduce("Asks", &question.text);
    let mut event = blocks::event_without_call(step, BlockReason::Question, summary, None);
    blocks::set_questions(&mut event, vec![question]);
    let asking = session.calls.iter().rfind(|open| open.call.name.starts_with(&tool_prefix));
    if let Some(open) = asking {
        open.describe_in(&mut event);
        event.action = Some(Action::Ask);
    }
    open_or_confirm(step, event, evidence, asking.map(|open| open.number), None);
    status::end_outdated_blocks(step);
}

/// The first release stored no binding. Its block is this request's if nothing of the input is
/// hidden, and all of it is the same.
fn bind_unbound_block(step: &mut Step, request: &Call) {
    let Session { calls, blocks, .. } = &mut *step.session;
    let is_same = |open: &OpenCall| open.call.fingerprint == request.fingerprint;
    let unbound = blocks.iter().find(|block| {
        block.evidence == Evidence::Request
            && block.binding.is_none()
            && block.event.agent_id == step.origin.agent_id
            && !(request.marks.redacted || request.marks.truncated)
            && block.call.and_then(|call| calls.get(call)).is_some_and(is_same)
    });
    if let Some(id) = unbound.map(|block| block.id().to_owned()) {
        blocks.set_binding(&id, request.binding.clone());
    }
}

/// The open call that a request is about, or else a placeholder. `None` if the request is stale.
fn call_asked_about(step: &mut Step, request: Call) -> Option<u64> {
    let turn_is_over = step.is_from_main_agent() && step.predates(step.session.turn.ended_at());
    if !step.session.is_live() || turn_is_over || calls::has_finished(step, request.id.as_deref()) {
        return None;
    }
    let Session { calls, blocks, .. } = &*step.session;
    // Two calls can differ only in what was cut or redacted.
    let is_taken =
        |call| blocks.iter().any(|it| it.is_another_request_for(call, request.binding.as_ref()));
    match calls.find_for_request(&request, step.origin.agent_id.as_deref(), is_taken) {
        Some(&OpenCall { number, .. }) => {
            step.session.calls.merge_request(number, request);
            Some(number)
        }
        None if calls::has_finished_since(step, &request) => None,
        None => Some(add_placeholder(step, request)),
    }
}

/// The user's own hook may have rewritten the input. That is too weak a match to end a block by,
/// but enough not to report the call twice.
fn add_placeholder(step: &mut Step, request: Call) -> u64 {
    let original = step.session.calls.iter().rfind(|open| {
        open.started_by_hook
            && open.permission == Permission::NotAsked
            && open.call.name == request.name
            && open.agent_id == step.origin.agent_id
    });
    let same_as = original.map(|open| open.number);
    step.session.calls.add(OpenCall { same_as, ..calls::new_open_call(step, request) })
}

/// Returns whether the request repeats one that has a block. Two requesters that both wait get a
/// block each, so that a decision has one place to go.
fn join_block(step: &mut Step, call: u64, binding: Option<Binding>) -> bool {
    let waits = |binding: &Option<Binding>| binding.as_ref().is_some_and(|it| it.waits);
    let shared = step.session.blocks.iter().find(|block| {
        block.is_request_for(call)
            && (block.binding == binding || !waits(&block.binding) || !waits(&binding))
    });
    let Some(id) = shared.map(|block| block.id().to_owned()) else { return false };
    if waits(&binding) {
        step.session.blocks.set_binding(&id, binding);
    }
    step.cx.requested_block = Some(id);
    true
}

/// Opens a block, unless a guess got there first: that one is then updated, not repeated.
fn open_or_confirm(
    step: &mut Step,
    mut event: Event,
    evidence: Evidence,
    call: Option<u64>,
    binding: Option<Binding>,
) {
    let guess = step.session.blocks.iter().find(|block| precedence::request_confirms(block, call));
    let Some(guess) = guess else {
        step.cx.requested_block = Some(blocks::open(step, event, evidence, call, binding));
        // Readers were given the wrong call, so that block ends rather than changes.
        return end_blocks(step, EndReason::WrongGuess);
    };
    event.block_id.clone_from(&guess.event.block_id);
    limits::fit_event(&mut event);
    let mut update = event.clone();
    update.kind = EventType::BlockUpdated;
    event.seq = guess.event.seq;
    event.timestamp = guess.event.timestamp;
    step.session.blocks.put(Block { event, evidence, call, binding, decision: None, ..*guess });
    step.cx.requested_block.clone_from(&update.block_id);
    step.emit(update);
}
