//! What alerts call a session.

use serde_json::json;

use super::{recorded, recorded_until, sandbox};
use crate::daemon::client::{FakeClient, request};
use crate::support::strings;

#[test]
fn sessions_in_one_folder_are_told_apart_and_a_reminder_follows_a_rename() {
    let sandbox = sandbox(r#"remind = "1s""#);
    let _daemon = sandbox.daemon();
    let [one, other] = ["1111-a", "2222-b"].map(|id| FakeClient::new(&sandbox, id));
    other.hook("SessionStart", json!({}));
    one.hook("PermissionRequest", request("make"));
    let raise = &recorded(&sandbox, 1)[0];
    assert_eq!([&raise["label"], &raise["title"]], ["shop (1111)", "shop (1111) is waiting"]);

    one.set_status(json!({"status": "waiting", "name": "tax\u{202e}", "nameSource": "user"}));
    let renamed = "tax\u{fffd} is still waiting";
    recorded_until(&sandbox, |inputs| strings(inputs, "title").contains(&renamed));
}

#[test]
fn a_session_that_has_died_keeps_its_label() {
    let sandbox = sandbox("");
    let _daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    client.hook("SessionStart", json!({"session_title": "invoice bug"}));
    client.hook("UserPromptSubmit", json!({"prompt": "Go"}));
    client.hook("PermissionRequest", request("make"));
    recorded(&sandbox, 1);
    drop(client);
    let inputs = recorded(&sandbox, 3);
    assert_eq!(strings(&inputs, "action"), ["raise", "clear", "raise"]);
    assert_eq!(strings(&inputs, "label"), ["invoice bug"; 3]);
}
