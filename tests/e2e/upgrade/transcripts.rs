//! A transcript that was half read, and the tokens that had been counted.

use super::*;
use crate::daemon::client::append;
use crate::support::strings;

impl Fixture {
    fn append(&self, session: &str, text: &str) {
        let path = self.sandbox.path(&format!(".claude/projects/-work-shop/{session}.jsonl"));
        append(&path, text.as_bytes());
    }

    fn finish_last_line(&self) {
        self.append("transcript", self.facts["rest_of_line"].as_str().unwrap());
    }

    /// Adds a line to a message. Each of the fixture's has its first words for an id.
    fn say_more(&self, message_id: &str, usage: Value) {
        let message = json!({"id": message_id, "content": "More", "usage": usage});
        let line = json!({"type": "assistant", "uuid": "more", "message": message});
        self.append("transcript", &format!("{line}\n"));
        self.await_new("transcript", "agent_message", 4);
    }
}

/// What this many of the fixture's messages cost.
fn cost(messages: u64) -> Value {
    json!({
        "input_tokens": 1000 * messages,
        "output_tokens": 100 * messages,
        "cache_read_tokens": 10 * messages,
        "cache_write_tokens": messages,
    })
}

#[test]
fn unread_lines_arrive_once_and_read_ones_are_not_read_again() {
    let fixture = Fixture::unpack();
    let _daemon = fixture.start();
    assert_holds(&fixture.session("transcript")["usage"], &cost(4));
    fixture.finish_last_line();
    fixture.await_new("transcript", "agent_message", 3);
    assert_eq!(
        strings(&fixture.sandbox.events_of("agent_message"), "text"),
        ["Read first", "Read second", "Unread first", "Unread second", "Unfinished"]
    );
    assert_holds(&fixture.session("transcript")["usage"], &cost(5));
    // Ids would hide a second reading of the other lines, but not of the damaged one.
    assert_eq!(fixture.status()["daemon"]["rejected"], 1);
}

#[test]
fn what_was_reported_before_is_known_when_another_source_repeats_it() {
    let fixture = Fixture::unpack();
    fixture.append("calls", "");
    let _daemon = fixture.start();
    fixture.hook("transcript", "PostToolUse", json!({"tool_name": "Read", "tool_input": {}}));
    assert_events(fixture.new_events("transcript", "tool_executed"), json!([]));

    let prompt = json!({"type": "user", "message": {"content": "Fix the basket"}});
    let call = json!({"type": "tool_use", "id": "late", "name": "Bash", "input": {"command": "told without an id"}});
    let reply = json!({"type": "assistant", "message": {"content": [call, {"type": "text", "text": "Last"}]}});
    fixture.append("calls", &format!("{prompt}\n{reply}\n"));
    fixture.await_new("calls", "agent_message", 1);
    assert_events(fixture.new_events("calls", "prompt_submitted"), json!([]));
    assert_events(fixture.new_events("calls", "tool_started"), json!([]));
}

#[test]
fn a_forks_copy_of_the_past_is_not_reported() {
    let fixture = Fixture::unpack();
    fixture.append("fork", "");
    let _daemon = fixture.start();
    let began = fixture.old_events().remove(0)["timestamp"].as_f64().unwrap();
    let before_the_fork = jiff::Timestamp::from_second(began as i64 + 2).unwrap();
    for (text, at) in [("Copied", before_the_fork), ("New", jiff::Timestamp::now())] {
        let line =
            json!({"type": "assistant", "timestamp": at.to_string(), "message": {"content": text}});
        fixture.append("fork", &format!("{line}\n"));
    }
    assert_events(fixture.await_new("fork", "agent_message", 1), json!([{"text": "New"}]));
}

#[test]
fn tokens_from_before_the_upgrade_are_not_put_down_to_the_next_message() {
    let fixture = Fixture::unpack();
    let _daemon = fixture.start();
    let increments = fixture.await_new("transcript", "usage", 3);
    assert_holds(&increments[0], &json!({"model": null, "turn_id": null}));
    assert_events(increments, json!([cost(2), cost(1), cost(1)]));
}

#[test]
fn a_message_that_spans_the_upgrade_is_counted_once() {
    let fixture = Fixture::unpack();
    let _daemon = fixture.start();
    fixture.finish_last_line();
    fixture.say_more("Read second", usage(100));
    assert_holds(&fixture.session("transcript")["usage"], &cost(5));
}

#[test]
fn a_message_that_spans_the_upgrade_can_still_raise_its_count() {
    let fixture = Fixture::unpack();
    let _daemon = fixture.start();
    fixture.finish_last_line();
    fixture.say_more("Read second", usage(150));
    assert_eq!(fixture.session("transcript")["usage"]["output_tokens"], 550);
}

fn usage(output_tokens: u64) -> Value {
    json!({
        "input_tokens": 1000,
        "output_tokens": output_tokens,
        "cache_read_input_tokens": 10,
        "cache_creation_input_tokens": 1,
    })
}
