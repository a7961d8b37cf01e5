//! `send`, to a program in a real tmux pane that records every byte. The rig tries the real client.

use serde_json::json;

use super::agent::Agent;
use super::pane::Pane;
use super::{assert_fails, assert_has};
use crate::support::{Sandbox, until};

#[test]
#[ignore = "needs tmux"]
fn the_text_is_one_paste_even_in_copy_mode_and_wait_prints_that_turns_message() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let pane = Pane::open(&sandbox);
    let agent = pane.idle_agent();
    pane.tmux.run(&["copy-mode", "-t", &pane.id]);
    let text = "1\ny; $(touch ran) #{pid} 日本;";
    let mut sending = sandbox.spawn("echo-ctl", &["send", "api", text, "--wait"]);
    assert_eq!(pane.await_enter(), format!("\x1b[200~{text}\x1b[201~\r"));
    agent.prompt(text);
    agent.block("make");
    until("word of the block", || {
        sending.stderr().contains("api is waiting for you. Wants to run: make")
    });
    drop(daemon);
    let _daemon = sandbox.daemon();
    agent.ran("make");
    assert!(sending.is_running());
    agent.finish("Made.");
    assert_eq!(sending.wait().succeeded().stdout, "Made.\n");
    assert!(!agent.status().unseen);
    assert_eq!(pane.tmux.run(&["list-buffers"]), "");
}

#[test]
#[ignore = "needs tmux"]
fn a_turn_that_fails_or_never_ends_is_no_success() {
    type End = fn(&Agent<'_>);
    let ends: [(End, &str, i32, &str); 3] = [
        (|agent| agent.fail("Overloaded"), "10m", 1, "the turn failed"),
        (|agent| agent.end(), "10m", 1, "ended before the turn did"),
        (|_| {}, "1s", 4, "timed out"),
    ];
    for (end, timeout, code, says) in ends {
        let sandbox = Sandbox::new();
        let _daemon = sandbox.daemon();
        let pane = Pane::open(&sandbox);
        let agent = pane.idle_agent();
        let sending =
            sandbox.spawn("echo-ctl", &["send", "api", "Go", "--wait", "--timeout", timeout]);
        pane.await_enter();
        agent.prompt("Go");
        end(&agent);
        let done = sending.wait();
        assert_eq!(done.code, Some(code), "{done:?}");
        assert_has(&done.stderr, &[says]);
        assert!(!done.stdout.contains("Earlier."));
    }
}

#[test]
#[ignore = "needs tmux"]
fn nothing_is_typed_into_a_session_that_is_not_idle_or_by_an_agent() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let pane = Pane::open(&sandbox);
    let agent = pane.idle_agent();
    let mut other = sandbox.spawn("sh", &[]);
    Agent::start_with_env(&sandbox, "s2", "web", &[("CLAUDE_PID", &other.pid().to_string())]);
    other.feed(b"echo-ctl send api y\n");
    until("a refusal", || other.stderr().contains("agents may not prompt agents"));
    assert_fails(&sandbox.ctl(&["send", "api", "a\x1b[201~y"]), 1, &[r"control character \u001b"]);

    let refused = |why| {
        assert_fails(&sandbox.ctl(&["send", "api", "y"]), 1, &["nothing was sent to api", why])
    };
    agent.prompt("Go");
    refused("it is working");
    agent.block("rm -rf build");
    refused("it has a dialog open");
    agent.end();
    refused("it has ended");
    pane.assert_has_only("");
}

#[test]
#[ignore = "needs tmux"]
fn half_typed_text_is_named_and_joined_only_on_request() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let pane = Pane::open(&sandbox);
    pane.idle_agent().send("Notification", json!({"notification_type": "idle_prompt"}));
    pane.tmux.keys(&pane.id, &["delete the"]);
    pane.tmux.await_text(&pane.id, "> delete the");
    assert_fails(
        &sandbox.ctl(&["send", "api", "tests"]),
        1,
        &["half-typed", "\"delete the\"", "--append"],
    );
    let sent = sandbox.spawn("echo-ctl", &["send", "api", "-", "--append"]).finish(b"cache\r\n");
    assert_has(&sent.succeeded().stdout, &["has not reported a prompt yet"]);
    assert_eq!(pane.await_enter(), "delete the\x1b[200~ cache\x1b[201~\r");
}

