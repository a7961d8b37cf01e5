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

use crate::observation::Failure;

const AGENT: &str = "claude-code";

/// The client starts a turn with such a prompt when a background task ends.
fn is_synthetic_prompt(text: &str) -> bool {
    text.starts_with("<task-notification>")
}

/// `claude -p` has nobody to ask. Other hosts of the SDK may well have.
fn attended(entrypoint: Option<&str>) -> Option<bool> {
    (entrypoint? == "sdk-cli").then_some(false)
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
