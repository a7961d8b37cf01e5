//! What an event says about a span, in the words of OpenTelemetry's GenAI conventions where they
//! have any. `docs/export.md` names the revision.

use echo_proto::{Event, Outcome, StopReason};
use serde_json::json;

use super::span::{MAX_CONTENT_BYTES, Span, Value, cut, short};

const ERROR_CODE: &str = "echo.error.code";
const INPUT: &str = "gen_ai.input.messages";
const MODEL: &str = "gen_ai.request.model";

/// What every span has, so that any of them can be searched by it.
pub(super) fn session(span: &mut Span, event: &Event) {
    span.host = event.host.as_deref().map(short);
    span.set_name("gen_ai.conversation.id", event.session_id.as_ref());
    span.set_name("echo.agent", event.session_id.as_ref().and(Some(&event.agent)));
    span.set_name("echo.session.name", event.session_name.as_ref());
    span.set_name("echo.project", event.project.as_ref());
    span.set_name("vcs.repository.name", event.repo.as_ref());
    span.set_name("vcs.ref.head.name", event.branch.as_ref());
}

pub(super) fn turn(span: &mut Span, event: &Event) {
    operation(span, "invoke_agent", "gen_ai.agent.name", Some(&event.agent));
    span.set_name("echo.turn.id", event.turn_id.as_ref());
    span.set_content("echo.cwd", event.cwd.as_deref());
}

pub(super) fn subagent(span: &mut Span, event: &Event) {
    operation(span, "invoke_agent", "gen_ai.agent.name", event.agent_type.as_deref());
    span.set_name("echo.subagent.id", event.agent_id.as_ref());
}

/// Only a turn's first prompt is its input. Others were typed ahead.
pub(super) fn prompt(span: &mut Span, event: &Event) {
    if let Some(text) = event.text.as_deref().filter(|_| !span.content.contains_key(INPUT)) {
        let messages = json!([{"role": "user", "parts": parts(text)}]);
        span.content.insert(INPUT.into(), messages.to_string());
    }
}

/// The latest message is the output.
pub(super) fn message(span: &mut Span, text: Option<&str>) {
    if let Some(text) = text {
        let messages =
            json!([{"role": "assistant", "parts": parts(text), "finish_reason": "stop"}]);
        span.content.insert("gen_ai.output.messages".into(), messages.to_string());
    }
}

pub(super) fn error(span: &mut Span, event: &Event) {
    span.set_name(ERROR_CODE, event.error_code.as_ref());
    span.set_content("echo.error.message", event.message.as_deref());
}

pub(super) fn stop(span: &mut Span, event: &Event) {
    span.set_name("echo.stop_reason", event.stop_reason);
    span.set("echo.automated", Value::Flag(event.automated));
    let has_failed = event.stop_reason == Some(StopReason::Error);
    span.error = has_failed.then(|| match span.attributes.get(ERROR_CODE) {
        Some(Value::Text(code)) => code.clone(),
        _ => "_OTHER".into(),
    });
    message(span, event.message.as_deref().filter(|_| !has_failed));
}

pub(super) fn usage(span: &mut Span, event: &Event) {
    if !span.attributes.contains_key(MODEL) {
        span.set_name(MODEL, event.model.as_ref());
    }
    // The conventions count cached tokens as input, and Echo's events do not.
    for tokens in [event.input_tokens, event.cache_read_tokens, event.cache_write_tokens] {
        span.add("gen_ai.usage.input_tokens", tokens);
    }
    span.add("gen_ai.usage.cache_read.input_tokens", event.cache_read_tokens);
    span.add("gen_ai.usage.cache_creation.input_tokens", event.cache_write_tokens);
    span.add("gen_ai.usage.output_tokens", event.output_tokens);
    span.add_fraction("echo.cost_usd", event.cost_usd);
}

pub(super) fn call(span: &mut Span, event: &Event) {
    operation(span, "execute_tool", "gen_ai.tool.name", event.tool_name.as_deref());
    span.set_name("gen_ai.tool.call.id", event.call_id.as_ref());
    span.set_name("echo.action", event.action);
    span.set_name("echo.outcome", event.outcome);
    if let Some(code) = event.exit_code {
        span.set("process.exit.code", Value::Integer(code));
    }
    span.error = (event.outcome == Some(Outcome::Failed)).then(|| "tool_error".into());
    span.set_content("echo.target", event.target.as_deref());
    for (key, value) in [
        ("gen_ai.tool.call.arguments", &event.tool_input),
        ("gen_ai.tool.call.result", &event.tool_output),
    ] {
        span.set_content(key, value.as_ref().map(ToString::to_string).as_deref());
    }
}

pub(super) fn request(span: &mut Span, event: &Event) {
    span.set_name("echo.wait.tool", event.tool_name.as_ref());
    span.set_content("echo.wait.message", event.message.as_deref());
    wait(span, event);
}

pub(super) fn wait(span: &mut Span, event: &Event) {
    span.name = match event.block_reason {
        Some(reason) => format!("echo.wait {reason}"),
        None => "echo.wait".into(),
    };
    span.set_name("echo.wait.reason", event.block_reason);
    span.set_name("echo.wait.resolved_by", event.resolved_by);
    span.set_name("echo.wait.decision", event.decision);
    span.set_name("echo.wait.via", event.via);
    span.set_name("echo.action", event.action);
    span.set_content("echo.target", event.target.as_deref());
}

pub(super) fn gap(span: &mut Span, event: &Event) {
    span.name = "echo.gap".into();
    span.error = Some("events_lost".into());
    span.add("echo.gap.lost", event.lost);
    span.set_content("echo.gap.message", event.message.as_deref());
}

/// A later event that lacks the subject leaves the name as it is.
fn operation(span: &mut Span, operation: &str, subject_key: &str, subject: Option<&str>) {
    span.set_name("gen_ai.operation.name", Some(operation));
    span.set_name(subject_key, subject);
    span.name = match span.attributes.get(subject_key) {
        Some(Value::Text(subject)) => format!("{operation} {subject}"),
        _ => operation.into(),
    };
}

/// The text is cut, and not the JSON, which back ends parse.
fn parts(text: &str) -> serde_json::Value {
    json!([{"type": "text", "content": cut(text, MAX_CONTENT_BYTES)}])
}
