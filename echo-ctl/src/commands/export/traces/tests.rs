use serde_json::json;

use super::*;

const START: f64 = 1_800_000_000.0;

/// Feeds events of the session `s` and its turn `t1`, unless they say otherwise.
#[derive(Default)]
struct Stream {
    traces: Traces,
    seq: u64,
    content: bool,
    ended: Vec<Span>,
}

fn time(seconds: f64) -> Time {
    Time::from_unix(START + seconds)
}

impl Stream {
    fn at(&mut self, seconds: f64, kind: &str, fields: serde_json::Value) -> &mut Self {
        self.seq += 1;
        let mut event = json!({
            "seq": self.seq, "type": kind, "timestamp": START + seconds, "session_id": "s",
            "turn_id": "t1", "agent": "toy", "source": "hook", "summary": "",
        });
        event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let event = serde_json::from_value(event).unwrap();
        self.ended.extend(self.traces.apply("journal", &event, self.content, time(seconds)));
        self
    }

    fn prompt(&mut self, seconds: f64) -> &mut Self {
        self.at(seconds, "prompt_submitted", json!({"text": "Hello"}))
    }

    fn stop(&mut self, seconds: f64) -> &mut Self {
        self.at(seconds, "agent_stopped", json!({"stop_reason": "end_turn"}))
    }

    fn restart(&mut self) -> &mut Self {
        self.traces = serde_json::from_slice(&serde_json::to_vec(&self.traces).unwrap()).unwrap();
        self
    }

    fn release(&mut self, seconds: f64) -> &mut Self {
        self.ended.extend(self.traces.release(time(seconds)));
        self
    }

    fn finish(&mut self) -> &mut Self {
        self.ended.extend(self.traces.release_all());
        self
    }

    /// Each ended span with its times, and the name of its parent.
    fn outline(&self) -> Vec<String> {
        let line = |span: &Span| {
            let (start, end) = (span.start.unix() - START, span.end.unix() - START);
            let parent = span.place.parent.map(|id| {
                let is_parent = |it: &&Span| it.id == id && it.place.trace == span.place.trace;
                format!(" in {}", self.ended.iter().find(is_parent).map_or("?", |it| &it.name))
            });
            format!("{} {start}-{end}{}", span.name, parent.unwrap_or_default())
        };
        self.ended.iter().map(line).collect()
    }

    fn attribute(&self, index: usize, key: &str) -> serde_json::Value {
        json!(self.ended[index].attributes.get(key))
    }
}

fn call(id: &str) -> serde_json::Value {
    json!({"call_id": id, "tool_name": "shell", "outcome": "ok"})
}

fn block(call_id: &str, tool: &str) -> serde_json::Value {
    json!({"block_id": "b", "block_reason": "permission_prompt", "call_id": call_id, "tool_name": tool})
}

#[test]
fn a_turn_holds_its_call_and_the_call_its_wait() {
    let decided = json!({
        "block_id": "b", "block_reason": "permission_prompt", "resolved_by": "echo",
        "decision": "approve", "via": "top",
    });
    let mut stream = Stream::default();
    stream.prompt(0.0).at(1.0, "tool_started", call("c")).at(
        2.0,
        "agent_blocked",
        block("c", "shell"),
    );
    stream.restart().at(9.0, "agent_unblocked", decided).at(10.0, "tool_executed", call("c"));
    assert_eq!(
        stream.stop(11.0).finish().outline(),
        [
            "echo.wait permission_prompt 2-9 in execute_tool shell",
            "execute_tool shell 1-10 in invoke_agent toy",
            "invoke_agent toy 0-11",
        ]
    );
    let wait = ["resolved_by", "decision", "via"]
        .map(|it| stream.attribute(0, &format!("echo.wait.{it}")));
    assert_eq!(wait, ["echo", "approve", "top"]);
}

