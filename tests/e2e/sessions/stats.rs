//! `stats`, from hooks and transcripts, and from a journal whose times are chosen.

use std::fs::OpenOptions;
use std::io::Write;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::agent::{Agent, bash};
use super::{assert_fails, assert_has};
use crate::support::{Sandbox, strings, until};

const MINUTE_MS: u64 = 60_000;

fn stats(sandbox: &Sandbox, flags: &[&str]) -> Value {
    sandbox.ctl(&[&["stats", "--json"], flags].concat()).succeeded().json_lines().remove(0)
}

/// One field of each group, by its name.
fn column(stats: &Value, field: &str) -> Value {
    let groups = stats["groups"].as_array().unwrap().iter();
    groups.map(|group| (group["name"].as_str().unwrap(), group[field].clone())).collect()
}

/// Each event is its time on 2026-03-28 and after, in UTC, its session, its type and its fields.
pub(super) fn store(sandbox: &Sandbox, events: &[(&str, &str, &str, Value)]) {
    let daemon = sandbox.daemon();
    daemon.signal(Signal::SIGTERM);
    daemon.wait();
    let db = rusqlite::Connection::open(sandbox.path(".echo-copilot/journal.db")).unwrap();
    db.execute_batch("BEGIN").unwrap();
    for (seq, (time, session, kind, fields)) in (1u64..).zip(events) {
        let at =
            format!("2026-03-{time}:00Z").parse::<jiff::Timestamp>().unwrap().as_second() as f64;
        let mut event = json!({"type": kind, "timestamp": at, "session_id": session, "project": session,
            "agent": "claude-code", "source": "hook", "summary": kind});
        event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let json = format!("{{\"seq\":{seq},{}", &event.to_string()[1..]);
        let row = (seq, kind, session, at, echo_common::Time::now().unix(), json);
        db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", row).unwrap();
    }
    db.execute_batch("COMMIT").unwrap();
}

#[test]
fn time_is_split_at_local_midnight_and_overlapping_blocks_count_once() {
    let mut sandbox = Sandbox::new();
    let block = |id, reason| json!({"block_id": id, "block_reason": reason});
    let unblock = |id, minutes: u64| json!({"block_id": id, "waited_ms": minutes * MINUTE_MS});
    store(
        &sandbox,
        &[
            ("28T22:50", "api", "agent_blocked", block("b1", "question")),
            ("28T22:55", "api", "agent_blocked", block("b2", "question")),
            ("28T22:58", "api", "agent_unblocked", unblock("b2", 3)),
            ("28T23:20", "api", "agent_unblocked", unblock("b1", 30)),
            // The clocks go forward in this night, so the 29th has 23 hours.
            ("28T23:30", "api", "agent_stopped", json!({"stop_reason": "end_turn"})),
            ("28T23:31", "api", "agent_blocked", block("b3", "idle_prompt")),
            ("29T22:10", "api", "session_seen", json!({})),
            ("29T23:00", "api", "agent_unblocked", unblock("b3", 1409)),
            ("29T23:00", "api", "prompt_submitted", json!({})),
            ("29T23:01", "web", "agent_stopped", json!({"stop_reason": "interrupted"})),
            (
                "29T23:02",
                "job",
                "agent_stopped",
                json!({"stop_reason": "end_turn", "automated": true}),
            ),
            ("29T23:30", "web", "session_end", json!({})),
            ("29T23:30", "job", "session_end", json!({})),
        ],
    );
    let _daemon = sandbox.daemon();
    sandbox.set_env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3");
    let days = stats(&sandbox, &[]);
    let in_ms = |minutes: [u64; 3]| {
        let [a, b, c] = minutes.map(|it| it * MINUTE_MS);
        json!({"2026-03-28": a, "2026-03-29": b, "2026-03-30": c})
    };
    assert_eq!(column(&days, "blocked_ms"), in_ms([10, 20, 0]));
    assert_eq!(column(&days, "unseen_ms"), in_ms([0, 22 * 60 + 30, 10]));
    assert_eq!(days["total"]["blocks"], 2);
    let later = stats(&sandbox, &["--since", "2026-03-29 00:15", "--by", "project"]);
    assert_eq!(column(&later, "blocked_ms"), json!({"api": 5 * MINUTE_MS}));
}

