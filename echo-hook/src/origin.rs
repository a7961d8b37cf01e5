//! The few facts about the agent that only its hook can learn.
//!
//! Each variable is read by name. The rest of the environment holds API keys.

use std::collections::BTreeMap;
use std::env;
use std::os::unix::process::parent_id;

use echo_common::hook_variables;
use echo_platform::Process;
use echo_proto::Home;
use echo_proto::wire::AgentProcess;

const SHELLS: [&str; 7] = ["sh", "dash", "bash", "zsh", "ash", "ksh", "busybox"];

/// A longer value is left out, so that the greeting stays small.
const MAX_VALUE_BYTES: usize = 2 << 10;
const MAX_ARGUMENTS: usize = 64;
const MAX_ARGUMENT_CHARS: usize = 32;

/// The process that ran the hook, past any shell.
pub(crate) fn caller() -> Option<Process> {
    echo_platform::lineage(parent_id()).find(|process| !SHELLS.contains(&process.name.as_str()))
}

/// Only their first letters: the rest may be a prompt or a key.
pub(crate) fn arguments(process: &Process) -> Vec<String> {
    let start = |word: &String| {
        let name = word.split('=').next()?.rsplit('/').next()?;
        let letters = name.chars().take_while(|&c| c.is_ascii_lowercase() || c == '-' || c == '_');
        (!name.contains(char::is_whitespace)).then(|| letters.take(MAX_ARGUMENT_CHARS).collect())
    };
    let words = echo_platform::arguments(process.pid);
    words.iter().take(MAX_ARGUMENTS).map(|word| start(word).unwrap_or_default()).collect()
}

/// `running` is the process with that pid, if there is one.
pub(crate) fn agent_process(pid: u32, running: Option<Process>) -> AgentProcess {
    let mut agent = AgentProcess::default();
    agent.pid = pid;
    agent.started = running.map(|process| process.started);
    agent.namespace = echo_platform::pid_namespace();
    agent
}

/// Those that the agent's adapter asks for.
pub(crate) fn variables(home: &Home, agent: &str) -> BTreeMap<String, String> {
    let with_value = |name: String| {
        let value = variable(&name)?;
        Some((name, value))
    };
    hook_variables::names_for(home, agent).into_iter().filter_map(with_value).collect()
}

pub(crate) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| value.len() <= MAX_VALUE_BYTES)
}
