//! Keeps agents from deciding for agents. An allow rule such as `Bash(echo*)` also lets one run
//! `echo-ctl`.

use echo_platform::Process;
use echo_proto::wire::Refusal;

use super::State;

/// The process at the other end of the socket, and its ancestors.
pub(super) fn lineage(caller: Option<u32>) -> Vec<Process> {
    caller.into_iter().flat_map(echo_platform::lineage).collect()
}

pub(super) fn check(state: &State, lineage: &[Process]) -> Result<(), Refusal> {
    let mut agents = state.live.values().filter_map(|session| {
        // The first release believed a claim to be the process from which all others descend.
        session.watchable_process().filter(|agent| agent.pid != 1 || !session.is_self_reported())
    });
    let why = match agents.find(|agent| {
        lineage
            .iter()
            .any(|process| process.pid == agent.pid && Some(process.started) == agent.started)
    }) {
        Some(agent) => format!("this command runs inside an agent (pid {})", agent.pid),
        None if lineage.is_empty() => "echod cannot see which process this is".into(),
        None => return Ok(()),
    };
    Err(Refusal::new(
        "from_agent",
        format!("{why}, and agents may not decide for agents; run it from a terminal of your own"),
    ))
}
