//! Each agent's own formats, turned into [observations](crate::observation).
//!
//! Adapters do no I/O and are handed the clock. No other module knows an agent's field names.

pub(crate) mod claude_code;
pub(crate) mod live_protocol;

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

/// A person's decision on a block, on its way back to the agent.
#[derive(Debug, Clone)]
pub(crate) struct Ruling {
    pub(crate) decision: echo_proto::Decision,
    pub(crate) message: Option<String>,
    /// For each question, what was chosen.
    pub(crate) choices: Vec<Vec<Choice>>,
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
