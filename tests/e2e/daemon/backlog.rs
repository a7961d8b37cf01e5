//! One session's bulk is no other session's burden, and a restart in the middle of it loses nothing.

use std::fs;

use echo_common::spool::{EntryId, Spool};
use echo_proto::{Filter, SessionState};
use serde_json::json;

use super::client::{FakeClient, append, call, request};
use super::journal::stop;
use super::{ran, with};
use crate::support::{Running, Sandbox, assert_has, until};

/// As hooks would have left them, oldest first.
fn spool(sandbox: &Sandbox, session: &str, count: usize) {
    for number in 0..count {
        let (header, payload) = spool_entry(session, &number.to_string());
        let name = format!(".echo-copilot/spool/{number:014x}-{number:012x}-1-boot");
        sandbox.write(&name, header + &payload);
    }
}

fn spool_entry(session: &str, command: &str) -> (String, String) {
    let payload = ran(session, command).to_string();
    (format!("{}\n", json!({"echo": 1, "request": "hook", "bytes": payload.len()})), payload)
}

fn write_replies(client: &FakeClient, count: usize) {
    let text = "word ".repeat(2000);
    let lines: String = (0..count).map(|_| format!("{}\n", client.saying(&text))).collect();
    append(&client.transcript(), lines.as_bytes());
}

fn position_of(sandbox: &Sandbox, kind: &str) -> usize {
    sandbox.events().iter().position(|event| event["type"] == kind).unwrap()
}

#[test]
fn a_block_goes_before_another_sessions_spooled_hooks_and_after_its_own() {
    let sandbox = Sandbox::new();
    stop(sandbox.daemon());
    spool(&sandbox, "busy", 3000);
    let client = FakeClient::new(&sandbox, "s");
    client.hook("PreToolUse", call("make"));
    client.hook("PermissionRequest", request("make"));

    let _daemon = sandbox.daemon();
    assert_eq!(sandbox.commands(), Vec::from_iter((0..3000).map(|number| number.to_string())));
    assert_eq!(["tool_started", "agent_blocked"].map(|kind| position_of(&sandbox, kind)), [1, 2]);
}

#[test]
#[ignore = "needs unshare, as root or with user namespaces"]
fn a_hook_that_spools_during_a_backlog_keeps_its_place_though_no_watch_reports_it() {
    let sandbox = Sandbox::new();
    stop(sandbox.daemon());
    spool(&sandbox, "busy", 10_000);
    let _daemon = sandbox.daemon_without_watches();
    for number in 0..5 {
        let (header, payload) = spool_entry("s", &format!("{number} spooled"));
        Spool::of(&sandbox.echo_home()).put(&EntryId::now(), header.as_bytes(), payload.as_bytes());
        sandbox.store(&ran("s", &format!("{number} stored")));
    }

    let mut commands = sandbox.commands();
    commands.retain(|command| command.contains(' '));
    assert_eq!(commands.len(), 10);
    assert!(commands.is_sorted(), "{commands:?}");
}

#[test]
fn a_block_goes_before_another_sessions_transcript() {
    let sandbox = Sandbox::new();
    stop(sandbox.daemon());
    let [busy, other] = ["busy", "other"].map(|id| FakeClient::new(&sandbox, id));
    write_replies(&busy, 1000);
    busy.hook("Stop", json!({}));
    write_replies(&other, 50);
    other.hook("PermissionRequest", request("make"));

    let _daemon = sandbox.daemon();
    assert!(position_of(&sandbox, "agent_blocked") < 200);
    assert!(position_of(&sandbox, "agent_stopped") > 1050);
}

#[test]
fn a_sessions_timers_wait_for_its_own_backlog() {
    let sandbox = Sandbox::new();
    stop(sandbox.daemon());
    let [shorter, longer] = ["shorter", "longer"].map(|id| FakeClient::new(&sandbox, id));
    // Its answer is read long after it.
    let question = json!([{"type": "tool_use", "id": "q", "name": "AskUserQuestion", "input": {}}]);
    longer.write(&longer.line("assistant", question));
    write_replies(&longer, 1500);
    longer.write(&longer.result_of("q"));
    write_replies(&shorter, 1400);

    let _daemon = sandbox.daemon();
    sandbox.await_events("tool_executed", 1);
    assert_eq!(sandbox.events_of("agent_blocked").len(), 0);
}

#[test]
fn lines_that_are_unread_at_a_restart_are_reported_whatever_was_pruned_meanwhile() {
    let sandbox = Sandbox::new();
    sandbox.write(".echo-copilot/config.toml", "[retention]\nmax_size = \"1MiB\"");
    let daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    let unread = client.saying("written long before it is read");
    write_replies(&client, 300);
    let oldest = || sandbox.client().subscribe(Filter::new().after(0)).unwrap().next().unwrap();
    until("pruning", || oldest().unwrap().lost.is_some());
    stop(daemon);
    client.write(&unread);

    let _daemon = sandbox.daemon();
    until("every line to be counted", || sandbox.sessions()[0].usage.output_tokens == 301 * 7);
}

