//! Errors and finished turns.

use serde_json::{Value, json};

use super::{Fixture, text};
use crate::sessions::agent::Agent;
use crate::support::assert_has;

#[test]
#[ignore = "needs ntfy"]
fn a_finished_turn_is_pushed_and_withdrawn_once_it_is_seen() {
    let fixture = Fixture::new("[alerts]\nfinished_after = '0s'");
    let _daemon = fixture.start();
    fixture
        .agent("shop")
        .finish(&format!("Begun.\n{}Shall I \x1b[2J merge?", "Tested. ".repeat(900)));
    let push = fixture.message(1);
    assert_eq!((&push["title"], &push["priority"]), (&json!("shop has finished"), &json!(3)));
    assert_has(text(&push), &["Begun.\nTested.", " … ", r"Shall I \u001b[2J merge?"]);
    fixture.sandbox.ctl(&["last", "shop"]).succeeded();
    assert_eq!(fixture.all_titles(), ["shop has finished", ""]);
}

#[test]
#[ignore = "needs ntfy"]
fn a_short_turn_makes_no_sound_unless_it_asks() {
    let fixture = Fixture::new("[alerts]\nfinished_after = '1h'");
    let _daemon = fixture.start();
    fixture.agent("quiet").finish("Done.");
    assert_eq!(fixture.message(1)["priority"], 2);
    fixture.agent("asks").finish("Done. Merge it?");
    assert_eq!(fixture.message(2)["priority"], 3);
}

#[test]
#[ignore = "needs ntfy"]
fn what_is_seen_prompted_ended_or_muted_in_time_is_not_pushed() {
    let fixture = Fixture::new("after = '1h'");
    let daemon = fixture.start();
    let [_, prompted, ended, muted, _] =
        ["seen", "prompted", "ended", "muted", "left"].map(|name| {
            let agent = fixture.agent(name);
            agent.finish("Done.");
            agent
        });
    fixture.sandbox.ctl(&["last", "seen"]).succeeded();
    prompted.prompt("More");
    ended.send("SessionEnd", json!({"reason": "prompt_input_exit"}));
    fixture.sandbox.ctl(&["mute", "muted"]).succeeded();
    muted.fail("Overloaded");
    drop(daemon);
    fixture.configure("");
    let _daemon = fixture.start();
    fixture.message(1);
    assert_eq!(fixture.all_titles(), ["left has finished"]);
}

#[test]
#[ignore = "needs ntfy"]
fn a_session_that_keeps_failing_is_pushed_once_and_a_crash_too() {
    let fixture = Fixture::new("");
    let _daemon = fixture.start();
    let shop = fixture.agent("shop");
    (0..3).for_each(|_| shop.fail("API Error: overloaded"));
    assert_has(text(&fixture.message(1)), &["overloaded"]);

    let process = fixture.sandbox.spawn("cat", &[]);
    let prompt = json!({"hook_event_name": "UserPromptSubmit", "session_id": "d", "cwd": "/dies", "prompt": "Go"});
    fixture
        .sandbox
        .hook_bytes(prompt.to_string().as_bytes(), &[("CLAUDE_PID", &process.pid().to_string())]);
    fixture.sandbox.await_events("prompt_submitted", 2);
    drop(process);
    assert_has(text(&fixture.message(2)), &["Died"]);
    assert_eq!(fixture.all_titles(), ["shop met an error", "dies met an error"]);
}

#[test]
#[ignore = "needs ntfy"]
fn what_nobody_saw_is_pushed_though_its_session_has_ended() {
    let fixture = Fixture::new("after = '1h'\n[alerts]\nfinished_after = '0s'");
    let _daemon = fixture.start();
    let end = ("session_end", json!({}));
    let _fails = fixture.protocol_agent("fails", &[error("Disk is gone", false), end.clone()]);
    let turn = ["running", "completed"].map(|status| ("session_state", json!({"status": status})));
    let _exits = fixture.protocol_agent("exits", &[&turn[..], &[end]].concat());
    let process = fixture.sandbox.spawn("cat", &[]);
    let pid = process.pid().to_string();
    Agent::start_with_env(&fixture.sandbox, "killed", "killed", &[("CLAUDE_PID", &pid)])
        .finish("Done.");
    drop(process);
    fixture.sandbox.await_events("session_end", 3);
    fixture.configure("");
    fixture.message(3);
    let mut pushed = Vec::from_iter(
        fixture.messages().iter().map(|it| format!("{} {}", it["priority"], it["title"])),
    );
    pushed.sort();
    assert_eq!(
        pushed,
        [r#"2 "killed has finished""#, r#"3 "exits has finished""#, r#"4 "fails met an error""#]
    );
}

#[test]
#[ignore = "needs ntfy"]
fn an_error_that_is_being_retried_is_not_pushed_and_hides_no_later_one() {
    let fixture = Fixture::new("");
    let _daemon = fixture.start();
    let working = ("session_state", json!({"status": "running"}));
    let _first = fixture.protocol_agent("shop", &[working, error("Retrying", true)]);
    fixture.sandbox.await_events("agent_error", 1);
    assert_eq!(fixture.all_titles(), [""; 0]);
    let _again = fixture.protocol_agent("shop", &[error("Disk is gone", false)]);
    assert_eq!(text(&fixture.message(3)), "Disk is gone");
}

fn error(message: &str, is_retriable: bool) -> (&'static str, Value) {
    ("error", json!({"message": message, "severity": "error", "retriable": is_retriable}))
}
