//! `echo-ctl emit`.

use serde_json::{Value, json};

use super::{confirmation, lines, message, prompt, with};
use crate::support::{Finished, Running, Sandbox, strings};

fn emit(sandbox: &Sandbox, input: &str) -> Finished {
    sandbox.spawn("echo-ctl", &["emit"]).finish(input.as_bytes())
}

/// Its input has ended, and its confirmation is the `nth` block.
fn asking(sandbox: &Sandbox, nth: usize) -> Running {
    let mut emit = sandbox.spawn("echo-ctl", &["emit"]);
    emit.feed(lines(&[confirmation(&nth.to_string())]).as_bytes());
    emit.close_stdin();
    sandbox.await_events("agent_blocked", nth);
    emit
}

/// The exit status, and `confirmed` in each answer.
fn answers(done: &Finished) -> (Option<i32>, Vec<Value>) {
    let replies = done.json_lines().into_iter();
    let answers = replies.filter(|reply| reply["type"] == "tool_confirmation_response");
    (done.code, answers.map(|answer| answer["data"]["confirmed"].clone()).collect())
}

#[test]
fn without_a_daemon_it_exits_3() {
    let done = emit(&Sandbox::new(), &lines(&[confirmation("c")]));
    assert_eq!(answers(&done), (Some(3), vec![]));
    assert!(done.stderr.contains("echo-ctl start"), "{done:?}");
}

#[test]
fn everything_is_committed_by_the_time_it_exits() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let delta = message("content_block_delta", json!({"delta_text": "No newline. "}));
    emit(&sandbox, &format!("{}{delta}", lines(&vec![prompt("Go"); 2000]))).succeeded();
    drop(daemon);
    let _daemon = sandbox.daemon();
    assert_eq!(sandbox.events_of("prompt_submitted").len(), 2000);
    assert_eq!(strings(&sandbox.events_of("message_delta"), "text"), ["No newline. "]);
}

#[test]
fn only_approval_exits_0() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let approved = asking(&sandbox, 1);
    sandbox.ctl(&["approve"]).succeeded();
    assert_eq!(answers(&approved.wait()), (Some(0), vec![true.into()]));

    let denied = asking(&sandbox, 2);
    sandbox.ctl(&["deny", "--message", "No\u{9b}2J"]).succeeded();
    let denied = denied.wait();
    assert_eq!(answers(&denied), (Some(1), vec![false.into()]));
    assert!(denied.stdout.contains(r"No\u009b2J"), "{denied:?}");

    let abandoned = asking(&sandbox, 3);
    drop(daemon);
    assert_eq!(answers(&abandoned.wait()), (Some(1), vec![false.into()]));
}

#[test]
fn a_confirmation_that_can_get_no_answer_is_a_no() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let nameless = message("tool_call_confirmation", json!({"call_id": "a"}));
    for input in [vec![nameless], vec![confirmation("b"), message("interrupt", json!({}))]] {
        assert_eq!(answers(&emit(&sandbox, &lines(&input))), (Some(1), vec![false.into()]));
    }
    let impatient = sandbox.spawn("echo-ctl", &["emit", "--timeout", "1s"]);
    let done = impatient.finish(lines(&[confirmation("c")]).as_bytes());
    assert_eq!(answers(&done), (Some(4), vec![false.into()]));
}

#[test]
fn a_confirmation_that_the_agent_settles_is_not_waited_for() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let response = message("tool_call_response", json!({"call_id": "c", "result": 1}));
    assert_eq!(answers(&emit(&sandbox, &lines(&[confirmation("c"), response]))), (Some(0), vec![]));
}

#[test]
fn the_response_to_another_call_settles_nothing_by_sharing_a_correlation_id() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let request = message("tool_call_request", json!({"call_id": "other", "name": "look"}));
    let response = message("tool_call_response", json!({"call_id": "other", "result": 1}));
    let input =
        [request, confirmation("c"), response].map(|m| with(m, json!({"correlation_id": "x"})));
    let emit = sandbox.spawn("echo-ctl", &["emit", "--timeout", "1s"]);
    assert_eq!(answers(&emit.finish(lines(&input).as_bytes())), (Some(4), vec![false.into()]));
}

#[test]
fn a_refused_line_fails_it_after_the_rest_is_stored() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let done = emit(&sandbox, &lines(&[json!({"echo": 1, "request": "status"}), prompt("Go")]));
    assert_eq!(done.code, Some(1));
    assert_eq!(done.json_lines()[0]["data"]["error_code"], "MISSING_REQUIRED_FIELD");
    assert_eq!(sandbox.events_of("prompt_submitted").len(), 1);
}

#[test]
fn it_carries_on_after_a_restart() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let mut emit = sandbox.spawn("echo-ctl", &["emit"]);
    emit.feed(lines(&[confirmation("c")]).as_bytes());
    sandbox.await_events("agent_blocked", 1);
    drop(daemon);
    crate::support::until("a refusal", || emit.stdout().contains(r#""confirmed":false"#));

    let _daemon = sandbox.daemon();
    let done = emit.finish(lines(&[with(prompt("Go"), json!({"ack_required": true}))]).as_bytes());
    assert!(strings(&done.json_lines(), "type").contains(&"ack"), "{done:?}");
    assert_eq!(sandbox.events_of("prompt_submitted").len(), 1);
}
