//! `echo_proto::agent`, against the real daemon.

use std::thread;
use std::time::Duration;

use echo_proto::agent::{Answer, Emitter, Prompt, Session, Severity, State};
use nix::sys::signal::Signal;
use serde_json::json;

use super::table;
use crate::support::{DEADLINE, Sandbox, strings};

fn emitter(sandbox: &Sandbox) -> Emitter {
    Emitter::new(sandbox.echo_home(), Session::new("mason").id("s").model("m1").parent("p"))
}

fn ask(echo: &Emitter, timeout: Duration) -> Answer {
    let call = echo.tool_call("shell", json!({"command": "make"}));
    echo.confirm(&call, Prompt::command("Build?", "make").timeout(timeout))
}

#[test]
fn a_whole_session_arrives_even_if_the_daemon_starts_late() {
    let sandbox = Sandbox::new();
    let echo = emitter(&sandbox);
    echo.user_input("Build");
    assert_eq!(ask(&echo, Duration::MAX), Answer::Unanswered);
    assert!(!echo.flush(DEADLINE));
    echo.state(State::Interrupted);
    echo.message().text("On ").text("it.");
    let _daemon = sandbox.daemon();
    echo.tool_result(echo.tool_call("read_file", json!({"path": "a.rs"})), json!("fn a"));
    echo.tool_error(echo.tool_call("shell", json!({"command": "rm a"})), "PERMISSION_DENIED", "No");
    echo.error("SLOW", "The model is slow", Severity::Warning, true);
    echo.state(State::Completed);
    assert!(echo.flush(DEADLINE));
    drop(echo);

    let mut events = sandbox.events();
    let start = table(&events[..1], &["agent", "model", "parent_session_id"]);
    assert_eq!(start, json!([["mason", "m1", "p"]]));
    events.retain(|event| event["type"] != "message_delta");
    assert_eq!(
        strings(&events, "summary"),
        [
            "Session started",
            "Prompt: Build",
            "Running make",
            "Did not finish running make",
            "Was interrupted",
            "On it.",
            "Reading a.rs",
            "Read a.rs",
            "Running rm a",
            "Was not allowed to run rm a",
            "Warning: The model is slow",
            "Finished",
        ]
    );
}

#[test]
fn confirm_returns_the_decision() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let echo = emitter(&sandbox);
    // The daemon takes no decision from an agent's descendants, so these are orphaned first.
    let decide = |nth, command: &str| {
        thread::scope(|scope| {
            let answer = scope.spawn(|| ask(&echo, DEADLINE));
            sandbox.await_events("agent_blocked", nth);
            assert_eq!(sandbox.ctl(&["approve"]).code, Some(1));
            let script = format!("(while kill -0 $$; do sleep 0.01; done; echo-ctl {command}) &");
            sandbox.spawn("sh", &["-c", &script]).finish(b"").succeeded();
            answer.join().unwrap()
        })
    };
    assert_eq!(decide(1, "approve"), Answer::Approved);
    assert_eq!(decide(2, "deny --message Later"), Answer::Denied("Later".into()));
}

#[test]
fn a_question_that_times_out_is_withdrawn() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let echo = emitter(&sandbox);
    assert!(echo.flush(DEADLINE));
    assert_eq!(ask(&echo, Duration::from_secs(1)), Answer::Unanswered);
    assert_eq!(sandbox.await_events("agent_unblocked", 1)[0]["resolved_by"], "agent");
}

#[test]
fn a_frozen_then_restarted_daemon_stalls_nobody_and_gets_everything_once() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let echo = emitter(&sandbox);
    let texts: Vec<_> = (0..3000).map(|number| number.to_string()).collect();
    texts[..1500].iter().for_each(|text| echo.user_input(text));
    sandbox.await_events("prompt_submitted", 1);
    daemon.signal(Signal::SIGSTOP);
    texts[1500..].iter().for_each(|text| echo.user_input(text));
    assert_eq!(ask(&echo, Duration::MAX), Answer::Unanswered);
    drop(daemon);

    let _daemon = sandbox.daemon();
    assert!(echo.flush(DEADLINE));
    assert_eq!(strings(&sandbox.events_of("prompt_submitted"), "text"), texts);
    assert_eq!((echo.dropped(), sandbox.events_of("agent_blocked").len()), (0, 0));
}

#[test]
fn what_overflows_the_queue_is_counted_and_becomes_a_gap() {
    let sandbox = Sandbox::new();
    let echo = emitter(&sandbox);
    let mebibyte = "a b ".repeat(1 << 18);
    (0..67).for_each(|_| echo.user_input(&mebibyte));
    assert_eq!(echo.dropped(), 3);

    let _daemon = sandbox.daemon();
    assert!(echo.flush(DEADLINE));
    assert_eq!(table(&sandbox.events_of("gap"), &["lost"]), json!([[3]]));
    assert_eq!(echo.end("completed"), 3);
}
