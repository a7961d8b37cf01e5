//! What is sent.

use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use prost::Message;
use serde_json::json;

use super::back_end::{names, text};
use super::{Fixture, prompt, request, response, start, stop};
use crate::protocol::Wire;
use crate::support::assert_has;

/// A turn whose call is approved through Echo, and fails.
fn turn_with_a_wait(fixture: &Fixture) {
    fixture.report("s", &[start(), prompt(), request("c")]);
    let call = json!({"callId": "c", "name": "shell", "args": {"command": "MARK-command"}});
    let details = json!({"type": "exec", "title": "MARK-title", "command": "MARK-command"});
    let data = json!({"request": call, "details": details});
    let mut asking = Wire::to(&fixture.sandbox);
    asking.send(&[json!({"type": "tool_call_confirmation", "session_id": "s", "data": data})]);
    fixture.sandbox.ctl(&["approve"]).succeeded();
    let failed = ("tool_call_response", json!({"call_id": "c", "error": "MARK-output"}));
    fixture.report("s", &[failed, ("error", json!({"message": "MARK-error"})), stop()]);
}

#[test]
fn a_turn_is_a_trace_with_its_call_and_its_wait_and_no_content() {
    let fixture = Fixture::new();
    let _exporter = fixture.export(&[]);
    turn_with_a_wait(&fixture);

    let spans = fixture.back_end.await_spans(3);
    assert_eq!(
        names(&spans),
        ["echo.wait permission_prompt", "execute_tool shell", "invoke_agent toy"]
    );
    for pair in spans.windows(2) {
        let (child, parent) = (&pair[0], &pair[1]);
        assert_eq!((&child.trace_id, &child.parent_span_id), (&parent.trace_id, &parent.span_id));
        assert!(parent.start_time_unix_nano <= child.start_time_unix_nano);
        assert!(child.start_time_unix_nano < child.end_time_unix_nano);
        assert!(child.end_time_unix_nano <= parent.end_time_unix_nano);
    }
    let [wait, call, turn] = &spans[..] else { unreachable!() };
    assert_eq!((turn.trace_id.len(), turn.span_id.len(), turn.parent_span_id.len()), (16, 8, 0));
    assert_eq!(text(&turn.attributes, "gen_ai.conversation.id"), "s");
    assert_eq!(text(&call.attributes, "gen_ai.tool.call.id"), "c");
    assert_eq!(call.status.as_ref().unwrap().code(), StatusCode::Error);
    assert_eq!(text(&wait.attributes, "echo.wait.decision"), "approve");
    assert_eq!(text(&wait.attributes, "echo.wait.via"), "cli");

    for request in fixture.back_end.requests() {
        assert_eq!(request.path, "/v1/traces");
        assert_eq!(request.headers["content-type"], "application/x-protobuf");
        assert!(!format!("{:?}", request.message).contains("MARK"), "{:#?}", request.message);
    }
}

#[test]
fn content_is_sent_if_the_flag_or_the_file_asks_for_it() {
    for (flags, config) in
        [(&["--no-follow", "--content"][..], ""), (&["--no-follow"], "content = true")]
    {
        let fixture = Fixture::new();
        fixture.sandbox.write(".echo-copilot/config.toml", format!("[export]\n{config}"));
        turn_with_a_wait(&fixture);
        fixture.export(flags).wait().succeeded();
        let sent = format!("{:?}", fixture.back_end.spans());
        for part in ["folder", "prompt", "command", "output", "error", "answer"] {
            assert_has(&sent, &[&format!("MARK-{part}")]);
        }
    }
}

#[test]
fn content_that_an_earlier_run_kept_is_not_sent_once_it_is_off() {
    let fixture = Fixture::new();
    fixture.report("s", &[start(), prompt(), request("c")]);
    fixture.export(&["--no-follow", "--content"]).wait().succeeded();
    fixture.report("s", &[response("c"), stop()]);
    fixture.export_stored().succeeded();
    let spans = fixture.back_end.spans();
    assert_eq!(spans.len(), 2);
    assert!(!format!("{spans:?}").contains("MARK"));
}

#[test]
fn a_gap_is_a_note_and_a_span() {
    let fixture = Fixture::new();
    fixture.report(
        "s",
        &[start(), ("status_update", json!({"status": "messages_dropped", "lost": 3}))],
    );
    assert_has(&fixture.export_stored().succeeded().stderr, &["have a gap", "went missing"]);
    assert_eq!(names(&fixture.back_end.spans()), ["echo.gap"]);
}

#[test]
fn a_backlog_goes_in_requests_of_bounded_size() {
    let fixture = Fixture::new();
    let long = json!("x ".repeat(10_000));
    for number in 0..700 {
        let id = number.to_string();
        let mut response = response(&id);
        if number >= 600 {
            response.1["result"] = long.clone();
        }
        fixture.report("s", &[request(&id), response]);
    }
    fixture.export(&["--no-follow", "--content"]).wait().succeeded();
    assert_eq!(fixture.back_end.spans().len(), 700);
    for request in fixture.back_end.requests() {
        assert!(request.spans().len() <= 512 && request.message.encoded_len() < 1 << 20);
    }
}
