//! Nothing is lost while the daemon is away, and nothing is stored twice when it returns.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use nix::sys::signal::Signal;
use serde_json::json;

use super::{ran, with};
use crate::support::{Sandbox, strings, until};

fn entries(sandbox: &Sandbox) -> Vec<std::path::PathBuf> {
    let listing = fs::read_dir(sandbox.path(".echo-copilot/spool")).unwrap();
    let mut entries: Vec<_> = listing.map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries
}

#[test]
fn it_is_drained_in_order_with_the_original_times_and_before_newer_hooks() {
    let sandbox = Sandbox::new();
    let spooled: Vec<_> = (0..40).map(|number| format!("step {number}")).collect();
    spooled.iter().for_each(|command| sandbox.hook(&ran("s", command)));
    let started_at = jiff::Timestamp::now().as_microsecond() as f64 / 1e6;
    let _daemon = sandbox.daemon();
    sandbox.hook(&ran("s", "live"));

    assert_eq!(sandbox.commands(), [spooled, vec!["live".into()]].concat());
    let is_old = |event: &&serde_json::Value| event["timestamp"].as_f64().unwrap() < started_at;
    assert_eq!(sandbox.events_of("tool_executed").iter().filter(is_old).count(), 40);
}

#[test]
fn a_frozen_daemon_holds_up_no_hook_and_stores_each_once_when_it_thaws() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    daemon.signal(Signal::SIGSTOP);
    sandbox.hook(&ran("s", "one"));
    // More than the socket takes without a reader.
    sandbox.hook(&with(ran("s", "two"), json!({"tool_response": "x".repeat(1 << 20)})));
    sandbox.hook(&ran("s", "three"));
    daemon.signal(Signal::SIGCONT);
    sandbox.hook(&ran("s", "four"));
    assert_eq!(sandbox.commands(), ["one", "two", "three", "four"]);
    assert_eq!(sandbox.health().rejected, 0);
}

#[test]
fn a_daemon_that_dies_mid_request_is_no_delivery() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.echo_home().dir()).unwrap();
    let dying = UnixListener::bind(sandbox.echo_home().socket()).unwrap();
    thread::scope(|scope| {
        scope.spawn(move || BufReader::new(dying.accept().unwrap().0).lines().next());
        sandbox.hook(&ran("s", "make"));
    });
    let _daemon = sandbox.daemon();
    assert_eq!(sandbox.commands(), ["make"]);
}

#[test]
fn what_is_spooled_while_it_runs_is_noticed_and_a_repeat_is_stored_once() {
    let sandbox = Sandbox::new();
    let elsewhere = Sandbox::new();
    let _daemon = sandbox.daemon();
    elsewhere.hook(&ran("s", "make"));
    let entry = entries(&elsewhere).remove(0);
    for _ in 0..2 {
        let temporary = sandbox.write("temporary", fs::read(&entry).unwrap());
        fs::rename(temporary, sandbox.path(".echo-copilot/spool").join(entry.file_name().unwrap()))
            .unwrap();
        assert_eq!(sandbox.commands(), ["make"]);
    }
}

#[test]
fn a_torn_entry_costs_only_itself_and_is_a_gap() {
    let sandbox = Sandbox::new();
    ["one", "two", "three", "four"].iter().for_each(|command| sandbox.hook(&ran("s", command)));
    let entries = entries(&sandbox);
    let whole = fs::read(&entries[1]).unwrap();
    fs::write(&entries[1], &whole[..whole.len() - 9]).unwrap();
    fs::write(&entries[2], [0; 300]).unwrap();
    let _daemon = sandbox.daemon();
    assert_eq!(sandbox.commands(), ["one", "four"]);
    assert_eq!(sandbox.health().gaps, 2);
    assert!(
        strings(&sandbox.events_of("gap"), "message")
            .iter()
            .all(|message| message.contains("torn spool entry"))
    );
}

#[test]
fn what_a_full_spool_drops_is_counted_in_one_gap() {
    let sandbox = Sandbox::new();
    let large = with(ran("s", "large"), json!({"padding": "x".repeat(60 << 20)})).to_string();
    (0..6).for_each(|_| sandbox.hook_bytes(large.as_bytes(), &[]));
    assert_eq!(entries(&sandbox).len(), 4);
    for _ in 0..2 {
        let _daemon = sandbox.daemon();
        assert_eq!(
            sandbox.await_events("gap", 1).iter().map(|gap| &gap["lost"]).collect::<Vec<_>>(),
            [2]
        );
        assert_eq!(sandbox.commands().len(), 4);
    }
}

#[test]
fn parallel_hooks_through_repeated_kills_are_each_stored_once_in_order_and_tailed_exactly() {
    const WRITERS: usize = 8;
    const HOOKS_EACH: usize = 250;
    const KILLS: usize = 25;
    let sandbox = Sandbox::new();
    let mut daemon = sandbox.daemon();
    let tail = sandbox.spawn("echo-ctl", &["tail", "--json", "--after", "0"]);
    sandbox.hook(&ran("first", "make"));
    until("tail to connect", || !tail.json_lines().is_empty());

    let sent = AtomicUsize::new(0);
    let kills = AtomicUsize::new(0);
    let sent_by_kill = |kill: usize| kill * WRITERS * HOOKS_EACH / (KILLS + 2);
    let _daemon = thread::scope(|scope| {
        for writer in 0..WRITERS {
            let sandbox = &sandbox;
            let sent = &sent;
            let kills = &kills;
            scope.spawn(move || {
                for number in 0..HOOKS_EACH {
                    // Writers may not run so far ahead that the last kills find nobody writing.
                    until("the next kill", || {
                        sent.load(Ordering::SeqCst)
                            <= sent_by_kill(kills.load(Ordering::SeqCst) + 2)
                    });
                    sandbox
                        .hook(&ran(&format!("writer {writer}"), &format!("{writer} {number:03}")));
                    sent.fetch_add(1, Ordering::SeqCst);
                }
            });
        }
        for kill in 1..=KILLS {
            until("more hooks", || sent.load(Ordering::SeqCst) >= sent_by_kill(kill));
            daemon.signal(Signal::SIGKILL);
            kills.store(kill, Ordering::SeqCst);
            daemon = sandbox.daemon();
        }
        daemon
    });

    let commands = sandbox.commands();
    for writer in 0..WRITERS {
        let stored: Vec<_> = commands
            .iter()
            .filter(|command| command.starts_with(&format!("{writer} ")))
            .cloned()
            .collect();
        assert_eq!(
            stored,
            Vec::from_iter((0..HOOKS_EACH).map(|number| format!("{writer} {number:03}")))
        );
    }
    let journal =
        sandbox.ctl(&["tail", "--json", "--after", "0", "--no-follow"]).succeeded().stdout;
    until("tail to catch up", || tail.stdout().len() >= journal.len());
    assert!(tail.stdout() == journal, "tail and the journal differ");
    assert!(tail.stderr().contains("reconnect"), "{}", tail.stderr());
    assert_eq!(sandbox.health().gaps, 0);
}
