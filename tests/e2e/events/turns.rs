//! `turn_id`.

use serde_json::{Value, json};

use crate::daemon::client::{FakeClient, call, request};
use crate::daemon::with;
use crate::support::{Sandbox, strings};

fn play_turn(client: &FakeClient, command: &str, id: Value) {
    let hook = |name, fields| client.hook(name, with(fields, json!({"prompt_id": id})));
    hook("UserPromptSubmit", json!({"prompt": command}));
    hook("PreToolUse", call(command));
    hook("PermissionRequest", request(command));
    hook("PostToolUse", call(command));
    hook("Stop", json!({}));
}

#[test]
fn every_event_of_a_turn_has_the_agents_id_for_it_and_no_other_event_has_one() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    client.hook("SessionStart", json!({}));
    play_turn(&client, "one", "p1".into());
    play_turn(&client, "two", "p2".into());
    client.hook("Notification", json!({"notification_type": "idle_prompt"}));
    client.hook("SessionEnd", json!({"prompt_id": "p2"}));
    let expected = [&[""][..], &["p1"; 6], &["p2"; 6], &[""; 3]].concat();
    assert_eq!(strings(&sandbox.events(), "turn_id"), expected);
}

#[test]
fn an_agent_without_ids_gets_one_for_each_turn_which_outlasts_a_restart() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    client.hook("SessionStart", json!({}));
    play_turn(&client, "one", Value::Null);
    client.hook("UserPromptSubmit", json!({"prompt": "two"}));
    drop(daemon);
    let _daemon = sandbox.daemon();
    client.hook("Stop", json!({}));
    let expected = [&[""][..], &["t2"; 6], &["t8"; 2]].concat();
    assert_eq!(strings(&sandbox.events(), "turn_id"), expected);
}

#[test]
fn a_message_that_is_read_late_belongs_to_the_turn_in_which_it_was_written() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    client.hook("UserPromptSubmit", json!({"prompt": "one", "prompt_id": "p1"}));
    let late = client.saying("Done with one");
    client.hook("Stop", json!({"prompt_id": "p1"}));
    client.hook("UserPromptSubmit", json!({"prompt": "two", "prompt_id": "p2"}));
    client.write(&late);
    client.say("On to two");
    assert_eq!(strings(&sandbox.await_events("agent_message", 2), "turn_id"), ["p1", "p2"]);
    assert_eq!(strings(&sandbox.events_of("usage"), "turn_id"), ["p1", "p2"]);
}
