//! A home that the first release was killed in, in mid-work, opens whole and carries on.
//!
//! `tests/fixtures/format-1-in-use/make.py` shows what each session had done.

mod alerts;
mod fixture;
mod journal;
mod sessions;
mod settings;
mod transcripts;

use serde_json::{Value, json};

use self::fixture::Fixture;
use crate::support::{Running, eventually};

impl Fixture {
    /// Starts the daemon, and waits until it has caught up with all that was waiting or due.
    fn start(&self) -> Running {
        let daemon = self.sandbox.daemon();
        self.await_new("spooled-request", "agent_blocked", 1);
        self.await_new("transcript", "agent_message", 2);
        self.await_new("suspected-end", "agent_stopped", 1);
        self.await_new("abandoned", "tool_executed", 1);
        self.await_new("unannounced", "session_start", 1);
        daemon
    }

    fn old_events(&self) -> Vec<Value> {
        self.expected("events.jsonl")
    }

    fn old_head(&self) -> u64 {
        self.old_events().last().unwrap()["seq"].as_u64().unwrap()
    }

    /// The blocks that were open when the daemon was killed.
    fn old_open_blocks(&self) -> Vec<Value> {
        let events = self.old_events();
        let has_ended = |block: &Value| {
            events.iter().any(|it| it["type"] == "agent_unblocked" && is_about(it, block))
        };
        let blocks = events.iter().filter(|it| it["type"] == "agent_blocked" && !has_ended(it));
        blocks.cloned().collect()
    }

    fn all_new(&self, kind: &str) -> Vec<Value> {
        let head = self.old_head();
        let events = self.sandbox.events_of(kind);
        events.into_iter().filter(|event| event["seq"].as_u64().unwrap() > head).collect()
    }

    fn new_events(&self, session: &str, kind: &str) -> Vec<Value> {
        self.all_new(kind).into_iter().filter(|event| event["session_id"] == session).collect()
    }

    #[track_caller]
    fn await_new(&self, session: &str, kind: &str, count: usize) -> Vec<Value> {
        let enough = || Some(self.new_events(session, kind)).filter(|it| it.len() >= count);
        eventually(&format!("{count} new {kind} of {session}"), enough)
    }

    fn endings_of(&self, block: &Value) -> Vec<Value> {
        self.all_new("agent_unblocked").into_iter().filter(|it| is_about(it, block)).collect()
    }

    fn status(&self) -> Value {
        self.sandbox.events();
        self.sandbox.ctl(&["status", "--all", "--json"]).succeeded().json_lines().remove(0)
    }

    fn session(&self, id: &str) -> Value {
        session_in(&self.status(), id)
    }

    fn hook(&self, session: &str, name: &str, mut fields: Value) {
        fields["session_id"] = session.into();
        fields["hook_event_name"] = name.into();
        self.sandbox.hook(&fields);
    }

    /// Sends the hook that follows when the user has dealt with this block.
    fn move_past(&self, block: &Value) {
        let session = block["session_id"].as_str().unwrap();
        match session {
            "idle" => self.hook(session, "UserPromptSubmit", json!({"prompt": "Go on"})),
            "elicitation" => {
                self.hook(session, "ElicitationResult", json!({"mcp_server_name": "tickets"}));
            }
            _ => {
                let result = json!({
                    "tool_name": block["tool_name"],
                    "tool_input": block["tool_input"],
                    "tool_use_id": block["call_id"],
                    "agent_id": block["agent_id"],
                });
                self.hook(session, "PostToolUse", result);
            }
        }
    }
}

fn is_about(event: &Value, block: &Value) -> bool {
    event["block_id"] == block["block_id"]
}

#[track_caller]
fn session_in(status: &Value, id: &str) -> Value {
    let found = status["sessions"].as_array().unwrap().iter().find(|it| it["session_id"] == id);
    found.unwrap_or_else(|| panic!("no session {id} in {status:#}")).clone()
}

/// Every field of `expected` must be in `actual`, which may have more.
#[track_caller]
fn assert_holds(actual: &Value, expected: &Value) {
    assert!(holds(actual, expected), "expected at least {expected:#}\nbut found {actual:#}");
}

fn holds(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(name, field)| holds(&actual[name], field))
        }
        (Value::Array(actual), Value::Array(items)) => {
            actual.len() == items.len() && actual.iter().zip(items).all(|(a, b)| holds(a, b))
        }
        // A time may lose its last digit on its way through JSON.
        _ => match actual.as_f64().zip(expected.as_f64()) {
            Some((actual, expected)) => (actual - expected).abs() < 1e-5,
            None => actual == expected,
        },
    }
}

/// There must be just these events, each with at least these fields.
#[track_caller]
fn assert_events(events: Vec<Value>, expected: Value) {
    assert_holds(&events.into(), &expected);
}
