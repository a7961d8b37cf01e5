//! Alerts for another machine's agents, and for losing it.

use std::fs;

use serde_json::Value;

use super::{Pair, await_link, said};
use crate::sessions::agent::Agent;
use crate::support::eventually;

/// Waits for an alert such as `raise build:api`, and returns all so far, with their bodies.
#[track_caller]
fn through(pair: &Pair, last: &str) -> (Vec<String>, String) {
    eventually(last, || {
        let text = fs::read_to_string(pair.here.path("recorded")).ok()?;
        let inputs: Vec<Value> =
            text.lines().map(serde_json::from_str).collect::<Result<_, _>>().ok()?;
        let describe = |it: &Value| format!("{} {}", it["action"], it["label"]).replace('"', "");
        let history = Vec::from_iter(inputs.iter().map(describe));
        history.contains(&last.into()).then_some((history, text))
    })
}

#[test]
fn after_an_outage_only_what_is_still_open_alerts() {
    let pair = Pair::new();
    let _daemons = pair.start();
    pair.cut();
    let [answered, waiting] =
        ["answered", "waiting"].map(|name| Agent::start(&pair.far, name, name));
    answered.block("make");
    answered.ran("make");
    waiting.block("make deploy");
    pair.mend();
    through(&pair, "raise build:waiting");
    waiting.ran("make deploy");
    assert_eq!(
        through(&pair, "clear build:waiting").0,
        ["raise build:waiting", "clear build:waiting"]
    );
    answered.finish("Made.");
    through(&pair, "raise build:answered");
}

#[test]
fn a_lost_host_alerts_once_and_its_open_block_is_neither_cleared_nor_raised_again() {
    let pair = Pair::new();
    let [here, _far] = pair.start();
    let [blocked, _working] = ["api", "web"].map(|name| Agent::start(&pair.far, name, name));
    blocked.block("make");
    through(&pair, "raise build:api");
    pair.cut();
    let (_, text) = through(&pair, "raise build");
    assert!(text.contains("Cannot be reached, with 2 agents at work"), "{text}");

    here.signal(nix::sys::signal::Signal::SIGTERM);
    here.wait().succeeded();
    let _here = pair.here.daemon();
    await_link(&pair.here, "build", false);
    pair.mend();
    blocked.ran("make");
    assert_eq!(
        through(&pair, "clear build:api").0,
        ["raise build:api", "raise build", "clear build:api"]
    );
}

#[test]
fn a_host_whose_agents_are_idle_is_lost_quietly() {
    let pair = Pair::new();
    let other = crate::support::Sandbox::new();
    let entries = [("build", &pair.far), ("busy", &other)]
        .map(|(name, to)| super::link(&pair.here, name, to, ""));
    super::configure(&pair.here, &entries.concat());
    let _far = pair.far.daemon();
    Agent::start(&pair.far, "s1", "api").finish("Earlier.");
    said(&pair.far, &["last"]);
    let busy = other.daemon();
    Agent::start(&other, "s2", "web");
    let _here = pair.here.daemon();
    pair.await_sync();
    pair.here.await_events("prompt_submitted", 2);
    eventually("its session", || super::sessions_on(&pair.here, Some("busy")).pop());
    pair.cut();
    drop(busy);
    assert_eq!(through(&pair, "raise busy").0, ["raise busy"]);
}

#[test]
fn a_mute_here_silences_a_far_session_and_one_there_does_not() {
    let pair = Pair::new();
    let _daemons = pair.start();
    let [quiet, loud] = ["quiet", "loud"].map(|name| Agent::start(&pair.far, name, name));
    pair.await_sync();
    assert_eq!(
        said(&pair.here, &["mute", "build:quiet"]),
        "The alerts of build:quiet are muted.\n"
    );
    said(&pair.far, &["mute", "loud"]);
    quiet.block("make");
    loud.block("make");
    assert_eq!(through(&pair, "raise build:loud").0, ["raise build:loud"]);
    said(&pair.here, &["unmute"]);
    through(&pair, "raise build:quiet");
}

#[test]
fn a_turn_that_has_just_finished_alerts_however_long_the_catch_up() {
    let pair = Pair::new();
    let _far = pair.far.daemon();
    Agent::start(&pair.far, "s1", "api").finish("Shall I merge?");
    super::events::prompts(&pair.far, 0..3000);
    let _here = pair.here.daemon();
    assert_eq!(through(&pair, "raise build:api").0, ["raise build:api"]);
}
