use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::agent::{Agent, bash, two_questions};
use super::tmux::Tmux;
use super::{HOSTILE, assert_fails, assert_has};
use crate::support::{Sandbox, until};

#[test]
fn without_a_terminal_it_points_to_status() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    assert_fails(&sandbox.ctl(&["top"]), 1, &["needs a terminal", "echo-ctl status"]);
}

#[test]
#[ignore = "needs tmux"]
fn keys_resolve_the_selected_block_and_no_other() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let tmux = Tmux::new(&sandbox, "tmux");
    let agent = Agent::start(&sandbox, "s1", "api");
    let first = agent.ask(bash("npm test"));
    let pane = tmux.open(80, 24, "echo-ctl top");
    tmux.await_text(&pane, "▶ api");
    tmux.keys(&pane, &["a"]);
    assert_eq!(first.decision()["behavior"], "allow");

    let second = agent.ask(bash("npm publish"));
    tmux.await_text(&pane, "▷ api");
    tmux.keys(&pane, &["a"]);
    tmux.await_text(&pane, "No block is selected");
    tmux.keys(&pane, &["Enter", "D", "not today", "Enter"]);
    assert_has(second.decision()["message"].as_str().unwrap(), &["not today"]);

    let third = agent.ask(two_questions());
    tmux.await_text(&pane, "Which database?");
    tmux.keys(&pane, &["Tab", "Enter", "2", "Enter", "Search", "Enter"]);
    assert_eq!(third.decision()["updatedInput"]["answers"]["Which database?"], "SQLite");
    tmux.await_text(&pane, "Answered in api");
}

#[test]
#[ignore = "needs tmux"]
fn a_request_is_read_whole_and_its_grants_too_before_a_key_approves_it() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let tmux = Tmux::new(&sandbox, "tmux");
    let mut request = bash(&format!("{}TOKEN=hunter2hunter2 make", "true\n".repeat(30)));
    let rules = json!([{"toolName": "Bash", "ruleContent": "make *"}]);
    request["permission_suggestions"] =
        json!([{"type": "addRules", "behavior": "allow", "rules": rules}]);
    let asking = Agent::start(&sandbox, "s1", "api").ask(request);
    let pane = tmux.open(80, 24, "echo-ctl top");
    tmux.await_text(&pane, "▶ api");
    tmux.keys(&pane, &["a"]);
    assert!(!tmux.await_text(&pane, "Nothing was sent").contains("PROJECT"));
    tmux.keys(&pane, &["Space"]);
    tmux.await_text(&pane, "TOKEN=hunter2hunter2 make");
    tmux.keys(&pane, &["A"]);
    tmux.await_text(&pane, "Allow Bash(make *) for this session");
    tmux.keys(&pane, &["y"]);
    assert_eq!(asking.decision()["updatedPermissions"][0]["rules"], rules);
    assert_eq!(sandbox.await_events("agent_unblocked", 1)[0]["via"], "top");
}

#[test]
#[ignore = "needs tmux"]
fn a_write_is_not_approved_if_its_file_has_changed_since_it_was_shown() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let tmux = Tmux::new(&sandbox, "tmux");
    let input = json!({"file_path": sandbox.path("notes"), "content": "new\n"});
    let asking =
        Agent::start(&sandbox, "s1", "api").ask(json!({"tool_name": "Write", "tool_input": input}));
    let pane = tmux.open(80, 24, "echo-ctl top");
    tmux.await_text(&pane, "+new");
    sandbox.write("notes", "precious\n");
    tmux.keys(&pane, &["a"]);
    assert_has(&tmux.await_text(&pane, "the file has changed"), &["-precious"]);
    tmux.keys(&pane, &["a"]);
    assert_eq!(asking.decision()["behavior"], "allow");
}

#[test]
#[ignore = "needs tmux"]
fn it_copes_with_a_restart_a_resize_and_hostile_text() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let tmux = Tmux::new(&sandbox, "tmux");
    let pane = tmux.open(80, 24, "echo-ctl top");
    tmux.await_text(&pane, "No live sessions");

    drop(daemon);
    tmux.await_text(&pane, "Reconnecting");
    let _daemon = sandbox.daemon();
    Agent::start(&sandbox, "s1", "api").block(HOSTILE);
    tmux.await_text(&pane, r"a\u001b[2J\u001b]0;x\u0007\r\u007f\u009b\u202e\u2028z");
    assert!(!tmux.await_text(&pane, "you      Prompt: Begin").contains("Reconnecting"));

    tmux.run(&["resize-window", "-t", &pane, "-x", "20", "-y", "5"]);
    tmux.await_text(&pane, "Too small");
    tmux.run(&["resize-window", "-t", &pane, "-x", "120", "-y", "40"]);
    until("the help on the last line", || tmux.await_text(&pane, "q quit").lines().count() == 40);
}

#[test]
#[ignore = "needs tmux"]
fn the_terminal_is_restored_however_it_ends() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let tmux = Tmux::new(&sandbox, "tmux");
    sandbox.script("top-with-pid", "echo $$ >pid; exec echo-ctl top");
    let script =
        r#"modes=$(stty -g); top-with-pid; echo "top gave $?"; test "$modes" = "$(stty -g)""#;

    for (ending, status) in
        [(Ok("q"), 0), (Ok("C-c"), 0), (Err(Signal::SIGTERM), 143), (Err(Signal::SIGHUP), 129)]
    {
        let pane = tmux.open(80, 24, script);
        tmux.await_text(&pane, "q quit");
        let pid = fs::read_to_string(sandbox.path("pid")).unwrap().trim().parse().unwrap();
        match ending {
            Ok(key) => tmux.keys(&pane, &[key]),
            Err(signal) => kill(Pid::from_raw(pid), signal).unwrap(),
        }
        let screen = tmux.await_text(&pane, "exit status");
        assert_has(&screen, &[&format!("top gave {status}\nexit status 0")]);
        assert_eq!(tmux.show(&pane, "#{alternate_on} #{cursor_flag}"), "0 1");
    }
}
