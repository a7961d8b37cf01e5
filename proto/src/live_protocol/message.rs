//! The shape of each message that an agent sends. Replies are in `reply`.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{MessageType, SessionStatus, UpdateStatus};
use crate::EventType;

/// A type and its payload, ready for an [`Envelope`](super::Envelope).
#[derive(Debug, Clone)]
pub struct Message {
    pub(super) kind: MessageType,
    pub(super) fields: Map<String, Value>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct SessionStart {
    pub agent: String,
    pub reason: Option<String>,
    pub cwd: Option<String>,
    pub pid: Option<u32>,
    pub model: Option<String>,
    pub parent_session_id: Option<String>,
    pub metadata: Option<Value>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct ToolCall<'a> {
    pub call_id: &'a str,
    pub name: Option<&'a str>,
    pub args: Option<&'a Value>,
}

/// What the user is asked to approve.
#[derive(Debug, Clone, Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum ConfirmationDetails {
    Exec { title: String, command: String },
    Edit { title: String, file_path: String, file_diff: String },
    Plan { title: String, plan: Option<String> },
    Info { title: String, prompt: String },
}

#[derive(Debug, Default, Serialize)]
pub struct ToolResponse<'a> {
    pub call_id: &'a str,
    pub name: Option<&'a str>,
    pub args: Option<&'a Value>,
    pub result: Option<&'a Value>,
    pub error: Option<ToolError<'a>>,
    pub exit_code: Option<i64>,
    pub execution_time_ms: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct ToolError<'a> {
    error_code: &'a str,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<Value>,
}

impl<'a> ToolResponse<'a> {
    pub fn new(call_id: &'a str) -> Self {
        Self { call_id, ..Self::default() }
    }
}

impl<'a> ToolError<'a> {
    pub fn new(error_code: &'a str, message: &'a str) -> Self {
        Self { error_code, message, details: None }
    }

    /// A failed call has no `result`, so what the tool printed goes here.
    pub fn with_output(self, tool_output: Option<&Value>, exit_code: Option<i64>) -> Self {
        Self { details: Some(json!({"tool_output": tool_output, "exit_code": exit_code})), ..self }
    }
}

impl Message {
    pub fn kind(&self) -> MessageType {
        self.kind
    }

    pub fn session_start(start: &SessionStart) -> Self {
        let mut data = fields_of(start);
        // The protocol's own field for what Echo calls the agent.
        data.insert("session_type".into(), start.agent.as_str().into());
        Self::with_data(MessageType::SessionStart, data)
    }

    pub fn session_state(
        status: SessionStatus,
        message: Option<&str>,
        background_tasks: Option<u64>,
    ) -> Self {
        let data =
            json!({"status": status, "message": message, "background_tasks": background_tasks});
        Self::with_data(MessageType::SessionState, data)
    }

    pub fn session_end(reason: Option<&str>) -> Self {
        Self::with_data(MessageType::SessionEnd, json!({"completion_reason": reason}))
    }

    pub fn user_input(content: Option<&str>) -> Self {
        Self::with_data(MessageType::UserInput, json!({"content": content}))
    }

    pub fn error(
        code: &str,
        message: &str,
        severity: Option<impl Serialize>,
        retriable: Option<bool>,
    ) -> Self {
        let data = json!({
            "error_code": code, "message": message, "severity": severity, "retriable": retriable,
        });
        Self::with_data(MessageType::Error, data)
    }

    pub fn messages_dropped(lost: u64, message: Option<&str>) -> Self {
        let data =
            json!({"status": UpdateStatus::MessagesDropped, "lost": lost, "message": message});
        Self::with_data(MessageType::StatusUpdate, data)
    }

    /// Stands for an event that the protocol has no message for.
    pub fn other_event(kind: EventType, summary: &str) -> Self {
        Self::with_data(MessageType::StatusUpdate, json!({"status": kind, "message": summary}))
    }

    pub fn tool_call_request(call: ToolCall) -> Self {
        Self::with_data(MessageType::ToolCallRequest, call)
    }

    /// One that `is_replayed` is a copy from an export, and nobody waits for its answer.
    pub fn tool_call_confirmation(
        call: ToolCall,
        details: &ConfirmationDetails,
        is_replayed: bool,
    ) -> Self {
        let data = json!({
            "request": {"callId": call.call_id, "name": call.name, "args": call.args},
            "details": details,
            "replayed": is_replayed.then_some(true),
        });
        Self::with_data(MessageType::ToolCallConfirmation, data)
    }

    /// The agent and the daemon both send this.
    pub fn confirmation_closed(call_id: &str) -> Self {
        let data = json!({"status": UpdateStatus::ConfirmationClosed, "call_id": call_id});
        Self::with_data(MessageType::StatusUpdate, data)
    }

    pub fn tool_call_response(response: &ToolResponse) -> Self {
        Self::with_data(MessageType::ToolCallResponse, response)
    }

    pub fn message_start(id: &str, model: Option<&str>) -> Self {
        let message = json!({"id": id, "role": "assistant", "model": model});
        Self::new(MessageType::MessageStart, json!({"message": message}))
    }

    /// Echo streams each message as one block of text, whose index is 0.
    pub fn content_block_start() -> Self {
        let fields = json!({"index": 0, "content_block": {"type": "text"}});
        Self::new(MessageType::ContentBlockStart, fields)
    }

    pub fn content_block_delta(text: &str) -> Self {
        let fields = json!({"index": 0, "delta": {"type": "text_delta", "text": text}});
        Self::new(MessageType::ContentBlockDelta, fields)
    }

    pub fn content_block_stop() -> Self {
        Self::new(MessageType::ContentBlockStop, json!({"index": 0}))
    }

    pub fn message_stop() -> Self {
        Self::new(MessageType::MessageStop, json!({}))
    }

    /// Asks only for an `ack`.
    pub fn sync() -> Self {
        Self::new(MessageType::Sync, json!({}))
    }

    /// A message whose payload is at the top level.
    fn new(kind: MessageType, payload: impl Serialize) -> Self {
        Self { kind, fields: fields_of(payload) }
    }

    /// A message whose payload is in `data`. Null fields are left out, except for the two that the
    /// protocol requires of a response.
    pub(super) fn with_data(kind: MessageType, payload: impl Serialize) -> Self {
        let mut data = fields_of(payload);
        data.retain(|name, value| !value.is_null() || matches!(&**name, "result" | "error"));
        Self { kind, fields: Map::from_iter([("data".into(), data.into())]) }
    }
}

pub(super) fn fields_of(object: impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(object) {
        Ok(Value::Object(fields)) => fields,
        _ => unreachable!("every payload is an object with string keys"),
    }
}