#[test]
fn a_scheduled_turn_only_interrupts_the_time_unseen_and_a_subagent_defers_it() {
    let sandbox = Sandbox::new();
    let scheduled = || json!({"automated": true});
    store(
        &sandbox,
        &[
            ("28T10:00", "api", "agent_stopped", json!({"background_tasks": 1})),
            ("28T10:30", "api", "tool_started", json!({"agent_id": "a1"})),
            ("28T11:00", "api", "agent_stopped", json!({})),
            ("28T11:10", "api", "prompt_submitted", scheduled()),
            ("28T11:11", "api", "tool_started", json!({})),
            ("28T11:15", "api", "agent_stopped", scheduled()),
            ("28T11:20", "api", "prompt_submitted", json!({})),
        ],
    );
    let _daemon = sandbox.daemon();
    assert_eq!(stats(&sandbox, &[])["total"]["unseen_ms"], 15 * MINUTE_MS);
}

#[test]
fn cost_is_the_agents_own_or_an_estimate_or_unknown() {
    let sandbox = Sandbox::new();
    let used = |model: &str| json!({"model": model, "input_tokens": 1_000_000, "output_tokens": 0});
    store(
        &sandbox,
        &[
            ("28T10:00", "own", "usage", used("claude-opus-5-6")),
            ("29T10:00", "own", "usage", used("claude-opus-5-6")),
            ("30T10:00", "own", "usage", json!({"model": "claude-opus-5-6", "cost_usd": 3.0})),
            ("30T10:00", "listed", "usage", used("claude-opus-5-6")),
            ("30T10:00", "priced", "usage", used("ours")),
            ("31T10:00", "new", "usage", used("claude-opus-9")),
        ],
    );
    sandbox.write(".echo-copilot/config.toml", "[prices.ours]\ninput = 0.5");
    let _daemon = sandbox.daemon();
    let projects = stats(&sandbox, &["--by", "project"]);
    assert_eq!(
        column(&projects, "cost_usd"),
        json!({"own": 3.0, "listed": 4.0, "priced": 0.5, "new": null})
    );
    assert_eq!(
        column(&projects, "cost_estimated"),
        json!({"own": false, "listed": true, "priced": true, "new": false})
    );
    assert_eq!(
        (&projects["total"]["cost_usd"], &projects["total"]["partial_cost_usd"]),
        (&Value::Null, &json!(7.5))
    );
    let days = stats(&sandbox, &["--since", "2026-03-29"]);
    assert_eq!(
        column(&days, "cost_usd"),
        json!({"2026-03-29": 1.5, "2026-03-30": 4.5, "2026-03-31": null})
    );
    for by in ["day", "agent", "model", "host"] {
        assert_eq!(stats(&sandbox, &["--by", by])["total"], projects["total"], "{by}");
    }
    let table = sandbox.ctl(&["stats", "--by", "project"]).stdout;
    assert_has(
        &table,
        &[
            "~$4.00",
            "~$7.50 + unknown",
            "~ is an estimate",
            "No price is known for claude-opus-9",
            "█",
        ],
    );
}

#[test]
fn a_journal_that_takes_several_threads_and_pages_is_read_once_and_in_order() {
    const TURNS: u64 = 3500;
    let sandbox = Sandbox::new();
    let turn = |number: u64| {
        let said = format!("{number} {}", if number < 2000 { "x".repeat(200) } else { "y".into() });
        [
            (
                "28T10:00",
                "api",
                "usage",
                json!({"model": "m", "output_tokens": number, "summary": said}),
            ),
            ("28T10:00", "api", "agent_stopped", json!({})),
            ("28T10:01", "api", "prompt_submitted", json!({})),
        ]
    };
    store(&sandbox, &Vec::from_iter((1..=TURNS).flat_map(turn)));
    let _daemon = sandbox.daemon();
    let total = &stats(&sandbox, &[])["total"];
    assert_eq!(
        [&total["output_tokens"], &total["unseen_ms"]],
        [TURNS * (TURNS + 1) / 2, TURNS * MINUTE_MS]
    );
    let found =
        sandbox.ctl(&["tail", "--no-follow", "--grep", r"^\d+ [xy]", "--json"]).json_lines();
    assert!(found.iter().map(|it| it["output_tokens"].as_u64().unwrap()).eq(1..=TURNS));
}

