//! `alerts.json`, and the journal's notes that held the same in earlier releases.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{history_through, history_through_an_error, payload, request, sandbox, text_of};
use crate::support::{Sandbox, eventually};

const FILE: &str = ".echo-copilot/alerts.json";

/// The stored state, once it has this many alerts for blocks and nothing left to deliver.
#[track_caller]
fn settled_state(sandbox: &Sandbox, raised: usize) -> Value {
    eventually("the state to be stored", || {
        let state: Value = serde_json::from_str(&text_of(sandbox, FILE)).ok()?;
        let progress = &state["progress"];
        let is_idle = progress["unsent"] == json!([]) && progress["news"]["pending"] == json!({});
        (is_idle && state["raised"].as_array()?.len() == raised).then_some(state)
    })
}

/// Runs a daemon until it has raised a block in each project, and returns the state that it left.
fn raise_blocks(sandbox: &Sandbox, projects: &[&str]) -> Value {
    let _daemon = sandbox.daemon();
    for project in projects {
        sandbox.hook(&request(project, "make"));
        history_through(sandbox, &format!("raise {project}"));
    }
    settled_state(sandbox, projects.len())
}

/// Leaves the folder as the first release would have.
fn replace_file_with_notes(sandbox: &Sandbox, notes: &[(&str, &Value)]) {
    fs::remove_file(sandbox.path(FILE)).unwrap();
    let journal = rusqlite::Connection::open(sandbox.path(".echo-copilot/journal.db")).unwrap();
    for (name, value) in notes {
        journal.execute("INSERT INTO notes VALUES (?, ?)", (name, value.to_string())).unwrap();
    }
}

#[test]
fn an_upgrade_neither_repeats_an_alert_nor_forgets_its_clear() {
    let sandbox = sandbox("");
    let state = raise_blocks(&sandbox, &["api", "web"]);
    replace_file_with_notes(&sandbox, &[("alerts", &state["raised"])]);

    sandbox.hook(&payload("api", "Stop"));
    let _daemon = sandbox.daemon();
    history_through(&sandbox, "clear api");
    assert_eq!(
        history_through_an_error(&sandbox, "later"),
        ["raise api", "raise web", "clear api", "raise later"]
    );
    assert_eq!(settled_state(&sandbox, 1)["raised"][0], state["raised"][1]);
    assert_eq!(fs::metadata(sandbox.path(FILE)).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn what_the_first_release_stored_is_used_once_even_if_the_file_is_lost() {
    let sandbox = sandbox("");
    let state = raise_blocks(&sandbox, &["api"]);
    replace_file_with_notes(&sandbox, &[("alerts", &state["raised"])]);

    sandbox.hook(&payload("api", "Stop"));
    let daemon = sandbox.daemon();
    history_through(&sandbox, "clear api");
    settled_state(&sandbox, 0);
    drop(daemon);
    fs::remove_file(sandbox.path(FILE)).unwrap();

    let _daemon = sandbox.daemon();
    let history = history_through_an_error(&sandbox, "later");
    assert_eq!(history, ["raise api", "clear api", "raise later"]);
}

#[test]
fn a_damaged_file_costs_one_repeated_alert() {
    let sandbox = sandbox("");
    let state = raise_blocks(&sandbox, &["api"]).to_string();
    sandbox.write(FILE, &state[..state.len() / 2]);

    let _daemon = sandbox.daemon();
    settled_state(&sandbox, 1);
    sandbox.hook(&payload("api", "Stop"));
    assert_eq!(history_through(&sandbox, "clear api"), ["raise api", "raise api", "clear api"]);
}

#[test]
fn another_journals_file_counts_as_absent() {
    let elsewhere = sandbox("");
    let theirs = raise_blocks(&elsewhere, &["web"]);
    let sandbox = sandbox("");
    sandbox.write(FILE, theirs.to_string());

    // This block gets the same `seq` as theirs, and so would seem to have its alert already.
    sandbox.hook(&request("api", "make"));
    let _daemon = sandbox.daemon();
    assert_eq!(history_through(&sandbox, "raise api"), ["raise api"]);
    let ours = settled_state(&sandbox, 1);
    assert_eq!(ours["raised"][0]["id"], theirs["raised"][0]["id"]);
    assert_eq!(ours["journal"], json!(sandbox.client().status().unwrap().daemon.journal));
}

#[test]
fn a_file_that_cannot_be_written_stops_no_alert_and_is_written_later() {
    let sandbox = sandbox("");
    let obstacle = sandbox.path(".echo-copilot/alerts.json.new");
    fs::create_dir(&obstacle).unwrap();
    let _daemon = sandbox.daemon();
    sandbox.hook(&request("api", "make"));
    history_through(&sandbox, "raise api");
    assert!(!sandbox.path(FILE).exists());

    fs::remove_dir(&obstacle).unwrap();
    assert_eq!(history_through_an_error(&sandbox, "later"), ["raise api", "raise later"]);
    settled_state(&sandbox, 1);
}
