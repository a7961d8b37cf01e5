//! The word that `tail` prints for an event, and that `--type` takes.

use echo_proto::{BlockReason, Event, EventType, Outcome, StopReason};

/// Each word, with the types of event that can have it.
pub const WORDS: [(&str, &[EventType]); 21] = {
    use EventType::*;
    [
        ("session", &[SessionStart, SessionEnd]),
        ("you", &[PromptSubmitted]),
        ("tool", &[ToolStarted]),
        ("ok", &[ToolExecuted]),
        ("failed", &[ToolExecuted]),
        ("denied", &[ToolExecuted]),
        ("stopped", &[ToolExecuted, AgentStopped]),
        ("BLOCKED", &[AgentBlocked]),
        ("idle", &[AgentBlocked]),
        ("updated", &[BlockUpdated]),
        ("resolved", &[AgentUnblocked]),
        ("says", &[AgentMessage]),
        ("writes", &[MessageDelta]),
        ("finished", &[AgentStopped]),
        ("ERROR", &[AgentError]),
        ("subagent", &[SubagentStart, SubagentStop]),
        ("context", &[ContextCompacted]),
        ("usage", &[Usage]),
        ("seen", &[SessionSeen]),
        ("GAP", &[Gap]),
        ("other", &[Unrecognized, Unknown]),
    ]
};

/// The entry for a word in any letter case.
pub fn find(word: &str) -> Option<(&'static str, &'static [EventType])> {
    WORDS.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(word))
}

pub fn of(event: &Event) -> &'static str {
    match (event.kind, event.outcome, event.stop_reason) {
        (EventType::ToolExecuted, Some(Outcome::Failed), _) => "failed",
        (EventType::ToolExecuted, Some(Outcome::Denied), _) => "denied",
        (EventType::ToolExecuted, Some(Outcome::Interrupted), _) => "stopped",
        (EventType::AgentStopped, _, Some(StopReason::Interrupted | StopReason::Error)) => {
            "stopped"
        }
        (EventType::AgentStopped, ..) => "finished",
        (EventType::AgentBlocked, ..) if event.block_reason == Some(BlockReason::IdlePrompt) => {
            "idle"
        }
        (kind, ..) => {
            WORDS.iter().find(|(_, types)| types.contains(&kind)).map_or("other", |it| it.0)
        }
    }
}
