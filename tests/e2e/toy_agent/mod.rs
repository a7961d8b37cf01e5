//! An agent is two folders and two tables: with no other change, a toy one gets all of Echo.

mod build;

use std::fs::{self, OpenOptions};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;

use echo_proto::SessionState;
use serde_json::{Value, json};

use crate::support::{DEADLINE, Running, Sandbox, assert_has, eventually, strings, until};

const HOOKS: &str = ".toy/hooks/echo.json";

/// A machine with both agents on it, and Echo started.
fn started(arguments: &[&str]) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let bin = sandbox.path("bin");
    sandbox
        .set_env("PATH", format!("{}:{}:/usr/bin:/bin", bin.display(), build::PROGRAMS.display()));
    sandbox.set_env("TOY_MODEL", "wind-up-1");
    sandbox.write(".toy/settings", "");
    sandbox.ctl(&[&["start"], arguments].concat()).succeeded();
    sandbox
}

/// The agent's process, which runs the lines that Echo installed.
struct Toy<'a> {
    sandbox: &'a Sandbox,
    process: Running,
    hooks_run: usize,
}

impl<'a> Toy<'a> {
    fn start(sandbox: &'a Sandbox) -> Self {
        // The hook takes its first ancestor that is no shell for the agent.
        let process = sandbox.spawn("timeout", &["--foreground", "600", "sh"]);
        let mut toy = Self { sandbox, process, hooks_run: 0 };
        toy.hook("start", json!({}));
        toy
    }

    fn begin_hook(&mut self, event: &str, mut payload: Value) {
        let hooks: Value =
            serde_json::from_slice(&fs::read(self.sandbox.path(HOOKS)).unwrap()).unwrap();
        payload["chat"] = "c1".into();
        payload["dir"] = "/work/shop".into();
        let line = hooks[event].as_str().unwrap();
        let script = format!("echo '{payload}' | sh -c '{line}'; echo exited $? >&2\n");
        assert!(self.process.feed(script.as_bytes()));
        self.hooks_run += 1;
    }

    fn await_hook(&self) {
        until("the hook's exit", || self.process.stderr() == "exited 0\n".repeat(self.hooks_run));
    }

    fn hook(&mut self, event: &str, payload: Value) {
        self.begin_hook(event, payload);
        self.await_hook();
    }

    fn append_to_transcript(&self, speaker: &str, text: &str) {
        fs::create_dir_all(self.sandbox.path(".toy/chats")).unwrap();
        let path = self.sandbox.path(".toy/chats/c1.jsonl");
        let mut file = OpenOptions::new().create(true).append(true).open(path).unwrap();
        let line = json!({"at": jiff::Timestamp::now().to_string(), speaker: text});
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
    }
}

#[test]
#[ignore = "builds Echo a second time"]
fn it_is_set_up_diagnosed_and_removed_beside_another_agent() {
    let sandbox = started(&[]);
    let installed = fs::read_to_string(sandbox.path(HOOKS)).unwrap();
    assert_has(&installed, &["--agent toy --event ask"]);
    assert!(sandbox.path(".claude/settings.json").exists());
    assert_has(&sandbox.ctl(&["doctor"]).succeeded().stdout, &["toy: a test payload went through"]);

    sandbox.write(HOOKS, installed.replace("--event ask", ""));
    let doctor = sandbox.ctl(&["doctor"]);
    assert_eq!(doctor.code, Some(1));
    assert_has(&doctor.stdout, &["echo.json is outdated or altered"]);
    sandbox.ctl(&["install-hooks"]).succeeded();
    assert_eq!(fs::read_to_string(sandbox.path(HOOKS)).unwrap(), installed);

    sandbox.ctl(&["uninstall"]).succeeded();
    let left = fs::read_dir(sandbox.path(".toy")).unwrap().map(|it| it.unwrap().file_name());
    assert_eq!(Vec::from_iter(left), ["settings"]);
}

