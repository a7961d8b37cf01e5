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

/// For the hook with this number: its event as Claude Code names it, and its payload without the
/// session and the padding.
type Hook = fn(usize) -> (&'static str, Value);

pub(super) fn measure(options: &Options) -> Result<Vec<Line>> {
    let agents: [(&str, Hook); 3] = [("codex", codex), ("copilot", copilot), ("gemini", gemini)];
    agents.into_iter().map(|(agent, hook)| against_claude_code(options, agent, hook)).collect()
}

fn against_claude_code(options: &Options, agent: &str, hook: Hook) -> Result<Line> {
    let sandbox = Sandbox::new()?;
    let daemon = Daemon::start(options, &sandbox)?;
    let program = options.program("echo-hook")?;
    let (session, reference) = (payload::uuid(), Session::new(&sandbox)?);
    let next = |sent: &mut usize| {
        let (event, mut fields) = hook(*sent);
        *sent += 1;
        fields["tool_use_id"] = payload::call_id().into();
        fields["tool_response"] = json!({"llmContent": payload::log(KB / 2)});
        (event, fields)
    };
    let (mut sent, mut sent_to_reference) = (0, 0);
    let mut theirs = || -> Result<Duration> {
        let (event, mut fields) = next(&mut sent);
        (fields["session_id"], fields["sessionId"]) = (json!(session), json!(session));
        fields["cwd"] = json!(sandbox.project());
        let mut command = sandbox.command(&program);
        command.args(["--agent", agent, "--event", own_name(agent, event)]);
        Ok(process::run(command, fields.to_string().as_bytes())?.time)
    };
    let mut claude_code = || {
        let (event, fields) = next(&mut sent_to_reference);
        reference.time(&program, event, fields)
    };
    let [time, usual] = race(options.scaled(ROUNDS), [&mut theirs, &mut claude_code])?;

    ensure!(!daemon.was_bypassed(), "a hook ran out of time and spooled; is the machine busy?");
    for id in [&session, &reference.id] {
        let stored = daemon.journal().events_of(id)?;
        ensure!(stored >= sent, "{sent} hooks beside {agent} stored {stored} events");
    }
    Ok(Line::within(1.1, format!("Hook of `{agent}`, median"), time, ("Claude Code's", usual)))
}

fn own_name(agent: &str, event: &'static str) -> &'static str {
    match (agent, event) {
        ("copilot", "SessionStart") => "sessionStart",
        ("copilot", "SessionEnd") => "sessionEnd",
        ("gemini", "PostToolUse") => "AfterTool",
        _ => event,
    }
}

fn codex(number: usize) -> (&'static str, Value) {
    ("PostToolUse", json!({"tool_name": "mcp__ci__test", "tool_input": {"shard": number}}))
}

/// It has no hook for a call.
fn copilot(number: usize) -> (&'static str, Value) {
    (["SessionStart", "SessionEnd"][number % 2], json!({"source": "resume"}))
}

fn gemini(number: usize) -> (&'static str, Value) {
    ("PostToolUse", json!({"tool_name": "mcp_ci_test", "tool_input": {"shard": number}}))
}