#[test]
#[ignore = "needs tmux"]
fn a_shell_that_has_the_pane_gets_nothing() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let pane = Pane::open(&sandbox);
    pane.idle_agent();
    let elsewhere = sandbox.spawn("sleep", &["600"]);
    let pid = elsewhere.pid().to_string();
    let env = [("TMUX", &*pane.env[0]), ("TMUX_PANE", &pane.id), ("CLAUDE_PID", &pid)];
    Agent::start_with_env(&sandbox, "s2", "web", &env).finish("Done.");
    assert_fails(
        &sandbox.ctl(&["send", "web", "touch ran"]),
        1,
        &["does not run in its tmux pane"],
    );

    sandbox.spawn("sh", &["-c", &format!("kill -STOP {}", pane.env[1])]).wait().succeeded();
    pane.tmux.await_text(&pane.id, "Stopped");
    assert_fails(&sandbox.ctl(&["send", "api", "touch ran"]), 1, &["not in the foreground"]);
    assert!(!pane.tmux.await_text(&pane.id, "Stopped").contains("touch"));
}

/// A Gemini session, whose prompt is read by its layout. `reader` takes the keys.
fn laid_out<'a>(sandbox: &'a Sandbox, prompt: &str, reader: &str) -> Pane<'a> {
    let start = json!({"hook_event_name": "SessionStart", "session_id": "g", "cwd": "/work/api"});
    sandbox.write("start.json", start.to_string());
    sandbox.script(
        "inner",
        &format!(
            r"GEMINI_SESSION_ID=g echo-hook --agent gemini < start.json
            stty raw -echo; printf '\033[?2004h\033[2J\033[H{prompt}'; echo $$ > pid; exec {reader}"
        ),
    );
    // The hook takes its first ancestor that is no shell for the agent.
    let pane = Pane::running(sandbox, "exec timeout --foreground 600 sh bin/inner");
    sandbox.await_events("session_start", 1);
    pane
}

#[test]
#[ignore = "needs tmux"]
fn an_agents_own_layout_tells_coloured_typing_from_a_hint() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let pane = laid_out(&sandbox, r" * \033[97mhalf\033[4D", "tee typed");
    pane.tmux.await_text(&pane.id, "* half");
    assert_fails(&sandbox.ctl(&["send", "api", "y"]), 1, &["half-typed text: \"half\""]);
    sandbox.ctl(&["send", "api", "more", "--append"]).succeeded();
    assert_eq!(pane.await_enter(), "\x1b[200~ more\x1b[201~\r");
}

#[test]
#[ignore = "needs tmux"]
fn a_paste_that_such_an_agents_prompt_does_not_show_is_not_entered() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let pane = laid_out(&sandbox, r" >   Type your message\r\n footer", "cat > typed");
    pane.tmux.await_text(&pane.id, "footer");
    assert_fails(&sandbox.ctl(&["send", "api", "y"]), 1, &["pasted, but not entered"]);
    pane.assert_has_only("\x1b[200~y\x1b[201~");
}

#[test]
#[ignore = "needs tmux"]
fn enter_is_pressed_again_only_if_it_did_no_more_than_start_a_line() {
    for (after_enter, enters) in [(r" > y\r\n", "\r\r"), (" > yes", "\r")] {
        let sandbox = Sandbox::new();
        let _daemon = sandbox.daemon();
        let draw = |prompt| format!(r"printf '\033[2J\033[H{prompt}\r\n footer'");
        let [pasted, entered] = [" > y", after_enter].map(draw);
        sandbox.script(
            "reader",
            &format!("head -c 13 > typed; {pasted}; head -c 1 >> typed; {entered}; cat >> typed"),
        );
        let pane = laid_out(&sandbox, r" >   Type your message\r\n footer", "sh bin/reader");
        pane.tmux.await_text(&pane.id, "footer");
        sandbox.ctl(&["send", "api", "y"]).succeeded();
        pane.assert_has_only(&format!("\x1b[200~y\x1b[201~{enters}"));
    }
}

#[test]
fn a_session_outside_tmux_is_refused() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    Agent::start(&sandbox, "s1", "api").finish("Done.");
    assert_fails(&sandbox.ctl(&["send", "api", "hello"]), 1, &["not known to be in tmux"]);
    assert_fails(&sandbox.ctl(&["send", "api", " "]), 1, &["empty"]);
}
