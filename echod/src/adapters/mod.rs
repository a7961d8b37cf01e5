//! Each agent's own formats, turned into [observations](crate::model).
//!
//! Adapters do no I/O and are handed the clock. No other module knows an agent's field names.

pub(crate) mod claude_code;
pub(crate) mod live_protocol;

use std::sync::Arc;

use echo_proto::{Event, Source};

use crate::model::Dialog;
use crate::model::request::{Grant, Request, arguments_except};

/// The fields by which adapters tie inputs together, unless they lie within content.
pub(crate) const ID_FIELDS: [&str; 16] = [
    "agentId",
    "agent_id",
    "callId",
    "call_id",
    "correlation_id",
    "hook_event_name",
    "id",
    "promptId",
    "prompt_id",
    "sessionId",
    "session_id",
    "timestamp",
    "toolUseId",
    "tool_use_id",
    "transcript_path",
    "uuid",
];

/// The fields that hold a tool's own arguments and results.
pub(crate) const CONTENT_FIELDS: [&str; 7] =
    ["args", "input", "metadata", "result", "toolUseResult", "tool_input", "tool_response"];

/// The fields that hold a shell command.
pub(crate) const COMMAND_FIELDS: [&str; 2] = ["cmd", "command"];

/// What a block's event still tells of its request.
pub(crate) fn stored_request(block: &Event) -> Request {
    match &block.tool_name {
        Some(tool) if block.source != Source::Protocol && block.questions.is_empty() => {
            claude_code::request::describe(tool, block.tool_input.clone())
        }
        _ => Request {
            input: block.tool_input.clone(),
            other_arguments: arguments_except(block.tool_input.as_ref(), &["questions"]),
            dialog: Dialog {
                questions: block.questions.clone(),
                detail: block.detail.clone(),
                ..Dialog::default()
            },
            ..Request::default()
        },
    }
}

/// A person's decision on a block, on its way back to the agent.
#[derive(Debug, Clone)]
pub(crate) struct Ruling {
    pub(crate) decision: echo_proto::Decision,
    pub(crate) message: Option<String>,
    /// For each question, what was chosen.
    pub(crate) choices: Vec<Vec<Choice>>,
    pub(crate) grants: Vec<Grant>,
    pub(crate) mode: Option<&'static str>,
    /// What was decided on, unless it was too large to keep.
    pub(crate) request: Option<Arc<Request>>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Choice {
    /// By position, since the stored label may have been redacted or cut.
    Option(usize),
    Text(String),
}

impl Choice {
    pub(crate) fn words<'a>(&'a self, options: &'a [String]) -> &'a str {
        match self {
            Self::Option(index) => options.get(*index).map_or("", String::as_str),
            Self::Text(text) => text,
        }
    }
}
