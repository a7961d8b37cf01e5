//! Another machine's sessions in `status`, `tail`, `wait`, `recap`, `last` and `stats`.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{Pair, await_link, said, sessions_on, status};
use crate::sessions::agent::Agent;
use crate::support::{assert_fails, assert_has, strings, until};

#[test]
fn equal_ids_on_two_machines_never_mix() {
    let pair = Pair::new();
    let _daemons = pair.start();
    let [own, far] = [&pair.here, &pair.far].map(|sandbox| Agent::start(sandbox, "s1", "api"));
    let mut watch = pair.here.client().watch(Default::default()).unwrap().map(Result::unwrap);
    watch.next();
    own.ran("make here");
    far.block("make there");
    pair.await_sync();

    let changed = watch.find(|it| it.sessions.iter().any(|it| !it.blocks.is_empty())).unwrap();
    assert_eq!(Vec::from_iter(changed.sessions.iter().map(|it| it.key())), ["build:s1", "s1"]);
    assert_eq!(changed.hosts[0].name, "build");
    let table = said(&pair.here, &["status"]);
    assert_has(&table, &["\nbuild:api  BLOCKED", "\napi        working", "following build"]);
    let tail = |flags: &[&str]| {
        said(
            &pair.here,
            &[
                &[
                    "tail",
                    "--no-follow",
                    "--type",
                    "tool_executed,agent_blocked",
                    "--format",
                    "{label} {target}",
                ],
                flags,
            ]
            .concat(),
        )
    };
    for flags in [
        ["--host", "build"],
        ["--session", "build:api"],
        ["--session", "build:s1"],
        ["--session", "bu"],
    ] {
        assert_eq!(tail(&flags), "build:api make there\n", "{flags:?}");
    }
    for flags in [["--host", "local"], ["--session", "api"], ["--session", "s1"]] {
        assert_eq!(tail(&flags), "api make here\n", "{flags:?}");
    }
    let misspelt = pair.here.ctl(&["tail", "--no-follow", "--host", "biuld"]);
    assert_has(&misspelt.stderr, &[r#"try one of ["build", "local"]"#]);

    far.end();
    pair.await_sync();
    assert_eq!(strings(&sessions_on(&pair.here, None), "state"), ["working"]);
}

#[test]
fn a_far_pid_or_pane_is_not_taken_for_one_of_this_machine() {
    let pair = Pair::new();
    let _daemons = pair.start();
    // The test's own, from which every command here descends.
    let pid = std::process::id().to_string();
    let env = [("CLAUDE_PID", &*pid), ("TMUX", "/tmp/far,1,0"), ("TMUX_PANE", "%3")];
    Agent::start_with_env(&pair.far, "s1", "api", &env);
    let asking = Agent::start(&pair.here, "s2", "web").ask(crate::sessions::agent::bash("make"));
    pair.await_sync();

    let far = &sessions_on(&pair.here, Some("build"))[0];
    assert_eq!(
        json!([far["pid"], far["tmux"], far["host_tmux"]["pane"]]),
        json!([null, null, "%3"])
    );
    let approving = pair.here.spawn("echo-ctl", &["approve", "web"]);
    assert_eq!(asking.decision()["behavior"], "allow");
    approving.wait().succeeded();
}

#[test]
fn stale_sessions_outlast_a_restart_and_satisfy_no_wait() {
    let pair = Pair::new();
    let [here, _far] = pair.start();
    let agent = Agent::start(&pair.far, "s1", "api");
    agent.block("make");
    pair.await_sync();
    said(&pair.here, &["wait", "api", "--for", "blocked", "--timeout", "0"]);
    pair.cut();
    drop(here);
    let _here = pair.here.daemon();
    await_link(&pair.here, "build", false);

    let table = said(&pair.here, &["status"]);
    let why = "to-build ended with exit status: 255 (No route to host)";
    assert_has(
        &table,
        &[
            "build:api  stale",
            "Was blocked: Wants to run: make",
            "build has been unreachable for",
            why,
        ],
    );
    assert_eq!(said(&pair.here, &["status", "--short"]), "1 stale, 1 host down\n");
    assert_has(&said(&pair.here, &["recap"]), &["build:api  stale, was blocked"]);
    assert_has(&pair.here.ctl(&["doctor"]).stdout, &[why]);
    let waited = pair.here.ctl(&["wait", "--for", "blocked,ended", "--timeout", "0"]);
    assert_fails(&waited, 4, &["timed out"]);

    let waiting = pair.here.spawn("echo-ctl", &["wait", "build:api", "--for", "idle"]);
    agent.finish("Made.");
    pair.mend();
    waiting.wait().succeeded();
}

#[test]
fn a_session_that_came_and_went_during_an_outage_is_in_the_recap_and_the_stats() {
    let pair = Pair::new();
    let _daemons = pair.start();
    pair.cut();
    let agent = Agent::start(&pair.far, "s1", "api");
    let write = |path| json!({"tool_name": "Write", "tool_input": {"file_path": path}, "tool_response": {}});
    agent.send("PostToolUse", write("/code/api/old.rs"));
    agent.finish("First.");
    agent.prompt("Add the new one");
    for _ in 0..2 {
        agent.block("make");
        agent.ran("make");
    }
    agent.send("PostToolUse", write("/code/api/new.rs"));
    agent.finish("Added.");
    agent.end();
    pair.mend();

    let recap = |sandbox: &crate::support::Sandbox| sandbox.ctl(&["recap", "--json"]).json_lines();
    until("the recap", || !recap(&pair.here).is_empty());
    let [here, far] = [&pair.here, &pair.far].map(|sandbox| recap(sandbox).remove(0));
    assert_eq!(here["label"], "build:api");
    assert_eq!(here["files_changed"], json!(["/code/api/new.rs"]));
    for field in ["outcome", "task", "last_message", "files_changed", "state", "unseen"] {
        assert_eq!(here[field], far[field], "{field}");
    }

    Agent::start(&pair.here, "s1", "api").block("make");
    let stats = pair.here.ctl(&["stats", "--by", "host", "--json"]).json_lines().remove(0);
    let rows =
        stats["groups"].as_array().unwrap().iter().map(|it| json!([it["name"], it["blocks"]]));
    assert_eq!(json!(Vec::from_iter(rows)), json!([["build", 2], ["local", 1]]));
    let prompt = &stats["recurring_prompts"][0];
    assert_eq!(json!([prompt["count"], prompt["approved_in"]]), json!([2, ["build:api"]]));
}

#[test]
fn a_session_that_is_read_here_is_seen_there_or_at_least_here() {
    for (flags, is_seen_there) in [("", true), ("--read-only", false)] {
        let pair = Pair::with(flags, "");
        let [here, _far] = pair.start();
        let agent = Agent::start(&pair.far, "s1", "api");
        agent.finish("First.");
        pair.await_sync();
        assert_eq!(said(&pair.here, &["last", "build:api"]), "First.\n");
        assert_eq!(agent.status().unseen, !is_seen_there);
        assert_eq!(strings(&pair.here.await_events("session_seen", 1), "host"), ["build"]);

        here.signal(Signal::SIGTERM);
        here.wait().succeeded();
        let _here = pair.here.daemon();
        let is = |word: &str| said(&pair.here, &["status", "--short"]) == format!("1 {word}\n");
        until("an idle session", || is("idle"));
        agent.prompt("Again");
        agent.finish("Second.");
        until("a session that is done", || is("done"));
        assert_eq!(pair.here.events_of("session_seen").len(), 1);
        assert_eq!(status(&pair.here)["sessions"][0]["last_message"], "Second.");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_wait_takes_no_reconnection_for_news_and_no_removal_for_an_end() {
    let pair = Pair::new();
    let _daemons = pair.start();
    Agent::start(&pair.far, "s1", "api").block("make");
    pair.await_sync();
    // Once it has a second thread, it has had its first look.
    let threads = |pid| std::fs::read_dir(format!("/proc/{pid}/task")).map_or(0, Iterator::count);
    let waits = ["blocked", "ended"].map(|state| {
        let wait = pair.here.spawn("echo-ctl", &["wait", "api", "--for", state, "--next"]);
        until("the wait to begin", || threads(wait.pid()) > 1);
        wait
    });
    pair.cut();
    pair.mend();
    said(&pair.here, &["host", "remove", "build"]);
    for wait in waits {
        assert_fails(&wait.wait(), 1, &["build is no longer followed"]);
    }
}
