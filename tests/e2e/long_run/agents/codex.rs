//! Codex: hooks, a transcript, and a server that shows the dialogs and takes the answers.

use echo_proto::Decision;
use serde_json::{Value, json};

use super::process::{Process, Transcript};
use super::{Agent, Kind, command, session_id};
use crate::daemon::with;
use crate::long_run::ledger::{Mark, Output::*};
use crate::long_run::machine::Machine;

pub(super) const KIND: Kind = Kind {
    name: "codex",
    launch,
    takes_answers: true,
    in_transcript: &[Prompt, Message, Usage, CallEnd],
    asks_through_server: true,
};

struct Codex<'a> {
    process: Process<'a>,
    transcript: Transcript<'a>,
    id: String,
    turn: Option<String>,
}

fn launch(machine: &Machine, mark: Mark) -> Box<dyn Agent + '_> {
    let id = session_id(mark);
    let transcript = format!(".codex/sessions/2026/12/25/rollout-2026-12-25T15-34-53-{id}.jsonl");
    let transcript = Transcript::new(machine, &transcript);
    Box::new(Codex { process: Process::spawn(machine, &[KIND.name]), transcript, id, turn: None })
}

impl Codex<'_> {
    fn hook(&mut self, event: &str, fields: Value) {
        let cwd = self.process.machine.sandbox.path("shop");
        let common = json!({"session_id": self.id, "turn_id": self.turn, "transcript_path": self.transcript.path, "cwd": cwd, "hook_event_name": event});
        self.process.hook(event, &with(common, fields));
    }

    fn line(&self, kind: &str, fields: Value) {
        let payload = with(json!({"thread_id": self.id, "turn_id": self.turn}), fields);
        self.transcript.append(json!({"type": kind, "payload": payload}));
    }

    fn item(&self, item: Value) {
        self.line("event_msg", json!({"type": "item_completed", "item": item}));
    }

    fn say(&self, mark: Mark) {
        let text = mark.to_string();
        self.item(json!({"type": "AgentMessage", "id": text, "content": [{"text": text}]}));
        let usage = json!({"input_tokens": 100, "output_tokens": mark.0});
        self.line("token_usage_record", json!({"response_id": text, "usage": usage}));
    }

    fn set_status(&self, status: &str, flags: &[&str]) {
        let status = json!({"type": status, "activeFlags": flags});
        self.process.machine.codex.set_status(&self.id, &status);
    }
}

fn call(mark: Mark) -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": command(mark)}})
}

impl Agent for Codex<'_> {
    fn start(&mut self) {
        self.set_status("idle", &[]);
        self.line("session_meta", json!({"id": self.id}));
        self.hook("SessionStart", json!({"source": "startup"}));
    }

    fn prompt(&mut self, mark: Mark) {
        self.turn = Some(mark.to_string());
        self.set_status("active", &[]);
        self.line("event_msg", json!({"type": "task_started"}));
        self.hook("UserPromptSubmit", json!({"prompt": self.turn}));
        self.item(json!({"type": "UserMessage", "content": [{"text": self.turn}]}));
    }

    fn start_call(&mut self, mark: Mark) {
        self.say(mark);
        self.hook("PreToolUse", with(call(mark), json!({"tool_use_id": mark.to_string()})));
    }

    fn ask(&mut self, mark: Mark, _: bool) {
        self.hook("PermissionRequest", call(mark));
        let machine = self.process.machine;
        let script = format!("/bin/bash -lc '{}'", command(mark));
        let request = json!({"threadId": self.id, "itemId": mark.to_string(), "cwd": machine.sandbox.path("shop"), "command": script});
        machine.codex.set_request_of(&self.id, Some(request));
        self.set_status("active", &["waitingOnApproval"]);
    }

    fn take_decisions(&mut self) -> Vec<(Mark, Decision)> {
        let decision = |(answer, request): (Value, Value)| {
            let is_accepted = answer["decision"] == "accept";
            let mark = request["itemId"].as_str().and_then(Mark::find).unwrap();
            (mark, if is_accepted { Decision::Approve } else { Decision::Deny })
        };
        self.process.machine.codex.take_answers(&self.id).into_iter().map(decision).collect()
    }

    fn close_dialog(&mut self, _: Mark, _: bool) {
        self.process.machine.codex.set_request_of(&self.id, None);
        self.set_status("active", &[]);
    }

    fn end_call(&mut self, mark: Mark, is_approved: bool) {
        let (id, status) = (mark.to_string(), if is_approved { "completed" } else { "declined" });
        self.item(json!({"type": "CommandExecution", "id": id, "command": ["/bin/bash", "-lc", command(mark)], "status": status}));
        if is_approved {
            self.hook("PostToolUse", with(call(mark), json!({"tool_use_id": id})));
        }
    }

    fn reply(&mut self, mark: Mark) {
        self.say(mark);
        self.hook("Stop", json!({"last_assistant_message": mark.to_string()}));
        let end = json!({"type": "task_complete", "last_agent_message": mark.to_string()});
        self.line("event_msg", end);
        self.set_status("idle", &[]);
    }

    /// It says nothing.
    fn exit(&mut self) {}
}

impl Drop for Codex<'_> {
    fn drop(&mut self) {
        self.set_status("notLoaded", &[]);
    }
}
