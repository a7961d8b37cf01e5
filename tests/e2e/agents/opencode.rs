//! The installed plugin, under Node.

use serde_json::{Value, json};

use crate::support::{Running, Sandbox, assert_fails, strings, until};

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
        let input = json!({"command": "make", "description": "Build"});
        self.call(&json!(["tool.execute.before", {"sessionID": "s", "callID": id, "tool": "bash"}, {"args": input}]));
        let tool = json!({"callID": id});
        self.event(
            "permission.asked",
            json!({"id": id, "permission": "bash", "metadata": {"command": "make"}, "tool": tool}),
        );
        let state =
            json!({"status": "running", "input": {"command": "before another plugin changed it"}});
        self.event(
            "message.part.updated",
            json!({"part": {"type": "tool", "tool": "bash", "callID": id, "state": state}}),
        );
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
