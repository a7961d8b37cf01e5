//! The shape of each exported message.

use echo_proto::{BlockReason, Event, Outcome, StopReason};
use serde_json::{Value, json};

/// A message's type, and the rest of its fields.
pub(super) type Message = (&'static str, Value);

pub(super) fn session_start(event: &Event, reason: Option<&str>) -> Message {
    let data = json!({
        "session_type": event.agent, "agent": event.agent, "reason": reason, "cwd": event.cwd,
        "model": event.model, "parent_session_id": event.parent_session_id,
        "metadata": event.metadata,
    });
    with_data("session_start", data)
}

pub(super) fn request(call_id: &str, event: &Event) -> Message {
    let data = json!({"call_id": call_id, "name": event.tool_name, "args": event.tool_input});
    with_data("tool_call_request", data)
}

pub(super) fn confirmation(call_id: &str, event: &Event) -> Message {
    let command = event.tool_input.as_ref().and_then(|input| input["command"].as_str());
    let mut details = match (event.block_reason, command) {
        (Some(BlockReason::PlanApproval), _) => json!({"type": "plan", "plan": event.detail}),
        (_, Some(command)) => json!({"type": "exec", "command": command}),
        _ => json!({"type": "info", "prompt": event.detail.as_ref().unwrap_or(&event.summary)}),
    };
    details["title"] = event.message.as_deref().unwrap_or(&event.summary).into();
    let request = json!({"callId": call_id, "name": event.tool_name, "args": event.tool_input});
    let data = json!({"request": request, "details": details, "replayed": true});
    with_data("tool_call_confirmation", data)
}

pub(super) fn response(call_id: &str, event: &Event) -> Message {
    let code = match event.outcome {
        Some(Outcome::Ok) | None => None,
        Some(Outcome::Denied) => Some("PERMISSION_DENIED"),
        Some(Outcome::Interrupted) => Some("INTERRUPTED"),
        Some(_) => Some("TOOL_EXECUTION_FAILED"),
    };
    let details = json!({"exit_code": event.exit_code, "tool_output": event.tool_output});
    let error =
        code.map(|code| json!({"error_code": code, "message": event.summary, "details": details}));
    let result = event.tool_output.as_ref().filter(|_| error.is_none());
    // The input is repeated because a call can end with another than it began with.
    let data = json!({
        "call_id": call_id, "name": event.tool_name, "args": event.tool_input, "result": result,
        "error": error, "exit_code": event.exit_code, "execution_time_ms": event.duration_ms,
    });
    with_data("tool_call_response", data)
}

pub(super) fn turn_end(event: &Event) -> Message {
    let status = match event.stop_reason {
        Some(StopReason::Interrupted) => "interrupted",
        Some(StopReason::Error) => "failed",
        _ => "completed",
    };
    let data = json!({
        "status": status, "message": event.message, "background_tasks": event.background_tasks,
    });
    with_data("session_state", data)
}

pub(super) fn error(event: &Event) -> Message {
    let data = json!({
        "error_code": event.error_code.as_deref().unwrap_or("OPERATION_FAILED"),
        "message": event.message.as_ref().unwrap_or(&event.summary),
        "severity": event.severity, "retriable": event.retriable,
    });
    with_data("error", data)
}

/// For an event that the protocol has no message for.
pub(super) fn remark(event: &Event) -> Message {
    with_data("status_update", json!({"status": event.kind, "message": event.summary}))
}

/// Leaves out null fields, but for the two that the protocol spells out.
pub(super) fn with_data(kind: &'static str, mut data: Value) -> Message {
    if let Some(fields) = data.as_object_mut() {
        fields.retain(|name, value| !value.is_null() || matches!(&**name, "result" | "error"));
    }
    (kind, json!({"data": data}))
}
