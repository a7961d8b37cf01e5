//! Back from lunch: `done` and `failed`, `recap` and `last`.

use echo_proto::wire::{Request, Seen};
use serde_json::{Value, json};

use super::agent::{Agent, bash};
use super::{assert_fails, assert_has};
use crate::support::{Sandbox, strings, until};

const WARNING: &str = "Warning: I had to drop 20 keys from config.yml. Should I also rate-limit \
    password resets before you merge?";

fn recap(sandbox: &Sandbox, flags: &[&str]) -> Vec<Value> {
    sandbox.ctl(&[&["recap", "--json"], flags].concat()).succeeded().json_lines()
}

fn edit(agent: &Agent<'_>, event: &str, path: &str) {
    agent.send(
        event,
        json!({"tool_name": "Write", "tool_input": {"file_path": path, "content": "x"}}),
    );
}

fn short(sandbox: &Sandbox) -> String {
    sandbox.ctl(&["status", "--short"]).stdout.trim().into()
}

#[test]
fn what_a_finished_agent_said_stays_in_view_until_it_is_read() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    Agent::start(&sandbox, "s0", "web");
    let agent = Agent::start(&sandbox, "s1", "api");
    agent.finish(WARNING);
    agent.send("Notification", json!({"notification_type": "idle_prompt", "message": "Waiting"}));
    Agent::start(&sandbox, "s2", "docs").fail("API Error: 529");
    drop(daemon);
    let _daemon = sandbox.daemon();

    let table = sandbox.ctl(&["status"]).stdout;
    let rows = Vec::from_iter(table.lines().skip(1));
    assert_has(rows[0], &["api", "done", WARNING]);
    assert_has(rows[1], &["docs", "failed", "API Error: 529"]);
    assert_eq!(short(&sandbox), "1 failed, 1 done, 1 working");
    assert_has(&sandbox.ctl(&["recap"]).stdout, &[WARNING, "API Error: 529"]);

    assert_eq!(sandbox.ctl(&["last"]).succeeded().stdout, format!("{WARNING}\n"));
    assert_eq!(short(&sandbox), "1 failed, 1 working, 1 idle");
    assert_eq!(strings(&recap(&sandbox, &[]), "label"), ["docs"]);
    assert_eq!(sandbox.ctl(&["last", "api"]).stdout, format!("{WARNING}\n"));
    assert_eq!(sandbox.events_of("session_seen").len(), 1);
    assert!(!sandbox.ctl(&["tail", "--no-follow"]).stdout.contains("seen"));
    assert_fails(&sandbox.ctl(&["last", "web"]), 1, &["web has no last message"]);
}

#[test]
fn a_recap_has_the_work_since_the_last_prompt_or_since_a_time() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let agent = Agent::start(&sandbox, "s1", "api");
    edit(&agent, "PostToolUse", "/code/api/old.rs");
    agent.finish("First.");
    agent.prompt("Add a quota");
    assert_eq!(recap(&sandbox, &[]), [Value::Null; 0]);
    edit(&agent, "PostToolUse", "/code/api/src/quota.rs");
    agent.prompt("Yes.");
    edit(&agent, "PostToolUseFailure", "/code/api/failed.rs");
    edit(&agent, "PostToolUse", "/etc/api.conf");
    let asking = agent.ask(bash("git push"));
    sandbox.ctl(&["deny", "-m", "Not yet"]).succeeded();
    asking.decision();
    agent.send("PermissionDenied", bash("git push"));
    // As Codex takes the reason in.
    agent.prompt("Not yet");
    assert_has(&sandbox.ctl(&["recap"]).stdout, &["Add a quota", "Said earlier:\n  First."]);
    agent.finish("Second.");
    assert!(!sandbox.ctl(&["recap"]).stdout.contains("Said earlier"));

    let [it] = recap(&sandbox, &[]).try_into().unwrap();
    let expected = json!({
        "outcome": "done", "task": "Add a quota", "last_message": "Second.", "unseen": true,
        "files_changed": ["/code/api/src/quota.rs", "/etc/api.conf"],
        "denials": [{"target": "git push", "message": "Not yet"}],
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&it[key], value, "{key}"));
    assert_has(
        &sandbox.ctl(&["recap"]).stdout,
        &["src/quota.rs, /etc/api.conf", "git push  → Not yet"],
    );
    for flags in [&["--since", "1h"][..], &["api", "--since", "1h"]] {
        assert_eq!(recap(&sandbox, flags)[0]["files_changed"][0], "/code/api/old.rs");
    }
}

