//! The one way in which a block ends, and every reason why. Each gets exactly one `agent_unblocked`.

use echo_proto::{Decision, Event, EventType, ResolvedBy, Source};

use super::parts::{Block, DecisionRecord, Evidence};
use super::precedence;
use super::step::Step;
use crate::model::request::Binding;
use crate::model::wording;

/// Calls are named by their numbers.
#[derive(Debug, Clone, Copy)]
pub(super) enum EndReason<'a> {
    /// The agent has the decision that was made through Echo on this block.
    DecisionDelivered {
        block_id: &'a str,
    },
    /// Whoever asked can no longer hear an answer.
    RequesterLeft {
        block_id: &'a str,
    },
    /// The status no longer says waiting. It is often the only sign of an approval.
    StatusMovedOn,
    CallDecided {
        call: u64,
    },
    CallFinished {
        call: u64,
    },
    /// The call's input is no longer the one that was asked about.
    CallChanged {
        call: u64,
    },
    /// A request with other content has come for the call.
    RequestReplaced {
        call: u64,
        by: Option<&'a Binding>,
    },
    /// A running tool has the answer to its question.
    InputGiven {
        key: &'a str,
    },
    /// The agent has started another call.
    OtherCallStarted,
    /// The agent has finished a call, and may have been waiting on that one.
    OtherCallFinished,
    /// A request shows that a guess from the status named the wrong call.
    WrongGuess,
    /// This subagent, or else the main agent, has stopped or taken a new prompt.
    AgentMovedOn {
        agent_id: Option<&'a str>,
    },
    /// This subagent, or else the main agent, has had all of its dialogs answered.
    DialogsClosed {
        agent_id: Option<&'a str>,
    },
    TeammateFinished,
    NoLongerIdle,
    /// The oldest makes room.
    TooManyBlocks,
    SessionEnded,
    /// One of the two processes that had the session open has exited.
    ProcessExited {
        pid: u32,
    },
    /// The session goes on in this process alone.
    ProcessTookOver {
        pid: u32,
    },
}

/// Ends the blocks that `reason` applies to.
pub(super) fn end_blocks(step: &mut Step, reason: EndReason) {
    let ending = step.session.blocks.iter().filter(|block| reason.applies_to(block, step));
    let ending: Vec<_> = ending.take(reason.most_blocks()).cloned().collect();
    for block in ending {
        let resolved_by = reason.resolved_by(&block);
        let at = step.origin.at.max(block.opened_at).min(step.cx.now);
        step.session.blocks.remove(block.id(), at, resolved_by);
        step.emit(unblocked(step, &block, resolved_by));
    }
}

impl EndReason<'_> {
    fn applies_to(self, block: &Block, step: &Step) -> bool {
        let Step { session, origin, .. } = step;
        let is_left_behind = || {
            precedence::moving_on_ends(block, &session.status)
                && block.event.agent_id == origin.agent_id
                && origin.at > block.opened_at
        };
        match self {
            Self::DecisionDelivered { block_id } => {
                block.id() == block_id && block.decision.is_some()
            }
            Self::RequesterLeft { block_id } => block.id() == block_id,
            Self::StatusMovedOn => precedence::status_ends(block, session),
            Self::CallDecided { call } => {
                block.call == Some(call) && !matches!(block.evidence, Evidence::Input(_))
            }
            Self::CallFinished { call } => block.call == Some(call),
            Self::CallChanged { call } => block.is_request_for(call),
            Self::RequestReplaced { call, by } => block.is_another_request_for(call, by),
            Self::InputGiven { key } => {
                matches!(&block.evidence, Evidence::Input(asked) if asked == key)
            }
            Self::OtherCallStarted => is_left_behind(),
            Self::OtherCallFinished => is_left_behind() && block.call.is_none(),
            Self::WrongGuess => block.evidence == Evidence::Status,
            Self::AgentMovedOn { agent_id } => {
                block.agent_id() == agent_id
                    && !step.predates(block.opened_at)
                    && !precedence::outlasts_a_stop(block, &session.status)
            }
            Self::DialogsClosed { agent_id } => {
                block.agent_id() == agent_id && !step.predates(block.opened_at)
            }
            Self::TeammateFinished => {
                block.evidence == Evidence::Teammate
                    && precedence::teammates_end_is_believed(&session.status)
            }
            Self::NoLongerIdle => {
                block.evidence == Evidence::Idle && !step.predates(block.opened_at)
            }
            Self::TooManyBlocks => session.blocks.is_full(),
            Self::SessionEnded => true,
            Self::ProcessExited { pid } => block.pid == Some(pid),
            Self::ProcessTookOver { pid } => block.pid != Some(pid),
        }
    }

    /// The oldest go first.
    fn most_blocks(self) -> usize {
        if matches!(self, Self::InputGiven { .. } | Self::TooManyBlocks) { 1 } else { usize::MAX }
    }

    fn resolved_by(self, block: &Block) -> ResolvedBy {
        match self {
            Self::SessionEnded | Self::ProcessExited { .. } | Self::ProcessTookOver { .. } => {
                ResolvedBy::SessionEnd
            }
            // The agent may act on a decision before we hear that it has it.
            _ if block.decision.is_some() => ResolvedBy::Echo,
            _ => ResolvedBy::Agent,
        }
    }
}

fn unblocked(step: &Step, block: &Block, resolved_by: ResolvedBy) -> Event {
    let blocked = &block.event;
    let waited = step.origin.at.since(block.opened_at);
    let summary = format!("No longer waiting, after {}", wording::duration(waited));
    let mut event = step.event(EventType::AgentUnblocked, summary);
    event.agent_id.clone_from(&blocked.agent_id);
    event.turn_id.clone_from(&blocked.turn_id);
    event.block_id.clone_from(&blocked.block_id);
    event.block_reason = blocked.block_reason;
    event.action = blocked.action;
    event.target.clone_from(&blocked.target);
    if event.target.is_some() {
        event.truncated = blocked.truncated;
        event.redacted = blocked.redacted;
    }
    event.waited_ms = Some((waited.as_secs_f64() * 1000.0).round() as u64);
    event.resolved_by = Some(resolved_by);
    if let Some(record) = block.decision.as_ref().filter(|_| resolved_by == ResolvedBy::Echo) {
        describe_decision(record, &mut event);
    }
    event
}

fn describe_decision(record: &DecisionRecord, event: &mut Event) {
    let (lead, words) = match (record.decision, &record.mode) {
        (Decision::Deny, _) => ("Denied through Echo".into(), record.message.as_slice()),
        (Decision::Answer, _) => ("Answered through Echo".into(), &record.answers[..]),
        (_, Some(mode)) => {
            (format!("Approved through Echo, into {mode} mode"), &record.granted[..])
        }
        (_, None) => ("Approved through Echo".into(), &record.granted[..]),
    };
    event.summary = wording::introduce(&lead, &words.join("; "));
    event.source = Source::Daemon;
    event.truncated |= record.marks.truncated;
    event.redacted |= record.marks.redacted;
    event.decision = Some(record.decision);
    event.message.clone_from(&record.message);
    event.answers.clone_from(&record.answers);
    event.granted.clone_from(&record.granted);
    event.mode.clone_from(&record.mode);
    event.via = record.via;
}
