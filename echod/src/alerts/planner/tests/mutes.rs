//! A mute silences alerts, and loses no block.

use super::*;

const FOR_EVER: f64 = 2e11;

#[test]
fn a_muted_block_is_marked_and_is_raised_when_the_mute_runs_out() {
    let mut harness = Harness::new();
    harness.mute("a", 1000.0);
    harness.block("a");
    assert_eq!(harness.marks("a"), [0, 0, 0]);
    harness.pass(3.0);
    assert_eq!(harness.marks("a"), [1, 0, 0]);
    harness.restart();
    assert_eq!(harness.marks("a"), [1, 0, 0]);
    harness.pass(1000.0);
    assert_eq!(harness.history(), ["1000.25 Raise #1 a"]);
}

#[test]
fn an_endless_mute_sets_no_timer_and_an_unmute_raises_what_is_still_open() {
    let mut harness = Harness::new();
    for session in ["open", "answered"] {
        harness.mute(session, FOR_EVER);
        harness.block(session);
    }
    harness.pass(10.0);
    assert_eq!((harness.planner.next_due(), harness.times_asked), (None, 0));
    harness.unblock("answered");
    ["open", "answered"].into_iter().for_each(|session| harness.mute(session, 0.0));
    harness.pass(10.0);
    assert_eq!(harness.history(), ["10.25 Raise #1 open"]);
}

#[test]
fn a_mute_sets_a_timer_only_for_a_block_and_a_suspend_cannot_stretch_it() {
    let mut harness = Harness::new();
    harness.mute("a", 30_000.0);
    harness.emit("a", "agent_blocked", json!({"block_reason": "idle_prompt"}));
    assert_eq!(harness.planner.next_due(), None);
    harness.block("a");
    harness.pass(3.0);
    assert_eq!(harness.planner.next_due(), Some(harness.now + timers::MUTE_CHECK));
}

#[test]
fn a_raised_block_gets_its_clear_at_once_and_its_reminder_after_the_mute() {
    let mut harness = Harness::new();
    ["a", "b"].into_iter().for_each(|session| harness.block(session));
    harness.pass(10.0);
    ["a", "b"].into_iter().for_each(|session| harness.mute(session, 990.0));
    harness.pass(400.0);
    harness.restart();
    harness.unblock("b");
    harness.pass(900.0);
    assert_eq!(
        harness.history()[2..],
        ["410 Clear #2", "1000 Redraw #1 a", "1000.25 Remind #1 a", "1300.25 Remind #1 a"]
    );
}

#[test]
fn a_merged_alert_never_names_a_muted_session() {
    let mut harness = Harness::new();
    harness.mute("d", FOR_EVER);
    ["a", "b", "c", "d"].into_iter().for_each(|session| harness.block(session));
    harness.pass(10.0);
    harness.mute("a", 390.0);
    harness.pass(400.0);
    assert_eq!(
        harness.history(),
        [
            "3 Raise #1 abc",
            "10 Redraw #1 bc",
            "303 Remind #1 bc",
            "400 Redraw #1 abc",
            "400.25 Remind #1 abc"
        ]
    );
}

#[test]
fn a_muted_block_of_a_merged_alert_that_is_cleared_is_raised_later() {
    let mut harness = Harness::new();
    ["a", "b", "c"].into_iter().for_each(|session| harness.block(session));
    harness.pass(10.0);
    harness.mute("b", 390.0);
    harness.unblock("a");
    harness.sent.clear();
    harness.pass(300.0);
    assert_eq!(harness.marks("b"), [1, 0, 0]);
    harness.pass(100.0);
    assert_eq!(harness.history(), ["303 Clear #1", "303 Raise #3 c", "400.25 Raise #2 b"]);
}

#[test]
fn errors_and_finished_turns_during_a_mute_are_dropped() {
    let mut harness = Harness::new();
    for session in ["failed", "asked", "later"] {
        harness.mute(session, 0.125);
    }
    harness.emit("failed", "agent_error", Value::Null);
    harness.emit("asked", "agent_stopped", json!({"message": "Which?"}));
    harness.emit("died", "session_end", json!({"stop_reason": "error"}));
    harness.planner.drop_one_shots_of(|session| session == "died");
    harness.pass(60.0);
    harness.emit("later", "agent_error", Value::Null);
    harness.pass(60.0);
    assert_eq!(harness.history(), ["60.25 Raise #4 later"]);
}
