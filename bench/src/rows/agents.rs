//! What the other agents' hooks cost, beside Claude Code's. OpenCode's plugin starts no process.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::daemon::Daemon;
use crate::options::Options;
use crate::payload::{self, KB};
use crate::process;
use crate::report::Line;
use crate::samples::race;
use crate::sandbox::Sandbox;
use crate::session::Session;

const ROUNDS: usize = 1000;

/// For the hook with this number: its event, and its payload without the session and the padding.
type Hook = fn(usize) -> (&'static str, Value);

pub(super) fn measure(options: &Options) -> Result<Vec<Line>> {
    let agents: [(&str, Hook); 3] = [("codex", codex), ("copilot", copilot), ("gemini", gemini)];
    agents.into_iter().map(|(agent, hook)| against_claude_code(options, agent, hook)).collect()
}

fn against_claude_code(options: &Options, agent: &str, hook: Hook) -> Result<Line> {
    let sandbox = Sandbox::new()?;
    let daemon = Daemon::start(options, &sandbox)?;
    let program = options.program("echo-hook")?;
    let mut reference = Session::new(&sandbox)?;
    let (session, mut sent) = (payload::uuid(), 0);
    let mut theirs = || -> Result<Duration> {
        let (event, mut fields) = hook(sent);
        sent += 1;
        (fields["session_id"], fields["sessionId"]) = (json!(session), json!(session));
        fields["cwd"] = json!(sandbox.project());
        let mut command = sandbox.command(&program);
        command.args(["--agent", agent, "--event", event]);
        let padded = payload::padded(fields, "/tool_response/llmContent", KB);
        Ok(process::run(command, padded.as_bytes())?.time)
    };
    let mut claude_code = || reference.report(&program, KB);
    let [time, usual] = race(options.scaled(ROUNDS), [&mut theirs, &mut claude_code])?;

    daemon.confirm(&reference)?;
    let stored = daemon.journal().events_of(&session)?;
    ensure!(stored >= sent, "{sent} hooks of {agent} stored {stored} events");
    let measure = format!("Hook of `{agent}`, 1 KB, median");
    Ok(Line::within(1.1, measure, time, ("Claude Code's", usual)))
}

fn codex(_: usize) -> (&'static str, Value) {
    let mut result = result("mcp__ci__test", json!({"suite": "workspace"}));
    result["tool_use_id"] = payload::call_id().into();
    ("PostToolUse", result)
}

/// It has no hook for a call.
fn copilot(number: usize) -> (&'static str, Value) {
    let fields = json!({"source": "resume", "tool_response": {"llmContent": ""}});
    (["sessionStart", "sessionEnd"][number % 2], fields)
}

fn gemini(number: usize) -> (&'static str, Value) {
    ("AfterTool", result("run_shell_command", json!({"command": format!("cargo test {number}")})))
}

fn result(tool: &str, input: Value) -> Value {
    json!({"tool_name": tool, "tool_input": input, "tool_response": {"llmContent": ""}})
}
