//! Claude Code: its hooks, its transcripts and its status files.

mod answer;
mod hook;
mod layout;
mod permissions;
mod quirks;
mod request;
mod rules;
mod shape;
mod status_file;
#[cfg(test)]
mod tests;
mod tools;
mod transcript;

use std::path::PathBuf;

use echo_proto::Event;
use echo_proto::wire::Delivery;
use serde_json::Value;

use super::{Adapter, AllowRule, Answers, Environment, StatusFiles, Transcripts, tool};
use crate::model::request::{Identity, Request};
use crate::model::{Fact, Failure, FieldNames, Fields, Origin, Quirks};

pub(super) struct ClaudeCode;

// It asks for no `variables`: as the hook's default, it has them read by the hook itself.
impl Adapter for ClaudeCode {
    fn name(&self) -> &'static str {
        "claude-code"
    }

    fn session_id(&self, payload: &Fields) -> Option<String> {
        payload.label("session_id")
    }

    fn read_hook(
        &self,
        payload: Fields,
        delivery: &Delivery,
        origin: &mut Origin,
    ) -> Result<Vec<Fact>, String> {
        hook::read(payload, delivery, origin)
    }

    fn peek_session_id(&self, start: &[u8]) -> Option<String> {
        hook::leading_session_id(start)
    }

    fn field_names(&self) -> FieldNames {
        shape::FIELD_NAMES
    }

    fn quirks(&self) -> &'static Quirks {
        &quirks::QUIRKS
    }

    fn read_request(&self, payload: Fields) -> Option<(Request, Identity)> {
        Some(request::read(payload))
    }

    fn stored_request(&self, block: &Event) -> Request {
        tool::stored_request(block, request::describe)
    }

    fn allow_rule(&self, tool: &str, input: &Value) -> Option<AllowRule> {
        rules::allow_rule(tool, input)
    }

    fn answers(&self) -> Option<&'static dyn Answers> {
        Some(&Self)
    }

    fn config_dir(&self, environment: &Environment) -> Option<PathBuf> {
        environment.folder("CLAUDE_CONFIG_DIR", ".claude")
    }

    fn transcripts(&self) -> Option<&'static dyn Transcripts> {
        Some(&Self)
    }

    fn status_files(&self) -> Option<&'static dyn StatusFiles> {
        Some(&Self)
    }
}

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

fn api_failure(code: Option<String>, message: Option<String>) -> Failure {
    let retriable = code.as_deref().and_then(|code| match code {
        "rate_limit" | "overloaded" | "server_error" => Some(true),
        "authentication_failed" | "billing_error" | "invalid_request" => Some(false),
        _ => None,
    });
    let message = message.or(code.clone()).unwrap_or_else(|| "The API request failed".into());
    Failure { message, code, severity: None, retriable }
}
