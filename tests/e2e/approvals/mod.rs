//! What is approved is what was shown, and a decision arrives.

mod always;
mod binding;
mod delivery;
mod interleaving;
mod review;
mod risks;
mod terminal;

use serde_json::{Value, json};

use crate::protocol::message;
use crate::support::{Running, Sandbox, eventually};

/// A live process that stands for Claude Code in the project `shop`, and runs the real hook.
struct Claude<'a> {
    sandbox: &'a Sandbox,
    session_id: String,
    process: Running,
}

impl<'a> Claude<'a> {
    fn new(sandbox: &'a Sandbox, session_id: &str) -> Self {
        std::fs::create_dir_all(sandbox.path("shop")).unwrap();
        Self { sandbox, session_id: session_id.into(), process: sandbox.spawn("cat", &[]) }
    }

    fn start_hook(&self, event: &str, mut fields: Value, args: &[&str]) -> Running {
        fields["hook_event_name"] = json!(event);
        fields["session_id"] = json!(self.session_id);
        fields.as_object_mut().unwrap().entry("cwd").or_insert(json!(self.sandbox.path("shop")));
        let mut command = self.sandbox.command("echo-hook");
        let mut hook =
            Running::spawn(command.args(args).env("CLAUDE_PID", self.process.pid().to_string()));
        hook.feed(fields.to_string().as_bytes());
        hook.close_stdin();
        hook
    }

    fn hook(&self, event: &str, fields: Value) {
        assert_silent(self.start_hook(event, fields, &[]));
    }

    /// A hook that is willing to wait, whether or not there is a daemon.
    fn start_asking(&self, call: Value) -> Running {
        self.start_hook("PermissionRequest", call, &["--answers"])
    }

    /// The waiting hook, and its block's id.
    #[track_caller]
    fn ask(&self, call: Value) -> (Running, String) {
        let known = self.sandbox.answerable();
        (self.start_asking(call), self.sandbox.next_answerable(&known))
    }
}

impl Sandbox {
    fn answerable(&self) -> Vec<String> {
        let sessions = self.client().status().unwrap().sessions;
        sessions.into_iter().flat_map(|session| session.answerable).collect()
    }

    #[track_caller]
    fn next_answerable(&self, known: &[String]) -> String {
        eventually("an answerable block", || {
            self.answerable().into_iter().find(|id| !known.contains(id))
        })
    }

    #[track_caller]
    fn show(&self, block_id: &str) -> String {
        self.ctl(&["show", "--block", block_id]).succeeded().stdout
    }
}

fn call(tool: &str, input: Value) -> Value {
    json!({"tool_name": tool, "tool_input": input})
}

fn bash(command: &str) -> Value {
    call("Bash", json!({"command": command}))
}

/// One single choice for each list of labels.
fn questions(each: &[&[&str]]) -> Value {
    let question = |(labels, number): (&&[&str], u8)| {
        let options = labels
            .iter()
            .map(|label| json!({"label": label, "description": format!("Means {label}")}));
        json!({"question": format!("Question {number}?"), "options": Value::from_iter(options)})
    };
    call(
        "AskUserQuestion",
        json!({"questions": Value::from_iter(each.iter().zip(1..).map(question))}),
    )
}

/// A protocol agent's request to run `command`.
pub(crate) fn confirmation(call_id: &str, command: &str) -> Value {
    let request = json!({"callId": call_id, "name": "shell", "args": {"command": command}});
    let details = json!({"type": "exec", "command": command});
    message("tool_call_confirmation", json!({"request": request, "details": details}))
}

#[track_caller]
pub(crate) fn decision_of(hook: Running) -> Value {
    let [output] = &hook.wait().succeeded().json_lines()[..] else { panic!("not one decision") };
    assert_eq!(output["hookSpecificOutput"]["hookEventName"], "PermissionRequest");
    output["hookSpecificOutput"]["decision"].clone()
}

#[track_caller]
pub(crate) fn assert_silent(hook: Running) {
    assert_eq!(hook.wait().succeeded().stdout, "");
}

/// Runs a hook that waits for a decision. `agent` stands for the agent's process.
pub(crate) fn ask(sandbox: &Sandbox, agent: &Running, request: &Value) -> Running {
    let mut command = sandbox.command("echo-hook");
    let mut hook =
        Running::spawn(command.arg("--answers").env("CLAUDE_PID", agent.pid().to_string()));
    hook.feed(request.to_string().as_bytes());
    hook.close_stdin();
    hook
}
