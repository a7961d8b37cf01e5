//! No alert for the pane that a client is looking at.

use std::fs;

use super::Tmux;
use crate::alerts::{history_through, history_through_an_error, request, sandbox};
use crate::support::{Sandbox, until};

/// The pane `%0` gets a block while a client looks at it, and that raises nothing until `leave`.
#[track_caller]
fn assert_held_until(sandbox: &Sandbox, tmux: &Tmux, leave: impl FnOnce(&Tmux)) {
    tmux.run(&["split-window", "-d", "cat"]);
    let terminal = tmux.attach();
    let _daemon = sandbox.daemon();
    tmux.hook("%0", &request("watched", "make"));
    tmux.await_counts("[1]");
    // A pane beside it is in sight too, but is not the one that the user attends to.
    tmux.hook("%1", &request("beside", "make"));
    history_through(sandbox, "raise beside");
    assert_eq!(history_through_an_error(sandbox, "later"), ["raise beside", "raise later"]);
    leave(&terminal);
    history_through(sandbox, "raise watched");
}

fn is_at_least(tmux: &Tmux, release: &str) -> bool {
    tmux.run(&["display-message", "-p", "#{version}"]).as_str() >= release
}

#[test]
#[ignore = "needs tmux"]
fn a_block_is_raised_once_the_client_turns_elsewhere() {
    for command in ["new-window cat", "select-pane -t %1", "copy-mode -t %0", "detach-client -s 0"]
    {
        let sandbox = sandbox("");
        let tmux = Tmux::start(&sandbox, "agents", "cat");
        assert_held_until(&sandbox, &tmux, |_| _ = tmux.run(&Vec::from_iter(command.split(' '))));
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_block_is_raised_once_the_client_is_unfocused_or_locked() {
    for is_locked in [false, true] {
        let sandbox = sandbox("");
        let tmux = Tmux::start(&sandbox, "agents", "cat");
        tmux.run(&["set", "-g", "focus-events", "on", ";", "set", "-g", "lock-command", "cat"]);
        let began = std::time::Instant::now();
        assert_held_until(&sandbox, &tmux, |terminal| {
            match (is_locked, is_at_least(&tmux, if is_locked { "3.2" } else { "3.3" })) {
                (true, true) => tmux.run(&["lock-server"]),
                (false, true) => terminal.run(&["send-keys", "-H", "1b", "5b", "4f"]),
                // This release reports neither.
                (_, false) => tmux.run(&["new-window", "cat"]),
            };
        });
        assert!(began.elapsed().as_secs() < 55, "it was raised only for want of activity");
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_block_is_raised_once_the_client_is_inactive_or_tmux_gives_no_answer() {
    let aged = r#"real-tmux "$@" | awk -F'|' -v OFS='|' '{ $5 -= 61; print }'"#;
    for answer in [aged, "exit 1", "sleep 600"] {
        let sandbox = sandbox("");
        let tmux = Tmux::start(&sandbox, "agents", "cat");
        fs::rename(sandbox.path("bin/tmux"), sandbox.path("bin/real-tmux")).unwrap();
        let asks = r#"[ -e "$HOME/left" ] && [ "${5#*client_activity}" != "$5" ]"#;
        sandbox
            .script("tmux", &format!(r#"if {asks}; then {answer}; else exec real-tmux "$@"; fi"#));
        assert_held_until(&sandbox, &tmux, |_| _ = sandbox.write("left", ""));
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_control_client_is_nobody() {
    let sandbox = sandbox("");
    let tmux = Tmux::start(&sandbox, "agents", "cat");
    let _control = sandbox.spawn("tmux", &["-S", &tmux.socket, "-C", "attach"]);
    until("the client", || !tmux.run(&["list-clients"]).is_empty());
    let _daemon = sandbox.daemon();
    tmux.hook("%0", &request("api", "make"));
    tmux.await_counts("[1]");
    assert_eq!(history_through_an_error(&sandbox, "later"), ["raise api", "raise later"]);
}
