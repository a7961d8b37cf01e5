//! `session_name`.

use serde_json::json;

use crate::daemon::client::FakeClient;
use crate::support::{Sandbox, strings, until};

#[test]
fn the_users_name_follows_a_rename_and_outlasts_a_restart() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    client.hook("SessionStart", json!({"session_title": "invoice bug"}));
    client.hook("UserPromptSubmit", json!({"prompt": "Go"}));
    client.set_status(json!({"status": "busy", "name": "rounding", "nameSource": "user"}));
    until("the new name", || sandbox.sessions()[0].session_name.as_deref() == Some("rounding"));
    drop(daemon);
    let _daemon = sandbox.daemon();
    client.hook("Stop", json!({}));
    assert_eq!(
        strings(&sandbox.events(), "session_name"),
        ["invoice bug", "invoice bug", "rounding"]
    );
}

#[test]
fn a_name_that_the_user_did_not_give_is_none() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    client.set_status(json!({"status": "busy", "name": "shop-3f", "nameSource": "derived"}));
    sandbox.await_events("session_start", 1);
    client.write(&json!({"type": "ai-title", "aiTitle": "Fix the invoice", "sessionId": "s"}));
    client.say("Done");
    sandbox.await_events("agent_message", 1);
    assert!(sandbox.events().iter().all(|event| event.get("session_name").is_none()));
    assert_eq!(sandbox.sessions()[0].session_name, None);
}
