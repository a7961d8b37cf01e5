//! Claude Code: its hooks, its transcripts and its status files.

pub(crate) mod answer;
pub(crate) mod hook;
pub(crate) mod layout;
mod permissions;
pub(crate) mod request;
pub(crate) mod status_file;
#[cfg(test)]
mod tests;
mod tools;
pub(crate) mod transcript;

use echo_proto::StopReason;

use crate::model::{Failure, TurnEnd};

const AGENT: &str = "claude-code";

/// The client starts a turn with such a prompt when a background task ends, or a teammate writes.
fn is_synthetic_prompt(text: &str) -> bool {
    ["<task-notification>", "<teammate-message"].iter().any(|tag| text.starts_with(tag))
}

/// Whether a person began the session, rather than `claude -p` or a program built on the SDK.
fn attended(entrypoint: Option<&str>) -> Option<bool> {
    match entrypoint? {
        "claude-vscode" | "claude-desktop" => Some(true),
        other => other.starts_with("sdk-").then_some(false),
    }
}

/// How an API error ends the turn of the main agent.
fn failed_turn(failure: Failure) -> TurnEnd {
    let (reason, message) = (Some(StopReason::Error), Some(failure.message.clone()));
    TurnEnd { reason, message, failure: Some(failure), ..TurnEnd::default() }
}

fn api_failure(code: Option<String>, message: Option<String>) -> Failure {
    let retriable = code.as_deref().and_then(|code| match code {
        "rate_limit" | "overloaded" | "server_error" => Some(true),
        "authentication_failed" | "billing_error" | "invalid_request" => Some(false),
        _ => None,
    });
    let message = message.or(code.clone()).unwrap_or_else(|| "The API request failed".into());
    Failure { message, code, severity: None, retriable }
}
