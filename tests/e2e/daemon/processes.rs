//! A session ends with its process, and with nobody else's.

use echo_proto::SessionState;
use nix::sys::signal::Signal;
use serde_json::json;

use super::client::{FakeClient, request};
use super::ran;
use crate::support::{Running, Sandbox, strings};

#[test]
fn a_killed_agent_ends_its_session_and_its_block_even_as_a_zombie() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    client.hook("PermissionRequest", request("make"));
    client.process.signal(Signal::SIGKILL);
    sandbox.await_state("s", SessionState::Ended);
    assert_eq!(strings(&sandbox.events_of("agent_unblocked"), "resolved_by"), ["session_end"]);
    assert_eq!(strings(&sandbox.events_of("session_end"), "reason"), ["process_exited"]);
}

#[test]
fn an_exit_while_the_daemon_was_away_comes_after_what_the_agent_left() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let [killed, tidy] = ["killed", "tidy"].map(|id| FakeClient::new(&sandbox, id));
    [&killed, &tidy].iter().for_each(|client| client.hook("SessionStart", json!({})));
    drop(daemon);
    killed.say("last words");
    tidy.hook("SessionEnd", json!({"reason": "logout"}));
    drop((killed, tidy));

    let _daemon = sandbox.daemon();
    assert_eq!(
        strings(&sandbox.await_events("session_end", 2), "reason"),
        ["logout", "process_exited"]
    );
    assert_eq!(strings(&sandbox.events()[3..], "type"), ["usage", "agent_message", "session_end"]);
}

#[test]
fn an_older_clients_pid_is_found_above_the_hooks_shell() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    sandbox.write("payload", ran("s", "make").to_string());
    let mut command = sandbox.command("xargs");
    let mut client = Running::spawn(
        command
            .args(["-n1", "sh", "-c", "echo-hook < payload; true"])
            .env("CLAUDE_PROJECT_DIR", "/"),
    );
    client.feed(b"once\n");
    assert_eq!(sandbox.await_state("s", SessionState::Working).pid, Some(client.pid()));
    drop(client);
    sandbox.await_state("s", SessionState::Ended);
}

#[test]
#[cfg(target_os = "linux")]
fn a_pid_from_another_namespace_proves_nothing() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let header = json!({"echo": 1, "request": "hook", "process": {"pid": 4_000_000, "started": 5, "namespace": 1}});
    sandbox.converse(&format!("{header}\n{}\n", super::asks("contained", "make")));
    // By the time that this one's exit has been dealt with, the other's would have been.
    FakeClient::new(&sandbox, "local").hook("SessionStart", json!({}));
    sandbox.await_state("local", SessionState::Ended);
    sandbox.await_state("contained", SessionState::Blocked);
}
