//! The exporter as the daemon runs it.

use serde_json::json;

use super::Fixture;
use super::back_end::BackEnd;
use crate::support::{Running, assert_fails, assert_has, until};

const WELL: &str = r#""well""#;

fn supervise(fixture: &Fixture) -> Running {
    let mut exporter = fixture.sandbox.spawn("echo-ctl", &["export", "otlp", "--supervised"]);
    let config = json!({"otlp": fixture.back_end.url, "headers": {"x-key": "SECRET"}});
    assert!(exporter.feed(format!("{config}\n").as_bytes()));
    until("the first line", || exporter.stdout().contains('\n'));
    exporter
}

#[test]
fn it_prints_a_line_whenever_its_health_changes() {
    let mut fixture = Fixture::new();
    let other = BackEnd::start(None);
    fixture.sandbox.set_env("OTEL_EXPORTER_OTLP_ENDPOINT", &other.url);
    let exporter = supervise(&fixture);
    fixture.back_end.reply_once("503 Service Unavailable", b"");
    fixture.back_end.reply_once("503 Service Unavailable", b"");
    fixture.turn("s");
    fixture.back_end.await_spans(2);

    let done = exporter.finish(b"").succeeded();
    let [WELL, trouble, WELL] = Vec::from_iter(done.stdout.lines())[..] else { panic!("{done:?}") };
    assert_has(trouble, &["HTTP 503", "check the back end"]);
    assert_eq!(done.stderr, "");
    assert_eq!(fixture.back_end.requests()[0].headers["x-key"], "SECRET");
    assert!(other.requests().is_empty());
}

#[test]
fn it_exits_when_stdin_closes_even_in_a_pause() {
    let fixture = Fixture::new();
    let exporter = supervise(&fixture);
    fixture.back_end.reply_once("429 Too Many Requests\nretry-after: 300", b"");
    fixture.turn("s");
    until("the trouble", || exporter.stdout().contains("429"));
    exporter.finish(b"").succeeded();
}

#[test]
fn a_fatal_error_goes_to_stderr() {
    let fixture = Fixture::new();
    let exporter = supervise(&fixture);
    fixture.back_end.reply_once("403 Forbidden", b"");
    fixture.turn("s");
    let done = exporter.wait();
    assert_eq!((done.code, done.stdout.trim_end()), (Some(1), WELL));
    assert_has(&done.stderr, &["HTTP 403"]);

    let exporter = fixture.sandbox.spawn("echo-ctl", &["export", "otlp", "--supervised"]);
    let done = exporter.finish(b"{\"headers\":\"SECRET\"}\n");
    assert_fails(&done, 1, &["stdin"]);
    assert!(!done.stderr.contains("SECRET"));
}

#[test]
fn it_says_that_it_is_disabled_and_stays() {
    let mut fixture = Fixture::new();
    fixture.sandbox.set_env("OTEL_SDK_DISABLED", "true");
    let mut exporter = supervise(&fixture);
    fixture.turn("s");
    assert!(exporter.is_running());
    assert_has(&exporter.finish(b"").succeeded().stdout, &["OTEL_SDK_DISABLED"]);
}
