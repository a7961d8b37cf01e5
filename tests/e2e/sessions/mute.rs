//! `mute` and `unmute`, as the status shows them. `alerts/` tests what they silence.

use echo_common::Time;

use super::agent::Agent;
use super::{assert_fails, assert_has};
use crate::support::Sandbox;

#[test]
fn a_mute_shows_in_status_and_outlasts_a_crash() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let [api, web] = ["api", "web"].map(|name| Agent::start(&sandbox, name, name));
    let events = sandbox.events().len();
    assert_eq!(sandbox.ctl(&["mute", "api"]).succeeded().stdout, "The alerts of api are muted.\n");
    assert_eq!(web.status().muted_until, None);
    assert_has(
        &sandbox.ctl(&["mute", "--for", "2h"]).succeeded().stdout,
        &["All alerts are muted for "],
    );
    drop(daemon);
    let _daemon = sandbox.daemon();

    let later = Agent::start(&sandbox, "later", "later");
    let hours = |agent: &Agent<'_>| {
        ((agent.status().muted_until.unwrap() - Time::now().unix()) / 3600.0).round()
    };
    assert_eq!([hours(&web), hours(&later)], [2.0, 2.0]);
    assert!(hours(&api) > 1e6);
    assert_has(&sandbox.ctl(&["status"]).stdout, &["· muted ·", "All alerts are muted for "]);
    assert_has(&sandbox.ctl(&["status", "--short"]).stdout, &["3 working, muted"]);
    assert_fails(&sandbox.ctl(&["unmute", "web"]), 1, &["all sessions are muted"]);

    sandbox.ctl(&["unmute"]).succeeded();
    assert!(!sandbox.ctl(&["status", "--json"]).stdout.contains("muted"));
    assert_eq!(sandbox.events().len(), events + 2);
}

#[test]
fn a_watcher_hears_of_a_mute_that_runs_out() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    Agent::start(&sandbox, "s1", "api");
    sandbox.ctl(&["mute", "api", "--for", "2s"]).succeeded();
    let watch = sandbox.client().watch(Default::default()).unwrap();
    let (sender, unmuted) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        sender.send(watch.flatten().any(|it| it.sessions[0].muted_until.is_none()))
    });
    assert_eq!(unmuted.recv_timeout(crate::support::DEADLINE), Ok(true));
}

#[test]
fn bad_input_is_named() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    Agent::start(&sandbox, "s1", "api").end();
    for length in ["soon", "30", "0s", "-5m"] {
        assert_fails(&sandbox.ctl(&["mute", "--for", length]), 2, &[length, "such as 90s"]);
    }
    assert_fails(&sandbox.ctl(&["mute", "web"]), 1, &["no session is called \"web\""]);
    assert_fails(&sandbox.ctl(&["mute", "api"]), 1, &["api has ended"]);
    assert_has(&sandbox.ctl(&["mute", "--for", "90000y"]).succeeded().stdout, &["are muted."]);
}
