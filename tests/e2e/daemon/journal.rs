//! The journal across restarts, upgrades and retention.

use std::fs;
use std::path::Path;

use echo_proto::{EventType, Filter, SessionState};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{asks, ran, with};
use crate::support::{Running, Sandbox, eventually, strings, until};

pub(super) const JOURNAL: &str = ".echo-copilot/journal.db";

pub(super) fn stop(daemon: Running) {
    daemon.signal(Signal::SIGTERM);
    daemon.wait().succeeded();
}

pub(super) fn head(sandbox: &Sandbox) -> u64 {
    sandbox.health().head.unwrap()
}

pub(super) fn seqs(events: &[Value]) -> Vec<u64> {
    events.iter().map(|event| event["seq"].as_u64().unwrap()).collect()
}

#[test]
fn sessions_and_open_blocks_come_back_after_a_kill() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    sandbox.hook(&asks("s", "make"));
    // A key that serde_json takes for one of its own must not make the session unreadable.
    let odd = json!({"hook_event_name": "PreToolUse", "tool_input": {"$serde_json::private::RawValue": 1}});
    sandbox.hook(&with(ran("s", ""), odd));
    let before = sandbox.sessions();
    drop(daemon);

    let _daemon = sandbox.daemon();
    assert_eq!(sandbox.sessions(), before);
    sandbox.hook(&ran("s", "make"));
    assert_eq!(
        strings(&sandbox.events_of("agent_unblocked"), "block_id"),
        [before[0].blocks[0].block_id.as_deref().unwrap()]
    );
}

#[test]
fn a_cursor_in_the_future_or_from_another_journal_gets_a_gap() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    sandbox.hook(&ran("s", "make"));
    head(&sandbox);
    let read = |filter: Filter| {
        Vec::from_iter(sandbox.client().subscribe(filter.no_follow()).unwrap().map(Result::unwrap))
    };

    let future = read(Filter::new().after(99).types([EventType::AgentBlocked]));
    assert!(
        matches!(&future[..], [gap] if gap.kind == EventType::Gap && gap.summary.contains("future")),
        "{future:?}"
    );

    let mut foreign = Filter::new().after(1);
    foreign.journal = Some("another".into());
    let kinds: Vec<_> = read(foreign).iter().map(|event| event.kind).collect();
    assert_eq!(kinds, [EventType::Gap, EventType::SessionStart, EventType::ToolExecuted]);
}

#[test]
fn seq_is_not_reused_when_a_power_cut_takes_commits_that_were_shown() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    sandbox.hook(&ran("s", "synced"));
    head(&sandbox);
    stop(daemon);
    let daemon = sandbox.daemon();
    // All that is sure to be on the disk from here on.
    let counter = fs::read_to_string(sandbox.path(".echo-copilot/journal.seq")).unwrap();
    sandbox.hook(&ran("s", "lost"));
    let shown = head(&sandbox);
    drop(daemon);
    fs::remove_file(sandbox.path(".echo-copilot/journal.db-wal")).unwrap();
    sandbox.write(".echo-copilot/journal.seq", counter.replace("boot-", "prev-"));

    let _daemon = sandbox.daemon();
    sandbox.hook(&ran("s", "after"));
    let events = sandbox.events();
    assert_eq!(sandbox.commands(), ["synced", "after"]);
    assert_eq!(strings(&events[2..], "type"), ["gap", "tool_executed"]);
    assert!(seqs(&events[2..]).iter().all(|&seq| seq > shown));
}

#[test]
fn a_newer_journal_is_refused_untouched() {
    let sandbox = Sandbox::new();
    stop(sandbox.daemon());
    let mut bytes = fs::read(sandbox.path(JOURNAL)).unwrap();
    // SQLite's `user_version`.
    bytes[60..64].copy_from_slice(&99u32.to_be_bytes());
    sandbox.write(JOURNAL, &bytes);

    let refused = sandbox.spawn("echod", &[]).wait();
    assert!(
        refused.code == Some(1) && refused.stderr.contains("a newer Echo wrote it"),
        "{refused:?}"
    );
    assert_eq!(fs::read(sandbox.path(JOURNAL)).unwrap(), bytes);
}