#[test]
#[ignore = "needs faketime"]
fn a_session_that_began_unseen_while_the_clock_was_behind_is_no_history() {
    // What shows that it was behind is a hook in the spool, or else the last event.
    for is_spooled in [true, false] {
        let sandbox = Sandbox::new();
        let earlier = |offset: &str, program: &str| {
            let mut command = sandbox.command(program);
            command.env("LD_PRELOAD", sandbox.libfaketime()).env("FAKETIME", offset);
            Running::spawn(command.env("DONT_FAKE_MONOTONIC", "1"))
        };
        let hook = |offset, id| {
            earlier(offset, "echo-hook").finish(ran(id, "make").to_string().as_bytes()).succeeded()
        };
        let first_run = sandbox.await_daemon(earlier("-2h", "echod"));
        let journal = rusqlite::Connection::open(sandbox.path(".echo-copilot/journal.db")).unwrap();
        let roots = "SELECT 1 FROM notes WHERE name = 'roots'";
        until("the end of history to be stored", || {
            journal.query_row(roots, [], |_| Ok(())).is_ok()
        });
        if !is_spooled {
            hook("-2h", "other");
            sandbox.await_events("tool_executed", 1);
        }
        stop(first_run);
        let pruned = json!({"seq": 0, "at": jiff::Timestamp::now().as_second() - 10});
        journal.execute("INSERT INTO notes VALUES ('pruned', ?)", [pruned.to_string()]).unwrap();

        let client = FakeClient::new(&sandbox, "s");
        if is_spooled {
            hook("-1h", "s");
        }
        let stamp = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(1);
        client.write(&with(client.saying("unseen"), json!({"timestamp": stamp.to_string()})));
        let _daemon = sandbox.daemon();
        assert_eq!(sandbox.await_events("agent_message", 1)[0]["text"], "unseen");
    }
}

#[test]
#[ignore = "needs faketime"]
fn a_line_that_is_written_after_the_clock_went_back_is_reported() {
    let mut sandbox = Sandbox::new();
    let client_time = jiff::Timestamp::now();
    let clock = sandbox.write("clock", "+0");
    sandbox.set_env("LD_PRELOAD", sandbox.libfaketime());
    sandbox.set_env("FAKETIME_TIMESTAMP_FILE", &clock);
    for name in ["FAKETIME_NO_CACHE", "DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"] {
        sandbox.set_env(name, "1");
    }
    let _daemon = sandbox.daemon();
    let [old, new] = ["old", "new"].map(|id| FakeClient::new(&sandbox, id));
    old.say("before");
    old.hook("PermissionRequest", request("make"));
    sandbox.await_events("agent_message", 1);

    sandbox.write("clock.new", "-3600");
    fs::rename(sandbox.path("clock.new"), clock).unwrap();
    let stamp =
        json!({"timestamp": (client_time - jiff::SignedDuration::from_secs(3590)).to_string()});
    for client in [&old, &new] {
        client.write(&with(client.saying("after"), stamp.clone()));
    }
    sandbox.await_events("agent_message", 3);
    sandbox.await_state("old", SessionState::Blocked);
}

#[test]
fn status_names_a_full_spool() {
    let sandbox = Sandbox::new();
    sandbox.hook(&ran("s", "stored"));
    assert!(!sandbox.ctl(&["status"]).stderr.contains("full"));
    sandbox.write(".echo-copilot/spool.size", vec![b'.'; 1 << 16]);
    assert_has(&sandbox.ctl(&["status"]).stderr, &["spool is full"]);
    let _daemon = sandbox.daemon();
    assert_eq!(sandbox.health().warnings, [""; 0]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_hook_costs_no_more_beside_open_calls_and_blocks() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let written = || {
        let counters = fs::read_to_string(format!("/proc/{}/io", daemon.pid())).unwrap();
        counters.split_whitespace().nth(3).unwrap().parse::<u64>().unwrap()
    };
    // The median, since a checkpoint writes too.
    let cost = || {
        let mut costs = [(); 21].map(|()| {
            let before = written();
            sandbox.store(&ran("s", "ls"));
            written() - before
        });
        *costs.select_nth_unstable(10).1
    };
    let alone = cost();
    for number in 0..100 {
        let input = call(&format!("{number} {}", "word ".repeat(2000)));
        for name in ["PreToolUse", "PermissionRequest"] {
            sandbox
                .store(&with(input.clone(), json!({"hook_event_name": name, "session_id": "s"})));
        }
    }
    let beside = cost();
    assert!(beside < 2 * alone, "{beside} bytes, against {alone}");
    assert_eq!(sandbox.sessions()[0].blocks.len(), 100);
}
