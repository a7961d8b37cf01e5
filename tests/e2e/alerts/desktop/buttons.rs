//! Clicks in the real dunst, through the menu that it opens with its `dmenu` program.

use serde_json::json;

use super::{ask, await_displayed, start_dunst, start_session};
use crate::alerts::tmux::Tmux;
use crate::alerts::{failure, history_through, payload, request, sandbox, text_of};
use crate::approvals::{assert_silent, decision_of};
use crate::support::{Running, Sandbox, until};

/// Picks the entry that the file `choice` names, as soon as there is one.
fn install_menu(sandbox: &Sandbox) {
    sandbox.script(
        "menu",
        r##"cd "$HOME"; cat > part; mv part entries
        until [ -s choice ]; do [ -d "$HOME" ] || exit; sleep 0.05; done
        label=$(cat choice); rm choice; grep -m1 "^#$label " entries"##,
    );
}

/// Waits until dunst has been sent `text` this many times. It prints each notification whole.
#[track_caller]
fn await_posts(dunst: &Running, text: &str, count: usize) {
    until(text, || dunst.stdout().matches(text).count() >= count);
}

fn open_menu(sandbox: &Sandbox) -> String {
    let _ = std::fs::remove_file(sandbox.path("entries"));
    // dunst refuses while the last menu is still closing.
    until("the menu", || {
        sandbox.spawn("dunstctl", &["context"]).finish(b"").succeeded();
        sandbox.path("entries").exists()
    });
    text_of(sandbox, "entries")
}

#[test]
#[ignore = "needs dunst, Xvfb and dbus-daemon"]
fn approve_reaches_an_agent_on_a_host() {
    let far = Sandbox::new();
    let mut sandbox = sandbox("");
    crate::alerts::configure(&sandbox, &crate::hosts::link(&sandbox, "build", &far, ""));
    let _session = start_session(&mut sandbox);
    install_menu(&sandbox);
    let dunst = start_dunst(&sandbox);
    let _daemons = [&far, &sandbox].map(Sandbox::daemon);
    let agent = far.spawn("cat", &[]);
    let hook = ask(&far, &agent, &request("api", "make test"));
    await_posts(&dunst, "build:api is waiting", 1);
    open_menu(&sandbox);
    sandbox.write("choice", "Approve");
    assert_eq!(decision_of(hook)["behavior"], "allow");
    await_displayed(&sandbox, "0");
}

#[test]
#[ignore = "needs dunst, Xvfb and dbus-daemon"]
fn approve_and_deny_reach_the_agent() {
    for (label, behavior) in [("Approve", "allow"), ("Deny", "deny")] {
        let mut sandbox = sandbox("");
        let _session = start_session(&mut sandbox);
        install_menu(&sandbox);
        let dunst = start_dunst(&sandbox);
        let _daemon = sandbox.daemon();
        let agent = sandbox.spawn("cat", &[]);
        let mut asked = request("api", "make test");
        asked["tool_input"]["description"] = "Run the tests".into();
        let hook = ask(&sandbox, &agent, &asked);
        await_posts(&dunst, "Wants to run: make test\nReason: Run the tests", 1);
        assert!(!open_menu(&sandbox).contains("Jump"), "it has no pane");

        sandbox.write("choice", label);
        assert_eq!(decision_of(hook)["behavior"], behavior);
        let ending = &sandbox.await_events("agent_unblocked", 1)[0];
        assert_eq!([&ending["resolved_by"], &ending["via"]], ["echo", "desktop"]);
        await_displayed(&sandbox, "0");
    }
}

#[test]
#[ignore = "needs dunst, Xvfb and dbus-daemon"]
fn the_buttons_work_after_a_restart() {
    let mut sandbox = sandbox("");
    let _session = start_session(&mut sandbox);
    install_menu(&sandbox);
    let dunst = start_dunst(&sandbox);
    let daemon = sandbox.daemon();
    let agent = sandbox.spawn("cat", &[]);
    let hook = ask(&sandbox, &agent, &request("api", "make"));
    await_posts(&dunst, "\"Approve\"", 1);
    until("its id to be stored", || {
        text_of(&sandbox, ".echo-copilot/alerts.json").contains("\"unsent\":[]")
    });

    // The hook comes back only after the alert was redrawn without it.
    hook.signal(nix::sys::signal::Signal::SIGSTOP);
    drop(daemon);
    let _daemon = sandbox.daemon();
    await_posts(&dunst, "summary: 'api is waiting'", 2);
    hook.signal(nix::sys::signal::Signal::SIGCONT);
    await_posts(&dunst, "\"Approve\"", 2);
    await_displayed(&sandbox, "1");
    open_menu(&sandbox);
    sandbox.write("choice", "Approve");
    assert_eq!(decision_of(hook)["behavior"], "allow");
}

#[test]
#[ignore = "needs dunst, Xvfb and dbus-daemon"]
fn a_menu_that_was_opened_for_one_request_does_not_approve_the_next() {
    let mut sandbox = sandbox("");
    let _session = start_session(&mut sandbox);
    install_menu(&sandbox);
    let dunst = start_dunst(&sandbox);
    let _daemon = sandbox.daemon();
    let agent = sandbox.spawn("cat", &[]);
    let first = ask(&sandbox, &agent, &request("api", "ls"));
    await_posts(&dunst, "\"Approve\"", 1);
    open_menu(&sandbox);

    sandbox.hook(&payload("api", "Stop"));
    assert_silent(first);
    history_through(&sandbox, "clear api");
    let second = ask(&sandbox, &agent, &request("api", "rm -r src"));
    await_posts(&dunst, "Wants to run: rm -r src", 1);
    sandbox.write("choice", "Approve");
    until("the menu to close", || !sandbox.path("choice").exists());
    await_displayed(&sandbox, "1");
    open_menu(&sandbox);
    sandbox.write("choice", "Deny");
    assert_eq!(decision_of(second)["behavior"], "deny");
}

#[test]
#[ignore = "needs dunst, Xvfb, dbus-daemon and tmux"]
fn a_click_jumps_to_a_block_an_error_or_a_finished_turn() {
    let mut sandbox = sandbox("");
    let _session = start_session(&mut sandbox);
    let _dunst = start_dunst(&sandbox);
    let tmux = Tmux::start(&sandbox, "agents", "cat");
    let _daemon = sandbox.daemon();
    let mut finish = payload("done", "Stop");
    finish["last_assistant_message"] = json!("Shall I push?");
    // An id must not be taken for a flag.
    for alerted in [request("-api", "make"), failure("failed"), finish] {
        let pane = tmux.run(&["new-window", "-dP", "-F", "#{pane_id}", "cat"]);
        tmux.hook(pane.trim(), &alerted);
        await_displayed(&sandbox, "1");
        sandbox.spawn("dunstctl", &["action"]).finish(b"").succeeded();
        until("the jump", || {
            tmux.run(&["display-message", "-p", "-t", "0:", "#{pane_id}"]) == pane
        });
        sandbox.spawn("dunstctl", &["close-all"]).finish(b"").succeeded();
        await_displayed(&sandbox, "0");
    }
}
