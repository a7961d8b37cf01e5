//! `narrate`, and the other commands that speak.

mod model;
mod piper;
mod speech;
mod text;

use std::fs;

use serde_json::json;

use crate::sessions::agent::Agent;
use crate::support::{Running, Sandbox, eventually, until};

const SYNTHESIZER: &str = if cfg!(target_os = "macos") { "say" } else { "espeak-ng" };

/// Starts `narrate` for all sessions, and waits until it listens. Its first line is about that.
#[track_caller]
fn narrate(sandbox: &Sandbox, flags: &[&str]) -> Running {
    let greeter = Agent::start(sandbox, "greeter", "greeter");
    greeter.block("true");
    let narrator = sandbox.spawn("echo-ctl", &[&["narrate"], flags].concat());
    until("the first line", || narrator.stdout() == "greeter wants to run true.\n");
    greeter.end();
    narrator
}

/// Waits for so many lines after the first, and returns all of those.
#[track_caller]
fn lines(narrator: &Running, count: usize) -> Vec<String> {
    eventually(&format!("{count} lines"), || {
        let lines = Vec::from_iter(narrator.stdout().lines().skip(1).map(str::to_owned));
        (lines.len() >= count).then_some(lines)
    })
}

fn edit(agent: &Agent, path: &str) {
    agent.send("PostToolUse", json!({"tool_name": "Edit", "tool_input": {"file_path": path}}));
}

fn configure(sandbox: &Sandbox, text: &str) {
    sandbox.write(".echo-copilot/config.toml", text);
}

/// A synthesizer that adds a line to `spoken` and to `pids`. It goes on speaking a text with "slow"
/// in it, in a child of its own, for as long as the file `hold` exists.
fn synthesizer(sandbox: &Sandbox) {
    let script = r#"text=$(cat)
(case $text in *slow*) while [ -e "$HOME/hold" ]; do sleep 0.02; done;; esac) &
echo $! >> "$HOME/pids"
printf '%s\n' "$text" >> "$HOME/spoken"
wait"#;
    sandbox.script(SYNTHESIZER, script);
    sandbox.write("hold", "");
}

fn lines_of(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let text = fs::read_to_string(sandbox.path(file)).unwrap_or_default();
    text.lines().filter(|line| !line.contains("greeter")).map(Into::into).collect()
}

/// Waits for so many lines in the file, apart from the greeter's.
#[track_caller]
fn await_lines(sandbox: &Sandbox, file: &str, count: usize) -> Vec<String> {
    eventually(file, || Some(lines_of(sandbox, file)).filter(|lines| lines.len() >= count))
}

/// Waits until each process in the file has exited. Nobody may be there to reap it.
#[track_caller]
fn await_exits(sandbox: &Sandbox, file: &str) {
    for pid in await_lines(sandbox, file, 1) {
        until("a child to exit", || {
            let state = sandbox.spawn("ps", &["-o", "stat=", "-p", &pid]).wait().stdout;
            state.trim().is_empty() || state.trim().starts_with('Z')
        });
    }
}
