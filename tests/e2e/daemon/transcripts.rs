//! Transcripts: each new line is reported once, and history never.

use std::fs;

use echo_proto::SessionState;
use serde_json::json;

use super::client::{FakeClient, append, call};
use super::with;
use crate::support::{Sandbox, strings};

impl Sandbox {
    /// Every message, once the one called `last` has come.
    fn messages_through(&self, last: &str) -> Vec<String> {
        crate::support::eventually(last, || {
            let messages = self.events_of("agent_message");
            let texts: Vec<String> =
                strings(&messages, "text").into_iter().map(Into::into).collect();
            texts.iter().any(|text| text == last).then_some(texts)
        })
    }
}

#[test]
fn lines_that_arrive_in_pieces_in_a_new_folder_give_messages_calls_and_tokens() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    let thought = client.line(
        "assistant",
        json!([{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": " \n"}]),
    );
    let request =
        with(client.saying("no"), json!({"type": "api-request-blob", "note": {"type": "user"}}));
    let lines = [
        client.saying("héllo"),
        thought,
        request,
        client.calling("make"),
        client.result_of("make"),
        client.saying("done"),
    ];
    let text: String = lines.iter().map(|line| format!("{line}\r\n")).collect();
    text.as_bytes().chunks(37).for_each(|piece| append(&client.transcript(), piece));

    assert_eq!(sandbox.messages_through("done"), ["héllo", "done"]);
    assert_eq!(sandbox.commands(), ["make"]);
    let session = &sandbox.sessions()[0];
    assert_eq!(
        (session.usage.output_tokens, session.model.as_deref(), sandbox.health().rejected),
        (28, Some("opus"), 0)
    );
}

#[test]
fn history_is_silent_and_what_was_written_while_away_is_caught_up() {
    let sandbox = Sandbox::new();
    let [client, dormant, newcomer] =
        ["s", "dormant", "newcomer"].map(|id| FakeClient::new(&sandbox, id));
    client.say("history");
    client.write(&client.calling("begun in history"));
    dormant.say("history");
    let daemon = sandbox.daemon();
    client.write(&client.result_of("begun in history"));
    client.say("live");
    sandbox.messages_through("live");
    drop(daemon);

    client.say("away");
    newcomer.say("new while away");
    let _daemon = sandbox.daemon();
    assert_eq!(sandbox.messages_through("new while away"), ["live", "away", "new while away"]);
    assert_eq!(sandbox.commands(), ["begun in history"]);
    assert!(sandbox.sessions().iter().all(|session| session.session_id != "dormant"));
}

#[test]
fn truncation_replacement_and_deletion_repeat_nothing_and_lose_nothing() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    let first = client.saying("first, and longer than what replaces it");
    client.write(&first);
    sandbox.await_events("agent_message", 1);
    fs::write(client.transcript(), format!("{}\n", client.saying("truncated"))).unwrap();
    sandbox.await_events("agent_message", 2);
    fs::rename(
        sandbox.write("temporary", format!("{}\n{first}\n", client.saying("replaced"))),
        client.transcript(),
    )
    .unwrap();
    sandbox.await_events("agent_message", 3);
    fs::remove_dir_all(&client.config_dir).unwrap();
    client.say("recreated");
    assert_eq!(sandbox.messages_through("recreated")[1..], ["truncated", "replaced", "recreated"]);
    assert_eq!(sandbox.sessions()[0].usage.output_tokens, 28);
}

#[test]
fn a_forks_copy_of_the_past_is_not_reported_again_but_equal_words_are() {
    let sandbox = Sandbox::new();
    let [original, fork] = ["original", "fork"].map(|id| FakeClient::new(&sandbox, id));
    let old = original.saying("from before Echo");
    let _daemon = sandbox.daemon();
    let reported = original.saying("hello");
    original.write(&reported);
    sandbox.messages_through("hello");
    [old, reported]
        .into_iter()
        .for_each(|line| fork.write(&with(line, json!({"sessionId": "fork"}))));
    fork.say("hello");
    fork.say("last");
    assert_eq!(sandbox.messages_through("last"), ["hello", "hello", "last"]);
}

#[test]
fn a_subagents_file_and_another_config_folder_are_followed() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let [mut client, mut neighbour] = ["s", "neighbour"].map(|id| FakeClient::new(&sandbox, id));
    client.config_dir = sandbox.path("work-claude");
    neighbour.config_dir = sandbox.path("work-claude");
    fs::create_dir(&client.config_dir).unwrap();
    client.hook("SessionStart", json!({}));
    let line =
        with(client.saying("from a subagent"), json!({"isSidechain": true, "agentId": "a1"}));
    append(
        &client.transcript().with_extension("").join("subagents/agent-a1.jsonl"),
        format!("{line}\n").as_bytes(),
    );
    assert_eq!(sandbox.await_events("agent_message", 1)[0]["agent_id"], "a1");
    neighbour.set_status(json!({"status": "busy"}));
    sandbox.await_state("neighbour", SessionState::Working);
}

