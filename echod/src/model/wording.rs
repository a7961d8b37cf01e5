//! The short plain sentences in `summary`.

use std::time::Duration;

use echo_common::closing_question;
use echo_proto::{BlockReason, Event, EventType, StopReason};

/// How much of an agent's own text a sentence quotes, in characters.
const MAX_QUOTE_CHARS: usize = 100;

pub(crate) const CRASHED: &str = "Died in the middle of a turn";
pub(crate) const SEEN: &str = "You saw how its turn ended";
pub(crate) const PAUSED: &str = "it has paused, with a dialog open";

pub(crate) fn session_started(reason: &str) -> &'static str {
    match reason {
        "resume" => "Session resumed",
        "clear" => "Session started afresh",
        "fork" => "Session forked",
        "discovered" => "Session found running",
        _ => "Session started",
    }
}

pub(crate) fn session_ended(reason: &str) -> &'static str {
    match reason {
        "clear" => "Session cleared",
        "process_exited" => "Session ended: its process is gone",
        "expired" => "Session given up after a long silence",
        _ => "Session ended",
    }
}

pub(crate) fn turn_ended(reason: StopReason, background_tasks: u64) -> String {
    match (reason, background_tasks) {
        (StopReason::Interrupted, _) => "Was interrupted".into(),
        (StopReason::Error, _) => "Stopped on an error".into(),
        (_, 0) => "Finished".into(),
        (_, 1) => "Finished, with a background task still running".into(),
        (_, tasks) => format!("Finished, with {tasks} background tasks still running"),
    }
}

/// An event's summary. For the end of a turn, what was said: its question, if it ends in one.
pub(crate) fn with_last_words(event: &Event) -> String {
    match event.message.as_deref().filter(|_| event.kind == EventType::AgentStopped) {
        Some(words) => {
            let lead = turn_ended(event.stop_reason.unwrap_or(StopReason::EndTurn), 0);
            introduce(&lead, closing_question(words).unwrap_or(words))
        }
        None => event.summary.clone(),
    }
}

/// For a block of which no call is known.
pub(crate) fn waiting(reason: BlockReason) -> &'static str {
    match reason {
        BlockReason::Question => "Waiting for an answer",
        BlockReason::PlanApproval => "Wants its plan approved",
        BlockReason::IdlePrompt => "Waiting for a prompt",
        _ => "Waiting for permission",
    }
}

pub(crate) fn subagent(verb: &str, agent_type: Option<&str>) -> String {
    match agent_type {
        Some(kind) => format!("Subagent {} {verb}", quote(kind)),
        None => format!("Subagent {verb}"),
    }
}

/// `lead`, then the beginning of `text` if there is any.
pub(crate) fn introduce(lead: &str, text: &str) -> String {
    match quote(text) {
        quoted if quoted.is_empty() => lead.to_owned(),
        quoted => format!("{lead}: {quoted}"),
    }
}

pub(crate) fn usage(tokens: u64, cost_usd: Option<f64>) -> String {
    match (tokens, cost_usd) {
        (0, Some(cost)) => format!("Cost ${cost:.4}"),
        (1, _) => "Used 1 token".into(),
        _ => format!("Used {tokens} tokens"),
    }
}

pub(crate) fn duration(duration: Duration) -> String {
    let seconds = duration.as_secs_f64();
    let count = |amount: f64, unit| match amount.round() as u64 {
        1 => format!("1 {unit}"),
        amount => format!("{amount} {unit}s"),
    };
    match seconds {
        ..1.0 => "a moment".into(),
        ..90.0 => count(seconds, "second"),
        ..5400.0 => count(seconds / 60.0, "minute"),
        _ => count(seconds / 3600.0, "hour"),
    }
}

/// The beginning of `text`, on one line.
pub(crate) fn quote(text: &str) -> String {
    let mut chars = words(text).flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let mut quoted: String = chars.by_ref().take(MAX_QUOTE_CHARS).collect();
    if chars.next().is_some() {
        quoted.truncate(quoted.trim_end().len());
        quoted.push('…');
    }
    quoted
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty())
}

pub(crate) fn last_component(path: &str) -> Option<&str> {
    path.rsplit('/').find(|name| !name.is_empty())
}