#[test]
#[ignore = "builds Echo a second time"]
fn without_a_record_its_file_is_removed_only_if_it_is_as_echo_writes_it() {
    for is_the_users in [false, true] {
        let sandbox = started(&[]);
        fs::remove_file(sandbox.path(".echo-copilot/installed-hooks.json")).unwrap();
        let installed = fs::read_to_string(sandbox.path(HOOKS)).unwrap();
        if is_the_users {
            sandbox.write(HOOKS, installed.replacen('{', r#"{"mine": "make lint","#, 1));
            assert_has(&sandbox.ctl(&["install-hooks"]).stderr, &["Echo did not write"]);
        }
        sandbox.ctl(&["uninstall"]).succeeded();
        assert_eq!(sandbox.path(HOOKS).exists(), is_the_users);
    }
}

#[test]
#[ignore = "builds Echo a second time"]
fn its_hooks_and_its_transcript_make_one_stream() {
    let sandbox = started(&[]);
    let mut toy = Toy::start(&sandbox);
    toy.append_to_transcript("user", "Build it");
    sandbox.await_events("prompt_submitted", 1);
    toy.hook("ask", json!({"step": 1, "sh": "make PASSWORD=hunter2"}));
    let block = sandbox.await_events("agent_blocked", 1).remove(0);
    assert_eq!(
        (&block["action"], &block["target"]),
        (&json!("run"), &json!("make PASSWORD=[REDACTED]"))
    );
    assert_has(&sandbox.ctl(&["status"]).succeeded().stdout, &["shop", "BLOCKED", "make"]);
    assert_eq!(sandbox.sessions()[0].model.as_deref(), Some("wind-up-1"));

    toy.hook("done", json!({"step": 1, "code": 2}));
    assert_eq!(sandbox.await_events("tool_executed", 1)[0]["outcome"], "failed");
    toy.append_to_transcript("toy", "It does not build");
    assert_eq!(sandbox.await_events("agent_message", 1)[0]["text"], "It does not build");
    toy.hook("stop", json!({}));
    toy.process.close_stdin();
    sandbox.await_events("session_end", 1);

    let events = sandbox.events();
    // It has no hook for the start of a call.
    let kinds = "session_start prompt_submitted agent_blocked agent_unblocked tool_executed \
                 agent_message agent_stopped session_end";
    assert_eq!(strings(&events, "type").join(" "), kinds);
    assert_eq!(strings(&events, "agent"), ["toy"; 8]);
}

#[test]
#[ignore = "builds Echo a second time"]
fn nothing_is_lost_while_the_daemon_is_down() {
    let sandbox = started(&[]);
    let mut toy = Toy::start(&sandbox);
    sandbox.await_events("session_start", 1);
    sandbox.ctl(&["stop"]).succeeded();
    toy.append_to_transcript("user", "Build it");
    toy.hook("ask", json!({"step": 1, "sh": "make"}));
    let _daemon = sandbox.daemon();
    assert_eq!(sandbox.await_events("prompt_submitted", 1)[0]["text"], "Build it");
    assert_eq!(sandbox.await_events("agent_blocked", 1)[0]["target"], "make");
    assert_eq!(sandbox.sessions()[0].state, SessionState::Blocked);
}

#[test]
#[ignore = "builds Echo a second time"]
fn a_decision_reaches_it_in_its_own_words() {
    let sandbox = started(&["--answers"]);
    sandbox.ctl(&["install-hooks"]).succeeded();
    sandbox.ctl(&["doctor"]).succeeded();
    let mut toy = Toy::start(&sandbox);
    for (step, command) in ["approve", "deny"].into_iter().enumerate() {
        toy.begin_hook("ask", json!({"step": step, "sh": format!("make {step}")}));
        let block = sandbox.await_events("agent_blocked", step + 1).remove(step);
        assert_has(&sandbox.ctl(&["show"]).succeeded().stdout, &[&format!("make {step}")]);
        sandbox.ctl(&[command, "--block", block["block_id"].as_str().unwrap()]).succeeded();
        toy.await_hook();
    }
    assert_eq!(toy.process.json_lines(), [json!({"go": true}), json!({"go": false})]);

    sandbox.ctl(&["install-hooks", "--no-answers"]).succeeded();
    assert!(!fs::read_to_string(sandbox.path(HOOKS)).unwrap().contains("--answers"));
}

#[test]
#[ignore = "builds Echo a second time"]
fn its_own_server_can_end_a_block() {
    let sandbox = started(&[]);
    let server = UnixListener::bind(sandbox.path(".toy/server.sock")).unwrap();
    server.set_nonblocking(true).unwrap();
    let mut toy = Toy::start(&sandbox);
    let (mut connection, _) = eventually("the daemon to connect", || server.accept().ok());
    connection.set_nonblocking(false).unwrap();
    connection.set_read_timeout(Some(DEADLINE)).unwrap();
    assert_eq!(BufReader::new(&connection).lines().next().unwrap().unwrap(), "watch");

    toy.hook("ask", json!({"step": 1, "sh": "make"}));
    sandbox.await_events("agent_blocked", 1);
    connection.write_all(b"not JSON\n{\"chat\": \"c1\", \"busy\": true}\n").unwrap();
    assert_eq!(sandbox.await_events("agent_unblocked", 1)[0]["source"], "status");
    assert_eq!(sandbox.sessions()[0].state, SessionState::Working);
}

#[test]
#[ignore = "builds Echo a second time"]
fn a_payload_under_the_other_agents_name_makes_no_session() {
    let sandbox = started(&[]);
    sandbox.hook(&json!({"chat": "c1", "dir": "/work/shop"}));
    let others = json!({"session_id": "s", "hook_event_name": "SessionStart"});
    let hook = sandbox.spawn("echo-hook", &["--agent", "toy", "--event", "start"]);
    hook.finish(others.to_string().as_bytes()).succeeded();
    assert_eq!(sandbox.events(), [] as [Value; 0]);
    assert_eq!(sandbox.client().status().unwrap().daemon.rejected, 2);
}