#[test]
fn a_backlog_of_hooks_and_lines_is_merged_in_the_order_that_it_happened() {
    let sandbox = Sandbox::new();
    drop(sandbox.daemon());
    let client = FakeClient::new(&sandbox, "s");
    let mut expected = Vec::new();
    for command in (0..30).map(|number| format!("job {number}")) {
        client.say(&command);
        client.write(&client.calling(&command));
        client.hook("PreToolUse", call(&command));
        client.hook("PostToolUse", call(&command));
        client.write(&client.result_of(&command));
        let usage = || "Used 7 tokens".to_owned();
        expected.extend([usage(), command.clone(), usage()]);
        expected.extend([format!("Running {command}"), format!("Ran {command}")]);
    }
    client.hook("SessionEnd", json!({}));
    let _daemon = sandbox.daemon();
    sandbox.await_state("s", SessionState::Ended);
    let events = sandbox.events();
    assert_eq!(strings(&events[1..events.len() - 1], "summary"), expected);
}

#[test]
#[ignore = "needs unshare, as root or with user namespaces"]
fn where_watches_run_out_files_are_polled() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon_without_watches();
    let client = FakeClient::new(&sandbox, "s");
    for text in ["found", "followed"] {
        client.say(text);
        sandbox.messages_through(text);
    }
    client.set_status(json!({"status": "waiting", "waitingFor": "permission prompt"}));
    sandbox.await_state("s", SessionState::Blocked);
    assert!(sandbox.health().warnings.concat().contains("max_user_watches"));
}

#[test]
fn a_users_own_projects_folder_is_never_adopted() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    let example = format!("{}\n", FakeClient::new(&sandbox, "train").saying("a training example"));
    let not_yet_there = sandbox.path("projects/-app/s.jsonl");
    sandbox.hook(
        &json!({"hook_event_name": "Stop", "session_id": "s", "transcript_path": not_yet_there}),
    );
    sandbox.write(".claude-link/settings.json", "{}");
    std::os::unix::fs::symlink("../projects", sandbox.path(".claude-link/projects")).unwrap();
    let folders =
        ["projects/app", "projects/-app", "code/projects/app", ".claude-link/projects/app"];
    for (folder, count) in folders.into_iter().zip(1..) {
        sandbox.write(&format!("{folder}/../ml/train.jsonl"), &example);
        let own = sandbox
            .write(&format!("{folder}/s{count}.jsonl"), format!("{}\n", client.saying(folder)));
        sandbox.hook(
            &json!({"hook_event_name": "SessionStart", "session_id": "s", "transcript_path": own}),
        );
        sandbox.await_events("agent_message", count);
    }
    client.say("last");
    sandbox.await_events("agent_message", 5);
    assert_eq!(
        strings(&sandbox.events_of("agent_message"), "text"),
        [&folders[..], &["last"]].concat()
    );
}

#[test]
fn the_clients_totals_add_nothing_from_before_echo_first_ran() {
    let sandbox = Sandbox::new();
    let [old, new] = ["old", "new"].map(|id| FakeClient::new(&sandbox, id));
    old.write(&super::with(old.saying("history"), json!({"timestamp": "2020-01-01T00:00:00Z"})));
    let _daemon = sandbox.daemon();
    for client in [&old, &new] {
        client.say("new line");
        client.write(&json!({"type": "cost-state", "sessionId": client.id, "modelUsage": {"m": {"outputTokens": 100}}}));
        client.say("more");
    }
    sandbox.await_events("agent_message", 4);
    let tokens =
        |id| sandbox.await_state(id, echo_proto::SessionState::Working).usage.output_tokens;
    assert_eq!(["old", "new"].map(tokens), [14, 107]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_turns_end_does_not_look_through_finished_subagents_files() {
    use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

    let sandbox = Sandbox::new();
    let client = FakeClient::new(&sandbox, "s");
    let folder = client.transcript().with_extension("").join("subagents");
    append(&folder.join("agent-done.jsonl"), b"");
    let _daemon = sandbox.daemon();
    client.say("started");
    sandbox.await_events("agent_message", 1);

    let listings = Inotify::init(InitFlags::IN_NONBLOCK).unwrap();
    listings.add_watch(&folder, AddWatchFlags::IN_OPEN).unwrap();
    client.hook("Stop", json!({}));
    client.say("done");
    sandbox.await_events("agent_message", 2);
    assert!(listings.read_events().is_err(), "the folder was opened");
}
