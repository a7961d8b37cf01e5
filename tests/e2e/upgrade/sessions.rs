//! What `status` shows of each session, and what its next hook does.

use std::fs;

use super::*;

#[test]
fn status_shows_each_session_as_the_first_release_did() {
    let fixture = Fixture::unpack();
    let mut before = fixture.expected("status.json").remove(0);
    let sessions = before["sessions"].as_array_mut().unwrap();
    // That release was started again to write the file. What it made then, each start makes anew.
    let has_moved_on = ["spooled-end", "spooled-request", "suspected-end", "abandoned"];
    for session in sessions.iter_mut() {
        if session["since"].as_f64().unwrap() > fixture.ended_at() - 1.0 {
            session.as_object_mut().unwrap().remove("since");
        }
        if has_moved_on.iter().any(|id| session["session_id"] == *id) {
            session.as_object_mut().unwrap().remove("summary");
            for block in session["blocks"].as_array_mut().unwrap() {
                let anew = ["seq", "block_id", "summary", "message"];
                block.as_object_mut().unwrap().retain(|name, _| !anew.contains(&name.as_str()));
            }
        }
    }
    // The second daemon reads what the first one has migrated.
    for _ in 0..2 {
        let _daemon = fixture.start();
        let status = fixture.status();
        assert_eq!(status["sessions"].as_array().unwrap().len(), sessions.len());
        for session in sessions.iter() {
            assert_holds(&session_in(&status, session["session_id"].as_str().unwrap()), session);
        }
    }
}

#[test]
fn each_open_block_ends_once_under_its_old_id_when_its_hook_comes() {
    let fixture = Fixture::unpack();
    let daemon = fixture.start();
    let blocks = fixture.old_open_blocks();
    assert_eq!(blocks.len(), 12);
    for block in &blocks {
        // One's hook was in the spool, and the other's connection went with the daemon.
        if block["session_id"] != "spooled-end" && block["session_id"] != "protocol" {
            assert_events(fixture.endings_of(block), json!([]));
            fixture.move_past(block);
        }
        let ending = fixture.endings_of(block).pop().unwrap_or_else(|| panic!("open: {block:#}"));
        let waited = ending["timestamp"].as_f64().unwrap() - block["timestamp"].as_f64().unwrap();
        assert!((ending["waited_ms"].as_f64().unwrap() / 1000.0 - waited).abs() < 0.1, "{ending}");
    }
    drop(daemon);
    let _daemon = fixture.start();
    for block in &blocks {
        fixture.hook(block["session_id"].as_str().unwrap(), "SessionEnd", json!({}));
        let ending = json!({"session_id": block["session_id"], "resolved_by": "agent"});
        assert_events(fixture.endings_of(block), json!([ending]));
    }
    assert_events(fixture.all_new("agent_blocked"), json!([{"session_id": "spooled-request"}]));
}

/// Sends the request that each session's block is about, which must leave just that block.
#[track_caller]
fn assert_requests_join_their_blocks(sessions: &[&str]) {
    let fixture = Fixture::unpack();
    let _daemon = fixture.start();
    for session in sessions {
        let block = &fixture.session(session)["blocks"][0];
        let request = json!({"tool_name": block["tool_name"], "tool_input": block["tool_input"]});
        fixture.hook(session, "PermissionRequest", request);
        assert_holds(&fixture.session(session)["blocks"], &json!([{"seq": block["seq"]}]));
    }
}

#[test]
fn a_late_request_fills_in_the_block_that_was_guessed() {
    assert_requests_join_their_blocks(&["status-guess", "reminder-guess"]);
}

#[test]
fn a_request_that_is_sent_again_keeps_its_block() {
    assert_requests_join_their_blocks(&["question", "plan", "rewritten"]);
}

#[test]
fn open_calls_end_with_all_that_was_known_of_them() {
    let fixture = Fixture::unpack();
    let _daemon = fixture.start();
    let mut started = fixture.old_events();
    started.retain(|it| it["type"] == "tool_started");
    for session in ["calls", "permission", "withheld", "rewritten"] {
        fixture.hook(session, "SessionEnd", json!({}));
        let known = started.iter().filter(|it| it["session_id"] == session).map(|start| {
            let fields =
                ["call_id", "tool_name", "tool_input", "agent_id", "truncated", "redacted"];
            Value::from_iter(fields.map(|name| (name, start[name].clone())))
        });
        assert_events(fixture.new_events(session, "tool_executed"), known.collect());
    }
    let response = json!({"type": "tool_call_response", "session_id": "protocol", "data": {"correlation_id": "k1"}});
    let emit = fixture.sandbox.spawn("echo-ctl", &["emit"]);
    emit.finish(format!("{response}\n").as_bytes()).succeeded();
    assert_events(
        fixture.new_events("protocol", "tool_executed"),
        json!([{"call_id": "c1", "summary": "Deleted old"}]),
    );
}

