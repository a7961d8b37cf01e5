//! The `usage` event.

use serde_json::{Value, json};

use crate::daemon::client::FakeClient;
use crate::support::Sandbox;

const COUNTS: [&str; 4] =
    ["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"];

/// The model, the four counts and the cost of each, once there are this many.
fn increments(sandbox: &Sandbox, count: usize) -> Value {
    let events = sandbox.await_events("usage", count);
    let sums = COUNTS.map(|name| (name, events.iter().map(|it| it[name].as_u64().unwrap()).sum()));
    let total = serde_json::to_value(sandbox.sessions()[0].usage).unwrap();
    assert_eq!(Value::from_iter::<[(&str, u64); 4]>(sums), total);
    let row = |it: &Value| json!([it["model"], COUNTS.map(|name| &it[name]), it["cost_usd"]]);
    events.iter().map(row).collect()
}

/// One of the lines of a message, each of which repeats the message's count so far.
fn write_part(client: &FakeClient, message_id: &str, output_tokens: u64) {
    let mut line = client.saying("A part");
    line["message"]["id"] = message_id.into();
    line["message"]["usage"] = json!({"input_tokens": 100, "output_tokens": output_tokens, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 3});
    client.write(&line);
}

#[test]
fn a_message_is_counted_once_and_only_its_growth_after_that() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    write_part(&client, "first", 5);
    write_part(&client, "first", 5);
    sandbox.await_events("agent_message", 2);
    drop(daemon);
    write_part(&client, "first", 12);
    write_part(&client, "second", 1);
    let _daemon = sandbox.daemon();
    assert_eq!(
        increments(&sandbox, 3),
        json!([
            ["opus", [100, 5, 20, 3], null],
            ["opus", [0, 7, 0, 0], null],
            ["opus", [100, 1, 20, 3], null]
        ])
    );
}

#[test]
fn a_count_that_is_corrected_downwards_keeps_the_sum_equal_to_the_total() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    write_part(&client, "first", 50);
    write_part(&client, "first", 10);
    write_part(&client, "second", 45);
    assert_eq!(
        increments(&sandbox, 2),
        json!([["opus", [100, 50, 20, 3], null], ["opus", [100, 5, 20, 3], null]])
    );
}

#[test]
fn the_agents_own_totals_add_the_cost_and_the_requests_that_left_no_message() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    let totals = |opus_cost: f64| {
        let opus = json!({"inputTokens": 100, "outputTokens": 5, "cacheReadInputTokens": 20, "cacheCreationInputTokens": 3, "costUSD": opus_cost});
        let haiku = json!({"inputTokens": 9, "outputTokens": 2, "costUSD": 0.125});
        json!({"type": "cost-state", "sessionId": "s", "startTime": 1, "modelUsage": {"opus": opus, "haiku": haiku}})
    };
    write_part(&client, "first", 5);
    client.write(&totals(0.5));
    client.write(&totals(0.75));
    assert_eq!(
        increments(&sandbox, 4),
        json!([
            ["opus", [100, 5, 20, 3], null],
            ["opus", [0, 0, 0, 0], 0.5],
            ["haiku", [9, 2, 0, 0], 0.125],
            ["opus", [0, 0, 0, 0], 0.25]
        ])
    );
}
