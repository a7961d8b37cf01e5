//! Under bad conditions the daemon keeps serving, or recovers by itself.

use std::fs;
use std::io::{BufRead, BufReader, Write};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::{Value, json};

use super::{ran, with};
use crate::support::{Sandbox, until};

fn allow_many_descriptors() {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(8192)), hard).unwrap();
}

#[test]
fn a_subscriber_that_never_reads_holds_up_nothing_and_misses_nothing() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let mut stalled = sandbox.connect();
    writeln!(stalled, "{}", json!({"echo": 1, "request": "subscribe", "after": 0})).unwrap();
    (0..600).for_each(|_| {
        sandbox.store(&with(ran("s", "bulk"), json!({"tool_response": "x".repeat(60_000)})))
    });
    #[cfg(target_os = "linux")]
    assert!(super::memory_mib(&_daemon, "RssAnon") < 20);

    let lines = BufReader::new(stalled)
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let seqs: Vec<_> = lines
        .filter(|line| line["reply"].is_null())
        .take(601)
        .map(|event| event["seq"].as_u64().unwrap())
        .collect();
    assert_eq!(seqs, Vec::from_iter(1..=601));
}

#[test]
fn a_thousand_idle_connections_leave_room_for_work() {
    allow_many_descriptors();
    for limit in ["true", "ulimit -n 128"] {
        let sandbox = Sandbox::new();
        let _daemon = sandbox.daemon_after(limit);
        let _idle: Vec<_> = (0..1000).map(|_| sandbox.connect()).collect();
        sandbox.hook(&ran("s", "make"));
        assert_eq!(sandbox.commands(), ["make"]);
        #[cfg(target_os = "linux")]
        assert!(super::memory_mib(&_daemon, "RssAnon") < 30);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn it_recovers_when_descriptors_run_out() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let set_limit = |limit: &str| {
        sandbox
            .spawn("prlimit", &["--pid", &daemon.pid().to_string(), &format!("--nofile={limit}:")])
            .wait()
            .succeeded()
    };
    set_limit("3");
    sandbox.hook(&ran("s", "one"));
    sandbox.hook(&ran("s", "two"));
    until("a complaint", || daemon.stderr().contains("Too many open files"));
    set_limit("512");
    sandbox.hook(&ran("s", "three"));
    assert_eq!(sandbox.commands(), ["one", "two", "three"]);
}

#[test]
fn a_client_that_trickles_holds_up_nobody_and_is_served_in_the_end() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let text = format!("{}\n{}\n", json!({"echo": 1, "request": "hook"}), ran("slow", "trickled"));
    let mut slow = sandbox.connect();
    for (at, byte) in text.bytes().enumerate() {
        if at == text.len() - 1 || at == 10 {
            sandbox.store(&ran("quick", "meanwhile"));
        }
        slow.write_all(&[byte]).unwrap();
    }
    assert_eq!(BufReader::new(slow).lines().next().unwrap().unwrap(), r#"{"reply":"stored"}"#);
    assert_eq!(sandbox.commands(), ["meanwhile", "meanwhile", "trickled"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_journal_that_cannot_grow_acknowledges_nothing_and_catches_up_later() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    sandbox.store(&ran("s", "before"));
    sandbox.limit_file_size(&daemon, "1000");
    sandbox.hook(&with(super::asks("s", "during"), json!({"tool_use_id": "t"})));
    sandbox.hook(&with(ran("s", "during"), json!({"tool_use_id": "t"})));
    until("a warning", || {
        sandbox
            .client()
            .status()
            .unwrap()
            .daemon
            .warnings
            .concat()
            .contains("Cannot write the journal")
    });
    let status = sandbox.client().status().unwrap();
    assert_eq!(
        (status.daemon.spooled, status.daemon.head, status.sessions[0].blocks.len()),
        (2, Some(2), 0)
    );

    sandbox.limit_file_size(&daemon, "unlimited");
    assert_eq!(
        crate::support::strings(&sandbox.events()[2..], "type"),
        ["agent_blocked", "agent_unblocked", "tool_executed"]
    );
    assert_eq!(sandbox.health().warnings, [""; 0]);
}

#[test]
#[ignore = "needs unshare, as root or with user namespaces"]
fn on_a_full_disk_every_hook_is_stored_or_counted() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "payload",
        with(ran("s", "make"), json!({"tool_response": "x".repeat(9000)})).to_string(),
    );
    let script = "mkdir .echo-copilot && mount -t tmpfs -o size=2m,mode=700 none .echo-copilot && echod --daemon || exit
        trap 'kill -9 $(cat .echo-copilot/echod.lock)' EXIT
        echo-hook < payload
        cat /dev/zero > .echo-copilot/filler 2>/dev/null
        for hook in 1 2 3 4 5 6 7 8; do echo-hook < payload || exit; done
        rm .echo-copilot/filler
        echo-hook < payload
        until echo-ctl status --json | grep -q '\"spooled\":0,.*\"gaps\":[1-9]'; do sleep 0.05; done
        echo-ctl tail --json --after 0 --no-follow";
    let events = sandbox
        .spawn("unshare", &["--mount", "--map-root-user", "sh", "-c", script])
        .wait()
        .succeeded()
        .json_lines();
    let stored = events.iter().filter(|event| event["type"] == "tool_executed").count() as u64;
    let lost: u64 = events.iter().filter_map(|event| event["lost"].as_u64()).sum();
    assert!(stored >= 2 && lost > 0 && stored + lost == 10, "{stored} stored, {lost} lost");
}

#[test]
fn a_deleted_socket_or_spool_is_put_back() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    fs::remove_dir(sandbox.path(".echo-copilot/spool")).unwrap();
    fs::remove_file(sandbox.echo_home().socket()).unwrap();
    sandbox.hook(&ran("s", "make"));
    assert_eq!(sandbox.commands(), ["make"]);
}

