use std::io::Write;

use echo_common::server_answers::consent_file;
use serde_json::{Value, json};

use super::codex_server::{self, Server, THREAD};
use super::run_hook;
use crate::daemon::with;
use crate::support::{Running, Sandbox, assert_fails, assert_has, eventually, strings, until};

fn call(command: &str) -> Value {
    json!({"session_id": THREAD, "cwd": "/work", "tool_name": "Bash", "tool_input": {"command": command}})
}

fn ask(sandbox: &Sandbox, command: &str) {
    sandbox.hook_of("codex", "PreToolUse", &with(call(command), json!({"tool_use_id": "c1"})));
    sandbox.hook_of("codex", "PermissionRequest", &call(command));
}

fn request(more: Value) -> Option<Value> {
    Some(with(
        json!({"threadId": THREAD, "itemId": "c1", "cwd": "/work", "command": "/bin/bash -lc 'make all'"}),
        more,
    ))
}

/// A session that Echo follows on the server.
fn followed(sandbox: &Sandbox) -> (Running, Server) {
    let server = Server::start(sandbox);
    let daemon = sandbox.daemon();
    sandbox.hook_of(
        "codex",
        "UserPromptSubmit",
        &json!({"session_id": THREAD, "cwd": "/work", "prompt": "go"}),
    );
    server.await_follower();
    // A name follows the status on the same connection.
    server.tell_all(&json!({"method": "thread/name/updated", "params": {"threadId": THREAD, "threadName": "Title"}}));
    until("the status to be in", || sandbox.sessions()[0].title.is_some());
    (daemon, server)
}

fn allow_answers(sandbox: &Sandbox) {
    echo_common::spool::Spool::of(&sandbox.echo_home()).prepare().unwrap();
    std::fs::write(consent_file(&sandbox.echo_home(), "codex"), "").unwrap();
}

#[test]
fn a_request_is_a_block_only_while_the_server_says_so_and_echo_only_listens() {
    let sandbox = Sandbox::new();
    let (_daemon, server) = followed(&sandbox);
    ask(&sandbox, "make all");
    assert!(sandbox.events_of("agent_blocked").is_empty());
    server.set_request(request(json!({})));
    assert_eq!(sandbox.await_events("agent_blocked", 1)[0]["target"], "make all");
    assert_fails(&sandbox.ctl(&["approve"]), 1, &["start --answers", "echo-ctl jump"]);
    server.set_request(None);
    sandbox.await_events("agent_unblocked", 1);

    let heard = server.heard();
    let harmless = ["initialize", "initialized", "thread/read", "mcpServerStatus/list"];
    assert!(strings(&heard, "method").iter().all(|it| harmless.contains(it)), "{heard:?}");
}

#[test]
fn a_server_that_no_longer_announces_a_dialog_is_asked() {
    let sandbox = Sandbox::new();
    let (_daemon, server) = followed(&sandbox);
    ask(&sandbox, "make all");
    server.set_request_silently(request(json!({})));
    assert_eq!(sandbox.await_events("agent_blocked", 1)[0]["target"], "make all");
}

#[test]
fn each_threads_request_is_a_block_while_that_thread_waits() {
    let sandbox = Sandbox::new();
    let (_daemon, server) = followed(&sandbox);
    let ask_as = |agent: &str| {
        let asked = with(call(agent), json!({"agent_id": agent, "tool_use_id": agent}));
        for event in ["SubagentStart", "PreToolUse", "PermissionRequest"] {
            sandbox.hook_of("codex", event, &asked);
        }
        until("Echo to follow it", || {
            server.heard().iter().any(|it| it["params"]["threadId"] == agent)
        });
    };
    let waits = json!({"type": "active", "activeFlags": ["waitingOnApproval"]});
    ask_as("a");
    ask_as("b");
    server.set_status("a", &waits);
    server.set_status("b", &waits);
    assert_eq!(strings(&sandbox.await_events("agent_blocked", 2), "target"), ["a", "b"]);

    // The user's own hook answers this one.
    ask_as("c");
    server.set_status("b", &json!({"type": "active", "activeFlags": []}));
    assert_eq!(strings(&sandbox.await_events("agent_unblocked", 1), "agent_id"), ["b"]);
    assert_eq!(sandbox.events_of("agent_blocked").len(), 2);
}

