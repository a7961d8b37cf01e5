//! Nothing is lost, whatever becomes of the back end, the exporter or the daemon.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use nix::sys::signal::Signal;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceResponse,
};
use prost::Message;

use super::back_end::{BackEnd, names, text};
use super::{Fixture, prompt, request, response, start, stop};
use crate::support::{assert_fails, assert_has, strings, until};

const TURN: [&str; 2] = ["execute_tool shell", "invoke_agent toy"];

#[test]
fn spans_outlast_an_outage_and_arrive_once() {
    let fixture = Fixture::new();
    fixture.back_end.set_down(true);
    let exporter = fixture.export(&[]);
    fixture.turn("before");
    until("a second try", || fixture.back_end.requests().len() >= 2);
    fixture.turn("during");
    fixture.back_end.set_down(false);

    let spans = fixture.back_end.await_spans(4);
    let sessions = spans.iter().map(|span| text(&span.attributes, "gen_ai.conversation.id"));
    let mut sent = Vec::from_iter(sessions.zip(names(&spans)));
    sent.sort_unstable();
    assert_eq!(sent, ["before", "during"].map(|it| TURN.map(|name| (it, name))).concat());
    until("the recovery to be reported", || exporter.stderr().contains("accepts spans again"));
    assert_has(&exporter.stderr(), &["cannot send to", &fixture.back_end.url]);
}

#[test]
fn without_following_it_gives_up_and_the_next_run_sends_all() {
    let fixture = Fixture::new();
    fixture.turn("s");
    fixture.back_end.set_down(true);
    assert_fails(&fixture.export_stored(), 1, &["cannot send to", "run this again"]);
    fixture.back_end.set_down(false);
    for _ in 0..2 {
        assert_eq!(fixture.export_stored().succeeded().stderr, "");
        assert_eq!(names(&fixture.back_end.spans()), TURN);
    }
}

#[test]
fn a_turn_that_is_open_when_the_exporter_is_killed_is_sent_whole() {
    let fixture = Fixture::new();
    let exporter = fixture.export(&[]);
    fixture.report("s", &[start(), prompt(), request("first"), request("c"), response("first")]);
    fixture.back_end.await_spans(1);
    let cursor = format!(r#""seq":{}"#, fixture.sandbox.events().last().unwrap()["seq"]);
    until("the cursor to move", || {
        fs::read_to_string(fixture.state_file()).unwrap().contains(&cursor)
    });
    exporter.signal(Signal::SIGKILL);
    exporter.wait();

    fixture.report("s", &[response("c"), stop()]);
    fixture.export_stored().succeeded();
    let spans = fixture.back_end.spans();
    assert_eq!(names(&spans), [TURN[0], TURN[0], TURN[1]]);
    assert!(spans[..2].iter().all(|call| call.parent_span_id == spans[2].span_id));
    assert!(spans[2].start_time_unix_nano <= spans[0].start_time_unix_nano);
    assert!(spans[1].start_time_unix_nano <= spans[0].end_time_unix_nano);
}

#[test]
fn it_reads_on_after_the_daemon_restarts() {
    let mut fixture = Fixture::new();
    let exporter = fixture.export(&[]);
    fixture.turn("before");
    fixture.back_end.await_spans(1);
    fixture.daemon.signal(Signal::SIGKILL);
    until("the daemon to be missed", || exporter.stderr().contains("lost the connection"));
    until("the daemon to be gone", || !fixture.daemon.is_running());
    fixture.daemon = fixture.sandbox.daemon();
    fixture.turn("after");
    let spans = fixture.back_end.await_spans(4);
    assert_eq!(names(&spans).iter().filter(|name| **name == TURN[1]).count(), 2);
}

#[test]
fn a_damaged_state_means_the_same_spans_again() {
    let fixture = Fixture::new();
    fixture.turn("s");
    fixture.export_stored().succeeded();
    let file = fixture.state_file();
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(file.parent().unwrap()), mode(&file)), (0o700, 0o600));

    fs::write(&file, "{\"cursor\":").unwrap();
    assert_has(&fixture.export_stored().succeeded().stderr, &["is damaged"]);
    let spans = fixture.back_end.spans();
    assert_eq!(spans[..2], spans[2..]);
}

#[test]
fn pruned_events_are_a_gap_only_for_an_export_that_had_begun() {
    let mut fixture = Fixture::new();
    fixture.export_stored().succeeded();
    fixture.turn("s");
    fixture.sandbox.write(".echo-copilot/config.toml", "[retention]\nmax_age = \"1s\"");
    until("everything to be pruned", || strings(&fixture.sandbox.events(), "type") == ["gap"]);
    assert_has(&fixture.export_stored().succeeded().stderr, &["have a gap", "pruned"]);
    assert_eq!(names(&fixture.back_end.spans()), ["echo.gap"]);

    fixture.back_end = BackEnd::start(None);
    assert_eq!(fixture.export_stored().succeeded().stderr, "");
    assert!(fixture.back_end.requests().is_empty());
}

#[test]
fn a_refusal_is_fatal_and_leaves_the_cursor() {
    let fixture = Fixture::new();
    let elsewhere = BackEnd::start(None);
    fixture.turn("s");
    let redirect = format!("307 Temporary Redirect\nlocation: {}", elsewhere.url);
    for (head, says) in [
        ("400 Bad Request", ["HTTP 400", "see its log"]),
        ("401 Unauthorized", ["HTTP 401", "check the key"]),
        (&redirect, ["HTTP 307", "not followed"]),
        ("200 OK\ncontent-type: text/html", ["a web page", "its address"]),
    ] {
        fixture.back_end.reply_once(head, b"");
        assert_fails(&fixture.export(&[]).wait(), 1, &says);
    }
    assert!(elsewhere.requests().is_empty());
    fixture.export_stored().succeeded();
    assert_eq!(names(&fixture.back_end.spans()), TURN);
}

#[test]
fn a_busy_back_end_is_given_the_time_that_it_asks_for() {
    let fixture = Fixture::new();
    fixture.turn("s");
    fixture.back_end.reply_once("429 Too Many Requests\nretry-after: 2", b"");
    fixture.back_end.reply_once("503 Service Unavailable", b"");
    fixture.export_stored().succeeded();
    let requests = fixture.back_end.requests();
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(2));
    assert_eq!(requests[0].message, requests[2].message);
    assert_eq!(names(&fixture.back_end.spans()), TURN);
}

#[test]
fn rejected_spans_are_reported_and_not_sent_again() {
    let fixture = Fixture::new();
    fixture.turn("s");
    let partial = ExportTracePartialSuccess { rejected_spans: 1, error_message: "too\nold".into() };
    let reply = ExportTraceServiceResponse { partial_success: Some(partial) };
    fixture.back_end.reply_once("200 OK", &reply.encode_to_vec());
    assert_has(&fixture.export_stored().succeeded().stderr, &["rejected 1 span", "too", "old"]);
    fixture.export_stored().succeeded();
    assert_eq!(fixture.back_end.requests().iter().flat_map(|it| it.spans()).count(), 2);
}

#[test]
fn each_endpoint_has_one_exporter_and_a_cursor_of_its_own() {
    let mut fixture = Fixture::new();
    fixture.turn("s");
    let _exporter = fixture.export(&[]);
    let first = fixture.back_end.await_spans(2);
    assert_fails(&fixture.export_stored(), 1, &["another exporter already sends to"]);
    fixture.back_end = BackEnd::start(None);
    fixture.export_stored().succeeded();
    assert_eq!(fixture.back_end.spans(), first);
}
