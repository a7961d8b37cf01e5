use serde_json::json;

use super::agent::{Agent, two_questions};
use super::{HOSTILE, assert_fails, assert_harmless, assert_has};
use crate::support::Sandbox;

#[test]
fn blocked_sessions_come_first_and_namesakes_are_distinguished() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    Agent::start(&sandbox, "11111111-a", "docs").stop();
    Agent::start(&sandbox, "22222222-a", "api").send("SubagentStart", json!({"agent_id": "a1"}));
    Agent::start(&sandbox, "33333333-a", "api").block("npm publish");
    Agent::start(&sandbox, "44444444-a", "gone").end();

    let table = sandbox.ctl(&["status"]).succeeded().stdout;
    let rows: Vec<_> = table.lines().skip(1).take_while(|line| !line.is_empty()).collect();
    assert_eq!(rows.len(), 3, "{table}");
    assert_has(rows[0], &["api (3333)", "BLOCKED", "Wants to run: npm publish", "claude-test-1"]);
    assert_has(rows[1], &["docs  ", "done"]);
    assert_has(rows[2], &["api (2222)", "working", "1 subagent"]);
    assert_has(&sandbox.ctl(&["status", "--all"]).stdout, &["gone", "ended"]);

    let short = sandbox.ctl(&["status", "--short"]).succeeded().stdout;
    assert!(
        short.starts_with("1 blocked (") && short.ends_with("), 1 done, 1 working\n"),
        "{short}"
    );
}

#[test]
fn a_question_comes_with_its_options() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    Agent::start(&sandbox, "s1", "api").send("PermissionRequest", two_questions());
    assert_has(&sandbox.ctl(&["status"]).stdout, &["1. Postgres  2. SQLite", "3. Audit"]);
}

#[test]
fn with_no_sessions_it_says_what_to_do_and_still_shows_health() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    sandbox.hook_bytes(b"not JSON", &[]);
    sandbox.events();
    let pid = daemon.pid().to_string();
    assert_has(
        &sandbox.ctl(&["status"]).succeeded().stdout,
        &["Start an agent", &pid, "1 input rejected"],
    );
    assert_eq!(sandbox.ctl(&["status", "--short"]).succeeded().stdout, "");
}

#[test]
fn with_the_daemon_down_json_is_whole_and_short_is_silent() {
    let sandbox = Sandbox::new();
    Agent::start(&sandbox, "s1", "api");

    let done = sandbox.ctl(&["status", "--json"]);
    let [status] = done.json_lines().try_into().unwrap();
    assert_eq!(done.code, Some(3));
    assert_eq!(
        (&status["daemon"]["running"], &status["daemon"]["spooled"]),
        (&json!(false), &json!(2))
    );
    assert_eq!(status["sessions"], json!([]));

    assert_fails(&sandbox.ctl(&["status"]), 3, &["2 hooks spooled"]);
    let short = sandbox.ctl(&["status", "--short"]);
    assert_eq!((short.code, short.stdout + &short.stderr), (Some(3), String::new()));
}

#[test]
fn agent_text_is_harmless_in_every_output() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let agents = ["1", "2"].map(|n| Agent::start(&sandbox, &format!("s{n}{HOSTILE}"), HOSTILE));
    let _asking = agents.each_ref().map(|agent| agent.ask(super::agent::bash(HOSTILE)));

    let commands: [&[&str]; 9] = [
        &["status"],
        &["status", "--json"],
        &["tail", "--no-follow"],
        &["tail", "--no-follow", "--json"],
        &["tail", "--no-follow", "--format", "{cwd} {tool_input} {detail}"],
        &["tail", "--session", "s"],
        &["jump"],
        &["approve"],
        &["approve", "s1"],
    ];
    for command in commands {
        let done = sandbox.ctl(command);
        assert_harmless(&(done.stdout + &done.stderr));
    }
    let status = sandbox.ctl(&["status", "--json"]).json_lines().remove(0);
    assert_eq!(status["sessions"][0]["blocks"][0]["tool_input"]["command"], HOSTILE);
}