#[test]
fn a_session_with_no_hooks_and_no_terminal_ends_when_the_server_lets_it_go() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox);
    let _daemon = sandbox.daemon();
    let file = ".codex/sessions/2026/12/25/rollout.jsonl";
    sandbox.append(file, json!({"type": "session_meta", "payload": {"id": THREAD}}));
    server.await_follower();
    server.set_status(THREAD, &json!({"type": "notLoaded"}));
    sandbox.await_events("session_end", 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_block_stays_answerable_through_a_full_disk() {
    let sandbox = Sandbox::new();
    allow_answers(&sandbox);
    let (daemon, server) = followed(&sandbox);
    ask(&sandbox, "make all");
    server.set_request(request(json!({})));
    sandbox.await_events("agent_blocked", 1);
    sandbox.limit_file_size(&daemon, "1000");
    for name in ["a", "b", "c"] {
        let params = json!({"threadId": THREAD, "threadName": name});
        server.tell_all(&json!({"method": "thread/name/updated", "params": params}));
        assert_fails(&sandbox.ctl(&["deny"]), 1, &["could not be stored"]);
    }
    sandbox.limit_file_size(&daemon, "unlimited");
    sandbox.ctl(&["deny"]).succeeded();
    assert_eq!(server.take_answers(THREAD).len(), 1);
}

#[test]
fn an_approval_is_sent_only_for_what_was_shown() {
    let sandbox = Sandbox::new();
    allow_answers(&sandbox);
    let (_daemon, server) = followed(&sandbox);
    ask(&sandbox, "make all");
    server.set_request(request(json!({})));
    sandbox.await_events("agent_blocked", 1);
    for (difference, cause) in [
        (json!({"command": "/bin/bash -lc 'make all; rm -r .'"}), "another command"),
        (json!({"command": "./bash -lc 'make all'"}), "another command"),
        (json!({"kind": "writeStdin"}), "another command"),
        (json!({"cwd": "/"}), "another folder"),
        (json!({"cwd": "/work/link"}), "another folder"),
        (json!({"cwd": null}), "another folder"),
        (json!({"environmentId": "cloud"}), "another machine"),
        (json!({"additionalPermissions": {"network": true}}), "further permissions"),
        (json!({"itemId": "c2"}), "no such request"),
    ] {
        server.set_request_silently(request(difference));
        assert_fails(&sandbox.ctl(&["approve"]), 1, &[cause, "echo-ctl jump"]);
    }
    let answers = || Vec::from_iter(server.take_answers(THREAD).into_iter().map(|it| it.0));
    assert_eq!(answers(), [] as [Value; 0]);

    server.set_request_silently(request(json!({})));
    sandbox.ctl(&["approve"]).succeeded();
    assert_eq!(answers(), [json!({"decision": "accept"})]);
    assert_eq!(sandbox.events_of("agent_unblocked")[0]["resolved_by"], "echo");
}

fn await_warning(sandbox: &Sandbox) -> String {
    eventually("a warning", || sandbox.client().status().unwrap().daemon.warnings.pop())
}

#[test]
fn a_server_that_speaks_otherwise_is_named_and_hooks_take_over() {
    let sandbox = Sandbox::new();
    let listener = codex_server::listen(&sandbox);
    std::thread::spawn(move || {
        let mut open = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let _ = stream.write_all(b"HELLO v2\n");
            open.push(stream);
        }
    });
    let _daemon = sandbox.daemon();
    ask(&sandbox, "make all");
    sandbox.await_events("agent_blocked", 1);
    assert_has(
        &await_warning(&sandbox),
        &["app-server-control.sock", "no WebSocket", "no answers"],
    );
    assert_has(&sandbox.ctl(&["doctor"]).stdout, &["no WebSocket"]);
}

#[test]
fn a_request_that_a_lost_server_had_yet_to_show_is_not_missed() {
    let sandbox = Sandbox::new();
    let (_daemon, server) = followed(&sandbox);
    ask(&sandbox, "make all");
    std::fs::remove_file(sandbox.path(".codex/app-server-control/app-server-control.sock"))
        .unwrap();
    server.set_status(THREAD, &json!({"type": "active", "activeFlags": ["needsHuman"]}));
    assert_has(&await_warning(&sandbox), &["unknown kind"]);
    assert_eq!(sandbox.await_events("agent_blocked", 1)[0]["target"], "make all");
}

