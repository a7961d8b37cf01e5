//! The installed plugin, under Node.

use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixListener;

use serde_json::{Value, json};

use crate::support::{Running, Sandbox, assert_fails, assert_has, eventually, strings, until};

/// Calls the plugin's hook that each line names, and prints what the plugin posts to the client.
const HOST: &str = r#"
import { createInterface } from "node:readline";
import { readFileSync } from "node:fs";
const source = readFileSync(".config/opencode/plugins/echo.js").toString("base64");
const post = async (request) => {
  console.log(JSON.stringify(request));
  return { response: { ok: !request.url.includes("gone") } };
};
const client = { session: { get: async () => ({}) }, _client: { post } };
const hooks = await (await import(`data:text/javascript;base64,${source}`)).Echo({ client, directory: "/work" });
// An event, and then work of the client's own that keeps the event loop from turning.
hooks.stall = async (event) => {
  await new Promise((resolve) => setImmediate(resolve));
  await hooks.event({ event });
  for (let promises = 0; promises < 100; promises++) await null;
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200);
};
for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...args] = JSON.parse(line);
  await hooks[name](...args);
}
await hooks.dispose();
"#;

struct Host(Running);

impl Host {
    fn start(sandbox: &Sandbox) -> Self {
        sandbox.link("node");
        sandbox.script("opencode", "");
        sandbox.ctl(&["install-hooks", "--agent", "opencode", "--answers"]).succeeded();
        let host = sandbox.write("opencode-worker.mjs", HOST);
        Self(sandbox.spawn("node", &[host.to_str().unwrap()]))
    }

    fn call(&mut self, hook_and_arguments: &Value) {
        self.0.feed(format!("{hook_and_arguments}\n").as_bytes());
    }

    fn event(&mut self, kind: &str, mut properties: Value) {
        properties["sessionID"] = "s".into();
        self.call(&json!(["event", {"event": {"type": kind, "properties": properties}}]));
    }

    /// As on a busy machine, the request overtakes its call's start.
    fn ask(&mut self, id: &str) {
        // Some providers give each message's first call the same id.
        let tool = json!({"messageID": id, "callID": "call_0"});
        let input = json!({"command": "make", "description": "Build"});
        self.call(&json!(["tool.execute.before", {"sessionID": "s", "callID": "call_0", "tool": "bash"}, {"args": input}]));
        self.event(
            "permission.asked",
            json!({"id": id, "permission": "bash", "metadata": {"command": "make"}, "tool": tool}),
        );
        self.update_call(id, "running");
    }

    fn update_call(&mut self, message: &str, status: &str) {
        let state =
            json!({"status": status, "input": {"command": "before another plugin changed it"}});
        let part = json!({"type": "tool", "tool": "bash", "messageID": message, "callID": "call_0", "state": state});
        self.event("message.part.updated", json!({"part": part}));
    }

    fn await_answerable(sandbox: &Sandbox) {
        until("an answerable block", || {
            sandbox.client().status().unwrap().sessions.iter().any(|it| !it.answerable.is_empty())
        });
    }
}

#[test]
#[ignore = "needs node"]
fn a_request_from_before_the_daemon_started_is_stored_once_and_answered() {
    let sandbox = Sandbox::new();
    let mut host = Host::start(&sandbox);
    host.ask("p1");
    let spool = echo_common::spool::Spool::of(&sandbox.echo_home());
    until("the spool", || spool.count() == 2);
    let _daemon = sandbox.daemon();
    Host::await_answerable(&sandbox);
    assert_eq!(sandbox.sessions()[0].pid, Some(host.0.pid()));
    sandbox.ctl(&["deny", "--message", "Not now."]).succeeded();
    until("the reply", || !host.0.json_lines().is_empty());
    assert_eq!(
        host.0.json_lines(),
        [
            json!({"url": "/permission/p1/reply", "body": {"reply": "reject", "message": "Not now."}})
        ]
    );
    assert_eq!(strings(&sandbox.events_of("agent_blocked"), "target"), ["make"]);
    assert_eq!(strings(&sandbox.events_of("tool_started"), "target"), ["make"]);
}