#[test]
fn what_the_user_decided_is_remembered() {
    let fixture = Fixture::unpack();
    let _daemon = fixture.start();
    for (session, outcome) in [
        ("granted", "interrupted"),
        ("answered", "interrupted"),
        ("refused", "denied"),
        ("permission", "denied"),
    ] {
        fixture.hook(session, "Interrupt", json!({}));
        assert_events(
            fixture.await_new(session, "tool_executed", 1),
            json!([{"outcome": outcome}]),
        );
    }
}

#[test]
fn what_was_waiting_for_a_slower_source_is_reported() {
    let fixture = Fixture::unpack();
    let _daemon = fixture.start();
    let message = "[REDACTED] is overloaded";
    assert_events(
        fixture.new_events("suspected-end", "agent_stopped"),
        json!([{"stop_reason": "error", "message": message, "background_tasks": 1, "redacted": true}]),
    );
    assert_events(
        fixture.new_events("suspected-end", "agent_error"),
        json!([{"message": message, "error_code": "rate_limit", "retriable": true}]),
    );
    assert_events(
        fixture.new_events("abandoned", "tool_executed"),
        json!([{"call_id": "call-Bash", "outcome": "interrupted"}]),
    );
    assert_events(
        fixture.all_new("session_start"),
        json!([{"session_id": "unannounced", "reason": "discovered", "source": "status"}]),
    );
}

#[test]
fn a_subagents_call_becomes_a_block_when_its_dialog_shows() {
    let fixture = Fixture::unpack();
    let _daemon = fixture.start();
    let pid = &fixture.session("withheld")["pid"];
    let now = jiff::Timestamp::now().as_millisecond();
    let waiting =
        json!({"pid": pid, "sessionId": "withheld", "status": "waiting", "statusUpdatedAt": now});
    let temporary = fixture.sandbox.write("temporary", waiting.to_string());
    fs::rename(temporary, fixture.sandbox.path(&format!(".claude/sessions/{pid}.json"))).unwrap();
    assert_events(
        fixture.await_new("withheld", "agent_blocked", 1),
        json!([{"agent_id": "a1", "block_reason": "permission_prompt", "detail": "make"}]),
    );
    fixture.hook("withheld", "SubagentStop", json!({"agent_id": "a1"}));
    let stops = fixture.new_events("withheld", "subagent_stop");
    assert_events(stops, json!([{"agent_id": "a1", "agent_type": "Plan"}]));
}

#[test]
fn a_compaction_or_a_stop_that_spans_the_upgrade_is_reported_once() {
    let fixture = Fixture::unpack();
    let _daemon = fixture.start();
    for session in ["compacting", "compacted"] {
        fixture.hook(session, "SessionStart", json!({"source": "compact"}));
    }
    let compactions = fixture.all_new("context_compacted");
    assert_events(compactions, json!([{"session_id": "compacting", "reason": "manual"}]));

    fixture.hook("idle", "Stop", json!({"last_assistant_message": "Done", "prompt_id": "p1"}));
    assert_events(fixture.new_events("idle", "agent_stopped"), json!([]));
}

#[test]
fn a_late_hook_revives_an_expired_session_but_not_one_that_ended() {
    let fixture = Fixture::unpack();
    let _daemon = fixture.start();
    for (session, state) in [("ended", "ended"), ("expired", "working")] {
        fixture.hook(session, "PreToolUse", json!({"tool_name": "Read"}));
        assert_eq!(fixture.session(session)["state"], state);
    }
}

#[test]
fn a_session_in_two_terminals_ends_with_the_last() {
    let mut fixture = Fixture::unpack();
    let _daemon = fixture.start();
    let [second, last] = ["two-terminals", "one-terminal-left"].map(|id| fixture.session(id));
    fixture.agents.retain(|_, agent| second["pid"] != agent.pid() && last["pid"] != agent.pid());
    let ends = fixture.await_new("one-terminal-left", "session_end", 1);
    assert_events(ends, json!([{"reason": "logout"}]));
    let moved = || Some(fixture.session("two-terminals")).filter(|it| it["pid"] != second["pid"]);
    assert_eq!(eventually("the first terminal to take over", moved)["state"], "idle");
}