#[test]
fn a_turn_is_held_for_its_tokens_which_include_the_cached_ones() {
    let usage = json!({
        "model": "m", "input_tokens": 1, "cache_read_tokens": 20, "cache_write_tokens": 300,
        "output_tokens": 4, "cost_usd": 0.5,
    });
    let mut stream = Stream::default();
    stream.prompt(0.0).at(1.0, "usage", usage.clone()).restart().stop(5.0).at(5.5, "usage", usage);
    assert_eq!(stream.traces.until_release(time(6.5)), Some(Duration::from_secs(1)));
    assert_eq!(stream.release(7.0).outline(), [""; 0]);
    assert_eq!(stream.release(7.5).outline(), ["invoke_agent toy 0-5"]);
    assert_eq!(stream.attribute(0, "gen_ai.usage.input_tokens"), 642);
    assert_eq!(stream.attribute(0, "gen_ai.usage.cache_read.input_tokens"), 40);
    assert_eq!(stream.attribute(0, "gen_ai.usage.output_tokens"), 8);
    assert_eq!(stream.attribute(0, "echo.cost_usd"), 1.0);
    assert_eq!(stream.traces.until_release(time(8.0)), None);
}

#[test]
fn a_turn_with_no_prompt_has_the_tokens_that_come_first() {
    let mut stream = Stream::default();
    stream.at(0.0, "usage", json!({"output_tokens": 7})).stop(1.0).finish();
    assert_eq!(stream.outline(), ["invoke_agent toy 0-1"]);
    assert_eq!(stream.attribute(0, "gen_ai.usage.output_tokens"), 7);
}

#[test]
fn a_turn_that_goes_on_after_its_stop_is_one_span() {
    let mut stream = Stream::default();
    stream.prompt(0.0).stop(1.0).at(2.0, "tool_started", call("c")).release(30.0);
    stream.at(40.0, "tool_executed", call("c")).stop(41.0).stop(42.0).finish();
    assert_eq!(
        stream.outline(),
        ["execute_tool shell 2-40 in invoke_agent toy", "invoke_agent toy 0-42"]
    );
}

#[test]
fn what_comes_after_the_hold_joins_the_trace_and_the_turn_is_not_sent_again() {
    let mut stream = Stream::default();
    stream.prompt(0.0).stop(1.0).at(9.0, "tool_executed", call("c")).restart();
    stream.at(10.0, "usage", json!({"output_tokens": 7})).stop(11.0);
    stream.at(12.0, "usage", json!({"turn_id": null, "cost_usd": 2.5}));
    assert_eq!(
        stream.finish().outline(),
        [
            "invoke_agent toy 0-1",
            "execute_tool shell 9-9 in invoke_agent toy",
            "echo.usage 10-10 in invoke_agent toy",
            "echo.usage 12-12",
        ]
    );
}

#[test]
fn a_subagent_and_its_calls_stay_in_the_trace_that_they_outlast() {
    let later = json!({"turn_id": "t2", "agent_id": "a", "call_id": "c", "tool_name": "shell"});
    let mut stream = Stream::default();
    stream.prompt(0.0).at(1.0, "subagent_start", json!({"agent_id": "a", "agent_type": "scout"}));
    stream.stop(2.0).at(10.0, "prompt_submitted", json!({"turn_id": "t2"}));
    stream.at(11.0, "tool_started", later.clone()).at(12.0, "tool_executed", later.clone());
    stream.at(13.0, "subagent_stop", later);
    stream.at(13.5, "usage", json!({"turn_id": "t2", "agent_id": "a", "output_tokens": 7}));
    assert_eq!(
        stream.finish().outline(),
        [
            "invoke_agent toy 0-2",
            "execute_tool shell 11-12 in invoke_agent scout",
            "invoke_agent scout 1-13 in invoke_agent toy",
        ]
    );
    assert_eq!(stream.attribute(2, "gen_ai.usage.output_tokens"), 7);
}