#[test]
fn the_shared_server_is_an_agent_to_the_guard_and_its_pane_is_no_sessions() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("TMUX", "/tmp/none,1,0");
    sandbox.set_env("TMUX_PANE", "%1");
    let _daemon = sandbox.daemon();
    let mut server = sandbox.stand_in("codex", &["app-server"]);
    run_hook(
        &mut server,
        "codex",
        "PreToolUse",
        &with(call("make all"), json!({"tool_use_id": "c1"})),
    );
    run_hook(&mut server, "codex", "PermissionRequest", &call("make all"));
    sandbox.await_events("agent_blocked", 1);
    assert_eq!(sandbox.sessions()[0].tmux, None);
    server.feed(b"echo-ctl approve\n");
    until("a refusal", || server.stderr().contains("runs inside an agent"));

    // Without the server's word, the command's process ends the block.
    server.feed(b"CODEX_TOOL_CALL_ID=c1 cat\n");
    assert_eq!(sandbox.await_events("agent_unblocked", 1)[0]["source"], "process");
    server.finish(b"");
    sandbox.await_events("session_end", 1);
}

#[test]
fn a_command_of_the_server_that_outlasts_its_session_may_not_decide() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    sandbox.hook_of("claude-code", "PermissionRequest", &call("make all"));
    let refused = sandbox.stand_in("codex", &["app-server"]).finish(b"echo-ctl approve\n");
    assert_has(&refused.stderr, &["runs inside an agent"]);
}

#[test]
fn a_request_that_goes_to_a_reviewer_is_no_block() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let file = ".codex/sessions/2026/12/25/rollout.jsonl";
    sandbox.append(file, json!({"type": "session_meta", "payload": {"id": THREAD}}));
    sandbox.append(file, json!({"type": "turn_context", "payload": {"approvals_reviewer": "auto_review", "model": "m"}}));
    until("the transcript to be read", || sandbox.sessions().iter().any(|it| it.model.is_some()));
    ask(&sandbox, "make all");
    assert_eq!(sandbox.events_of("tool_started").len(), 1);
    assert!(sandbox.events_of("agent_blocked").is_empty());
}

#[test]
fn a_patch_of_several_files_names_them_and_says_first_what_is_risky() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    sandbox.write("shop/old.rs", "");
    std::os::unix::fs::symlink(sandbox.write("secret", ""), sandbox.path("shop/link")).unwrap();
    let home = sandbox.path("shop").parent().unwrap().display().to_string();
    let many = Vec::from_iter((0..65).map(|it| format!("Update File: {it}"))).join("|");
    let cases = [
        ("Update File: HOME/shop/a.rs|Add File: b.rs", "edit 2 files: a.rs, b.rs"),
        ("Delete File: a.rs|Delete File: b.rs", "delete 2 files: a.rs, b.rs"),
        ("Update File: a.rs|Add File: old.rs", "edit (overwriting old.rs): 2 files"),
        ("Update File: a.rs|Update File: link", "edit (outside the project): 2 files: link, which"),
        (&many, "edit (perhaps outside the project): 65 files"),
        (
            "Update File: a.rs|Delete File: ../b.rs",
            "edit (outside the project; deleting HOME/b.rs): 2 files: HOME/b.rs, a.rs",
        ),
    ];
    let mut payload = Value::Null;
    for (index, (files, summary)) in cases.into_iter().enumerate() {
        let files = files.replace("HOME", &home).replace('|', "\n@@\n-x\n+y\n  *** ");
        let patch = call(&format!("*** Begin Patch\n*** {files}\n*** End Patch"));
        payload = with(patch, json!({"tool_name": "apply_patch", "cwd": sandbox.path("shop")}));
        sandbox.hook_of("codex", "PermissionRequest", &payload);
        let block = &sandbox.await_events("agent_blocked", index + 1)[index];
        let expected = format!("Wants to {}", summary.replace("HOME", &home));
        assert_has(block["summary"].as_str().unwrap(), &[&expected]);
    }
    let warnings = ["Outside the project:", "This deletes"].map(|it| format!("{it} {home}/b.rs."));
    let shown = sandbox.ctl(&["show"]).succeeded().stdout;
    assert_has(&shown, &["+y", "Delete File: ../b.rs", &warnings[0], &warnings[1]]);

    sandbox.hook_of("codex", "PostToolUse", &with(payload, json!({"tool_use_id": "c1"})));
    let recap = sandbox.ctl(&["recap", THREAD, "--json"]).succeeded().json_lines();
    assert_eq!(recap[0]["files_changed"], json!(["a.rs", "../b.rs"]));
}

#[test]
fn a_question_that_does_not_wait_is_no_block_but_is_quoted() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let input = json!({"questions": [{"title": "Which colour?", "options": ["Red", "Blue"]}]});
    let question = json!({"tool_name": "request_user_input_async", "tool_input": input});
    sandbox.hook_of("codex", "PreToolUse", &with(call(""), question));
    assert_eq!(sandbox.sessions()[0].summary, "Asking a question: Which colour?");
    assert!(sandbox.events_of("agent_blocked").is_empty());
}
