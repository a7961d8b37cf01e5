//! Sessions and events for tests to draw.

use std::time::Duration;

use echo_common::Time;
use echo_proto::{Event, Review, Status, Usage};
use jiff::tz::{TimeZone, offset};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Line;
use super::units::Clock;

/// 2026-03-10 14:30:00 in the zone of [`clock`].
const NOW: Time = Time::from_unix(1_773_149_400.0);

const API: (&str, &str) = ("api", "3f2a9c1e-5b7d");
const OTHER_API: (&str, &str) = ("api", "b81d04aa-90c2");
const SHOP: (&str, &str) = ("商店", "77c0e5d2-1f3b");
const DOCS: (&str, &str) = ("handbook-translations-2026", "0e9b6f40-aa18");

pub(crate) fn clock() -> Clock {
    Clock { now: NOW, zone: TimeZone::fixed(offset(1)) }
}

pub(crate) fn text(lines: impl IntoIterator<Item = Line>) -> String {
    lines.into_iter().map(|line| format!("{line}\n")).collect()
}

pub(crate) fn from_json<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

/// Two blocked sessions, one of them twice over, then a working and an idle one.
pub(crate) fn status() -> Status {
    let usage = json!({"input_tokens": 900, "output_tokens": 34_500,
        "cache_read_tokens": 1_200_000, "cache_write_tokens": 50_000});
    let edit = json!({"block_id": "b3", "block_reason": "permission_prompt", "agent_id": "a1",
        "agent_type": "Explore", "tool_name": "Edit", "detail": "-\tretries = 1\n+\tretries = 3", "truncated": true});
    let edit = event(SHOP, 20, "agent_blocked", "Wants to edit cart.go", edit);
    let sessions = [
        session(
            API,
            130,
            "blocked",
            "Wants to run: npm publish",
            json!({
                "blocks": [publish()], "answerable": ["b1"], "model": "claude-opus-4-5", "usage": usage,
            }),
        ),
        session(
            SHOP,
            45,
            "blocked",
            "Asks: Which database?",
            json!({
                "blocks": [question(), edit], "answerable": ["b2"], "subagents": [{"agent_id": "a1"}],
            }),
        ),
        session(
            OTHER_API,
            7,
            "working",
            "Running cargo test --workspace --all-features",
            json!({
                "model": "claude-haiku-4-5", "background_tasks": 2,
            }),
        ),
        session(DOCS, 4000, "idle", "Said \x1b[2Jdone", json!({})),
    ];
    from_json(json!({"daemon": {"running": true}, "sessions": sessions}))
}

/// A failed, a done and a working session, all of one repository.
pub(crate) fn after_lunch() -> Status {
    let usage = json!({"input_tokens": 900, "output_tokens": 34_500,
        "cache_read_tokens": 1_200_000, "cache_write_tokens": 50_000});
    let shared = json!({"repo": "shop", "branch": "main", "model": "claude-opus-4-5", "usage": usage,
        "pid": 7, "tmux": {"socket": "/tmp/tmux", "pane": "%1"}});
    let failed = json!({"unseen": true, "stopped": true, "stop_reason": "error", "context_used": 0.91,
        "task": "Upgrade the payment client", "last_message": "API Error: 529 Overloaded"});
    let done = json!({"unseen": true, "stopped": true, "stop_reason": "end_turn", "context_used": 0.42,
        "session_name": "rate-limits", "task": "Rate-limit the login form,\nand tidy the configuration",
        "cost_usd": 1.2, "cost_estimated": true,
        "last_message": "**Warning:** I had to drop 20 keys from `config.yml`.\n\nShould I also rate-limit password resets before you merge?"});
    let working = json!({"task": "Fix the rounding of invoices", "cost_usd": 0.31, "context_used": 0.08,
        "muted_until": NOW + Duration::from_mins(20)});
    let with = |own| merged([shared.clone(), own, json!({})]);
    let sessions = [
        session(("shop", "e13661f2-01"), 2400, "idle", "Stopped on an error", with(failed)),
        session(("shop", "2b6002b3-02"), 1500, "idle", "Finished", with(done)),
        session(("shop", "c4a7e001-03"), 70, "working", "Running make test", with(working)),
    ];
    from_json(json!({"daemon": {"running": true}, "sessions": sessions}))
}

/// A whole, answerable request for `block`, with `fields` in place of its own.
pub(crate) fn review_of(block: &Event, fields: Value) -> Review {
    from_json(merged([json!(block), json!({"whole": true, "answerable": true}), fields]))
}

pub(crate) fn events() -> Vec<Event> {
    let failed = json!({"outcome": "failed", "duration_ms": 72_000});
    let events = [
        event(DOCS, 86_400, "session_start", "Session started", json!({})),
        event(API, 300, "prompt_submitted", "Release 2.0", json!({})),
        event(API, 290, "tool_started", "Running npm test", json!({})),
        event(API, 218, "tool_executed", "Ran npm test", failed),
        publish(),
        event(
            SHOP,
            60,
            "tool_executed",
            "Read 在庫管理と注文処理についての長い設計書.md",
            json!({"agent_id": "a1"}),
        ),
        question(),
        event(OTHER_API, 9, "agent_message", "Said \x1b]0;title\x07\rhello", json!({})),
        event(
            DOCS,
            5,
            "agent_blocked",
            "Waits for a prompt",
            json!({"block_reason": "idle_prompt"}),
        ),
        event(DOCS, 2, "from_a_later_release", "Did something new", json!({})),
        event(
            DOCS,
            1,
            "gap",
            "Lost 3 hooks",
            json!({"session_id": null, "project": null, "agent": "echo"}),
        ),
    ];
    events.map(from_json).into()
}

pub(crate) fn usage() -> Event {
    let fields = json!({"model": "claude-opus-4-5", "input_tokens": 1000, "output_tokens": 200});
    from_json(event(API, 0, "usage", "Used 1,200 tokens", fields))
}

fn publish() -> Value {
    let fields = json!({"block_id": "b1", "block_reason": "permission_prompt", "tool_name": "Bash",
        "detail": "npm run build &&\n  npm publish --access public"});
    event(API, 130, "agent_blocked", "Wants to run: npm publish", fields)
}

fn question() -> Value {
    let fields = json!({"block_id": "b2", "block_reason": "question", "questions": [
        {"text": "Which database?", "options": ["Postgres", "SQLite"]},
        {"text": "Which extras?", "options": ["Cache", "Search", "Audit"], "multi_select": true},
    ]});
    event(SHOP, 45, "agent_blocked", "Asks: Which database?", fields)
}

fn event(of: (&str, &str), age: u64, kind: &str, summary: &str, more: Value) -> Value {
    let timestamp = NOW - Duration::from_secs(age);
    let fields =
        json!({"seq": 100_000 - age, "type": kind, "timestamp": timestamp, "source": "hook"});
    merged([common(of, summary), fields, more])
}

fn session(of: (&str, &str), age: u64, state: &str, summary: &str, more: Value) -> Value {
    let since = NOW - Duration::from_secs(age);
    let fields = json!({"state": state, "since": since, "blocks": [], "usage": Usage::default()});
    merged([common(of, summary), fields, more])
}

fn common((project, id): (&str, &str), summary: &str) -> Value {
    json!({"session_id": id, "project": project, "cwd": format!("/home/ada/{project}"),
        "agent": "claude-code", "summary": summary})
}

fn merged(objects: [Value; 3]) -> Value {
    Value::Object(objects.iter().filter_map(Value::as_object).flat_map(Clone::clone).collect())
}