#[test]
fn calls_are_paired_without_ids_and_timed_without_a_start() {
    let read = |target: &str| json!({"tool_name": "read", "target": target});
    let mut stream = Stream::default();
    stream.at(1.0, "tool_started", read("a")).at(2.0, "tool_started", read("b"));
    stream.at(3.0, "tool_executed", read("b"));
    stream.at(4.0, "tool_executed", json!({"tool_name": "read", "target": "a", "call_id": "late"}));
    stream.at(
        9.0,
        "tool_executed",
        json!({"tool_name": "read", "duration_ms": 2000, "outcome": "failed"}),
    );
    assert_eq!(
        stream.outline(),
        ["execute_tool read 2-3 in ?", "execute_tool read 1-4 in ?", "execute_tool read 7-9 in ?"]
    );
    assert_ne!(stream.ended[0].id, stream.ended[1].id);
    let errors = Vec::from_iter(stream.ended.iter().map(|span| span.error.as_deref()));
    assert_eq!(errors, [None, None, Some("tool_error")]);
}

#[test]
fn an_update_replaces_the_guess_and_keeps_its_start() {
    let mut stream = Stream::default();
    stream.at(0.0, "tool_started", call("guessed"));
    stream.at(0.0, "tool_started", json!({"call_id": "real", "tool_name": "edit"}));
    stream.at(1.0, "agent_blocked", block("guessed", "shell"));
    stream.at(2.0, "block_updated", block("real", "edit"));
    stream.at(
        3.0,
        "agent_unblocked",
        json!({"block_id": "b", "block_reason": "permission_prompt"}),
    );
    stream.at(4.0, "tool_executed", json!({"call_id": "real"}));
    assert_eq!(stream.outline()[0], "echo.wait permission_prompt 1-3 in execute_tool edit");
    assert_eq!(stream.attribute(0, "echo.wait.tool"), "edit");
}

#[test]
fn waiting_for_the_next_prompt_is_no_wait() {
    let idle = json!({"block_id": "b", "block_reason": "idle_prompt"});
    let mut stream = Stream::default();
    stream.at(0.0, "agent_blocked", idle.clone()).at(5.0, "agent_unblocked", idle);
    assert!(stream.ended.is_empty() && stream.traces.open.is_empty());
}

#[test]
fn a_session_that_dies_ends_its_spans_as_errors() {
    let mut stream = Stream::default();
    stream.prompt(0.0).at(1.0, "tool_started", call("c"));
    stream.at(5.0, "session_end", json!({"turn_id": null, "stop_reason": "error"})).release(7.0);
    assert_eq!(
        stream.outline(),
        ["invoke_agent toy 0-5", "execute_tool shell 1-5 in invoke_agent toy"]
    );
    assert!(stream.ended.iter().all(|span| span.error.as_deref() == Some("process_exited")));
}

#[test]
fn a_failed_turn_has_the_code_of_its_error() {
    let mut stream = Stream::default();
    stream.at(0.0, "agent_error", json!({"error_code": "rate_limit"}));
    stream.at(1.0, "agent_stopped", json!({"stop_reason": "error"})).finish();
    assert_eq!(stream.ended[0].error.as_deref(), Some("rate_limit"));
}

#[test]
fn a_turn_with_no_stop_ends_at_the_next_prompt_or_after_a_week() {
    let mut stream = Stream::default();
    stream.prompt(0.0).at(3.0, "agent_message", json!({"text": "Done"}));
    stream.at(60.0, "prompt_submitted", json!({"turn_id": "t2"})).release(86_400.0);
    assert_eq!(stream.outline(), ["invoke_agent toy 0-3"]);
    assert_eq!(stream.attribute(0, UNFINISHED), true);
    assert_eq!(stream.release(8.0 * 86_400.0).outline()[1], "invoke_agent toy 60-60");
}

