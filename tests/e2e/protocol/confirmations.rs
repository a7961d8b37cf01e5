//! How a confirmation's block opens and ends.

use std::net::Shutdown;

use echo_proto::SessionState::{Blocked, Working};
use serde_json::json;

use super::{Wire, confirmation, message, states, table, with};
use crate::support::{Running, Sandbox};

#[test]
fn each_decision_goes_to_the_connection_and_session_that_asked() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let mut shared = Wire::to(&sandbox);
    let mut own = Wire::to(&sandbox);
    let ask = |id| with(confirmation("c"), json!({"session_id": id, "correlation_id": id}));
    assert!(shared.send(&[ask("one"), ask("two"), ask("two")]).is_empty());
    own.send(&[ask("three")]);
    own.0.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!(
        table(&sandbox.events_of("agent_blocked"), &["message", "detail", "summary"]),
        json!(vec![["Clean up?", "make clean", "Wants to run: make clean"]; 3])
    );

    sandbox.ctl(&["deny", "two", "--message", "Not now"]).succeeded();
    sandbox.ctl(&["approve", "three"]).succeeded();
    let fields = ["type", "session_id", "correlation_id", "data"];
    let kind = "tool_confirmation_response";
    assert_eq!(
        table(&[shared.reply(), own.reply()], &fields),
        json!([
            [kind, "two", "two", {"call_id": "c", "confirmed": false, "message": "Not now"}],
            [kind, "three", "three", {"call_id": "c", "confirmed": true, "message": "Approved"}],
        ])
    );
    assert_eq!(states(&sandbox), [Blocked, Working, Working]);
}

#[test]
fn an_agent_that_moves_on_ends_the_block_and_learns_that_no_decision_will_come() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let endings = [
        message("tool_call_response", json!({"call_id": "0", "result": "done"})),
        message("tool_execution_status", json!({"call_id": "1", "status": "in_progress"})),
        message("interrupt", json!({})),
        message("session_end", json!({})),
    ];
    for (index, ending) in endings.into_iter().enumerate() {
        let mut wire = Wire::to(&sandbox);
        let id = index.to_string();
        wire.send(&[confirmation(&id)]);
        assert_eq!(states(&sandbox), [Blocked]);
        Wire::to(&sandbox).send(&[ending]);
        assert_eq!(wire.reply()["data"], json!({"status": "confirmation_closed", "call_id": id}));
        assert_eq!(sandbox.events_of("agent_unblocked").len(), index + 1);
    }
}

#[test]
fn a_disconnection_or_a_restart_ends_the_block_but_not_the_session() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    Wire::to(&sandbox).send(&[confirmation("c")]);
    sandbox.await_events("agent_unblocked", 1);
    assert_eq!(states(&sandbox), [Working]);

    let mut wire = Wire::to(&sandbox);
    wire.send(&[confirmation("c")]);
    assert_eq!(states(&sandbox), [Blocked]);
    drop(daemon);
    let _daemon = sandbox.daemon();
    assert_eq!(states(&sandbox), [Working]);

    let mut wire = Wire::to(&sandbox);
    wire.send(&[confirmation("c")]);
    sandbox.ctl(&["approve"]).succeeded();
    assert_eq!(wire.reply()["data"]["confirmed"], true);
}

#[test]
#[ignore = "needs faketime"]
fn silence_ends_a_block_only_if_its_agent_has_sent_heartbeats() {
    let sandbox = Sandbox::new();
    let mut hurried = sandbox.command("echod");
    hurried.env("LD_PRELOAD", sandbox.libfaketime()).env("FAKETIME", "+0 x30");
    let _daemon = sandbox.await_daemon(Running::spawn(&mut hurried));
    let mut quiet = Wire::to(&sandbox);
    let mut beating = Wire::to(&sandbox);
    quiet.send(&[with(confirmation("c"), json!({"session_id": "quiet"}))]);
    beating.send(&[message("heartbeat", json!({})), confirmation("c")]);

    let ended = sandbox.await_events("agent_unblocked", 1);
    assert_eq!(table(&ended, &["session_id", "decision"]), json!([["s", null]]));
    sandbox.ctl(&["approve"]).succeeded();
    assert_eq!(quiet.reply()["data"]["confirmed"], true);
}

#[test]
fn the_target_is_the_whole_path_where_the_details_give_only_its_end() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let request = json!({"callId": "c", "name": "replace", "args": {"file_path": "/w/src/a.rs"}});
    let data = json!({"request": request, "details": {"type": "edit", "fileName": "a.rs"}});
    let mut wire = Wire::to(&sandbox);
    wire.send(&[message("tool_call_confirmation", data)]);
    let blocks = sandbox.events_of("agent_blocked");
    assert_eq!(table(&blocks, &["action", "target"]), json!([["edit", "/w/src/a.rs"]]));
}
