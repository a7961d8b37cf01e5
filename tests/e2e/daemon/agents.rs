//! Whose payload it is: `--agent`, `--event`, and other agents that run the same line.

use serde_json::{Value, json};

use super::{asks, with};
use crate::support::{Sandbox, assert_has, strings, until};

fn hook_with(sandbox: &Sandbox, arguments: &[&str], payload: &Value) {
    let done = sandbox.spawn("echo-hook", arguments).finish(payload.to_string().as_bytes());
    assert_eq!((done.code, done.stdout.as_str(), done.stderr.as_str()), (Some(0), "", ""));
}

/// Both through the spool and straight to the daemon. Returns the daemon's log.
fn assert_refused(arguments: &[&str], payloads: &[Value]) -> String {
    let sandbox = Sandbox::new();
    drop(sandbox.daemon());
    payloads.iter().for_each(|payload| hook_with(&sandbox, arguments, payload));
    let daemon = sandbox.daemon();
    payloads.iter().for_each(|payload| hook_with(&sandbox, arguments, payload));
    assert_eq!(sandbox.events(), [] as [Value; 0]);
    assert_eq!(sandbox.sessions().len(), 0);
    assert_eq!(sandbox.health().rejected, 2 * payloads.len() as u64);
    until("the log", || daemon.stderr().matches("rejected").count() == 2 * payloads.len());
    daemon.stderr()
}

#[test]
fn the_default_agent_may_be_named_in_any_spelling() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let lines: [&[&str]; 5] = [
        &[],
        &["--agent", "claude-code"],
        &["--agent=Claude-Code"],
        &["--from-a-later-release", "--agent", " claude-code\r"],
        &["--event", "--agent", "claude-code"],
    ];
    for (session, arguments) in lines.iter().enumerate() {
        hook_with(&sandbox, arguments, &asks(&session.to_string(), "make"));
    }
    assert_eq!(strings(&sandbox.events_of("agent_blocked"), "agent"), ["claude-code"; 5]);
}

#[test]
fn the_line_names_the_event_of_a_payload_that_does_not() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    hook_with(&sandbox, &["--event", "SessionStart"], &json!({"session_id": "s"}));
    hook_with(&sandbox, &["--event=SessionEnd"], &asks("s", "make"));
    assert_eq!(strings(&sandbox.events(), "type"), ["session_start", "agent_blocked"]);
}

#[test]
fn an_unknown_agent_makes_no_session_and_the_log_names_the_known_ones() {
    let log = assert_refused(&["--agent", "clippy"], &[asks("s", "make")]);
    assert_has(&log, &["clippy", "is unknown", "claude-code"]);
    assert_refused(&["--agent"], &[asks("s", "make")]);
}

#[test]
fn another_agents_payload_makes_no_session() {
    let start = json!({"session_id": "s", "cwd": "/w", "hook_event_name": "SessionStart"});
    let gemini = json!({"transcript_path": "/h/.gemini/tmp/w/chats/session-1.jsonl", "timestamp": "2026-12-01T10:00:00.000Z"});
    let codex = json!({"transcript_path": "/h/.codex/sessions/2026/12/01/rollout-1-s.jsonl", "model": "gpt"});
    let payloads = [
        with(start.clone(), gemini.clone()),
        with(with(start.clone(), gemini), json!({"hook_event_name": "BeforeTool"})),
        with(start.clone(), codex),
        with(start, json!({"transcript_path": null, "model": "gpt"})),
        with(asks("s", "make"), json!({"turn_id": "1", "transcript_path": null})),
        json!({"sessionId": "s", "timestamp": 1_796_119_200_000_u64, "cwd": "/w", "toolName": "bash"}),
    ];
    for arguments in [&[][..], &["--agent", "claude-code", "--event", "PreToolUse"]] {
        assert_has(&assert_refused(arguments, &payloads), &["echo-hook --agent"]);
    }
}

#[test]
fn a_later_client_that_adds_such_a_field_is_still_heard() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let transcript = sandbox.path(".claude/projects/-w/s.jsonl");
    let added = json!({"transcript_path": transcript, "timestamp": "now", "turn_id": "1"});
    sandbox.hook(&with(asks("s", "make"), added));
    assert_eq!(sandbox.events_of("agent_blocked").len(), 1);
}
