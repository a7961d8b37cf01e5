//! Every event crosses once, and in order.

use std::fs;
use std::io::Write;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{Pair, await_link, configure, events_of, link, said, sessions_on, status};
use crate::sessions::agent::{Agent, two_questions};
use crate::support::{Running, Sandbox, assert_has, strings, until};

/// Stores numbered prompts.
pub(super) fn prompts(sandbox: &Sandbox, numbers: std::ops::Range<usize>) {
    let last = (numbers.end - 1).to_string();
    let mut socket = sandbox.client().connect().unwrap();
    for number in numbers {
        let data = json!({"content": number.to_string()});
        writeln!(socket, "{}", json!({"type": "user_input", "session_id": "p", "data": data}))
            .unwrap();
    }
    let newest =
        ["tail", "-n", "1", "--no-follow", "--type", "prompt_submitted", "--format", "{text}"];
    until("the prompts to be stored", || said(sandbox, &newest).trim() == last);
}

/// As the far machine has them, but for the `seq`.
fn as_sent(mut events: Vec<Value>) -> Vec<Value> {
    for event in events.iter_mut().map(|event| event.as_object_mut().unwrap()) {
        event.remove("seq");
        if event.remove("host").is_some()
            && let Some(id) = event.get_mut("block_id")
        {
            *id = id.as_str().unwrap().strip_prefix("build:").unwrap().into();
        }
    }
    events
}

#[track_caller]
fn assert_all_crossed(pair: &Pair) {
    pair.await_sync();
    let [here, far] =
        [events_of(&pair.here, Some("build")), events_of(&pair.far, None)].map(as_sent);
    assert_eq!(here.len(), far.len());
    here.iter().zip(far).for_each(|(here, far)| assert_eq!(*here, far));
}

#[test]
fn events_arrive_as_they_are_from_before_the_link_and_after() {
    let pair = Pair::new();
    let _far = pair.far.daemon();
    let agent = Agent::start(&pair.far, "s1", "api");
    agent.rename("token refresh");
    agent.ran(&format!("PASSWORD=hunter2hunter2 make {}", "é".repeat(40_000)));
    let _here = pair.here.daemon();
    let _asking = agent.ask(two_questions());
    agent.finish("Done.");
    agent.end();
    assert_all_crossed(&pair);
    assert_eq!(status(&pair.here)["daemon"]["gaps"], 0);
}

#[test]
fn cuts_and_kills_lose_and_repeat_nothing() {
    const ROUNDS: usize = 12;
    const EACH: usize = 500;
    let pair = Pair::new();
    let [mut here, mut far] = pair.start();
    for round in 0..ROUNDS {
        await_link(&pair.here, "build", true);
        prompts(&pair.far, round * EACH..(round + 1) * EACH);
        match round % 3 {
            0 => {
                pair.cut();
                fs::remove_file(pair.here.path("build.down")).unwrap();
            }
            1 => {
                drop(here);
                here = pair.here.daemon();
            }
            _ => {
                drop(far);
                await_link(&pair.here, "build", false);
                far = pair.far.daemon();
            }
        }
    }
    assert_all_crossed(&pair);
    let prompts = pair.here.events_of("prompt_submitted");
    assert!(strings(&prompts, "text").into_iter().eq((0..ROUNDS * EACH).map(|it| it.to_string())));
}

#[test]
fn a_link_that_dies_silently_is_noticed_and_replaced() {
    let pair = Pair::new();
    let _daemons = pair.start();
    let agent = Agent::start(&pair.far, "s1", "api");
    pair.await_sync();
    pair.here.write("build.down", "");
    pair.signal_bridge(Signal::SIGSTOP);
    agent.ran("make");
    await_link(&pair.here, "build", false);
    let sessions = sessions_on(&pair.here, Some("build"));
    assert_eq!((&sessions[0]["stale"], &sessions[0]["state"]), (&json!(true), &json!("working")));
    pair.mend();
    assert_all_crossed(&pair);
}

#[test]
fn what_was_pruned_before_it_crossed_is_a_gap_and_an_open_block_still_shows() {
    let pair = Pair::new();
    pair.far.write(".echo-copilot/config.toml", "[retention]\nmax_size = \"256KiB\"");
    let _daemons = pair.start();
    pair.cut();
    Agent::start(&pair.far, "s1", "api").block("make deploy");
    prompts(&pair.far, 0..3000);
    until("pruning", || pair.far.events_of("agent_blocked").is_empty());
    fs::remove_file(pair.here.path("build.down")).unwrap();

    let blocked = pair.here.await_events("agent_blocked", 1);
    let gaps = pair.here.events_of("gap");
    assert_eq!(gaps[0]["host"], "build");
    assert_has(
        &said(&pair.here, &["status"]),
        &["On build: Events 1 to", "were pruned", "BLOCKED"],
    );
    assert_eq!(status(&pair.here)["sessions"][0]["blocks"][0]["seq"], blocked[0]["seq"]);
}

