//! `tail --format live-protocol`, fed to a second daemon.

use std::fs::{self, File};
use std::io::Write;

use serde_json::{Value, json};

use super::{Wire, confirmation, message, table, with};
use crate::support::{Sandbox, strings};

/// Claude Code's hooks, for calls that end in every way, with and without ids and starts.
pub(super) fn play_eventful_session(sandbox: &Sandbox) {
    let hook = |name: &str, fields| {
        let common = json!({"hook_event_name": name, "session_id": "claude", "cwd": "/src/api"});
        sandbox.hook(&with(common, fields));
    };
    let bash = |id: Option<&str>, command: &str| json!({"tool_use_id": id, "tool_name": "Bash", "tool_input": {"command": command}});
    let output = json!({"tool_response": {"stdout": "ok\u{1b}[0m"}});
    hook("SessionStart", json!({"source": "startup"}));
    hook("UserPromptSubmit", json!({"prompt": "Ship it"}));
    hook("PreToolUse", bash(None, "ls"));
    hook("PostToolUse", with(bash(None, "ls"), output.clone()));
    hook("PostToolUse", with(bash(Some("unstarted"), "pwd"), output.clone()));
    hook("PreToolUse", bash(Some("failing"), "make"));
    hook(
        "PostToolUseFailure",
        with(bash(Some("failing"), "make"), json!({"error": "Exit code 2\nno"})),
    );
    hook("PreToolUse", bash(Some("asked"), "npm publish"));
    hook("PermissionRequest", bash(None, "npm publish"));
    hook("PostToolUse", with(bash(Some("asked"), "npm publish"), output));
    hook("Stop", json!({"last_assistant_message": "Shipped."}));
    hook("PreToolUse", bash(Some("cut short"), "sleep 9"));
    hook("SessionEnd", json!({"reason": "logout"}));
    sandbox.await_events("session_end", 1);
}

/// What an export must preserve.
fn gist(sandbox: &Sandbox) -> Value {
    let kept = ["session_start", "prompt_submitted", "tool_executed", "agent_message"];
    let mut events = sandbox.events();
    events.retain(|event| kept.iter().any(|kind| event["type"] == *kind));
    let call = ["tool_name", "tool_input", "tool_output", "outcome", "exit_code", "duration_ms"];
    table(&events, &[&["type", "session_id", "agent", "agent_id", "text"], &call[..]].concat())
}

/// Returns the second sandbox's events, having checked that their gist is the first's.
#[track_caller]
fn round_trip(first: &Sandbox) -> Vec<Value> {
    let second = Sandbox::new();
    let expected = gist(first);
    let _daemon = second.daemon();
    let export = first.ctl(&["tail", "--after", "0", "--no-follow", "--format", "live-protocol"]);
    second.spawn("echo-ctl", &["emit"]).finish(export.succeeded().stdout.as_bytes()).succeeded();
    assert_eq!(gist(&second), expected);
    second.events()
}

#[test]
fn calls_survive_with_or_without_ids_and_starts() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    play_eventful_session(&sandbox);
    let mut events = round_trip(&sandbox);
    events.retain(|event| event["outcome"].is_string() || event["block_id"].is_string());
    assert_eq!(
        table(&events[2..], &["type", "call_id", "outcome", "exit_code"]),
        json!([
            ["tool_executed", "failing", "failed", 2],
            ["agent_blocked", "asked", null, null],
            ["agent_unblocked", null, null, null],
            ["tool_executed", "asked", "ok", null],
            ["tool_executed", "cut short", "interrupted", null],
        ])
    );
}

#[test]
fn a_stream_is_exported_once_and_an_open_block_holds_nothing_up() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let mut wire = Wire::to(&sandbox);
    for text in ["One ", "message."] {
        wire.send(&[message("content_block_delta", json!({"delta_text": text}))]);
    }
    let denial = json!({"call_id": "a", "error": {"error_code": "PERMISSION_DENIED"}});
    wire.send(&[message("message_stop", json!({})), message("tool_call_response", denial)]);
    wire.send(&[confirmation("open")]);

    let mut events = round_trip(&sandbox);
    events.retain(|event| {
        !["message_delta", "agent_unblocked"].map(Value::from).contains(&event["type"])
    });
    assert_eq!(
        strings(&events[1..], "summary"),
        ["One message.", "Was not allowed to use a tool", "Wants to run: make clean"]
    );
}

#[test]
fn a_recorded_session_gives_the_same_calls_and_messages() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let recording = include_str!("../../fixtures/recordings/claude-code/tools.tsv");
    let config_dir = sandbox.path(".claude");
    let recording = recording.replace("/home/dev/.claude", config_dir.to_str().unwrap());
    fs::create_dir_all(config_dir.join("projects/-home-dev-project")).unwrap();
    let mut texts = 0;
    for line in recording.lines() {
        if let Some((_, payload)) = line.split_once("\thook\t") {
            sandbox.hook_bytes(payload.as_bytes(), &[]);
        } else if let Some((_, json)) = line.split_once("\ttranscript\t") {
            texts +=
                usize::from(json.contains(r#""role":"assistant""#) && json.contains(r#""text":"#));
            let mut entry: Value = serde_json::from_str(json).unwrap();
            entry["timestamp"] = jiff::Timestamp::now().to_string().into();
            let id = entry["sessionId"].as_str().unwrap();
            let path = config_dir.join(format!("projects/-home-dev-project/{id}.jsonl"));
            let mut transcript = File::options().append(true).create(true).open(path).unwrap();
            transcript.write_all(format!("{entry}\n").as_bytes()).unwrap();
        }
    }
    sandbox.await_events("agent_message", texts);
    sandbox.await_events("session_end", 1);

    let events = round_trip(&sandbox);
    for kind in ["agent_message", "tool_executed"] {
        assert!(events.iter().filter(|event| event["type"] == kind).count() > 1, "{events:#?}");
    }
}
