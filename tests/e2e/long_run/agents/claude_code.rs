//! Claude Code: hooks, a transcript and a status file. A hook waits for the answer.

use std::fs;

use echo_proto::Decision;
use serde_json::{Value, json};

use super::process::{Process, Transcript};
use super::{Agent, Kind, command, session_id};
use crate::daemon::with;
use crate::long_run::ledger::{Mark, Output::*};
use crate::long_run::machine::Machine;
use crate::support::Running;

pub(super) const KIND: Kind = Kind {
    name: "claude-code",
    launch,
    takes_answers: true,
    // A call's start is there too, but comes too late once a hook has reported its end.
    in_transcript: &[Prompt, Message, Usage, CallEnd],
    asks_through_server: false,
};

struct ClaudeCode<'a> {
    process: Process<'a>,
    transcript: Transcript<'a>,
    id: String,
    turn: Option<String>,
    lines: u64,
    /// The real client leaves them running when its dialog closes.
    waiting: Vec<(Mark, Running)>,
}

fn launch(machine: &Machine, mark: Mark) -> Box<dyn Agent + '_> {
    let id = session_id(mark);
    Box::new(ClaudeCode {
        process: Process::spawn(machine, &[KIND.name]),
        transcript: Transcript::new(machine, &format!(".claude/projects/-shop/{id}.jsonl")),
        id,
        turn: None,
        lines: 0,
        waiting: Vec::new(),
    })
}

impl ClaudeCode<'_> {
    fn payload(&self, event: &str, fields: Value) -> Value {
        let cwd = self.process.machine.sandbox.path("shop");
        let common = json!({"session_id": self.id, "transcript_path": self.transcript.path, "cwd": cwd, "prompt_id": self.turn, "hook_event_name": event});
        with(common, fields)
    }

    fn hook(&mut self, event: &str, fields: Value) {
        self.process.hook(event, &self.payload(event, fields));
    }

    fn line(&mut self, fields: Value) {
        self.lines += 1;
        let cwd = self.process.machine.sandbox.path("shop");
        let common = json!({"sessionId": self.id, "uuid": format!("{}-{}", self.id, self.lines), "entrypoint": "cli", "cwd": cwd});
        self.transcript.append(with(common, fields));
    }

    fn user(&mut self, content: Value, more: Value) {
        let line = json!({"type": "user", "promptId": self.turn, "message": {"role": "user", "content": content}});
        self.line(with(line, more));
    }

    fn assistant(&mut self, mark: Mark, block: Value, stop_reason: &str) {
        let usage = json!({"input_tokens": 100, "output_tokens": mark.0});
        let message = json!({"id": format!("msg_{mark}"), "model": "claude-opus-5-6", "content": [block], "stop_reason": stop_reason, "usage": usage});
        self.line(json!({"type": "assistant", "message": message}));
    }

    fn status_file(&self) -> String {
        format!(".claude/sessions/{}.json", self.process.pid())
    }

    fn set_status(&self, status: &str) {
        let (machine, pid) = (self.process.machine, self.process.pid());
        let started = echo_platform::process(pid).unwrap().started.to_string();
        let at = machine.now().as_microsecond() as f64 / 1000.0;
        let file = json!({"pid": pid, "procStart": started, "sessionId": self.id, "entrypoint": "cli", "status": status, "statusUpdatedAt": at});
        machine.sandbox.write(&self.status_file(), file.to_string());
    }
}

fn call(mark: Mark) -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": command(mark)}})
}

impl Agent for ClaudeCode<'_> {
    fn start(&mut self) {
        self.hook("SessionStart", json!({"source": "startup"}));
        self.set_status("idle");
    }

    fn prompt(&mut self, mark: Mark) {
        self.turn = Some(mark.to_string());
        self.hook("UserPromptSubmit", json!({"prompt": mark.to_string()}));
        self.set_status("busy");
        self.user(mark.to_string().into(), json!({}));
    }

    fn start_call(&mut self, mark: Mark) {
        let id = mark.to_string();
        self.assistant(mark, json!({"type": "text", "text": id}), "tool_use");
        let input = json!({"command": command(mark)});
        let block = json!({"type": "tool_use", "id": id, "name": "Bash", "input": input});
        self.assistant(mark, block, "tool_use");
        self.hook("PreToolUse", with(call(mark), json!({"tool_use_id": id})));
    }

    fn ask(&mut self, mark: Mark, may_wait: bool) {
        if may_wait {
            let mut command = self.process.machine.sandbox.command("echo-hook");
            command.arg("--answers").env("CLAUDE_PID", self.process.pid().to_string());
            let mut hook = Running::spawn(&mut command);
            hook.feed(self.payload("PermissionRequest", call(mark)).to_string().as_bytes());
            hook.close_stdin();
            self.waiting.push((mark, hook));
        } else {
            self.hook("PermissionRequest", call(mark));
        }
        self.set_status("waiting");
    }

    fn take_decisions(&mut self) -> Vec<(Mark, Decision)> {
        let exited = self.waiting.extract_if(.., |(_, hook)| !hook.is_running());
        let printed = |(mark, hook): (Mark, Running)| {
            let output = hook.wait().succeeded().json_lines().pop()?;
            let is_allowed = output["hookSpecificOutput"]["decision"]["behavior"] == "allow";
            Some((mark, if is_allowed { Decision::Approve } else { Decision::Deny }))
        };
        exited.filter_map(printed).collect()
    }

    fn close_dialog(&mut self, mark: Mark, is_approved: bool) {
        if is_approved {
            self.line(json!({"type": "call-started", "toolUseId": mark.to_string()}));
        }
        self.set_status("busy");
    }

    fn end_call(&mut self, mark: Mark, is_approved: bool) {
        let id = mark.to_string();
        if is_approved {
            let result = json!({"tool_use_id": id, "tool_response": {"stdout": "Built"}});
            self.hook("PostToolUse", with(call(mark), result));
        }
        let result = json!([{"type": "tool_result", "tool_use_id": id, "content": "Built", "is_error": !is_approved}]);
        self.user(result, json!({"toolDenialKind": (!is_approved).then_some("permission-rule")}));
    }

    fn reply(&mut self, mark: Mark) {
        self.assistant(mark, json!({"type": "text", "text": mark.to_string()}), "end_turn");
        self.hook("Stop", json!({"last_assistant_message": mark.to_string()}));
        self.set_status("idle");
    }

    fn exit(&mut self) {
        fs::remove_file(self.process.machine.sandbox.path(&self.status_file())).unwrap();
        self.hook("SessionEnd", json!({"reason": "prompt_input_exit"}));
    }
}
