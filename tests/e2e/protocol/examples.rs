//! The programs in `examples/`.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::{Wire, confirmation, message, table};
use crate::support::{Running, Sandbox, strings, until};

fn python_agent(sandbox: &Sandbox) -> Running {
    sandbox.spawn("python3", &[concat!(env!("CARGO_MANIFEST_DIR"), "/examples/agent.py")])
}

/// `cargo test --test e2e` does not build the examples.
fn narrator() -> String {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--offline", "--example", "narrator", "--message-format", "json"]);
    let built = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let mut reports = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Value>();
    let report = reports.find(|report| report.as_ref().unwrap()["target"]["name"] == "narrator");
    report.unwrap().unwrap()["executable"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs python3"]
fn the_python_agent_goes_on_or_stops_as_decided() {
    for (decision, code, outcome) in [("approve", 0, "ok"), ("deny", 1, "denied")] {
        let sandbox = Sandbox::new();
        sandbox.script("notifier", r#"cat >> "$HOME/alerts""#);
        let config = "[alerts]\nafter = '0s'\ndesktop = false\ncommand = ['notifier']";
        sandbox.write(".echo-copilot/config.toml", config);
        let _daemon = sandbox.daemon();
        let agent = python_agent(&sandbox);
        until("the block's alert", || {
            let alerts = fs::read_to_string(sandbox.path("alerts")).unwrap_or_default();
            alerts.lines().any(|alert| alert.contains("raise") && alert.contains("agent_blocked"))
        });
        let status = sandbox.ctl(&["status", "--json"]).succeeded().json_lines();
        assert_eq!(
            table(status[0]["sessions"].as_array().unwrap(), &["agent", "state", "summary"]),
            json!([["notes-agent", "blocked", "Wants to write published.txt"]])
        );
        assert!(sandbox.path("draft.txt").exists() && !sandbox.path("published.txt").exists());

        sandbox.ctl(&[decision]).succeeded();
        let done = agent.wait();
        assert_eq!((done.code, done.stderr.as_str()), (Some(code), ""));
        assert_eq!(sandbox.path("published.txt").exists(), decision == "approve");
        assert_eq!(
            strings(&sandbox.events_of("tool_executed"), "outcome"),
            ["ok", "failed", outcome]
        );
        assert_eq!(
            strings(&sandbox.events_of("agent_error"), "message"),
            ["There is no changelog"]
        );
        assert_eq!(
            sandbox.events_of("agent_message")[0]["text"],
            "I will draft the notes, then ask before publishing."
        );
    }
}

#[test]
#[ignore = "needs python3"]
fn the_python_agent_works_without_a_daemon_and_takes_that_for_a_no() {
    let sandbox = Sandbox::new();
    let done = python_agent(&sandbox).wait();
    assert_eq!(done.code, Some(1));
    assert!(done.stderr.starts_with("Echo did not get all"), "{done:?}");
    assert!(sandbox.path("draft.txt").exists() && !sandbox.path("published.txt").exists());
}

#[test]
fn the_narrator_merges_runs_and_puts_blocks_first() {
    let sandbox = Sandbox::new();
    let narrator = narrator();
    let _daemon = sandbox.daemon();
    let call = |(id, path)| {
        let data = json!({"call_id": id, "name": "edit_file", "args": {"path": path}, "result": 1});
        message("tool_call_response", data)
    };
    let mut wire = Wire::to(&sandbox);
    wire.send(&[message("session_start", json!({"cwd": "/src/api"}))]);
    wire.send(&[(1, "a/x.rs"), (2, "b/x.rs"), (3, "a/x.rs"), (4, "y.rs")].map(call));
    wire.send(&[confirmation("c")]);
    let narrated = sandbox.spawn(&narrator, &["--replay"]).wait().succeeded();
    assert_eq!(narrated.stdout, "api: Wants to run: make clean\napi: Edited 3 files\n");

    let live = sandbox.spawn(&narrator, &["tr", "a-z", "A-Z"]);
    until("the narrator to listen", || live.stderr().contains("listening"));
    wire.send(&[call((5, "z.rs"))]);
    until("the narrator to speak", || live.stdout() == "API: EDITED Z.RS\n");
}
