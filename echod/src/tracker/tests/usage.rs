//! Token counts.

use serde_json::{Value, json};

use super::World;

fn reply(id: &str, tokens: u64) -> Value {
    json!({"type": "assistant", "message": {"id": id, "usage": {"output_tokens": tokens}}})
}

fn subagents_reply(id: &str, tokens: u64) -> Value {
    let mut line = reply(id, tokens);
    line["isSidechain"] = true.into();
    line["agentId"] = id.into();
    line
}

fn totals(counted_since: u64, tokens: u64) -> Value {
    let models = json!({"large": {"outputTokens": tokens - 1}, "small": {"outputTokens": 1}});
    json!({"type": "cost-state", "startTime": counted_since, "modelUsage": models})
}

fn counted(world: &World) -> u64 {
    world.sessions["s"].status(&Default::default()).usage.output_tokens
}

#[test]
fn each_messages_last_figure_counts_however_many_are_being_revised() {
    let mut world = World::new();
    for tokens in [9, 9, 159] {
        (0..300).for_each(|agent| world.line(subagents_reply(&agent.to_string(), tokens)));
    }
    assert_eq!(counted(&world), 300 * 159);
}

#[test]
fn an_advisors_tokens_are_added_to_the_messages_own() {
    let mut world = World::new();
    let mut line = reply("a", 100);
    line["message"]["usage"]["iterations"] = json!([
        {"type": "message", "output_tokens": 100},
        {"type": "advisor_message", "output_tokens": 3000},
    ]);
    world.line(line);
    assert_eq!(counted(&world), 3100);
}

#[test]
fn the_clients_totals_add_what_left_no_message() {
    let mut world = World::new();
    let mut late = subagents_reply("late", 20);
    late["timestamp"] = "1970-01-01T00:00:01Z".into();
    for (line, expected) in [
        (reply("a", 10), 10),
        (totals(1, 50), 50),
        (totals(1, 50), 50),
        (late, 50),
        (reply("resumed", 10), 60),
        (totals(1, 65), 65),
        (reply("resumed, and counting anew", 10), 75),
        (totals(2, 12), 77),
    ] {
        world.line(line);
        assert_eq!(counted(&world), expected);
    }
}

#[test]
fn a_fork_does_not_count_what_its_parent_spent() {
    let mut world = World::new();
    world.send("SessionStart", json!({"source": "fork"}));
    for (line, expected) in [(reply("a", 10), 10), (totals(1, 510), 10), (totals(1, 515), 15)] {
        world.line(line);
        assert_eq!(counted(&world), expected);
    }
}
