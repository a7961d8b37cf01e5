//! Copilot CLI: a transcript that has nearly everything, and a few hooks.

use serde_json::{Value, json};

use super::process::{Process, Transcript};
use super::{Agent, Kind, command, session_id};
use crate::daemon::with;
use crate::long_run::ledger::{Mark, Output::*};
use crate::long_run::machine::Machine;

pub(super) const KIND: Kind = Kind {
    name: "copilot",
    launch,
    takes_answers: false,
    // A request is there too, but comes too late once a hook has reported a later turn's end.
    in_transcript: &[Prompt, Message, Usage, CallStart, CallEnd],
    asks_through_server: false,
};

struct Copilot<'a> {
    process: Process<'a>,
    transcript: Transcript<'a>,
    id: String,
    lines: u64,
}

fn launch(machine: &Machine, mark: Mark) -> Box<dyn Agent + '_> {
    let id = session_id(mark);
    let transcript = Transcript::new(machine, &format!(".copilot/session-state/{id}/events.jsonl"));
    Box::new(Copilot { process: Process::spawn(machine, &[KIND.name]), transcript, id, lines: 0 })
}

impl Copilot<'_> {
    fn hook(&mut self, event: &str, fields: Value) {
        let cwd = self.process.machine.sandbox.path("shop");
        self.process.hook(event, &with(json!({"sessionId": self.id, "cwd": cwd}), fields));
    }

    fn line(&mut self, kind: &str, data: Value) {
        self.lines += 1;
        let id = format!("{}-{}", self.id, self.lines);
        self.transcript.append(json!({"type": kind, "data": data, "id": id}));
    }

    fn say(&mut self, mark: Mark, calls: Value) {
        let usage = json!({"inputTokens": 100, "outputTokens": mark.0});
        self.line("session.usage_record", json!({"usage": usage}));
        let text = mark.to_string();
        let message = json!({"messageId": text, "content": text, "toolRequests": calls});
        self.line("assistant.message", message);
    }
}

impl Agent for Copilot<'_> {
    fn start(&mut self) {
        self.hook("sessionStart", json!({"source": "new"}));
    }

    fn prompt(&mut self, mark: Mark) {
        self.hook("userPromptSubmitted", json!({"prompt": mark.to_string()}));
        self.line("user.message", json!({"content": mark.to_string()}));
    }

    fn start_call(&mut self, mark: Mark) {
        let call = json!({"toolCallId": mark.to_string(), "toolName": "bash", "arguments": {"command": command(mark)}});
        self.say(mark, json!([call]));
        self.line("tool.execution_start", call);
    }

    fn ask(&mut self, mark: Mark, _: bool) {
        let request = json!({"kind": "shell", "toolCallId": mark.to_string(), "fullCommandText": command(mark)});
        self.line("permission.requested", json!({"permissionRequest": request}));
        let message = format!("Run command: {}", command(mark));
        let dialog = json!({"notification_type": "permission_prompt", "message": message});
        self.hook("notification", dialog);
    }

    fn close_dialog(&mut self, mark: Mark, _: bool) {
        let result = json!({"toolCallId": mark.to_string(), "result": {"kind": "approved"}});
        self.line("permission.completed", result);
    }

    fn end_call(&mut self, mark: Mark, _: bool) {
        let result = json!({"toolCallId": mark.to_string(), "success": true, "result": {"content": "Built"}});
        self.line("tool.execution_complete", result);
    }

    fn reply(&mut self, mark: Mark) {
        self.say(mark, json!([]));
        self.line("hook.start", json!({"hookType": "agentStop"}));
        self.hook("agentStop", json!({"transcriptPath": self.transcript.path}));
    }

    fn exit(&mut self) {
        self.hook("sessionEnd", json!({"reason": "user_exit"}));
        self.line("session.shutdown", json!({}));
    }
}
