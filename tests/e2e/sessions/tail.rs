use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use super::agent::Agent;
use super::assert_has;
use super::tmux::Tmux;
use crate::support::{Sandbox, eventually, until};

fn tail(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    let done = sandbox.ctl(&[&["tail", "--no-follow"], args].concat()).succeeded();
    done.stdout.lines().map(str::to_owned).collect()
}

#[test]
fn flags_choose_the_events() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let api = Agent::start(&sandbox, "s1", "api");
    (1..=12).for_each(|n| api.ran(&format!("step {n}")));
    Agent::start(&sandbox, "s2", "web").stop();
    let all = sandbox.events();

    assert_eq!(tail(&sandbox, &[]).len(), 10);
    assert_eq!(tail(&sandbox, &["-n", "0"]).len(), 0);
    assert_eq!(tail(&sandbox, &["--since", "1h"]).len(), all.len());
    assert_eq!(tail(&sandbox, &["--since", "2999-01-01"]).len(), 0);
    let after_first = ["tail", "--no-follow", "--json", "--after", &all[0]["seq"].to_string()];
    assert_eq!(sandbox.ctl(&after_first).json_lines(), all[1..]);
    assert_eq!(
        tail(&sandbox, &["--session", "api", "--after", "0", "-n", "2", "--format", "{summary}"]),
        ["Ran step 11", "Ran step 12"]
    );
    assert_eq!(
        tail(
            &sandbox,
            &["--type", "session_start,agent_stopped", "--format", r"{project}\t{type}"]
        ),
        ["api\tsession_start", "web\tsession_start", "web\tagent_stopped"]
    );
}

#[test]
fn a_pipe_gets_whole_plain_lines_in_local_time() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("TZ", "XYZ-5:30");
    let _daemon = sandbox.daemon();
    let command = "x".repeat(90);
    Agent::start(&sandbox, "s1", "api").ran(&command);

    let local = sandbox.events().pop().unwrap()["timestamp"].as_f64().unwrap() as u64 + 330 * 60;
    let time = format!("{:02}:{:02}:{:02}", local / 3600 % 24, local / 60 % 60, local % 60);
    let line = tail(&sandbox, &["-n", "1"]).remove(0);
    assert_eq!(line[11..], format!("{time}  api         ok       Ran {command}"));
    assert_has(&tail(&sandbox, &["-n", "1", "--color", "always"])[0], &["\x1b[32mok"]);
}

#[test]
fn the_deepest_event_prints_in_every_format() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    let call = json!({"tool_name": "Deep", "tool_input": {"value": deep}});
    Agent::start(&sandbox, "s1", "api").send("PermissionRequest", call);

    for format in [&[][..], &["--json"], &["--format", "{summary} {tool_input}"]] {
        assert_has(&tail(&sandbox, format).pop().unwrap(), &["Wants to use Deep"]);
    }
    assert_has(&sandbox.ctl(&["status", "--json"]).succeeded().stdout, &["[[[["]);
}

#[test]
fn it_follows_across_a_restart_and_says_so() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let agent = Agent::start(&sandbox, "s1", "api");
    let follower = sandbox.spawn("echo-ctl", &["tail", "--json"]);
    until("the stored events", || follower.json_lines().len() == 2);

    drop(daemon);
    until("a word on the loss", || follower.stderr().contains("lost the connection"));
    agent.ran("while away");
    let _daemon = sandbox.daemon();
    agent.ran("once back");
    until("the last event", || follower.stdout().contains("once back"));
    until("a word on the return", || follower.stderr().contains("reconnected"));
    until("the whole journal, once", || follower.json_lines() == sandbox.events());
}

#[test]
fn it_exits_quietly_when_its_reader_leaves_though_no_event_comes() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    Agent::start(&sandbox, "s1", "api");
    let mut command = sandbox.command("echo-ctl");
    command.args(["tail", "-n", "1"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut tail = command.spawn().unwrap();

    let first = BufReader::new(tail.stdout.take().unwrap()).lines().next();
    assert_has(&first.unwrap().unwrap(), &["Begin"]);
    eventually("tail to exit", || tail.try_wait().unwrap());
    let done = tail.wait_with_output().unwrap();
    assert_eq!((done.status.code(), done.stderr), (Some(0), Vec::new()));
}

#[test]
fn the_bell_rings_for_new_blocks_only_and_stays_out_of_the_data() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let [old, idle, new] = ["old", "idle", "new"].map(|name| Agent::start(&sandbox, name, name));
    old.block("replayed");
    let follower = sandbox.spawn("echo-ctl", &["tail", "--bell", "--json"]);
    until("the replay", || follower.stdout().contains("replayed"));

    idle.stop();
    idle.send("Notification", json!({"notification_type": "idle_prompt"}));
    new.block("live");
    new.end();
    until("the last event", || follower.stdout().contains("session_end"));
    follower.signal(nix::sys::signal::SIGTERM);
    let done = follower.wait();
    assert_eq!(done.stderr, "\x07");
    assert_has(&done.stdout, &["idle_prompt"]);
    assert!(!done.stdout.contains('\x07'));
}

#[test]
#[ignore = "needs tmux"]
fn a_terminal_gets_fitted_lines_and_colour_unless_it_declines() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let agent = Agent::start(&sandbox, "s1", "商店");
    agent.ran(&"長".repeat(80));
    agent.block(&format!("{} && rm x", "長".repeat(20)));
    let tmux = Tmux::new(&sandbox, "tmux");

    for (env, colored) in [("", true), ("NO_COLOR=1", false)] {
        let pane = tmux.open(60, 10, &format!("{env} echo-ctl tail -n 2 --no-follow"));
        let screen = tmux.await_text(&pane, "exit status 0");
        let line = screen.lines().find(|line| line.contains("Ran")).unwrap();
        assert_eq!(&line[8..], "  商店        ok       Ran 長長長長長長長長長長長長…");
        // A request is wrapped instead, since its end may be what matters.
        assert_has(&screen, &["BLOCKED  Wants to run:", "&& rm x"]);
        assert_eq!(tmux.run(&["capture-pane", "-pe", "-t", &pane]).contains('\x1b'), colored);
    }
}
