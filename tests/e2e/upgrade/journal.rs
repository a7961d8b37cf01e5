//! Events, counters, the spool and the configuration.

use jiff::SignedDuration;
use nix::sys::signal::Signal;

use super::*;
use crate::support::{Sandbox, until};

#[test]
fn old_events_are_served_unchanged_and_nothing_is_reported_lost() {
    let fixture = Fixture::unpack();
    let _daemon = fixture.start();
    let old = fixture.old_events();
    let served = fixture.sandbox.ctl(&["tail", "--json", "--after", "0", "--no-follow"]);
    let served = served.succeeded().json_lines();
    for (index, event) in old.iter().enumerate() {
        assert_eq!(&served[index], event);
    }
    assert_eq!(served[old.len()]["seq"], fixture.old_head() + 1);
    assert_events(fixture.all_new("gap"), json!([]));
    let status = fixture.status();
    let before = fixture.expected("status.json").remove(0);
    for field in ["journal", "gaps", "last_gap", "rejected"] {
        assert_eq!(status["daemon"][field], before["daemon"][field], "{field}");
    }
}

#[test]
fn old_blocks_count_in_the_stats_and_old_sessions_answer_to_their_projects() {
    let fixture = Fixture::unpack();
    let _daemon = fixture.start();
    let json = |args: &[&str]| fixture.sandbox.ctl(args).succeeded().json_lines();
    let blocks = fixture.sandbox.events_of("agent_blocked");
    let real = blocks.iter().filter(|block| block["block_reason"] != "idle_prompt");
    assert_eq!(json(&["stats", "--json"])[0]["total"]["blocks"], real.count());
    let old = fixture.old_events().into_iter().find(|it| it["project"].is_string()).unwrap();
    let named = [
        "tail",
        "--json",
        "--after",
        "0",
        "--no-follow",
        "--session",
        old["project"].as_str().unwrap(),
    ];
    assert!(json(&named).contains(&old));
}

#[test]
fn each_spooled_hook_is_stored_once() {
    let fixture = Fixture::unpack();
    let _daemon = fixture.start();
    assert_events(
        fixture.new_events("spooled-end", "tool_executed"),
        json!([{"call_id": "call-Bash", "outcome": "ok", "tool_output": {"stdout": "built"}}]),
    );
    let asked = fixture.new_events("spooled-request", "agent_blocked");
    assert!(asked[0]["timestamp"].as_f64().unwrap() < fixture.ended_at(), "it keeps its time");
    assert_events(asked, json!([{"call_id": "call-Bash", "detail": "make install"}]));
    // This one had been committed already.
    assert_events(fixture.all_new("unrecognized"), json!([]));
}

#[test]
fn after_a_power_cut_there_is_one_gap_and_every_block_ends_with_its_session() {
    // The config keeps events for "2M", which is months.
    let mut fixture = Fixture::unpack_aged(SignedDuration::from_hours(45 * 24));
    fixture.set_boot("earlier");
    fixture.agents.clear();
    let _daemon = fixture.sandbox.daemon();
    until("every session to end", || {
        fixture.status()["sessions"].as_array().unwrap().iter().all(|it| it["state"] == "ended")
    });
    let old = fixture.old_events();
    assert_eq!(fixture.sandbox.events()[..old.len()], old);
    assert_eq!(fixture.all_new("gap").len(), 1);
    for block in fixture.old_open_blocks() {
        assert_eq!(fixture.endings_of(&block).len(), 1, "{block:#}");
    }
    assert_eq!(fixture.new_events("transcript", "agent_message").len(), 2);
}

#[test]
fn the_users_own_redaction_pattern_still_applies() {
    let fixture = Fixture::unpack();
    let _daemon = fixture.start();
    fixture.hook("paused", "UserPromptSubmit", json!({"prompt": "See ACME-9"}));
    let prompts = fixture.new_events("paused", "prompt_submitted");
    assert_events(prompts, json!([{"text": "See [REDACTED]"}]));
}

#[test]
fn every_spelling_of_a_duration_is_still_accepted() {
    let fixture = Fixture::unpack();
    let sandbox = Sandbox::new();
    for it in fixture.facts["durations"].as_array().unwrap() {
        let config = format!("[alerts]\nafter = {it}\nremind = {it}\n[retention]\nmax_age = {it}");
        sandbox.write(".echo-copilot/config.toml", config);
        let daemon = sandbox.daemon();
        daemon.signal(Signal::SIGTERM);
        daemon.wait().succeeded();
    }
}
