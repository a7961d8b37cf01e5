use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use echo_common::config::Config;
use echo_common::hook_line::DEFAULT_AGENT;
use echo_proto::Home;
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::transcript_file::TranscriptFile;
use super::*;
use crate::adapters;
use crate::engine::Engine;
use crate::intake::Redactor;
use crate::journal::Journal;

#[tokio::test]
async fn after_a_panic_the_collector_says_so_and_carries_on() {
    let dir = tempfile::tempdir().unwrap();
    let home = Home::at(dir.path());
    let client_dir = dir.path().join("client");
    fs::create_dir_all(client_dir.join("projects/-shop")).unwrap();
    let (journal, _) = Journal::open(&home, Config::default().retention, 0).unwrap();
    let has_panicked = AtomicBool::new(false);
    // The collector's thread calls this when it commits a session's first line.
    let follow = move |_| assert!(has_panicked.swap(true, Ordering::Relaxed));
    let engine = Arc::new(Engine::new(journal, Redactor::OFF, follow).unwrap());
    let inbox = Arc::default();
    let runtime = Handle::current();
    let _collecting = CollectorThread::start(
        &engine,
        &inbox,
        &home,
        vec![ConfigDir {
            adapter: adapters::named(DEFAULT_AGENT).unwrap(),
            path: client_dir.clone(),
        }],
        runtime,
        watch::Sender::default(),
    )
    .unwrap();

    let mut changes = engine.changes();
    for (session, warnings) in [("first", 1), ("second", 0)] {
        let line = json!({"type": "user", "sessionId": session, "message": {"content": "hello"}});
        fs::write(client_dir.join(format!("projects/-shop/{session}.jsonl")), format!("{line}\n"))
            .unwrap();
        let is_read = || {
            let echo_proto::Status { daemon, sessions, .. } = engine.status(Some(session));
            (sessions.len(), daemon.warnings.len()) == (1, warnings)
        };
        while !is_read() {
            tokio::time::timeout(Duration::from_mins(1), changes.changed()).await.unwrap().unwrap();
        }
    }
}

#[test]
fn a_search_for_transcripts_follows_links_and_skips_those_that_lead_nowhere() {
    let dir = tempfile::tempdir().unwrap();
    let path = |name: &str| dir.path().join(name);
    for folder in ["projects/-shop", "moved"] {
        fs::create_dir_all(path(folder)).unwrap();
    }
    fs::write(path("projects/-shop/plain.jsonl"), "1").unwrap();
    fs::write(path("moved/inside.jsonl"), "22").unwrap();
    fs::write(path("target.jsonl"), "333").unwrap();
    symlink(path("moved"), path("projects/-linked")).unwrap();
    symlink(path("target.jsonl"), path("projects/-shop/linked.jsonl")).unwrap();
    symlink(path("gone.jsonl"), path("projects/-shop/broken.jsonl")).unwrap();

    let mut found = BTreeMap::new();
    let adapter = adapters::named(DEFAULT_AGENT).unwrap();
    TranscriptFile::find_all(adapter, &path("projects"), |file, metadata| {
        found.insert(file.path, metadata.len());
    })
    .unwrap();

    let expected =
        [("-shop/plain.jsonl", 1), ("-linked/inside.jsonl", 2), ("-shop/linked.jsonl", 3)];
    assert_eq!(found, expected.map(|(name, bytes)| (path("projects").join(name), bytes)).into());
}
