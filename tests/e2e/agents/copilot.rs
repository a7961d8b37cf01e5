use std::time::Instant;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::run_hook;
use crate::support::{Sandbox, assert_fails, assert_has, strings, until};

const TRANSCRIPT: &str = ".copilot/session-state/s/events.jsonl";

fn notification() -> Value {
    json!({"sessionId": "s", "notification_type": "permission_prompt", "message": "Run command: make"})
}

fn request(command: &str) -> Value {
    let asked = json!({"kind": "shell", "toolCallId": "c1", "fullCommandText": command});
    json!({"type": "permission.requested", "data": {"permissionRequest": asked}})
}

#[test]
fn a_notification_that_the_transcript_never_explains_is_still_a_block() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    sandbox.hook_of("copilot", "notification", &notification());
    assert_eq!(sandbox.await_events("agent_blocked", 1)[0]["message"], "Run command: make");
    sandbox.append(TRANSCRIPT, request("make"));
    assert_eq!(sandbox.await_events("block_updated", 1)[0]["target"], "make");
    assert_eq!(sandbox.events_of("agent_blocked").len(), 1);
    assert_fails(&sandbox.ctl(&["approve"]), 1, &["takes no answer", "echo-ctl jump"]);
}

#[test]
#[ignore = "needs faketime"]
fn a_clock_set_ahead_leaves_the_transcript_its_time_to_explain_a_notification() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("LD_PRELOAD", sandbox.libfaketime());
    sandbox.set_env("FAKETIME_TIMESTAMP_FILE", sandbox.write("clock", "-3600"));
    sandbox.set_env("FAKETIME_NO_CACHE", "1");
    sandbox.set_env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    let _daemon = sandbox.daemon();
    let began = Instant::now();
    sandbox.hook_of("copilot", "notification", &notification());
    std::fs::rename(sandbox.write("next", "+0"), sandbox.path("clock")).unwrap();
    // Another session's timer has the daemon look at the clock.
    sandbox.hook_of("copilot", "agentStop", &json!({"sessionId": "other"}));
    sandbox.await_events("agent_blocked", 1);
    assert!(began.elapsed().as_secs() >= 1);
}

#[test]
fn a_request_in_the_transcript_is_shown_whole_and_stored_without_its_secret() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    sandbox.append(TRANSCRIPT, request("mysql --password=hunter2hunter2"));
    assert!(!sandbox.await_events("agent_blocked", 1)[0].to_string().contains("hunter2"));
    assert_has(&sandbox.ctl(&["show"]).succeeded().stdout, &["--password=hunter2hunter2"]);
}

#[test]
fn a_provider_may_give_every_call_the_same_id() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    for command in ["make", "make install"] {
        let call = json!({"toolCallId": "c1", "toolName": "bash", "arguments": {"command": command}, "success": true});
        sandbox.append(TRANSCRIPT, json!({"type": "tool.execution_start", "data": call}));
        sandbox.append(TRANSCRIPT, request(command));
        sandbox.append(TRANSCRIPT, json!({"type": "tool.execution_complete", "data": call}));
    }
    for kind in ["tool_executed", "tool_started", "agent_blocked"] {
        assert_eq!(strings(&sandbox.await_events(kind, 2), "target"), ["make", "make install"]);
    }
}

#[test]
fn a_sessions_end_does_not_overtake_a_long_backlog_of_its_transcript() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    daemon.signal(Signal::SIGSTOP);
    for number in 0..5000 {
        let usage = json!({"usage": {"outputTokens": 1}});
        let line = json!({"type": "session.usage_record", "id": number.to_string(), "data": usage});
        sandbox.append(TRANSCRIPT, line);
    }
    sandbox.append(TRANSCRIPT, request("make"));
    daemon.signal(Signal::SIGCONT);
    let end = json!({"sessionId": "s", "transcriptPath": sandbox.path(TRANSCRIPT)});
    sandbox.hook_of("copilot", "sessionEnd", &end);
    sandbox.await_events("session_end", 1);
    assert_eq!(sandbox.events_of("agent_blocked").len(), 1);
}

#[test]
fn a_scripts_run_has_no_block() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let mut client = sandbox.stand_in("copilot", &["-p", "make it"]);
    run_hook(&mut client, "copilot", "sessionStart", &json!({"sessionId": "s"}));
    sandbox.await_events("session_start", 1);
    sandbox.append(TRANSCRIPT, request("make"));
    run_hook(&mut client, "copilot", "notification", &notification());
    run_hook(&mut client, "copilot", "agentStop", &json!({"sessionId": "s"}));
    assert_eq!(sandbox.await_events("agent_stopped", 1)[0]["automated"], true);
    assert!(sandbox.events_of("agent_blocked").is_empty());
}

#[test]
fn only_the_users_name_is_the_sessions_however_the_file_is_saved() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let details = ".copilot/session-state/s/workspace.yaml";
    sandbox.write(details, "cwd: /work/shop\nname: Fix it\nuser_named: false\n");
    sandbox.hook_of("copilot", "sessionStart", &json!({"sessionId": "s"}));
    until("a title", || sandbox.sessions()[0].title.as_deref() == Some("Fix it"));
    assert_eq!(sandbox.sessions()[0].session_name, None);
    for (saved, name) in [
        ("name: billing\nuser_named: true\n", "billing"),
        ("\u{feff}name:  'it''s: new' \r\nuser_named: true\r\n", "it's: new"),
        ("user_named: true\nname: \"a \\\"b\\\"\"", "a \"b\""),
    ] {
        sandbox.write(details, saved);
        until(name, || sandbox.sessions()[0].session_name.as_deref() == Some(name));
    }
}
