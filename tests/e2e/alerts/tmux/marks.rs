//! The marks for done and failed, and the manual's recipe that shows them.

use std::fs;

use serde_json::json;

use super::Tmux;
use crate::alerts::{
    ask_daemon, configure, failure, history_through_an_error, mute, payload, request, sandbox,
    text_of,
};
use crate::support::until;

impl Tmux<'_> {
    /// Of each window: waiting, done and failed.
    fn marks(&self) -> String {
        let format = "[#{@echo_waiting},#{@echo_done},#{@echo_failed}]";
        self.run(&["list-windows", "-F", format]).replace('\n', "")
    }

    #[track_caller]
    fn await_marks(&self, marks: &str) {
        until(marks, || self.marks() == marks);
    }

    fn finish_a_turn(&self, pane: &str, project: &str) {
        self.hook(pane, &payload(project, "UserPromptSubmit"));
        self.hook(pane, &payload(project, "Stop"));
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_finished_turn_is_marked_until_it_is_seen_prompted_resumed_or_ended() {
    let sandbox = sandbox("");
    let tmux = Tmux::start(&sandbox, "agents", "cat");
    tmux.run(&["new-window", "cat", ";", "split-window", "cat"]);
    let _daemon = sandbox.daemon();
    for (pane, project) in [("%0", "resumed"), ("%1", "seen"), ("%2", "prompted")] {
        tmux.finish_a_turn(pane, project);
    }
    tmux.hook("%0", &failure("ended"));
    tmux.await_marks("[,1,1][,2,]");

    ask_daemon(&sandbox, json!({"request": "seen", "session_id": "seen"}));
    tmux.await_marks("[,1,1][,1,]");
    tmux.hook("%2", &payload("prompted", "UserPromptSubmit"));
    tmux.await_marks("[,1,1][,,]");
    tmux.hook("%0", &payload("ended", "SessionEnd"));
    tmux.await_marks("[,1,][,,]");
    let mut call = request("resumed", "make");
    call["hook_event_name"] = "PreToolUse".into();
    tmux.hook("%0", &call);
    tmux.await_marks("[,,][,,]");
}

#[test]
#[ignore = "needs tmux"]
fn marks_stay_under_a_mute_and_are_right_after_a_restart() {
    let sandbox = sandbox("");
    let tmux = Tmux::start(&sandbox, "agents", "cat");
    let other = Tmux::start(&sandbox, "other", "cat");
    let daemon = sandbox.daemon();
    mute(&sandbox, None, 3600.0);
    tmux.finish_a_turn("%0", "done");
    tmux.hook("%0", &request("waiting", "make"));
    other.finish_a_turn("%0", "ended");
    tmux.await_marks("[1,1,]");
    other.await_marks("[,1,]");

    drop(daemon);
    tmux.hook("%0", &failure("failed"));
    sandbox.hook(&payload("ended", "SessionEnd"));
    let _daemon = sandbox.daemon();
    tmux.await_marks("[1,1,1]");
    other.await_marks("[,,]");
    assert_eq!(text_of(&sandbox, "recorded"), "");
}

#[test]
#[ignore = "needs tmux"]
fn switching_tmux_off_and_uninstall_take_every_mark_off() {
    let sandbox = sandbox("");
    let tmux = Tmux::start(&sandbox, "agents", "cat");
    let daemon = sandbox.daemon();
    tmux.finish_a_turn("%0", "done");
    tmux.hook("%0", &failure("failed"));
    tmux.await_marks("[,1,1]");
    configure(&sandbox, "tmux = false");
    tmux.await_marks("[,,]");
    configure(&sandbox, "");
    tmux.await_marks("[,1,1]");
    drop(daemon);
    assert_eq!(sandbox.ctl(&["uninstall"]).succeeded().stderr, "");
    assert_eq!(tmux.marks(), "[,,]");
}

#[test]
#[ignore = "needs tmux"]
fn tmux_is_not_run_while_no_mark_changes() {
    let sandbox = sandbox("");
    let tmux = Tmux::start(&sandbox, "agents", "cat");
    fs::rename(sandbox.path("bin/tmux"), sandbox.path("bin/real-tmux")).unwrap();
    sandbox.script("tmux", r#"echo "$3" >> "$HOME/runs"; exec real-tmux "$@""#);
    let _daemon = sandbox.daemon();
    tmux.finish_a_turn("%0", "done");
    tmux.await_marks("[,1,]");
    for _ in 0..3 {
        tmux.hook("%0", &payload("busy", "UserPromptSubmit"));
        mute(&sandbox, Some("done"), 60.0);
    }
    history_through_an_error(&sandbox, "outside-tmux");
    let runs = text_of(&sandbox, "runs");
    let by_the_daemon = Vec::from_iter(runs.lines().filter(|&run| run != "list-windows"));
    assert_eq!(by_the_daemon, ["list-panes", "set-option"]);
}

#[test]
#[ignore = "needs tmux"]
fn the_manuals_recipe_shows_the_marks_jumps_and_says_when_the_daemon_is_down() {
    let manual = include_str!("../../../../docs/alerts.md");
    let recipe = manual.split("```tmux\n").nth(1).unwrap().split("```").next().unwrap();
    let sandbox = sandbox("");
    let tmux = Tmux::start(&sandbox, "agents", "cat");
    tmux.run(&["source-file", sandbox.write("tmux.conf", recipe).to_str().unwrap()]);
    tmux.run(&["new-window", "-d", "-n", "api", "cat", ";", "rename-window", "-t", "@0", "web"]);
    let terminal = tmux.attach();
    terminal.await_text("Echo is down");

    let daemon = sandbox.daemon();
    until("no complaint", || !terminal.run(&["capture-pane", "-p"]).contains("Echo is down"));
    // A message would cover the status line.
    mute(&sandbox, None, 3600.0);
    tmux.finish_a_turn("%0", "done");
    tmux.hook("%0", &failure("failed"));
    tmux.hook("%1", &request("waiting", "make"));
    terminal.await_text("0:web* 1 failed 1 done 1:api");
    terminal.await_text(" 1 waiting");
    until("the summary", || {
        let summary = sandbox.ctl(&["status", "--short"]).succeeded().stdout;
        let start = summary.split(['(', '\n']).next().unwrap();
        start.contains("blocked") && terminal.run(&["capture-pane", "-p"]).contains(start)
    });

    ask_daemon(&sandbox, json!({"request": "mute"}));
    terminal.run(&["send-keys", "C-b", "J"]);
    terminal.await_text("1:api* 1 waiting");
    drop(daemon);
    terminal.await_text("Echo is down");
}
