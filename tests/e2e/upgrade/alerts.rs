//! Alerts that the first release had raised. The config's command logs them to `alerts.jsonl`.

use nix::sys::signal::Signal;

use super::fixture::{json_lines, read};
use super::*;
use crate::support::until;

impl Fixture {
    fn alerts(&self, action: &str) -> Vec<Value> {
        let alerts = json_lines(&read(&self.sandbox.path("alerts.jsonl")));
        alerts.into_iter().filter(|alert| alert["action"] == action).collect()
    }

    fn clears_of(&self, raise: &Value) -> Vec<Value> {
        self.alerts("clear").into_iter().filter(|clear| clear["id"] == raise["id"]).collect()
    }

    /// Waits for the alert of a new block. Any for an older one would come no later.
    fn await_raise(&self, session: &str) {
        let block = self.await_new(session, "agent_blocked", 1).remove(0);
        until("a new alert", || self.alerts("raise").iter().any(|it| covers(it, &block)));
    }
}

fn covers(alert: &Value, block: &Value) -> bool {
    let others = alert["others"].as_array().into_iter().flatten();
    others.chain([&alert["event"]]).any(|event| is_about(event, block))
}

#[test]
fn raised_alerts_are_not_raised_again_and_are_cleared_when_their_blocks_end() {
    let fixture = Fixture::unpack();
    let raised = fixture.alerts("raise");
    assert_eq!(raised.len(), 10);
    let daemon = fixture.start();
    fixture.await_raise("spooled-request");
    // They must also outlast the daemon that took them over.
    daemon.signal(Signal::SIGTERM);
    daemon.wait().succeeded();
    let _daemon = fixture.start();
    fixture.hook("later", "PermissionRequest", json!({"tool_name": "Bash"}));
    fixture.await_raise("later");

    let blocks = fixture.old_open_blocks();
    for raise in &raised {
        let is_open = |block: &&Value| covers(raise, block) && fixture.endings_of(block).is_empty();
        for block in blocks.iter().filter(is_open) {
            assert_events(fixture.clears_of(raise), json!([]));
            fixture.move_past(block);
        }
        until("a clear", || !fixture.clears_of(raise).is_empty());
    }
    for raise in &raised {
        let block = &raise["event"];
        let ending = json!({"block_id": block["block_id"], "resolved_by": "agent"});
        assert_events(fixture.clears_of(raise), json!([{"event": ending}]));
    }
    for again in &fixture.alerts("raise")[raised.len()..] {
        assert!(!blocks.iter().any(|block| covers(again, block)), "raised again: {again:#}");
    }
    assert_events(fixture.alerts("remind"), json!([]));
}

#[test]
fn a_reminder_is_timed_from_the_old_raise() {
    // The config reminds after "1hour 30min".
    let fixture = Fixture::unpack_aged(jiff::SignedDuration::from_mins(91));
    let first = fixture.alerts("raise").remove(0);
    let _daemon = fixture.sandbox.daemon();
    until("a reminder", || fixture.alerts("remind").iter().any(|it| it["id"] == first["id"]));
}