#[test]
#[ignore = "needs node"]
fn a_decision_that_the_client_refuses_is_not_reported_as_made() {
    let sandbox = Sandbox::new();
    let mut host = Host::start(&sandbox);
    let _daemon = sandbox.daemon();
    host.ask("gone");
    Host::await_answerable(&sandbox);
    assert_fails(&sandbox.ctl(&["approve"]), 1, &["did not take the decision"]);
    host.event("permission.replied", json!({"requestID": "gone", "reply": "reject"}));
    assert_eq!(sandbox.await_events("agent_unblocked", 1)[0]["resolved_by"], "agent");
}

#[test]
#[ignore = "needs node"]
fn a_call_with_the_id_of_an_earlier_one_has_its_own_block_and_result() {
    let sandbox = Sandbox::new();
    let mut host = Host::start(&sandbox);
    let _daemon = sandbox.daemon();
    for id in ["p1", "p2"] {
        host.ask(id);
        host.event("permission.replied", json!({"requestID": id, "reply": "once"}));
        host.update_call(id, "completed");
    }
    for kind in ["tool_executed", "tool_started", "agent_blocked"] {
        assert_eq!(sandbox.await_events(kind, 2).len(), 2);
    }
}

#[test]
#[ignore = "needs node"]
fn a_stall_of_the_client_is_not_taken_for_the_daemons() {
    let sandbox = Sandbox::new();
    let mut host = Host::start(&sandbox);
    let daemon = UnixListener::bind(sandbox.echo_home().socket()).unwrap();
    daemon.set_nonblocking(true).unwrap();
    host.call(&json!(["stall", {"type": "session.compacted", "properties": {"sessionID": "s"}}]));
    let (stream, _) = eventually("the plugin to connect", || daemon.accept().ok());
    stream.set_nonblocking(false).unwrap();
    let payload = BufReader::new(stream).lines().nth(1).expect("the plugin hung up").unwrap();
    assert_eq!(serde_json::from_str::<Value>(&payload).unwrap()["type"], "session.compacted");
}

#[test]
fn a_session_that_was_left_returns_with_a_turn_that_has_no_prompt() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let properties = json!({"id": "p", "permission": "bash", "status": {"type": "busy"}});
    for kind in ["session.created", "dispose", "session.status", "permission.asked"] {
        sandbox.hook_of(
            "opencode",
            "",
            &json!({"session": "s", "type": kind, "properties": properties}),
        );
    }
    assert_eq!(sandbox.events_of("agent_blocked").len(), 1);
}

#[test]
#[ignore = "needs node"]
fn with_no_daemon_no_hook_and_strange_events_the_plugin_is_silent() {
    let sandbox = Sandbox::new();
    let mut host = Host::start(&sandbox);
    std::fs::remove_dir_all(sandbox.echo_home().dir()).unwrap();
    host.ask("p1");
    for kind in [
        "session.created",
        "session.status",
        "message.updated",
        "message.part.updated",
        "question.asked",
    ] {
        host.event(kind, json!({}));
    }
    host.call(&json!(["event", {"event": {"type": "session.idle"}}]));
    let done = host.0.finish(b"").succeeded();
    assert_eq!((done.stdout.as_str(), done.stderr.as_str()), ("", ""));
}

#[test]
#[ignore = "needs node"]
fn both_dialogs_of_a_command_outside_the_project_name_its_folder() {
    let sandbox = Sandbox::new();
    let mut host = Host::start(&sandbox);
    let _daemon = sandbox.daemon();
    let input = json!({"command": "make", "workdir": "../api"});
    host.call(&json!(["tool.execute.before", {"sessionID": "s", "callID": "c", "tool": "bash"}, {"args": input}]));
    for (count, id) in (1..).zip(["external_directory", "bash"]) {
        let tool = json!({"messageID": "m", "callID": "c"});
        host.event("permission.asked", json!({"id": id, "permission": id, "tool": tool}));
        let blocks = sandbox.await_events("agent_blocked", count);
        assert_eq!(
            blocks[count - 1]["summary"],
            "Wants to run (outside the project, in /api): make"
        );
        let shown = sandbox.ctl(&["show"]).succeeded().stdout;
        assert_has(&shown, &["This runs outside the project, in /api."]);
        host.event("permission.replied", json!({"requestID": id, "reply": "once"}));
    }
}
