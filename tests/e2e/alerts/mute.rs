//! A mute silences alerts, and loses no block.

use std::fs;

use serde_json::json;

use super::{
    failure, history_through, history_through_an_error, mute, payload, request, sandbox, unmute,
};
use crate::daemon::client::FakeClient;
use crate::support::{Sandbox, until};

const HOUR: f64 = 3600.0;

fn start_muted(sandbox: &Sandbox, project: &str) {
    sandbox.hook(&payload(project, "UserPromptSubmit"));
    mute(sandbox, Some(project), HOUR);
}

#[test]
fn a_mute_outlasts_a_restart_and_its_end_raises_only_the_open_block() {
    let sandbox = sandbox(r#"finished_after = "0s""#);
    let daemon = sandbox.daemon();
    ["open", "failed", "done"].into_iter().for_each(|project| start_muted(&sandbox, project));
    sandbox.hook(&request("open", "make"));
    sandbox.hook(&failure("failed"));
    sandbox.hook(&payload("done", "Stop"));
    assert_eq!(history_through_an_error(&sandbox, "first"), ["raise first"]);

    daemon.signal(nix::sys::signal::Signal::SIGTERM);
    daemon.wait().succeeded();
    let _daemon = sandbox.daemon();
    history_through_an_error(&sandbox, "second");
    unmute(&sandbox, None);
    history_through(&sandbox, "raise open");
    let mut history = history_through_an_error(&sandbox, "third");
    // A delivery that the stop cut into is repeated.
    history.dedup();
    assert_eq!(history, ["raise first", "raise second", "raise open", "raise third"]);
}

#[test]
fn a_mute_of_all_runs_out_by_itself_and_lets_clears_through() {
    let sandbox = sandbox("");
    let _daemon = sandbox.daemon();
    sandbox.hook(&request("before", "make"));
    history_through(&sandbox, "raise before");
    mute(&sandbox, None, HOUR);
    sandbox.hook(&request("during", "make"));
    sandbox.hook(&failure("failed"));
    sandbox.hook(&payload("before", "Stop"));
    history_through(&sandbox, "clear before");

    mute(&sandbox, None, 2.0);
    let history = history_through(&sandbox, "raise during");
    assert_eq!(history, ["raise before", "clear before", "raise during"]);
    assert_eq!(sandbox.client().status().unwrap().daemon.muted_until, None);
}

#[test]
fn a_muted_session_dies_in_silence() {
    let sandbox = sandbox("");
    let _daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    client.hook("UserPromptSubmit", json!({"prompt": "Go"}));
    mute(&sandbox, Some("s"), HOUR);
    drop(client);
    assert_eq!(sandbox.await_events("session_end", 1)[0]["stop_reason"], "error");
    assert_eq!(history_through_an_error(&sandbox, "later"), ["raise later"]);
}

/// The command takes no input until the file `go` exists.
fn stall_the_command(sandbox: &Sandbox) {
    let wait = r#"until [ -e "$HOME/go" ]; do kill -0 $PPID || exit; sleep 0.05; done"#;
    let script =
        format!(r#"touch "$HOME/began"; {wait}; kill -0 $PPID && cat >> "$HOME/recorded""#);
    sandbox.script("recorder", &script);
    sandbox.hook(&request("open", "make"));
    until("a delivery to begin", || sandbox.path("began").exists());
    sandbox.hook(&failure("failed"));
    let unsent = || {
        let state = fs::read(sandbox.path(".echo-copilot/alerts.json")).unwrap();
        let state: serde_json::Value = serde_json::from_slice(&state).unwrap();
        state["progress"]["unsent"].as_array().unwrap().len()
    };
    until("the error to be queued", || unsent() == 2);
}

#[test]
fn what_a_crash_left_unsent_obeys_a_mute() {
    let sandbox = sandbox("");
    let daemon = sandbox.daemon();
    stall_the_command(&sandbox);
    ["open", "failed"].into_iter().for_each(|project| mute(&sandbox, Some(project), HOUR));
    drop(daemon);

    sandbox.write("go", "");
    let _daemon = sandbox.daemon();
    assert_eq!(history_through_an_error(&sandbox, "first"), ["raise first"]);
    unmute(&sandbox, None);
    history_through(&sandbox, "raise open");
    let history = history_through_an_error(&sandbox, "second");
    assert_eq!(history, ["raise first", "raise open", "raise second"]);
}

#[test]
fn an_error_that_waits_in_a_slow_channel_obeys_a_mute() {
    let sandbox = sandbox("");
    let _daemon = sandbox.daemon();
    stall_the_command(&sandbox);
    mute(&sandbox, Some("failed"), HOUR);
    sandbox.write("go", "");
    assert_eq!(history_through_an_error(&sandbox, "later"), ["raise open", "raise later"]);
}
