//! `action` and `target`.

use serde_json::{Value, json};

use crate::daemon::client::{FakeClient, call, request};
use crate::support::{Sandbox, strings};

fn action_and_target(event: &Value) -> Value {
    json!([event["action"], event["target"]])
}

#[test]
fn every_kind_of_tool_says_what_it_does_and_to_what() {
    let url = "https://x.test/a?b=1";
    let tools = [
        ("Bash", json!({"command": "make -j2"}), json!(["run", "make -j2"])),
        ("Read", json!({"file_path": "/w/a.rs"}), json!(["read", "/w/a.rs"])),
        ("Edit", json!({"file_path": "/w/a.rs"}), json!(["edit", "/w/a.rs"])),
        ("MultiEdit", json!({"file_path": "b.rs"}), json!(["edit", "b.rs"])),
        ("NotebookEdit", json!({"notebook_path": "/w/n.ipynb"}), json!(["edit", "/w/n.ipynb"])),
        ("Write", json!({"file_path": "/w/c", "content": "x"}), json!(["write", "/w/c"])),
        ("Grep", json!({"pattern": "fn", "path": "/w"}), json!(["search", "/w"])),
        ("Glob", json!({"pattern": "*.rs"}), json!(["search", "*.rs"])),
        ("WebSearch", json!({"query": "rust"}), json!(["search", "rust"])),
        ("WebFetch", json!({"url": url}), json!(["fetch", url])),
        ("Agent", json!({"description": "Look"}), json!(["delegate", null])),
        ("AskUserQuestion", json!({"questions": []}), json!(["ask", null])),
        ("ExitPlanMode", json!({"plan": "# Go"}), json!(["ask", null])),
        ("mcp__tickets__open", json!({"id": 1}), json!(["other", null])),
        ("Bash", json!({"command": ["no", "string"]}), json!(["run", null])),
    ];
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    for (id, (name, input, _)) in tools.iter().enumerate() {
        let call = json!({"tool_name": name, "tool_input": input, "tool_use_id": id});
        client.hook("PreToolUse", call.clone());
        client.hook("PostToolUse", call);
    }
    let expected = tools.map(|(_, _, expected)| expected);
    for kind in ["tool_started", "tool_executed"] {
        assert_eq!(Vec::from_iter(sandbox.events_of(kind).iter().map(action_and_target)), expected);
    }
}

#[test]
fn a_block_and_its_end_have_those_of_the_call_across_a_restart() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    client.hook("PreToolUse", call("make"));
    client.hook("PermissionRequest", request("make"));
    drop(daemon);
    let _daemon = sandbox.daemon();
    client.write(&client.result_of("make"));
    sandbox.await_events("tool_executed", 1);
    for kind in ["agent_blocked", "agent_unblocked", "tool_executed"] {
        assert_eq!(action_and_target(&sandbox.events_of(kind)[0]), json!(["run", "make"]));
    }
}

#[test]
fn a_target_has_no_secret_and_shows_where_it_was_cut() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    client.hook("PreToolUse", request("DB_PASSWORD=hunter22 make"));
    client.hook("PreToolUse", request(&"é".repeat(3000)));
    let cut = format!("{}…", "é".repeat(2048));
    assert_eq!(
        strings(&sandbox.events_of("tool_started"), "target"),
        ["DB_PASSWORD=[REDACTED] make", &cut]
    );
}

#[test]
fn a_blocks_end_says_that_its_target_was_redacted() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    client.hook("PermissionRequest", request("DB_PASSWORD=hunter22 make"));
    client.hook("SessionEnd", json!({}));
    let end = sandbox.await_events("agent_unblocked", 1).remove(0);
    assert_eq!(
        json!([end["target"], end["redacted"]]),
        json!(["DB_PASSWORD=[REDACTED] make", true])
    );
}
