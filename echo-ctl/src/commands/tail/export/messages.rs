//! The message that stands for each kind of event.

use echo_proto::live_protocol::{
    ConfirmationDetails, ErrorCode, Message, SessionStart, SessionStatus, ToolCall, ToolError,
    ToolResponse,
};
use echo_proto::{Action, BlockReason, Event, Outcome, StopReason};

pub(super) fn session_start(event: &Event, reason: Option<&str>) -> Message {
    Message::session_start(&SessionStart {
        agent: event.agent.clone(),
        reason: reason.map(Into::into),
        cwd: event.cwd.clone(),
        pid: None,
        model: event.model.clone(),
        parent_session_id: event
            .parent_session_id
            .as_ref()
            .map(|id| echo_common::host::prefixed(event.host.as_deref(), id)),
        metadata: event.metadata.clone(),
    })
}

pub(super) fn request(call_id: &str, event: &Event) -> Message {
    Message::tool_call_request(tool_call(call_id, event))
}

pub(super) fn confirmation(call_id: &str, event: &Event) -> Message {
    let title = event.message.as_ref().unwrap_or(&event.summary).clone();
    let details = match (event.block_reason, command(event)) {
        (Some(BlockReason::PlanApproval), _) => {
            ConfirmationDetails::Plan { title, plan: event.detail.clone() }
        }
        (_, Some(command)) => ConfirmationDetails::Exec { title, command: command.into() },
        _ => {
            let prompt = event.detail.as_ref().unwrap_or(&event.summary).clone();
            ConfirmationDetails::Info { title, prompt }
        }
    };
    Message::tool_call_confirmation(tool_call(call_id, event), &details, true)
}

pub(super) fn response(call_id: &str, event: &Event) -> Message {
    let code = match event.outcome {
        Some(Outcome::Ok) | None => None,
        Some(Outcome::Denied) => Some(ErrorCode::PermissionDenied),
        Some(Outcome::Interrupted) => Some(ErrorCode::Interrupted),
        Some(_) => Some(ErrorCode::ToolExecutionFailed),
    };
    let code = code.map(|code| code.to_string());
    let output = event.tool_output.as_ref();
    let error = code
        .as_ref()
        .map(|code| ToolError::new(code, &event.summary).with_output(output, event.exit_code));
    Message::tool_call_response(&ToolResponse {
        call_id,
        // Repeated, because a call can end with other arguments than it began with.
        name: event.tool_name.as_deref(),
        args: event.tool_input.as_ref(),
        result: output.filter(|_| error.is_none()),
        error,
        exit_code: event.exit_code,
        execution_time_ms: event.duration_ms,
    })
}

pub(super) fn turn_end(event: &Event) -> Message {
    let status = match event.stop_reason {
        Some(StopReason::Interrupted) => SessionStatus::Interrupted,
        Some(StopReason::Error) => SessionStatus::Failed,
        _ => SessionStatus::Completed,
    };
    Message::session_state(status, event.message.as_deref(), event.background_tasks)
}

pub(super) fn error(event: &Event) -> Message {
    let code = event.error_code.clone().unwrap_or_else(|| ErrorCode::OperationFailed.to_string());
    let message = event.message.as_ref().unwrap_or(&event.summary);
    Message::error(&code, message, event.severity.as_ref(), event.retriable)
}

/// The command that a block asks to run.
fn command(block: &Event) -> Option<&str> {
    let is_command = match block.action {
        Some(action) => action == Action::Run,
        // The first release stored no action.
        None => block.summary.starts_with("Wants to run"),
    };
    // A long `target` is cut sooner than the `detail`.
    block.detail.as_deref().or(block.target.as_deref()).filter(|_| is_command)
}

fn tool_call<'a>(call_id: &'a str, event: &'a Event) -> ToolCall<'a> {
    ToolCall { call_id, name: event.tool_name.as_deref(), args: event.tool_input.as_ref() }
}
