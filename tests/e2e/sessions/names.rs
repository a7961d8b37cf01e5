//! Labels: what the views show, and what `S` takes.

use serde_json::json;

use super::agent::Agent;
use super::{HOSTILE, assert_fails, assert_harmless, assert_has};
use crate::support::Sandbox;

/// The id of the session that `name` means.
fn meant(sandbox: &Sandbox, name: &str) -> String {
    let recap = sandbox.ctl(&["recap", name, "--json"]).succeeded().json_lines();
    recap[0]["session_id"].as_str().unwrap().into()
}

/// A session in a checkout of `shop`, or in a worktree of it.
fn in_checkout(sandbox: &Sandbox, id: &str, folder: &str, branch: &str) {
    let head = format!("ref: refs/heads/{branch}\n");
    if folder == "shop" {
        sandbox.write("shop/.git/HEAD", head);
    } else {
        let own = sandbox.write(&format!("shop/.git/worktrees/{folder}/HEAD"), head);
        sandbox.write(&format!("shop/.git/worktrees/{folder}/commondir"), "../..\n");
        sandbox.write(
            &format!("{folder}/.git"),
            format!("gitdir: {}\n", own.parent().unwrap().display()),
        );
    }
    let cwd = sandbox.path(folder);
    sandbox.hook(&json!({"hook_event_name": "UserPromptSubmit", "session_id": id, "cwd": cwd, "prompt": "Go"}));
    sandbox.events();
}

#[test]
fn every_label_that_is_shown_is_taken_and_so_is_its_start() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    in_checkout(&sandbox, "e13661f2", "shop", "main");
    in_checkout(&sandbox, "2b6002b3", "shop", "main");
    in_checkout(&sandbox, "c4a7e001", "lucky-fox", "fix/rounding");
    Agent::start(&sandbox, "77c0e5d2", "docs").rename("invoice bug");

    let labels = [
        ("shop@main (e136)", "e13661f2"),
        ("shop@main (2b60)", "2b6002b3"),
        ("shop@fix/rounding", "c4a7e001"),
        ("invoice bug", "77c0e5d2"),
    ];
    for (label, id) in labels {
        assert_has(&sandbox.ctl(&["status"]).stdout, &[label]);
        assert_has(&sandbox.ctl(&["recap", "--since", "1h"]).stdout, &[label]);
        assert_eq!(meant(&sandbox, label), id);
    }
    assert_has(&sandbox.ctl(&["tail", "--no-follow"]).stdout, &[labels[0].0, labels[2].0]);
    for (name, id) in [
        ("inv", "77c0e5d2"),
        ("docs", "77c0e5d2"),
        ("shop@f", "c4a7e001"),
        ("lucky-fox", "c4a7e001"),
        ("shop@main 2b", "2b6002b3"),
    ] {
        assert_eq!(meant(&sandbox, name), id, "{name}");
    }
    let path = sandbox.path("lucky-fox").display().to_string();
    let listed = format!("shop@fix/rounding  working  in {path} on fix/rounding  c4a7e001");
    assert_fails(
        &sandbox.ctl(&["last", "sh"]),
        1,
        &["several sessions", &listed, "shop@main (e136)"],
    );
}

#[test]
fn a_repositorys_name_means_its_main_folder_but_is_no_guess_for_send_and_all_for_tail() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    in_checkout(&sandbox, "s1", "shop", "main");
    in_checkout(&sandbox, "s2", "lucky-fox", "fix");
    assert_eq!(meant(&sandbox, "shop"), "s1");
    assert_fails(
        &sandbox.ctl(&["send", "shop", "hello"]),
        1,
        &["could mean", "shop@main", "shop@fix"],
    );
    assert_has(
        &sandbox.ctl(&["tail", "--no-follow", "--session", "shop"]).stdout,
        &["shop@main", "shop@fix"],
    );
    in_checkout(&sandbox, "s3", "shop", "main");
    assert_fails(
        &sandbox.ctl(&["last", "shop"]),
        1,
        &["shop@main (s1)", "shop@main (s3)", "shop@fix"],
    );
}

#[test]
fn a_label_follows_a_rename_and_with_its_mute_survives_a_clear() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let [process, other] = [(); 2].map(|()| sandbox.spawn("sleep", &["600"]));
    let [pid, other_pid] = [&process, &other].map(|it| it.pid().to_string());
    let agent = Agent::start_with_env(&sandbox, "s1", "shop", &[("CLAUDE_PID", &pid)]);
    agent.rename("first");
    agent.rename("billing");
    assert_fails(&sandbox.ctl(&["last", "first"]), 1, &["no session is called \"first\""]);
    sandbox.ctl(&["mute", "billing"]).succeeded();

    agent.send("SessionEnd", json!({"reason": "clear"}));
    for (id, pid) in [("s2", &other_pid), ("s3", &pid)] {
        let start = json!({"hook_event_name": "SessionStart", "source": "clear", "session_id": id, "cwd": "/code/shop"});
        sandbox.hook_bytes(start.to_string().as_bytes(), &[("CLAUDE_PID", pid)]);
    }
    sandbox.await_events("session_start", 3);
    assert_eq!([meant(&sandbox, "billing"), meant(&sandbox, "shop")], ["s3", "s2"]);
    let sessions = sandbox.client().status().unwrap().sessions;
    let muted = sessions.iter().filter(|it| it.muted_until.is_some()).map(|it| &it.session_id);
    assert_eq!(Vec::from_iter(muted), ["s3"]);
}

#[test]
fn a_label_never_takes_a_project_name_over_in_silence() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    Agent::start(&sandbox, "s1", "api").rename("release");
    assert_eq!(meant(&sandbox, "api"), "s1");
    Agent::start(&sandbox, "s2", "web").rename("api");
    assert_fails(&sandbox.ctl(&["approve", "api"]), 1, &["several sessions", "s1", "s2"]);
}

#[test]
fn names_tasks_and_messages_are_harmless_in_every_output() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    for id in ["s1", "s2"] {
        let agent = Agent::start(&sandbox, id, "api");
        agent.rename(HOSTILE);
        agent.prompt(HOSTILE);
        for _ in 0..2 {
            agent.block(HOSTILE);
            agent.ran(HOSTILE);
        }
        agent.finish(&format!("# {HOSTILE}\n[a]({HOSTILE})"));
    }
    let commands: [&[&str]; 10] = [
        &["status"],
        &["recap"],
        &["recap", "--json"],
        &["stats"],
        &["stats", "--json"],
        &["tail", "--no-follow", "--full"],
        &["mute", "s1"],
        &["send", "s1", "hello"],
        &["last", "api"],
        &["last"],
    ];
    for command in commands {
        let done = sandbox.ctl(command);
        assert_harmless(&(done.stdout + &done.stderr));
    }
}
