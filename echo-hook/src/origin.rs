//! The few facts about the agent that only its hook can learn.
//!
//! Each variable is read by name. The rest of the environment holds API keys.

use std::collections::BTreeMap;
use std::env;
use std::os::unix::process::parent_id;

use echo_common::hook_variables;
use echo_platform::Process;
use echo_proto::wire::AgentProcess;
use echo_proto::{Home, TerminalPane, TmuxPane};

const SHELLS: [&str; 7] = ["sh", "dash", "bash", "zsh", "ash", "ksh", "busybox"];

/// A longer value is left out, so that the greeting stays small.
const MAX_VALUE_BYTES: usize = 2 << 10;

/// The process that ran the hook, past any shell.
pub(crate) fn caller() -> Option<Process> {
    echo_platform::lineage(parent_id()).find(|process| !SHELLS.contains(&process.name.as_str()))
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

pub(crate) fn tmux_pane() -> Option<TmuxPane> {
    let mut pane = TmuxPane::default();
    // `socket,server pid,session`, where the socket's path may itself hold commas.
    pane.socket = env::var("TMUX").ok()?.rsplitn(3, ',').last()?.to_owned();
    pane.pane = env::var("TMUX_PANE").ok()?;
    Some(pane)
}

/// zellij comes first, since it runs inside kitty far more often than it starts one.
pub(crate) fn terminal_pane() -> Option<TerminalPane> {
    let (program, id, socket) = match variable("ZELLIJ_PANE_ID") {
        Some(id) => ("zellij", id, zellij_socket_folder()),
        None => ("kitty", variable("KITTY_WINDOW_ID")?, variable("KITTY_LISTEN_ON")),
    };
    let mut pane = TerminalPane::default();
    pane.program = program.into();
    pane.pane = id;
    pane.socket = socket;
    Some(pane)
}

/// `None` where zellij falls back on the temporary folder.
fn zellij_socket_folder() -> Option<String> {
    variable("ZELLIJ_SOCKET_DIR").or_else(|| {
        let runtime = variable("XDG_RUNTIME_DIR").filter(|_| cfg!(target_os = "linux"))?;
        runtime.starts_with('/').then(|| runtime + "/zellij")
    })
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| value.len() <= MAX_VALUE_BYTES)
}
