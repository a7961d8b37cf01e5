//! What an alert calls its sessions, and what it says of them.

use super::*;

fn name(harness: &mut Harness, session: &str, name: &str) {
    harness.change(session, |status| status.session_name = Some(name.into()));
}

#[test]
fn sessions_of_one_name_are_told_apart_in_every_text() {
    let mut harness = Harness::new();
    for session in ["aaaa1", "bbbb2", "cccc3"] {
        harness.block(session);
        name(&mut harness, session, "shop");
    }
    harness.pass(3.0);
    let labels = ["shop (aaaa)", "shop (bbbb)", "shop (cccc)"];
    let lines = |after: &str| labels.map(|label| format!("{label}{after}: agent_blocked"));
    assert_eq!(harness.last().body(), lines("").join("\n"));
    assert_eq!(harness.last().text(), format!("3 requests are waiting: {}", lines("").join(" | ")));
    let spoken = |harness: &Harness| {
        let subjects = harness.last().spoken().subjects.into_iter();
        Vec::from_iter(subjects.map(|it| (it.label, it.waited.map(|waited| waited.as_secs() / 60))))
    };
    assert_eq!(spoken(&harness), labels.map(|label| (label.to_owned(), None)));
    harness.pass(300.0);
    assert_eq!(harness.last().body(), lines(", for 5 minutes").join("\n"));
    assert_eq!(spoken(&harness), labels.map(|label| (label.to_owned(), Some(5))));
}

#[test]
fn a_reminder_follows_a_rename_and_says_how_long_the_block_has_waited() {
    // A protocol agent's wait is timed by our clock.
    for fields in [Value::Null, json!({"source": "protocol", "timestamp": 1.0})] {
        let mut harness = Harness::new();
        harness.emit("a", "agent_blocked", fields);
        harness.pass(10.0);
        assert_eq!(harness.last().title(), "a is waiting");
        name(&mut harness, "a", "in\u{202e}voices\nnow");
        harness.pass(600.0);
        let reminder = harness.last();
        let title = "in\u{fffd}voices now is still waiting";
        assert_eq!(reminder.title(), title);
        assert_eq!(reminder.body(), "Waiting for 10 minutes. agent_blocked");
        assert_eq!(reminder.text(), format!("{title} after 10 minutes: agent_blocked"));
    }
}

#[test]
fn a_session_that_has_ended_keeps_its_label_and_a_long_one_its_qualifier() {
    let mut harness = Harness::new();
    let long = "x".repeat(200);
    name(&mut harness, "live", &long);
    harness.emit("dead", "session_end", json!({"stop_reason": "error", "session_name": long}));
    harness.pass(1.0);
    assert_eq!(harness.last().title(), format!("{}… (test)", &long[..100]));
    assert!(!harness.last().subjects[0].can_jump);

    harness.emit("gone", "agent_blocked", json!({"repo": "shop", "branch": "fix"}));
    harness.pass(3.0);
    harness.emit("gone", "session_end", Value::Null);
    assert_eq!((harness.last().action, harness.last().label()), (Action::Clear, "shop@fix".into()));
}

#[test]
fn a_finished_turn_shows_what_came_before_its_question() {
    let words = "Warning: I had to drop 20 keys from config.yml. \
        Should I also rate-limit password resets before you merge?";
    let mut harness = Harness::new();
    harness.emit("a", "agent_stopped", json!({"message": words}));
    harness.pass(1.0);
    // This agent's stop does not repeat its message.
    harness.emit("b", "agent_message", json!({"text": words, "source": "protocol"}));
    harness.emit("b", "agent_stopped", Value::Null);
    harness.pass(1.0);
    let bodies = Vec::from_iter(harness.sent.iter().map(|sent| sent.notification.body()));
    assert_eq!(bodies, vec![format!("Finished: {words}"); 2]);
}

#[test]
fn an_alert_is_redrawn_when_its_block_becomes_answerable_or_ceases_to_be() {
    let mut harness = Harness::new();
    harness.block("a");
    harness.pass(3.0);
    for answerable in [vec!["a".into()], vec!["a".into()], Vec::new()] {
        harness.pass(1.0);
        harness.change("a", |status| status.answerable = answerable);
    }
    assert_eq!(harness.history(), ["3 Raise #1 a", "4 Redraw #1 a", "6 Redraw #1 a"]);
}
