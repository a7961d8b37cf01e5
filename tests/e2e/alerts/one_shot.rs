//! Crashes and finished turns, and what a crash of the daemon leaves undelivered.

use serde_json::json;

use super::{payload, recorded, request, sandbox, text_of};
use crate::daemon::client::FakeClient;
use crate::support::{strings, until};

#[test]
fn a_question_is_reported_once_the_status_file_agrees_and_a_crash_at_once() {
    let sandbox = sandbox("");
    let daemon = sandbox.daemon();
    let [asking, victim] = ["asking", "victim"].map(|id| FakeClient::new(&sandbox, id));
    for client in [&asking, &victim] {
        client.hook("UserPromptSubmit", json!({"prompt": "go"}));
        client.set_status(json!({"status": "busy"}));
    }
    sandbox.await_events("prompt_submitted", 2);
    asking.hook("Stop", json!({"last_assistant_message": "Too soon?"}));
    drop(victim);
    assert_eq!(strings(&recorded(&sandbox, 1), "body"), ["Died in the middle of a turn"]);

    asking.hook("Stop", json!({"last_assistant_message": "It is fixed. Shall I push?"}));
    sandbox.await_events("agent_stopped", 2);
    drop(daemon);
    let _daemon = sandbox.daemon();
    asking.set_status(json!({"status": "idle"}));
    until("the question", || {
        text_of(&sandbox, "recorded").contains("Finished: It is fixed. Shall I push?")
    });
    assert!(!text_of(&sandbox, "recorded").contains("Too soon"));
}

#[test]
fn a_turn_of_any_length_can_be_reported_with_its_whole_last_message() {
    let sandbox = sandbox(r#"finished_after = "0s""#);
    let _daemon = sandbox.daemon();
    let warning = "Warning: I had to drop 20 keys from config.yml. \
        Should I also rate-limit password resets before you merge?";
    for (count, words) in [(1, "Done."), (2, warning)] {
        let mut stop = payload("api", "Stop");
        stop["last_assistant_message"] = words.into();
        sandbox.hook(&payload("api", "UserPromptSubmit"));
        sandbox.hook(&stop);
        assert_eq!(recorded(&sandbox, count)[count - 1]["body"], format!("Finished: {words}"));
    }
}

#[test]
fn what_was_raised_but_not_delivered_is_delivered_after_a_crash() {
    let sandbox = sandbox("");
    // It never finishes while the first daemon lives.
    sandbox.script("recorder", r#"touch "$HOME/began"; while kill -0 $PPID; do sleep 0.05; done"#);
    let daemon = sandbox.daemon();
    sandbox.hook(&request("open", "make"));
    until("a delivery to begin", || sandbox.path("began").exists());
    sandbox.hook(
        &json!({"hook_event_name": "StopFailure", "session_id": "failed", "error": "rate_limit"}),
    );
    sandbox.await_events("agent_error", 1);
    drop(daemon);

    std::fs::remove_file(sandbox.path("bin/recorder")).unwrap();
    sandbox.script("recorder", r#"cat >> "$HOME/recorded""#);
    let _daemon = sandbox.daemon();
    let alerts = recorded(&sandbox, 2);
    assert_eq!(strings(&alerts, "action"), ["raise"; 2]);
    assert_eq!(strings(&alerts, "body"), ["Wants to run: make", "Error: rate_limit"]);
}
