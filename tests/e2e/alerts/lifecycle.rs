//! What is raised and when, as the user's command sees it.

use std::io::Write;
use std::os::unix::net::UnixStream;

use nix::sys::signal::Signal;
use serde_json::json;

use super::{failure, history, payload, recorded, recorded_until, request, sandbox};
use crate::support::strings;

#[test]
fn a_block_is_raised_reminded_and_cleared() {
    let sandbox = sandbox(r#"remind = "1s""#);
    let _daemon = sandbox.daemon();
    sandbox.hook(&request("api", "npm publish"));
    let inputs = recorded(&sandbox, 2);
    assert_eq!(strings(&inputs[..2], "action"), ["raise", "remind"]);
    assert_eq!(strings(&inputs[..2], "title"), ["api is waiting", "api is still waiting"]);
    assert_eq!(inputs[0]["body"], "Wants to run: npm publish");
    assert_eq!(inputs[0]["event"], sandbox.events_of("agent_blocked")[0]);
    let waited = regex::Regex::new(r"^Waiting for \d+ seconds?\. Wants to run: npm publish$");
    assert!(waited.unwrap().is_match(strings(&inputs, "body")[1]), "{}", inputs[1]);

    sandbox.hook(&payload("api", "Stop"));
    let inputs = recorded_until(&sandbox, |inputs| strings(inputs, "action").contains(&"clear"));
    let clear = inputs.last().unwrap();
    assert_eq!(clear["event"], sandbox.events_of("agent_unblocked")[0]);
    assert_eq!(clear["id"], inputs[0]["id"]);
}

#[test]
fn a_kill_neither_repeats_an_alert_nor_forgets_its_clear() {
    let sandbox = sandbox("");
    let has =
        |part: &str| recorded_until(&sandbox, |inputs| history(inputs).contains(&part.into()));
    for project in ["api", "web"] {
        let daemon = sandbox.daemon();
        sandbox.hook(&request(project, "make"));
        has(&format!("raise {project}"));
        // A delivery that the kill cuts into is repeated. This one shows that the last is over.
        sandbox.hook(&failure(&format!("after-{project}")));
        has(&format!("raise after-{project}"));
        daemon.signal(Signal::SIGKILL);
        daemon.wait();
    }

    sandbox.hook(&payload("api", "Stop"));
    let _daemon = sandbox.daemon();
    let mut inputs = has("clear api");
    inputs.retain(|input| input["event"]["type"] != "agent_error");
    assert_eq!(history(&inputs), ["raise api", "raise web", "clear api"]);
    assert_eq!(inputs[2]["event"], sandbox.events_of("agent_unblocked")[0]);
}

#[test]
fn a_backlog_raises_only_what_is_still_open() {
    let sandbox = sandbox("");
    sandbox.hook(&request("answered", "make"));
    sandbox.hook(&payload("answered", "Stop"));
    sandbox.hook(&failure("long-ago"));
    sandbox.hook(&request("open", "make"));
    let _daemon = sandbox.daemon();
    recorded(&sandbox, 1);
    sandbox.hook(&failure("just-now"));
    let inputs = recorded(&sandbox, 2);
    assert_eq!(history(&inputs), ["raise open", "raise just-now"]);
    assert_eq!(inputs[1]["event"]["type"], "agent_error");
}

#[test]
fn a_burst_is_one_raise_and_one_clear() {
    let sandbox = sandbox("");
    let projects = ["a", "b", "c", "d", "e"];
    // From the spool they arrive at once, however busy the machine is.
    projects.iter().for_each(|project| sandbox.hook(&request(project, "make")));
    let _daemon = sandbox.daemon();
    let raise = &recorded(&sandbox, 1)[0];
    assert_eq!(raise["title"], "5 requests are waiting");
    assert_eq!(strings(raise["others"].as_array().unwrap(), "project"), projects[1..]);

    projects.iter().for_each(|project| sandbox.hook(&payload(project, "Stop")));
    let inputs = recorded(&sandbox, 2);
    assert_eq!(history(&inputs), ["raise a", "clear a"]);
    assert_eq!(inputs[1]["event"]["block_id"], raise["event"]["block_id"]);
}

#[test]
fn a_long_turn_of_a_protocol_agent_is_reported_whatever_its_clock_says() {
    let sandbox = sandbox("");
    let _daemon = sandbox.daemon();
    let mut agent = UnixStream::connect(sandbox.echo_home().socket()).unwrap();
    for (kind, timestamp, data) in [
        ("user_input", "2020-01-01T10:00:00Z", json!({"content": "Port it"})),
        ("session_state", "2020-01-01T10:10:00Z", json!({"status": "completed"})),
    ] {
        let line = json!({"type": kind, "session_id": "s", "timestamp": timestamp, "data": data});
        writeln!(agent, "{line}").unwrap();
    }
    assert_eq!(recorded(&sandbox, 1)[0]["event"]["type"], "agent_stopped");
}
