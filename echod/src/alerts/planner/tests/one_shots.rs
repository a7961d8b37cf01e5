//! Errors and finished turns.

use super::*;

#[test]
fn only_a_long_turn_that_is_really_over_is_reported() {
    let mut harness = Harness::new();
    for session in ["short", "long", "background", "interrupted", "attended", "hooked"] {
        harness.emit(session, "prompt_submitted", Value::Null);
    }
    harness.pass(5.0);
    harness.emit("short", "agent_stopped", Value::Null);
    harness.pass(55.0);
    harness.emit("attended", "agent_unblocked", json!({"waited_ms": 4000}));
    harness.emit("attended", "agent_stopped", Value::Null);
    harness.emit("hooked", "agent_unblocked", json!({"waited_ms": 80}));
    harness.emit("hooked", "agent_stopped", Value::Null);
    harness.emit("interrupted", "agent_stopped", json!({"stop_reason": "interrupted"}));
    harness.emit("background", "agent_stopped", json!({"background_tasks": 1, "goes_on": true}));
    harness.emit("long", "agent_stopped", Value::Null);
    harness.pass(10.0);
    harness.emit("background", "agent_stopped", json!({"background_tasks": 0}));
    harness.pass(1.0);
    assert_eq!(
        harness.history(),
        ["60.25 Raise #11 hooked", "60.25 Raise #14 long", "70.25 Raise #15 background"]
    );
}

#[test]
fn the_shortest_turn_that_is_reported_can_be_set_and_changed() {
    let after = |seconds| config::Alerts {
        finished_after: Duration::from_secs(seconds),
        ..Default::default()
    };
    let mut harness = Harness::with(after(0));
    for (shortest, length) in [(0, 0.0), (100, 99.0), (100, 100.0)] {
        harness.emit("a", "prompt_submitted", Value::Null);
        harness.planner.reconfigure(after(shortest));
        harness.pass(length);
        harness.emit("a", "agent_stopped", Value::Null);
        harness.pass(1.0);
    }
    assert_eq!(harness.history(), ["0.25 Raise #2 a", "201.25 Raise #6 a"]);
}

#[test]
fn an_idle_session_is_marked_for_as_long_as_it_is_unseen() {
    let mut harness = Harness::new();
    harness.emit("a", "agent_stopped", Value::Null);
    assert_eq!(harness.marks("a"), [0, 0, 0]);
    harness.change("a", |status| status.unseen = true);
    harness.mute("a", 60.0);
    assert_eq!(harness.marks("a"), [0, 1, 0]);
    harness.change("a", |status| status.stop_reason = Some(echo_proto::StopReason::Error));
    assert_eq!(harness.marks("a"), [0, 0, 1]);
    // Its subagents run on.
    harness.change("a", |status| status.state = SessionState::Working);
    assert_eq!(harness.marks("a"), [0, 0, 0]);
}

#[test]
fn errors_are_reported_once_while_fresh_and_a_storm_is_paced() {
    let mut harness = Harness::new();
    harness.emit("old", "agent_error", json!({"timestamp": START - Duration::from_secs(1)}));
    harness.emit("mild", "agent_error", json!({"severity": "warning"}));
    harness.emit("a", "agent_error", Value::Null);
    harness.emit("a", "agent_stopped", json!({"stop_reason": "error"}));
    for _ in 0..10 {
        harness.pass(2.0);
        harness.emit("b", "agent_error", Value::Null);
    }
    harness.pass(100.0);
    assert_eq!(harness.history(), ["0.25 Raise #3 a", "2.25 Raise #5 b", "32.25 Raise #14 b"]);
}

#[test]
fn the_clock_runs_on_across_stops_that_are_only_hints_and_across_a_restart() {
    let mut harness = Harness::new();
    harness.emit("a", "prompt_submitted", Value::Null);
    for _ in 0..2 {
        harness.pass(16.0);
        harness.emit("a", "agent_stopped", json!({"goes_on": true}));
        harness.restart();
    }
    harness.pass(3.0);
    harness.emit("a", "agent_stopped", Value::Null);
    harness.restart();
    harness.pass(5.0);
    assert_eq!(harness.history(), ["35.25 Raise #4 a"]);
}

#[test]
fn the_end_of_a_background_command_is_reported_and_a_monitors_turns_are_not() {
    let mut harness = Harness::new();
    harness.emit("a", "prompt_submitted", Value::Null);
    for tasks in [2, 2, 2, 1] {
        harness.emit(
            "a",
            "agent_unblocked",
            json!({"block_reason": "idle_prompt", "waited_ms": 9000}),
        );
        harness.emit("a", "agent_stopped", json!({"background_tasks": tasks}));
        harness.pass(40.0);
    }
    assert_eq!(harness.history(), ["120.25 Raise #9 a"]);
}

#[test]
fn a_question_does_not_wait_for_subagents_and_a_stop_that_was_overtaken_is_not_reported() {
    let mut harness = Harness::new();
    harness.emit(
        "a",
        "agent_stopped",
        json!({"message": "Which?", "goes_on": true, "subagents": true}),
    );
    harness.emit("b", "agent_stopped", json!({"message": "Which?", "goes_on": true}));
    harness.emit("b", "tool_started", Value::Null);
    harness.emit("b", "session_end", Value::Null);
    harness.pass(5.0);
    assert_eq!(harness.history(), ["0.25 Raise #1 a"]);
}

#[test]
fn a_reply_that_ends_in_a_question_is_reported_however_short_the_turn() {
    let long = format!("{}Shall I merge?", "I did a thing. ".repeat(50));
    for (reply, reported) in [
        (long.as_str(), Some("Shall I merge?")),
        ("Done.\r\n\r\n**Deploy now?** 🚀\r\n", Some("**Deploy now?** 🚀")),
        ("改好了。要部署吗？", Some("要部署吗？")),
        ("Why did it fail? A typo.", None),
        ("I wrote `read()?`", None),
        ("```rust\nrun()?\n}\n```", None),
    ] {
        let mut harness = Harness::new();
        harness.emit("a", "prompt_submitted", Value::Null);
        harness.emit("a", "agent_stopped", json!({"message": reply}));
        harness.pass(5.0);
        let line = harness.sent.first().map(|sent| sent.notification.text());
        assert_eq!(line, reported.map(|question| format!("a: Finished: {question}")));
    }
}

#[test]
fn an_automated_turn_is_reported_only_if_asked_for_and_hides_no_other() {
    let automated = || json!({"automated": true});
    for (on, history) in [
        (Occasion::Finished, ["80.25 Raise #4 b"]),
        (Occasion::FinishedAutomated, ["40.25 Raise #3 a"]),
    ] {
        let mut harness = Harness::with(config::Alerts { on: vec![on], ..Default::default() });
        harness.emit("a", "prompt_submitted", automated());
        harness.emit("b", "prompt_submitted", Value::Null);
        harness.pass(40.0);
        harness.emit("a", "agent_stopped", automated());
        harness.emit("b", "agent_stopped", json!({"goes_on": true}));
        harness.pass(39.0);
        harness.emit("b", "prompt_submitted", automated());
        harness.pass(1.0);
        harness.emit("b", "agent_stopped", automated());
        harness.pass(1.0);
        assert_eq!(harness.history(), history);
    }
}
