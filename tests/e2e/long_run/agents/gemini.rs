//! Gemini CLI: a transcript that has the calls, and hooks that have the dialogs.

use serde_json::{Value, json};

use super::process::{Process, Transcript};
use super::{Agent, Kind, command, session_id};
use crate::daemon::with;
use crate::long_run::ledger::{Mark, Output::*};
use crate::long_run::machine::Machine;

pub(super) const KIND: Kind = Kind {
    name: "gemini",
    launch,
    takes_answers: false,
    in_transcript: &[Prompt, Message, Usage, CallStart, CallEnd],
    asks_through_server: false,
};

struct Gemini<'a> {
    process: Process<'a>,
    transcript: Transcript<'a>,
    id: String,
}

fn launch(machine: &Machine, mark: Mark) -> Box<dyn Agent + '_> {
    let id = session_id(mark);
    let transcript =
        Transcript::new(machine, &format!(".gemini/tmp/shop/chats/session-{id}.jsonl"));
    Box::new(Gemini { process: Process::spawn(machine, &[KIND.name]), transcript, id })
}

impl Gemini<'_> {
    fn hook(&mut self, event: &str, fields: Value) {
        let cwd = self.process.machine.sandbox.path("shop");
        let common = json!({"session_id": self.id, "transcript_path": self.transcript.path, "cwd": cwd, "hook_event_name": event});
        self.process.hook(event, &with(common, fields));
    }

    /// A message is written again whenever its call changes.
    fn say(&self, mark: Mark, call_status: Option<&str>) {
        let text = mark.to_string();
        let call = |status| json!([{"id": text, "name": "run_shell_command", "args": {"command": command(mark)}, "status": status}]);
        let tokens = json!({"input": 100, "output": mark.0});
        self.transcript.append(json!({"id": text, "type": "gemini", "content": text, "tokens": tokens, "toolCalls": call_status.map(call)}));
    }
}

impl Agent for Gemini<'_> {
    fn start(&mut self) {
        self.transcript.append(json!({"sessionId": self.id, "kind": "main"}));
        self.hook("SessionStart", json!({"source": "startup"}));
    }

    fn prompt(&mut self, mark: Mark) {
        let text = mark.to_string();
        self.hook("BeforeAgent", json!({"prompt": text}));
        self.transcript.append(json!({"id": text, "type": "user", "content": [{"text": text}]}));
    }

    fn start_call(&mut self, mark: Mark) {
        self.say(mark, Some("scheduled"));
    }

    fn ask(&mut self, mark: Mark, _: bool) {
        let details = json!({"type": "exec", "command": command(mark)});
        let dialog = json!({"notification_type": "ToolPermission", "details": details});
        self.hook("Notification", dialog);
    }

    /// Nothing tells of it.
    fn close_dialog(&mut self, _: Mark, _: bool) {}

    fn end_call(&mut self, mark: Mark, _: bool) {
        let result = json!({"tool_name": "run_shell_command", "tool_input": {"command": command(mark)}, "tool_response": {"llmContent": "Built"}});
        self.hook("AfterTool", result);
        self.say(mark, Some("success"));
    }

    fn reply(&mut self, mark: Mark) {
        self.say(mark, None);
        self.hook("AfterAgent", json!({"prompt_response": mark.to_string()}));
    }

    fn exit(&mut self) {
        self.hook("SessionEnd", json!({"reason": "exit"}));
    }
}