#[test]
fn retention_by_size_frees_the_disk_and_gives_an_old_cursor_a_gap() {
    let sandbox = Sandbox::new();
    sandbox.write(".echo-copilot/config.toml", "[retention]\nmax_size = \"1MiB\"");
    let _daemon = sandbox.daemon();
    (0..400).for_each(|_| {
        sandbox.store(&with(ran("s", "bulk"), json!({"tool_response": "x".repeat(20_000)})))
    });
    let size = |suffix| fs::metadata(sandbox.path(&format!("{JOURNAL}{suffix}"))).unwrap().len();
    until("the files to shrink", || size("") + size("-wal") <= 1 << 20);

    let events = sandbox.events();
    let pruned = events[0]["seq"].as_u64().unwrap();
    assert_eq!((&events[0]["type"], &events[0]["lost"]), (&json!("gap"), &json!(pruned)));
    assert_eq!(events.last().unwrap()["seq"], 401);
    assert!(events.len() > 10);
    let filter = Filter::new().after(0).types([EventType::AgentBlocked]).no_follow();
    let gap = sandbox.client().subscribe(filter).unwrap().next().unwrap().unwrap();
    assert_eq!((gap.kind, gap.lost), (EventType::Gap, None), "none of them may have been a block");
}

#[test]
fn a_gap_does_not_count_numbers_that_a_power_cut_skipped() {
    let sandbox = Sandbox::new();
    sandbox.write(".echo-copilot/config.toml", "[retention]\nmax_age = \"1s\"");
    stop(sandbox.daemon());
    sandbox.write(".echo-copilot/journal.seq", "0 1000000 an-earlier-boot");
    let _daemon = sandbox.daemon();
    let is_pruned = |gap: &Value| gap["message"].as_str().unwrap().contains("pruned");
    let gap = eventually("pruning", || sandbox.events().into_iter().find(is_pruned));
    assert_eq!((&gap["seq"], &gap["lost"]), (&json!(1_000_001), &Value::Null));
}

#[test]
fn retention_by_age_forgets_ended_sessions_and_never_resets_seq() {
    let sandbox = Sandbox::new();
    sandbox.write(".echo-copilot/config.toml", "[retention]\nmax_age = \"1s\"");
    let daemon = sandbox.daemon();
    sandbox.hook(&json!({"hook_event_name": "SessionEnd", "session_id": "s"}));
    until("everything to be pruned", || {
        strings(&sandbox.events(), "type") == ["gap"] && sandbox.sessions().is_empty()
    });
    stop(daemon);
    fs::remove_file(sandbox.path(".echo-copilot/journal.seq")).unwrap();

    let _daemon = sandbox.daemon();
    sandbox.hook(&ran("t", "make"));
    assert_eq!(head(&sandbox), 4);
}

#[test]
fn the_first_released_format_opens_whole() {
    let sandbox = Sandbox::new();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1");
    let copy = format!("cp -R '{}/home' .echo-copilot", fixture.display());
    let _daemon = sandbox.daemon_after(&copy);

    let expected = fs::read_to_string(fixture.join("events.jsonl")).unwrap();
    let mut expected: Vec<Value> =
        expected.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    // These were still in the spool, so they are made now, with the fields that events have now.
    let [.., call, stop] = &mut expected[..] else { unreachable!() };
    *call = with(call.take(), json!({"action": "run", "target": "make", "turn_id": "t11"}));
    stop["turn_id"] = "t11".into();
    assert_eq!(sandbox.events()[..expected.len()], expected);
    // Its processes are long gone, and its open block ends with them.
    let session = sandbox.await_state("blocked", SessionState::Ended);
    assert_eq!((session.usage.output_tokens, session.project.as_deref()), (7, Some("shop")));
    assert_eq!(
        sandbox.events_of("agent_unblocked").len(),
        sandbox.events_of("agent_blocked").len()
    );
    assert_eq!((sandbox.health().gaps, sandbox.health().rejected), (0, 0));
}