#[test]
fn what_was_pruned_before_the_host_was_added_is_no_gap() {
    let pair = Pair::new();
    pair.far.write(".echo-copilot/config.toml", "[retention]\nmax_size = \"256KiB\"");
    let _far = pair.far.daemon();
    prompts(&pair.far, 0..3000);
    let journal_bytes = || fs::metadata(pair.far.path(".echo-copilot/journal.db")).unwrap().len();
    until("pruning", || {
        pair.far.events_of("session_start").is_empty() && journal_bytes() < 256 << 10
    });
    let _here = pair.here.daemon();
    pair.await_sync();
    assert_eq!(pair.here.events_of("gap"), [] as [Value; 0]);
}

#[test]
fn a_replaced_or_restored_journal_is_a_gap_and_all_that_is_new_in_it_arrives() {
    let stop = |daemon: Running| {
        daemon.signal(Signal::SIGTERM);
        daemon.wait().succeeded();
    };
    // A restored one may end before the cursor, or have grown past it.
    for (is_restored, new) in [(false, 5), (true, 5), (true, 50)] {
        let pair = Pair::new();
        let [_here, far] = pair.start();
        prompts(&pair.far, 0..3);
        stop(far);
        let files = ["journal.db", "journal.seq"].map(|it| pair.far.echo_home().dir().join(it));
        let backup = files.each_ref().map(|file| fs::read(file).unwrap());
        let far = pair.far.daemon();
        Agent::start(&pair.far, "old", "api").block("make");
        prompts(&pair.far, 3..20);
        pair.await_sync();
        pair.cut();
        stop(far);
        fs::remove_dir_all(pair.far.echo_home().dir()).unwrap();
        if is_restored {
            pair.far.write(".echo-copilot/config.toml", "");
            files.iter().zip(backup).for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
        }
        let _far = pair.far.daemon();
        prompts(&pair.far, 20..20 + new);
        pair.mend();
        pair.cut();
        pair.mend();

        assert_eq!(strings(&pair.here.events_of("gap"), "host"), ["build"]);
        assert_eq!(strings(&sessions_on(&pair.here, Some("build")), "session_id"), ["p"]);
        let prompts = pair.here.events_of("prompt_submitted");
        let numbers = strings(&prompts, "text").into_iter().flat_map(str::parse::<usize>);
        assert_eq!(Vec::from_iter(numbers), Vec::from_iter(0..20 + new));
    }
}

#[test]
fn machines_that_follow_each_other_or_in_a_chain_get_each_event_once() {
    let [a, b, c] = [(); 3].map(|()| Sandbox::new());
    configure(&a, &link(&a, "b", &b, ""));
    configure(&b, &(link(&b, "a", &a, "") + &link(&b, "c", &c, "")));
    configure(&c, &link(&c, "a", &a, ""));
    let _daemons = [&a, &b, &c].map(Sandbox::daemon);
    let agents = [&a, &b, &c].map(|sandbox| Agent::start(sandbox, "same", "api"));
    let expected = [(&a, vec!["", "b"]), (&b, vec!["", "a", "c"]), (&c, vec!["", "a"])];
    for (sandbox, hosts) in &expected {
        sandbox.await_events("prompt_submitted", hosts.len());
    }
    // Whatever was going round has come back before these have.
    agents.iter().for_each(|agent| agent.ran("make"));
    for (sandbox, hosts) in expected {
        sandbox.await_events("tool_executed", hosts.len());
        let prompts = sandbox.events_of("prompt_submitted");
        let mut found = strings(&prompts, "host");
        found.sort();
        assert_eq!(found, hosts);
        assert_eq!(status(sandbox)["sessions"].as_array().unwrap().len(), hosts.len());
    }
}

#[test]
fn no_machine_follows_itself() {
    let here = Sandbox::new();
    configure(&here, &link(&here, "me", &here, ""));
    let _daemon = here.daemon();
    Agent::start(&here, "s1", "api");
    assert_has(&await_link(&here, "me", false).to_string(), &["back to this machine"]);
    assert_eq!(here.events_of("prompt_submitted").len(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_here_moves_no_cursor() {
    let pair = Pair::new();
    let [here, _far] = pair.start();
    pair.here.limit_file_size(&here, "1000");
    Agent::start(&pair.far, "s1", "api").block("make");
    assert_has(&await_link(&pair.here, "build", false).to_string(), &["cannot store its events"]);
    pair.here.limit_file_size(&here, "unlimited");
    assert_all_crossed(&pair);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs faketime"]
fn a_clock_that_is_hours_off_changes_no_waiting_time() {
    for skew in ["+3h", "-3h"] {
        let mut pair = Pair::new();
        pair.far.set_env("LD_PRELOAD", pair.far.libfaketime());
        pair.far.set_env("FAKETIME", skew);
        pair.far.set_env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        let _daemons = pair.start();
        let before = echo_common::Time::now().unix();
        Agent::start(&pair.far, "s1", "api").block("make");
        pair.await_sync();
        let meanwhile = before - 5.0..echo_common::Time::now().unix() + 5.0;
        let is_now = |time: &Value| meanwhile.contains(&time.as_f64().unwrap());

        assert!(!is_now(&sessions_on(&pair.far, None)[0]["since"]));
        let session = &sessions_on(&pair.here, Some("build"))[0];
        assert!(
            is_now(&session["since"]) && is_now(&session["blocks"][0]["timestamp"]),
            "{session}"
        );
        assert!(pair.here.events().iter().all(|event| is_now(&event["timestamp"])));
    }
}