#[test]
fn equal_sessions_on_two_hosts_do_not_mix() {
    let mut stream = Stream::default();
    stream.prompt(0.0).at(1.0, "prompt_submitted", json!({"host": "build"})).stop(2.0);
    stream.at(3.0, "agent_stopped", json!({"host": "build"})).finish();
    assert_eq!(stream.outline(), ["invoke_agent toy 0-2", "invoke_agent toy 1-3"]);
    assert_ne!(stream.ended[0].place.trace, stream.ended[1].place.trace);
    assert_eq!(stream.ended[1].host.as_deref(), Some("build"));
}

#[test]
fn another_journal_ends_what_was_open_and_has_other_ids() {
    let mut stream = Stream::default();
    stream.prompt(0.0);
    let mut event = Event::default();
    (event.kind, event.session_id) = (echo_proto::EventType::AgentStopped, Some("s".into()));
    event.turn_id = Some("t1".into());
    let old = stream.traces.apply("another", &event, false, time(1.0));
    assert_ne!(old[0].place.trace, stream.finish().ended[0].place.trace);
}

#[test]
fn wild_times_become_the_present() {
    let mut stream = Stream::default();
    stream.at(1.0, "prompt_submitted", json!({"timestamp": -5.0}));
    stream.at(2.0, "tool_executed", json!({"duration_ms": u64::MAX}));
    stream.at(3.0, "agent_stopped", json!({"timestamp": 1e300}));
    // The clock is then set back by an hour.
    stream.release(-3600.0);
    assert_eq!(stream.outline(), ["execute_tool 2-2 in invoke_agent toy", "invoke_agent toy 1-3"]);
}

#[test]
fn sessions_that_never_end_take_bounded_room_and_lose_no_span() {
    let mut stream = Stream::default();
    for number in 0..2 * MAX_OPEN {
        stream.at(number as f64, "prompt_submitted", json!({"session_id": number.to_string()}));
    }
    assert_eq!((stream.traces.open.len(), stream.ended.len()), (MAX_OPEN, MAX_OPEN));
    assert_eq!(stream.traces.sent_turns.len(), REMEMBERED_TURNS);
    assert_eq!(stream.attribute(0, "gen_ai.conversation.id"), "0");
}

#[test]
fn every_text_is_content_and_is_kept_only_if_asked_for() {
    let texts = json!({
        "summary": "MARK", "cwd": "MARK", "text": "MARK", "message": "MARK", "detail": "MARK",
        "target": "MARK", "tool_input": "MARK", "tool_output": "MARK", "options": ["MARK"],
        "answers": ["MARK"], "granted": ["MARK"], "questions": [{"text": "MARK"}], "reason": "MARK",
        "block_id": "b", "outcome": "failed", "stop_reason": "error",
    });
    let kinds = "prompt_submitted tool_started agent_blocked block_updated agent_unblocked \
        tool_executed agent_message agent_error subagent_start subagent_stop usage gap \
        agent_stopped session_end";
    for content in [false, true] {
        let mut stream = Stream { content, ..Stream::default() };
        for kind in kinds.split(' ') {
            let mut fields = texts.clone();
            fields["agent_id"] = json!(kind.starts_with("subagent").then_some("a"));
            stream.at(0.0, kind, fields);
        }
        assert_eq!(format!("{:?}", stream.traces).contains("MARK"), content);
        assert_eq!(stream.finish().ended.len(), 5, "a turn, a call, a wait, a subagent and a gap");
        stream.ended.iter_mut().for_each(|span| span.content.clear());
        assert!(!format!("{:?}", stream.ended).contains("MARK"));
    }
}

#[test]
fn a_long_prompt_is_cut_and_its_json_stays_whole() {
    let mut stream = Stream { content: true, ..Stream::default() };
    stream.at(0.0, "prompt_submitted", json!({"text": "€".repeat(100_000)})).stop(1.0).finish();
    let input = &stream.ended[0].content["gen_ai.input.messages"];
    let messages: serde_json::Value = serde_json::from_str(input).unwrap();
    assert!(input.len() < 17 << 10);
    assert!(messages[0]["parts"][0]["content"].as_str().unwrap().ends_with("€…"));
}