#[test]
fn a_deleted_folder_is_rebuilt_hook_and_all_and_a_reader_gets_a_gap() {
    let sandbox = Sandbox::new();
    sandbox.write(".echo-copilot/hooks/echo-hook", "an older copy");
    let mut daemon = sandbox.daemon();
    let tail = sandbox.spawn("echo-ctl", &["tail", "--json"]);
    sandbox.store(&ran("s", "before"));
    until("tail to print", || tail.json_lines().len() == 2);

    fs::rename(sandbox.echo_home().dir(), sandbox.path("trash")).unwrap();
    fs::remove_dir_all(sandbox.path("trash")).unwrap();
    sandbox.hook(&ran("s", "after"));
    assert_eq!(sandbox.commands(), ["after"]);
    assert!(sandbox.events().iter().all(|event| event["seq"].as_u64() > Some(2)));
    until("tail to go on", || tail.stdout().contains("Ran after"));
    assert_eq!(tail.json_lines()[2]["type"], "gap");
    assert!(daemon.is_running() && fs::metadata(sandbox.echo_home().hook()).unwrap().len() > 1000);
}

#[test]
fn nothing_is_acknowledged_into_a_deleted_journal() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    sandbox.store(&ran("s", "before"));

    fs::remove_file(sandbox.path(".echo-copilot/journal.db")).unwrap();
    sandbox.hook(&ran("s", "after"));
    until("a new journal", || sandbox.path(".echo-copilot/journal.db").exists());
    assert_eq!(sandbox.commands(), ["after"]);
    assert_eq!(sandbox.events()[0]["type"], "gap");
}

#[test]
#[ignore = "needs faketime"]
fn a_clock_that_jumps_neither_prunes_nor_reorders_nor_strands_a_block() {
    let mut sandbox = Sandbox::new();
    let clock = sandbox.write("clock", "+0");
    sandbox.set_env("LD_PRELOAD", sandbox.libfaketime());
    sandbox.set_env("FAKETIME_TIMESTAMP_FILE", clock);
    sandbox.set_env("FAKETIME_NO_CACHE", "1");
    sandbox.set_env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    let jump = |offset| fs::rename(sandbox.write("next", offset), sandbox.path("clock")).unwrap();

    sandbox.hook(&ran("s", "one"));
    jump("-1d");
    sandbox.hook(&ran("s", "two"));
    sandbox.write(".echo-copilot/config.toml", "[retention]\nmax_size = \"1MiB\"");
    let _daemon = sandbox.daemon();
    sandbox.hook(&super::asks("s", "three"));
    jump("-2d");
    sandbox.hook(&ran("s", "three"));
    assert_eq!(sandbox.events_of("agent_unblocked").len(), 1);
    jump("+400d");
    // Enough growth to have retention look at the journal again.
    (0..4).for_each(|_| {
        sandbox.store(&with(ran("s", "four"), json!({"tool_response": "x".repeat(40_000)})))
    });
    assert_eq!(sandbox.commands(), ["one", "two", "three", "four", "four", "four", "four"]);
}

#[test]
#[ignore = "needs faketime"]
fn a_request_is_not_stale_for_being_spooled_after_the_clock_was_set_back() {
    let mut sandbox = Sandbox::new();
    let event = |name| json!({"hook_event_name": name, "session_id": "s"});
    let daemon = sandbox.daemon();
    sandbox.store(&event("Stop"));
    drop(daemon);
    sandbox.set_env("LD_PRELOAD", sandbox.libfaketime());
    sandbox.set_env("FAKETIME", "-1h");
    sandbox.set_env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    sandbox.hook(&event("UserPromptSubmit"));
    sandbox.hook(&super::asks("s", "make"));
    let _daemon = sandbox.daemon();
    assert_eq!(sandbox.events_of("agent_blocked").len(), 1);
}

#[test]
fn a_full_table_of_connections_is_named_and_leaves_room_for_hooks() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon_after("ulimit -n 128");
    let subscribe = || sandbox.client().subscribe(echo_proto::Filter::new());
    let readers = Vec::from_iter(std::iter::from_fn(|| subscribe().ok()).take(128));
    let Err(echo_proto::Error::Refused(refusal)) = subscribe() else { panic!("not refused") };
    assert!(refusal.message.contains("connections is full"), "{refusal:?}");
    assert_eq!(sandbox.health().warnings, [refusal.message]);
    sandbox.store(&ran("s", "make"));
    sandbox.converse("{\"type\":\"heartbeat\"}\n");
    assert!(sandbox.health().last_gap.unwrap().contains("Turned away"));

    drop(readers);
    until("room", || sandbox.health().warnings.is_empty());
    assert_eq!(sandbox.commands(), ["make"]);
}
