//! `echo-ctl bridge` by itself.

use serde_json::{Value, json};

use crate::sessions::agent::Agent;
use crate::support::{Sandbox, assert_fails, strings};

fn ask(sandbox: &Sandbox, flags: &[&str], lines: &[Value]) -> Vec<Value> {
    let input = String::from_iter(lines.iter().map(|line| format!("{line}\r\n")));
    let bridge = sandbox.spawn("echo-ctl", &[&["bridge"], flags].concat());
    bridge.finish(input.as_bytes()).succeeded().json_lines()
}

#[test]
fn it_speaks_the_socket_s_protocol() {
    let sandbox = Sandbox::new();
    assert_fails(&sandbox.ctl(&["bridge"]), 3, &["not running"]);
    let _daemon = sandbox.daemon();
    let payload =
        json!({"hook_event_name": "UserPromptSubmit", "session_id": "s1", "prompt": "Go"});
    let stored = ask(&sandbox, &[], &[json!({"echo": 1, "request": "hook"}), payload]);
    assert_eq!(strings(&stored, "reply"), ["stored"]);
    for flags in [&[][..], &["--read-only"]] {
        let status = ask(&sandbox, flags, &[json!({"echo": 1, "request": "status"})]);
        assert_eq!(status[1]["sessions"][0]["session_id"], "s1");
        let subscribe = json!({"echo": 1, "request": "subscribe", "after": 0, "no_follow": true});
        assert_eq!(ask(&sandbox, flags, &[subscribe])[3]["text"], "Go");
        let later = ask(&sandbox, flags, &[json!({"echo": 2, "request": "status"})]);
        assert_eq!(later[0]["code"], "unsupported_protocol");
    }
}

#[test]
fn read_only_it_changes_nothing_and_shows_no_secret() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let id = Agent::start(&sandbox, "s1", "api").ask(crate::sessions::agent::bash("make")).block_id;
    let before = sandbox.events();
    let prompt = json!({"type": "user_input", "session_id": "s2", "data": {"content": "Hello"}});
    for request in [
        json!({"echo": 1, "request": "decide", "block_id": id, "decision": "approve"}),
        json!({"echo": 1, "request": "show", "block_id": id}),
        json!({"echo": 1, "request": "send", "session": "s1", "text": "Hello"}),
        json!({"echo": 1, "request": "check_send", "session": "s1"}),
        json!({"echo": 1, "request": "mute", "until": 1e10}),
        json!({"echo": 1, "request": "seen", "session_id": "s1"}),
        json!({"echo": 1, "request": "hook"}),
        json!({"echo": 1, "request": "alert_test"}),
        json!({"echo": 1, "request": "of_a_later_release"}),
        prompt.clone(),
    ] {
        let replies = ask(&sandbox, &["--read-only"], &[request.clone(), prompt.clone()]);
        assert_eq!(strings(&replies, "code"), ["read_only"], "{request}");
    }
    assert_eq!(sandbox.events(), before);
}