#[test]
fn a_sessions_tokens_context_title_and_cost_come_from_its_transcript() {
    let sandbox = Sandbox::new();
    let path = sandbox.write(".claude/projects/api/s1.jsonl", "");
    let _daemon = sandbox.daemon();
    let agent = Agent::start(&sandbox, "s1", "api");
    agent.send("PreToolUse", json!({"tool_name": "Read", "transcript_path": path, "context_window": {"context_window_size": 200_000}}));
    let append = |line: Value| {
        writeln!(OpenOptions::new().append(true).open(&path).unwrap(), "{line}").unwrap()
    };
    let usage = json!({"input_tokens": 10_000, "output_tokens": 1000, "cache_read_input_tokens": 30_000, "cache_creation_input_tokens": 10_000, "cache_creation": {"ephemeral_1h_input_tokens": 10_000}});
    append(
        json!({"type": "assistant", "sessionId": "s1", "uuid": "u1", "timestamp": jiff::Timestamp::now().to_string(),
        "message": {"id": "m1", "model": "claude-opus-5-6", "usage": usage, "content": []}}),
    );
    append(json!({"type": "ai-title", "sessionId": "s1", "aiTitle": "A made-up title"}));
    until("the title", || agent.status().title.as_deref() == Some("A made-up title"));
    let status = agent.status();
    assert_eq!(
        (status.context_used, status.cost_estimated, status.session_name),
        (Some(0.25), true, None)
    );
    assert_has(&sandbox.ctl(&["status"]).stdout, &["Begin · 25% context · est. $0.15"]);
    assert_eq!(stats(&sandbox, &[])["total"]["cost_usd"].as_f64(), status.cost_usd);

    let totals = json!({"inputTokens": 10_000, "outputTokens": 1000, "cacheReadInputTokens": 30_000, "cacheCreationInputTokens": 10_000, "costUSD": 0.5});
    append(
        json!({"type": "cost-state", "sessionId": "s1", "startTime": 1, "modelUsage": {"claude-opus-5-6": totals}}),
    );
    until("the agent's own cost", || agent.status().cost_usd == Some(0.5));
    let total = &stats(&sandbox, &[])["total"];
    assert_eq!(
        [&total["cost_usd"], &total["cost_estimated"], &total["output_tokens"]],
        [&json!(0.5), &json!(false), &json!(1000)]
    );
}

#[test]
fn a_rule_is_suggested_only_for_what_was_always_approved_and_is_no_broader() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let agent = Agent::start(&sandbox, "s1", "api");
    let ask = |command: &str, result: &str| {
        let mut request = bash(command);
        request["permission_suggestions"] = json!([{"type": "addRules", "behavior": "allow", "rules": [{"toolName": "Bash", "ruleContent": "make *"}]}]);
        agent.send("PermissionRequest", request);
        agent.send(result, bash(command));
    };
    for _ in 0..2 {
        ask("make test", "PostToolUse");
        ask("git push", "PostToolUse");
        ask("rm *.o", "PostToolUse");
        ask("deploy --token=ghp_0123456789abcdefghijABCDEFGHIJ012345", "PostToolUse");
    }
    ask("make test", "PostToolUseFailure");
    ask("git push", "PermissionDenied");
    ask("make install", "PostToolUse");

    let mut prompts = stats(&sandbox, &[])["recurring_prompts"].as_array().unwrap().clone();
    prompts.sort_by_key(|it| it["summary"].to_string());
    assert_eq!(strings(&prompts, "rule"), ["", "", "Bash(make test)", ""]);
    let counts = prompts.iter().map(|it| json!([it["count"], it["approved"], it["denied"]]));
    assert_eq!(Value::from_iter(counts), json!([[2, 2, 0], [3, 2, 1], [3, 3, 0], [2, 2, 0]]));
    Agent::start(&sandbox, "s2", "prod").block("make test");
    assert_has(
        &sandbox.ctl(&["stats"]).stdout,
        &["api, prod", "Allow rule, only in api: Bash(make test)"],
    );
    let waits =
        sandbox.events_of("agent_unblocked").into_iter().filter(|it| it["target"] == "make test");
    let waited: u64 = waits.map(|it| it["waited_ms"].as_u64().unwrap()).sum();
    assert!(prompts[2]["waited_ms"].as_u64().unwrap().abs_diff(waited) <= 1);
}

#[test]
fn an_empty_journal_and_bad_input_get_a_sentence() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    assert_has(&sandbox.ctl(&["stats"]).succeeded().stdout, &["No tokens and no waiting"]);
    assert_fails(&sandbox.ctl(&["stats", "--by", "week"]), 2, &["week", "project"]);
    assert_fails(&sandbox.ctl(&["stats", "--since", "lunch"]), 2, &["lunch", "today"]);
}
