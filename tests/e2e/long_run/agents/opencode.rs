//! OpenCode: its events, handed to the real plugin under Node.

use echo_proto::Decision;
use serde_json::{Value, json};

use super::process::Process;
use super::{Agent, Kind, command, session_id};
use crate::daemon::with;
use crate::long_run::ledger::Mark;
use crate::long_run::machine::Machine;

pub(super) const KIND: Kind = Kind {
    name: "opencode",
    launch,
    takes_answers: true,
    in_transcript: &[],
    asks_through_server: false,
};

/// The plugin takes a worker for a session at a terminal.
pub(super) const WORKER: &str = "opencode-worker.mjs";

struct OpenCode<'a> {
    process: Process<'a>,
    id: String,
    posts: Vec<Value>,
}

fn launch(machine: &Machine, mark: Mark) -> Box<dyn Agent + '_> {
    let process = Process::spawn(machine, &["node", WORKER]);
    Box::new(OpenCode { process, id: session_id(mark), posts: Vec::new() })
}

impl OpenCode<'_> {
    fn order(&mut self, events: &Value) {
        let posts = self.process.order(&events.to_string());
        self.posts.extend(serde_json::from_str::<Vec<Value>>(&posts).unwrap());
    }

    fn event(&mut self, kind: &str, properties: Value) {
        let properties = with(properties, json!({"sessionID": self.id}));
        self.order(&json!([{"type": kind, "properties": properties}]));
    }

    fn part(&mut self, mark: Mark, kind: &str, fields: Value) {
        let part =
            json!({"type": kind, "id": format!("{kind}-{mark}"), "messageID": mark.to_string()});
        self.event("message.part.updated", json!({"part": with(part, fields)}));
    }

    fn say(&mut self, mark: Mark) {
        self.part(mark, "text", json!({"text": mark.to_string(), "time": {"end": 1}}));
        self.part(mark, "step-finish", json!({"tokens": {"input": 100, "output": mark.0}}));
    }

    fn update_call(&mut self, mark: Mark, status: &str) {
        let state = json!({"status": status, "input": {"command": command(mark)}});
        self.part(
            mark,
            "tool",
            json!({"tool": "bash", "callID": mark.to_string(), "state": state}),
        );
    }
}

impl Agent for OpenCode<'_> {
    fn start(&mut self) {
        let directory = self.process.machine.sandbox.path("shop");
        let info = json!({"id": self.id, "title": "New session - 1", "directory": directory});
        self.event("session.created", json!({"info": info}));
    }

    fn prompt(&mut self, mark: Mark) {
        self.event("message.updated", json!({"info": {"role": "user", "id": mark.to_string()}}));
        self.part(mark, "text", json!({"text": mark.to_string()}));
    }

    fn start_call(&mut self, mark: Mark) {
        self.say(mark);
        self.update_call(mark, "running");
    }

    fn ask(&mut self, mark: Mark, _: bool) {
        let id = mark.to_string();
        let request = json!({"id": id, "permission": "bash", "metadata": {"command": command(mark)}, "tool": {"messageID": id, "callID": id}});
        self.event("permission.asked", request);
    }

    fn take_decisions(&mut self) -> Vec<(Mark, Decision)> {
        self.order(&json!([]));
        let decision = |post: Value| {
            let mark = post["url"].as_str().and_then(Mark::find).unwrap();
            (mark, if post["body"]["reply"] == "once" { Decision::Approve } else { Decision::Deny })
        };
        self.posts.drain(..).map(decision).collect()
    }

    fn close_dialog(&mut self, mark: Mark, is_approved: bool) {
        let reply = if is_approved { "once" } else { "reject" };
        self.event("permission.replied", json!({"requestID": mark.to_string(), "reply": reply}));
    }

    fn end_call(&mut self, mark: Mark, is_approved: bool) {
        self.update_call(mark, if is_approved { "completed" } else { "error" });
    }

    fn reply(&mut self, mark: Mark) {
        self.say(mark);
        self.event("session.idle", json!({}));
    }

    fn exit(&mut self) {
        self.order(&json!(["dispose"]));
    }
}
