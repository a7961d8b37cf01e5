//! Damage to the journal costs what is damaged, and no more.

use std::fs;

use echo_proto::SessionState;
use serde_json::json;

use super::journal::{JOURNAL, head, seqs, stop};
use super::{asks, ran, with};
use crate::support::{Sandbox, assert_has, strings};

/// Returns the commands that it stored.
fn fill(sandbox: &Sandbox, calls: usize, bytes: usize) -> Vec<String> {
    let daemon = sandbox.daemon();
    let commands = Vec::from_iter((0..calls).map(|number| format!("job {number}")));
    for command in &commands {
        sandbox.store(&with(ran("s", command), json!({"tool_response": "x".repeat(bytes)})));
    }
    stop(daemon);
    commands
}

/// Overwrites each copy of `text` in the file, or else the whole page that holds it.
fn damage(sandbox: &Sandbox, text: &str, is_whole_page: bool) {
    let mut bytes = fs::read(sandbox.path(JOURNAL)).unwrap();
    let places = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(text.as_bytes()));
    let places = Vec::from_iter(places);
    assert!(!places.is_empty(), "no {text} in the journal");
    for at in places {
        let page = at / 4096 * 4096;
        bytes[if is_whole_page { page..page + 4096 } else { at..at + text.len() }].fill(7);
    }
    sandbox.write(JOURNAL, bytes);
}

#[test]
fn a_corrupt_journal_is_set_aside_and_reported() {
    let damages: [fn(&mut Vec<u8>); 2] =
        [|bytes| bytes[..100].fill(7), |bytes| bytes[8192..].fill(7)];
    for damage in damages {
        let sandbox = Sandbox::new();
        let daemon = sandbox.daemon();
        sandbox.hook(&ran("s", "before"));
        let used = head(&sandbox);
        stop(daemon);
        let mut bytes = fs::read(sandbox.path(JOURNAL)).unwrap();
        damage(&mut bytes);
        sandbox.write(JOURNAL, &bytes);

        let _daemon = sandbox.daemon();
        assert_eq!(seqs(&sandbox.events_of("gap")), [used + 1]);
        let report = sandbox.health().last_gap.unwrap();
        assert_eq!(fs::read(report.rsplit(' ').next().unwrap()).unwrap(), bytes, "{report}");
    }
}

#[test]
fn a_damaged_stretch_costs_only_its_own_events() {
    // A small file is checked and copied at the start. A large one is read past.
    for (calls, is_whole_page) in [(100, true), (2500, true), (100, false)] {
        let sandbox = Sandbox::new();
        let stored = fill(&sandbox, calls, 1500);
        damage(&sandbox, r#""job 50""#, is_whole_page);

        let _daemon = sandbox.daemon();
        sandbox.hook(&ran("s", "after"));
        let mut read = sandbox.commands();
        assert_eq!(read.pop().unwrap(), "after");
        let lost = Vec::from_iter(stored.iter().filter(|command| !read.contains(command)));
        assert!(lost.len() <= 2 && lost.contains(&&"job 50".into()), "{lost:?}");
        assert_eq!(read.len() + lost.len(), calls);
        let report = sandbox.health().last_gap.unwrap();
        assert_has(&report, &["52", "damaged"]);
        assert_eq!(report.contains("copied"), calls == 100 && is_whole_page, "{report}");
        assert_eq!((sandbox.health().gaps, sandbox.events_of("session_start").len()), (1, 1));
    }
}

#[test]
fn an_unreadable_session_costs_only_its_own_state() {
    for row in [r#"{"id":"a","agent""#, r#""name":"OnlyInA""#] {
        let sandbox = Sandbox::new();
        let daemon = sandbox.daemon();
        sandbox.store(&with(asks("a", "make"), json!({"tool_name": "OnlyInA"})));
        sandbox.store(&asks("b", "make"));
        let stored = sandbox.events();
        stop(daemon);
        damage(&sandbox, row, false);

        let _daemon = sandbox.daemon();
        let events = sandbox.events();
        assert_eq!(events[..stored.len()], stored);
        assert_eq!(strings(&events[stored.len()..], "type"), ["gap"]);
        sandbox.await_state("b", SessionState::Blocked);
        sandbox.hook(&ran("a", "again"));
        sandbox.await_state("a", SessionState::Working);
    }
}

#[test]
fn reports_and_searches_read_past_damage_and_say_so() {
    let sandbox = Sandbox::new();
    fill(&sandbox, 2500, 1500);
    damage(&sandbox, r#""job 50""#, true);
    let _daemon = sandbox.daemon();
    assert_has(&sandbox.ctl(&["stats"]).succeeded().stdout, &["the events have 1 gap"]);
    assert_eq!(sandbox.ctl(&["recap", "s", "--json"]).succeeded().json_lines().len(), 1);
    let found = sandbox.ctl(&["tail", "--no-follow", "--grep", "job 2499"]).succeeded().stdout;
    assert_has(&found, &["GAP", "Ran job 2499"]);
}
