//! Keeps agents from deciding for agents, and from prompting them. An allow rule
//! such as `Bash(echo*)` also lets one run `echo-ctl`.

use echo_platform::Process;
use echo_proto::wire::{AgentProcess, Refusal};

use super::{Engine, State};
use crate::adapters::ADAPTERS;
use crate::locked;

impl Engine {
    /// Refuses a `caller` that runs inside one of this machine's agents. See [`check`].
    pub(crate) fn guard(&self, caller: Option<u32>, verb: &str) -> Result<(), Refusal> {
        let lineage = lineage(caller);
        check(&locked(&self.state), &lineage, verb)
    }

    /// Whether it would pass the guard.
    pub(crate) fn is_owner(&self, caller: Option<u32>) -> bool {
        self.guard(caller, "act for").is_ok()
    }
}

/// The process at the other end of the socket, and its ancestors.
pub(super) struct Lineage {
    processes: Vec<Process>,
    /// An agent's server among them. Its commands can outlast their sessions.
    server: Option<u32>,
}

impl Lineage {
    pub(super) fn is_empty(&self) -> bool {
        self.processes.is_empty()
    }
}

pub(super) fn lineage(caller: Option<u32>) -> Lineage {
    let processes = Vec::from_iter(caller.into_iter().flat_map(echo_platform::lineage));
    let is_server = |&pid: &u32| {
        let arguments = echo_platform::arguments(pid);
        ADAPTERS.iter().filter_map(|it| it.socket()).any(|it| it.runs_sessions(&arguments))
    };
    Lineage { server: processes.iter().map(|it| it.pid).find(is_server), processes }
}

/// The pid of the agent that the caller runs inside.
pub(super) fn enclosing_agent(state: &State, lineage: &Lineage) -> Option<u32> {
    let mut agents = state.live.values().flat_map(|session| {
        // The first release believed a claim to be the process from which all others descend.
        let own =
            session.watchable_process().filter(|it| it.pid != 1 || !session.is_self_reported());
        own.into_iter().chain(session.watchable_server())
    });
    let is_ancestor = |agent: &AgentProcess| {
        lineage.processes.iter().any(|it| it.pid == agent.pid && Some(it.started) == agent.started)
    };
    agents.find(is_ancestor).map(|agent| agent.pid).or(lineage.server)
}

/// `verb` is what agents may not do to agents.
pub(super) fn check(state: &State, lineage: &Lineage, verb: &str) -> Result<(), Refusal> {
    let why = match enclosing_agent(state, lineage) {
        Some(pid) => format!("this command runs inside an agent (pid {pid})"),
        None if lineage.is_empty() => "echod cannot see which process this is".into(),
        None => return Ok(()),
    };
    Err(Refusal::new(
        "from_agent",
        format!("{why}, and agents may not {verb} agents; run it from a terminal of your own"),
    ))
}
