use serde_json::{Value, json};

use super::run_hook;
use crate::support::{Sandbox, assert_has, strings, until};

const TRANSCRIPT: &str = ".gemini/tmp/shop/chats/session-1.jsonl";

fn schedule(sandbox: &Sandbox, calls: &[(&str, Value)]) {
    let call = |(id, (name, args)): (usize, &(&str, Value))| json!({"id": id, "name": name, "args": args, "status": "scheduled"});
    let calls = Value::from_iter(calls.iter().enumerate().map(call));
    sandbox.append(TRANSCRIPT, json!({"sessionId": "s"}));
    sandbox.append(
        TRANSCRIPT,
        json!({"id": "m", "type": "gemini", "content": "", "toolCalls": calls}),
    );
}

fn dialog(sandbox: &Sandbox, details: Value) -> Value {
    json!({"session_id": "s", "transcript_path": sandbox.path(TRANSCRIPT), "notification_type": "ToolPermission", "details": details})
}

#[test]
fn the_start_of_one_command_ends_the_blocks_of_its_reply_and_no_other_process_does() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let mut client = sandbox.stand_in("gemini", &["--acp"]);
    let commands = ["make one", "make two"];
    schedule(&sandbox, &commands.map(|command| ("run_shell_command", json!({"command": command}))));
    for command in commands.iter().rev() {
        let details = json!({"type": "exec", "command": command});
        run_hook(&mut client, "gemini", "Notification", &dialog(&sandbox, details));
    }
    assert_eq!(strings(&sandbox.await_events("agent_blocked", 2), "call_id"), ["1", "0"]);

    // Each lives long enough to be looked at many times.
    client.feed(b"sh -c 'sleep 0.5; : make one'; sh -c 'sleep 0.5; : gemini-shell-x make three'; echo over\n");
    until("the other command to end", || client.stdout().contains("over"));
    assert!(sandbox.events_of("agent_unblocked").is_empty());
    client.feed(b"sh -c 'read x; : gemini-shell-x make one'\n");
    assert_eq!(strings(&sandbox.await_events("agent_unblocked", 2), "source"), ["process"; 2]);
}

#[test]
fn a_question_is_a_block_once_its_dialog_shows_whichever_is_read_first() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let questions = json!({"questions": [{"question": "Which?", "options": [{"label": "A", "description": "The first"}]}]});
    sandbox.hook_of(
        "gemini",
        "Notification",
        &dialog(&sandbox, json!({"type": "mcp", "toolName": "deploy"})),
    );
    schedule(&sandbox, &[("ask_user", questions), ("mcp_cloud_deploy", json!({}))]);
    let is_named =
        |kind| sandbox.events_of(kind).iter().any(|it| it["tool_name"] == "mcp_cloud_deploy");
    until("the tool's block", || is_named("agent_blocked") || is_named("block_updated"));
    assert_eq!(sandbox.events_of("agent_blocked").len(), 1);

    sandbox.hook_of("gemini", "Notification", &dialog(&sandbox, json!({"type": "ask_user"})));
    let question = &sandbox.await_events("agent_blocked", 2)[1];
    assert_eq!(question["options"], json!(["A"]));
    let shown = sandbox.ctl(&["show", "--block", question["block_id"].as_str().unwrap()]);
    assert_has(&shown.succeeded().stdout, &["Which?", "The first"]);
}

#[test]
fn a_result_does_not_overtake_the_start_of_its_call() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    // Nothing watches this folder, so only the hook leads to the transcript.
    let elsewhere = "elsewhere/chats/session-1.jsonl";
    let input = json!({"command": "make"});
    let call =
        json!({"id": "c1", "name": "run_shell_command", "args": input, "status": "scheduled"});
    sandbox.append(elsewhere, json!({"sessionId": "s"}));
    sandbox.append(
        elsewhere,
        json!({"id": "m", "type": "gemini", "content": "", "toolCalls": [call]}),
    );
    let result = json!({"session_id": "s", "transcript_path": sandbox.path(elsewhere), "tool_name": "run_shell_command", "tool_input": input});
    sandbox.hook_of("gemini", "AfterTool", &result);
    assert_eq!(strings(&sandbox.await_events("tool_executed", 1), "call_id"), ["c1"]);
    assert_eq!(sandbox.events_of("tool_started").len(), 1);
}

#[test]
fn a_prompt_is_reported_once_and_without_the_files_that_it_mentions() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let parts =
        ["read @a", "\n--- Content from referenced files ---", "\nContent from @a:\nprivate"];
    sandbox.hook_of("gemini", "BeforeAgent", &json!({"session_id": "s", "prompt": parts.concat()}));
    sandbox.append(TRANSCRIPT, json!({"sessionId": "s"}));
    sandbox.append(
        TRANSCRIPT,
        json!({"id": "u", "type": "user", "content": parts.map(|text| json!({"text": text}))}),
    );
    sandbox.append(TRANSCRIPT, json!({"id": "m", "type": "gemini", "content": "Done."}));
    sandbox.await_events("agent_message", 1);
    assert_eq!(strings(&sandbox.events_of("prompt_submitted"), "text"), ["read @a"]);
}

#[test]
fn a_command_that_names_a_folder_outside_the_project_says_so() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let run =
        |command, folder| ("run_shell_command", json!({"command": command, "dir_path": folder}));
    schedule(&sandbox, &[run("make", "src"), run("ls", "../api")]);
    sandbox.await_events("tool_started", 2);
    for command in ["make", "ls"] {
        let mut payload = dialog(&sandbox, json!({"type": "exec", "command": command}));
        payload["cwd"] = "/work/shop".into();
        sandbox.hook_of("gemini", "Notification", &payload);
    }
    assert_eq!(
        strings(&sandbox.await_events("agent_blocked", 2), "summary"),
        ["Wants to run: make", "Wants to run (outside the project, in /work/api): ls"]
    );
}