#[test]
fn sessions_that_ended_unseen_are_in_the_recap_up_to_a_limit() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let end = |name: &str, reason: &str| {
        let agent = Agent::start(&sandbox, name, name);
        agent.finish("Done.");
        agent.send("SessionEnd", json!({"reason": reason}));
    };
    end("left-by-hand", "prompt_input_exit");
    end("nightly", "other");
    let process = sandbox.spawn("sleep", &["600"]);
    Agent::start_with_env(&sandbox, "s1", "crashed", &[("CLAUDE_PID", &process.pid().to_string())]);
    drop(process);
    sandbox.await_events("session_end", 3);
    assert_eq!(strings(&recap(&sandbox, &[]), "outcome"), ["failed", "done"]);
    assert_has(&sandbox.ctl(&["recap"]).stdout, &["Died in the middle of a turn", "nightly"]);
    sandbox.ctl(&["last", "nightly"]).succeeded();
    assert_eq!(strings(&recap(&sandbox, &[]), "label"), ["crashed"]);

    (0..20).for_each(|number| end(&format!("job-{number}"), "other"));
    let done = sandbox.ctl(&["recap", "--json"]);
    assert_eq!(done.json_lines().len(), 20);
    assert_has(&done.stderr, &["left out"]);
    assert_eq!(recap(&sandbox, &["--since", "1h"]).len(), 23);
}

#[test]
fn only_what_the_user_could_have_seen_is_marked() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let mut shell = sandbox.spawn("sh", &[]);
    let pid = shell.pid().to_string();
    let agent = Agent::start_with_env(&sandbox, "s1", "api", &[("CLAUDE_PID", &pid)]);
    let mut earlier = Seen::default();
    earlier.session_id = "s1".into();
    earlier.through = sandbox.client().status().unwrap().daemon.head;
    agent.finish("Done.");
    sandbox.client().request(Request::Seen(earlier)).unwrap();
    shell.feed(b"echo-ctl last api; echo over\n");
    until("the agent to read it", || shell.stdout() == "Done.\nover\n");
    assert!(agent.status().unseen);

    agent.prompt("More");
    agent.send("Interrupt", json!({}));
    until("an idle session", || short(&sandbox) == "1 idle");
    assert_fails(&sandbox.ctl(&["last", "api"]), 1, &["no last message", "interrupted"]);
}

#[test]
fn a_long_message_is_whole_or_says_that_it_is_not() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let agent = Agent::start(&sandbox, "s1", "api");
    let message = "## Plan\n\n\tmake **all**\n".repeat(2000);
    agent.finish(&message);
    assert!(sandbox.ctl(&["last", "api"]).stdout == message);
    agent.prompt("More");
    agent.finish(&message.repeat(2));
    assert!(sandbox.ctl(&["last", "api"]).stdout.contains("Truncated: "));
}

#[test]
fn a_crash_is_not_explained_by_an_earlier_turns_words() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let process = sandbox.spawn("cat", &[]);
    let pid = process.pid().to_string();
    let agent = Agent::start_with_env(&sandbox, "s1", "api", &[("CLAUDE_PID", &pid)]);
    agent.fail("Credit balance is too low");
    agent.prompt("Deploy");
    drop(process);
    sandbox.await_events("session_end", 1);
    let recap = sandbox.ctl(&["recap"]).succeeded().stdout;
    assert!(recap.contains("Died in the middle") && !recap.contains("Credit"), "{recap}");
}
