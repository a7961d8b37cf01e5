//! `echo-hook` never harms the agent, and real payloads become the events that they should.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::{Value, json};

use super::{ran, with};
use crate::support::{Running, Sandbox, strings};

const RECORDINGS: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/recordings/claude-code");

fn send_hooks_of(sandbox: &Sandbox, recording: &Path) {
    let timeline = fs::read_to_string(recording).unwrap();
    for (_, payload) in timeline.lines().filter_map(|line| line.split_once("\thook\t")) {
        // The recorded folder is not this sandbox's to read.
        let payload = payload.replace("\"transcript_path\":\"/", "\"transcript_path\":\"");
        sandbox.hook_bytes(payload.as_bytes(), &[]);
    }
}

#[track_caller]
fn assert_harmless(hook: Running) {
    let done = hook.wait().succeeded();
    assert_eq!((done.stdout.as_str(), done.stderr.as_str()), ("", ""));
}

#[test]
fn every_recorded_payload_is_understood() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    for recording in fs::read_dir(RECORDINGS).unwrap() {
        send_hooks_of(&sandbox, &recording.unwrap().path());
    }
    assert!(sandbox.events().len() > 250);
    assert_eq!((sandbox.health().rejected, sandbox.events_of("unrecognized")), (0, vec![]));
}

#[test]
fn recorded_payloads_give_these_events() {
    for name in ["permission_approve", "question", "api_error", "mcp", "v2.1.101_unicode"] {
        let sandbox = Sandbox::new();
        let _daemon = sandbox.daemon();
        send_hooks_of(&sandbox, &Path::new(RECORDINGS).join(format!("{name}.tsv")));
        let mut events = sandbox.events();
        for event in &mut events {
            let fields = event.as_object_mut().unwrap();
            fields.retain(|field, _| {
                !["timestamp", "waited_ms", "block_id", "session_id", "cwd", "agent"]
                    .contains(&field.as_str())
            });
            if fields["type"] == "agent_unblocked" {
                fields.remove("summary");
            }
        }
        insta::assert_snapshot!(
            name,
            events.iter().map(|event| format!("{event}\n")).collect::<String>()
        );
    }
}

#[test]
fn hand_typed_payloads_give_events() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    sandbox.hook(&with(ran("test", "npm test"), json!({"tool_response": {"exit_code": 0}})));
    for kind in ["permission_prompt", "idle_prompt"] {
        sandbox.hook(&json!({"hook_event_name": "Notification", "session_id": kind, "notification_type": kind}));
    }
    let call = &sandbox.events_of("tool_executed")[0];
    assert_eq!(
        [&call["summary"], &call["outcome"], &call["exit_code"], &call["call_id"]],
        [&json!("Ran npm test"), &json!("ok"), &json!(0), &Value::Null]
    );
    assert_eq!(
        strings(&sandbox.events_of("agent_blocked"), "block_reason"),
        ["permission_prompt", "idle_prompt"]
    );
}

#[test]
fn it_exits_0_in_silence_whatever_it_is_given() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "");
    for (args, home) in
        [(&[&b"--help"[..], b"\xff"][..], "echo"), (&[], "file/echo"), (&[], "/dev/null")]
    {
        let mut command = sandbox.command("echo-hook");
        let mut hook = Running::spawn(
            command.args(args.iter().map(|arg| OsStr::from_bytes(arg))).env("ECHO_HOME", home),
        );
        hook.feed(b"\xff{");
        hook.close_stdin();
        assert_harmless(hook);
    }
    for script in
        ["exec echo-hook <&- >&- 2>&-", "ulimit -f 0; echo '{}' | echo-hook", "exec echo-hook < /"]
    {
        assert_harmless(sandbox.spawn("sh", &["-c", script]));
    }
}

#[test]
fn a_writer_that_never_closes_costs_neither_the_agent_nor_the_event() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    for input in [String::new(), "{\"half\":".into(), ran("s", "make").to_string()] {
        let mut hook = sandbox.spawn("echo-hook", &[]);
        hook.feed(input.as_bytes());
        assert_harmless(hook);
    }
    assert_eq!(sandbox.commands(), ["make"]);
}

#[test]
fn it_passes_on_its_few_facts_and_nothing_else_of_the_environment() {
    let sandbox = Sandbox::new();
    let pid = std::process::id();
    let env = [
        ("ANTHROPIC_API_KEY", "do-not-leak"),
        ("CLAUDE_PID", &pid.to_string()),
        ("TMUX", "/tmp/a,b/sock,12,0"),
        ("TMUX_PANE", "%3"),
    ];
    sandbox.hook_bytes(ran("s", "make").to_string().as_bytes(), &env);
    let entry = fs::read_dir(sandbox.path(".echo-copilot/spool")).unwrap().next().unwrap().unwrap();
    assert!(!fs::read_to_string(entry.path()).unwrap().contains("do-not-leak"));

    let _daemon = sandbox.daemon();
    let session = sandbox.sessions().remove(0);
    let tmux = session.tmux.unwrap();
    assert_eq!(
        (session.pid, tmux.socket.as_str(), tmux.pane.as_str()),
        (Some(pid), "/tmp/a,b/sock", "%3")
    );
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn no_program_spends_time_on_loading_libgcc() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("LD_TRACE_LOADED_OBJECTS", "1");
    for program in ["echo-hook", "echod", "echo-ctl"] {
        let loaded = sandbox.spawn(program, &[]).wait().succeeded().stdout;
        assert!(loaded.contains("libc.so") && !loaded.contains("libgcc_s"), "{program}: {loaded}");
    }
}
