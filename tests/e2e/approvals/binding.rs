//! A decision binds to one request, and goes to whoever made it.

use serde_json::json;

use super::{Claude, assert_silent, bash, confirmation, decision_of};
use crate::protocol::{Wire, message};
use crate::support::{Sandbox, assert_fails, assert_has, strings};

#[test]
fn a_request_that_changes_in_any_part_is_a_new_block() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let long = |middle: &str| format!("echo {0}; {middle}; echo {0}", "x".repeat(100_000));
    let mut in_arguments_alone = confirmation("c", "ls");
    in_arguments_alone["data"]["request"]["args"]["directory"] = json!("/");
    let changes = [
        [confirmation("c", "ls"), confirmation("c", "rm -rf build")],
        [confirmation("c", "TOKEN=hunter2one make"), confirmation("c", "TOKEN=hunter2two make")],
        [confirmation("c", &long("ls")), confirmation("c", &long("rm"))],
        [confirmation("c", "ls"), in_arguments_alone],
    ];
    let mut wire = Wire::to(&sandbox);
    for [first, second] in changes {
        wire.send(&[first]);
        let shown = sandbox.answerable();
        assert!(wire.send(&[second]).is_empty());
        assert_fails(&sandbox.ctl(&["approve", "--block", &shown[0]]), 1, &["is not open"]);
        sandbox.ctl(&["deny", "--block", &sandbox.next_answerable(&shown)]).succeeded();
        assert_eq!(wire.reply()["data"]["confirmed"], false);
    }
    assert_eq!(sandbox.events_of("agent_unblocked").len(), 8);
}

#[test]
fn a_call_that_is_reported_anew_ends_the_block_on_its_old_form() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let mut wire = Wire::to(&sandbox);
    wire.send(&[confirmation("c", "ls")]);
    let call = json!({"call_id": "c", "name": "shell", "args": {"command": "rm -rf build"}});
    wire.send(&[message("tool_call_request", call)]);
    assert_eq!(sandbox.answerable(), [""; 0]);

    let claude = Claude::new(&sandbox, "claude");
    let started = |command| {
        let mut call = bash(command);
        call["tool_use_id"] = json!("t");
        claude.hook("PreToolUse", call);
    };
    started("ls");
    let (hook, _) = claude.ask(bash("ls"));
    started("rm -rf build");
    assert_silent(hook);
}

#[test]
fn askers_that_say_the_same_get_a_block_each() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "claude");
    let [(first, _), (second, block)] = ["make", "make"].map(|command| claude.ask(bash(command)));
    sandbox.ctl(&["approve", &block]).succeeded();
    sandbox.ctl(&["deny"]).succeeded();
    assert_eq!(strings(&[first, second].map(decision_of), "behavior"), ["deny", "allow"]);

    let [mut first, mut second] = [(); 2].map(|()| Wire::to(&sandbox));
    first.send(&[confirmation("c", "make")]);
    let block = sandbox.next_answerable(&[]);
    second.send(&[confirmation("c", "make")]);
    sandbox.ctl(&["approve", &block]).succeeded();
    assert_eq!(first.reply()["data"]["confirmed"], true);
    assert!(second.send(&[]).is_empty());
}

#[test]
fn a_follower_learns_what_a_guessed_block_became() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "s");
    claude.hook("Notification", json!({"notification_type": "permission_prompt"}));
    let guess = sandbox.await_events("agent_blocked", 1).remove(0);
    assert_has(&sandbox.ctl(&["show"]).succeeded().stdout, &["The request is not available"]);

    let (_hook, block) = claude.ask(bash("make deploy"));
    let [update] = &sandbox.events_of("block_updated")[..] else { panic!("not one update") };
    assert_eq!([&guess["block_id"], &update["block_id"]], [&json!(block); 2]);
    assert_eq!([&update["detail"], &update["tool_name"]], ["make deploy", "Bash"]);
    let tail =
        |format| sandbox.ctl(&["tail", "--no-follow", "--format", format]).succeeded().stdout;
    assert_has(&tail("{type} {summary}"), &["block_updated Wants to run: make deploy"]);
    assert_has(&tail("live-protocol"), &["tool_call_confirmation", "make deploy"]);
}

#[test]
fn an_agent_that_claims_to_be_everybodys_ancestor_switches_nothing_off() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    for pid in [1, std::os::unix::process::parent_id()] {
        let mut start = message("session_start", json!({"pid": pid}));
        start["session_id"] = json!(format!("claims-{pid}"));
        Wire::to(&sandbox).send(&[start]);
    }
    let claude = Claude::new(&sandbox, "s");
    let (hook, _) = claude.ask(bash("ls"));
    sandbox.ctl(&["approve"]).succeeded();
    assert_eq!(decision_of(hook)["behavior"], "allow");
}
