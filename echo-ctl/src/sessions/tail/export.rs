//! `--format live-protocol`: events as the messages that an agent would have sent for them.

use std::collections::HashMap;

use echo_proto::{BlockReason, Event, EventType, Outcome, StopReason};
use serde_json::{Value, json};

/// The session of a `gap` that has none.
const NO_SESSION: &str = "echo";

#[derive(Default)]
pub(super) struct Export {
    sessions: HashMap<String, Session>,
}

#[derive(Default)]
struct Session {
    model: Option<String>,
    open_calls: Vec<Call>,
    /// The call that each open block is about.
    blocks: HashMap<String, String>,
}

struct Call {
    /// The agent's id, or one made up where it gave none.
    id: String,
    is_requested: bool,
    first_event: Event,
}

/// A message's type, and the rest of its fields.
type Message = (&'static str, Value);

impl Export {
    pub(super) fn messages(&mut self, event: &Event) -> Vec<Value> {
        let session_id = event.session_id.as_deref().unwrap_or(NO_SESSION);
        let mut messages = Vec::new();
        if event.kind == EventType::Gap {
            let lost = event.lost.unwrap_or(1);
            let data =
                json!({"status": "messages_dropped", "lost": lost, "message": event.message});
            messages.push(with_data("status_update", data));
        } else {
            // Reading may begin midway, and only a start names the agent.
            if !self.sessions.contains_key(session_id) && event.kind != EventType::SessionStart {
                messages.push(session_start(event, Some("discovered")));
            }
            messages.extend(self.sessions.entry(session_id.into()).or_default().translate(event));
        }
        let microseconds = (event.timestamp * 1e6).round() as i64;
        let time = jiff::Timestamp::from_microsecond(microseconds).unwrap_or_default();
        let envelop = |(kind, mut message): Message| {
            message["type"] = kind.into();
            message["timestamp"] = format!("{time:.6}").into();
            message["session_id"] = session_id.into();
            if let Some(subagent) = &event.agent_id {
                message["subagent_id"] = subagent.as_str().into();
            }
            message
        };
        messages.into_iter().map(envelop).collect()
    }
}

impl Session {
    fn translate(&mut self, event: &Event) -> Vec<Message> {
        let message = match event.kind {
            EventType::SessionStart => {
                self.model.clone_from(&event.model);
                session_start(event, event.reason.as_deref())
            }
            EventType::SessionEnd => {
                *self = Self::default();
                with_data("session_end", json!({"completion_reason": event.reason}))
            }
            EventType::PromptSubmitted => with_data("user_input", json!({"content": event.text})),
            EventType::ToolStarted => {
                let index = self.call_of(event);
                self.open_calls[index].is_requested = true;
                request(&self.open_calls[index].id, event)
            }
            EventType::ToolExecuted => {
                let index = self.call_of(event);
                let call = self.open_calls.remove(index);
                let is_due = !call.is_requested && event.tool_name.is_some();
                let request = is_due.then(|| request(&call.id, event));
                return request.into_iter().chain([response(&call.id, event)]).collect();
            }
            EventType::AgentBlocked if event.tool_name.is_some() => {
                let index = self.call_of(event);
                let call_id = &self.open_calls[index].id;
                self.blocks.extend(event.block_id.clone().zip(Some(call_id.clone())));
                confirmation(call_id, event)
            }
            EventType::AgentUnblocked => {
                match event.block_id.as_ref().and_then(|block| self.blocks.remove(block)) {
                    Some(call_id) => with_data(
                        "status_update",
                        json!({"status": "confirmation_closed", "call_id": call_id}),
                    ),
                    None => remark(event),
                }
            }
            EventType::AgentMessage => return self.whole_message(event),
            // The `agent_message` that follows has all of the text.
            EventType::MessageDelta => return Vec::new(),
            EventType::AgentStopped => turn_end(event),
            EventType::AgentError => error(event),
            _ => remark(event),
        };
        vec![message]
    }

    /// Finds or opens the event's call. Without ids, calls pair by their name and input.
    fn call_of(&mut self, event: &Event) -> usize {
        let could_be = |call: &Call| {
            let first = &call.first_event;
            (first.call_id.is_none() || event.call_id.is_none())
                && first.tool_name == event.tool_name
                && !(call.is_requested && event.kind == EventType::ToolStarted)
        };
        let find = |is_it: &dyn Fn(&Call) -> bool| self.open_calls.iter().position(is_it);
        let known = find(&|call| Some(&call.id) == event.call_id.as_ref())
            .or_else(|| {
                find(&|call| could_be(call) && call.first_event.tool_input == event.tool_input)
            })
            // A question's input gains its answers.
            .or_else(|| find(&could_be).filter(|_| event.kind == EventType::ToolExecuted));
        known.unwrap_or_else(|| {
            let made_up = || format!("echo-{}-{:.0}", event.seq, event.timestamp);
            let id = event.call_id.clone().unwrap_or_else(made_up);
            self.open_calls.push(Call { id, is_requested: false, first_event: event.clone() });
            self.open_calls.len() - 1
        })
    }

    fn whole_message(&self, event: &Event) -> Vec<Message> {
        let id = format!("echo-{}", event.seq);
        let delta = json!({"type": "text_delta", "text": event.text});
        vec![
            (
                "message_start",
                json!({"message": {"id": id, "role": "assistant", "model": self.model}}),
            ),
            ("content_block_start", json!({"index": 0, "content_block": {"type": "text"}})),
            ("content_block_delta", json!({"index": 0, "delta": delta})),
            ("content_block_stop", json!({"index": 0})),
            ("message_stop", json!({})),
        ]
    }
}

fn session_start(event: &Event, reason: Option<&str>) -> Message {
    let data = json!({
        "session_type": event.agent, "agent": event.agent, "reason": reason, "cwd": event.cwd,
        "model": event.model, "parent_session_id": event.parent_session_id,
        "metadata": event.metadata,
    });
    with_data("session_start", data)
}

fn request(call_id: &str, event: &Event) -> Message {
    let data = json!({"call_id": call_id, "name": event.tool_name, "args": event.tool_input});
    with_data("tool_call_request", data)
}

fn confirmation(call_id: &str, event: &Event) -> Message {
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

fn response(call_id: &str, event: &Event) -> Message {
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

fn turn_end(event: &Event) -> Message {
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

fn error(event: &Event) -> Message {
    let data = json!({
        "error_code": event.error_code.as_deref().unwrap_or("OPERATION_FAILED"),
        "message": event.message.as_ref().unwrap_or(&event.summary),
        "severity": event.severity, "retriable": event.retriable,
    });
    with_data("error", data)
}

/// For an event that the protocol has no message for.
fn remark(event: &Event) -> Message {
    with_data("status_update", json!({"status": event.kind, "message": event.summary}))
}

/// Leaves out null fields, but for the two that the protocol spells out.
fn with_data(kind: &'static str, mut data: Value) -> Message {
    if let Some(fields) = data.as_object_mut() {
        fields.retain(|name, value| !value.is_null() || matches!(&**name, "result" | "error"));
    }
    (kind, json!({"data": data}))
}
