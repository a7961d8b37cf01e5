//! Which process an agent is, as far as that can be checked from here.

use echo_platform::Process;
use echo_proto::wire::AgentProcess;

/// A pid that an agent claims is believed if it is the socket's peer, or an ancestor of its own.
pub(crate) fn confirm_process(mut claimed: AgentProcess, peer: Option<u32>) -> AgentProcess {
    let lineage: Vec<_> = peer.into_iter().flat_map(echo_platform::lineage).collect();
    let ours: Vec<_> =
        echo_platform::lineage(std::process::id()).map(|process| process.pid).collect();
    claimed.started = own_ancestor(claimed.pid, &lineage, &ours).map(|process| process.started);
    claimed.namespace = our_namespace();
    claimed
}

/// A process that was found on this machine.
pub(crate) fn agent_process(found: &Process) -> AgentProcess {
    let mut process = AgentProcess::default();
    process.pid = found.pid;
    process.started = Some(found.started);
    process.namespace = our_namespace();
    process
}

/// The process `pid` in a peer's `lineage`, unless the user's own shells descend from it too: as
/// they do from init, from what started the daemon, and from a terminal emulator or tmux. Taking
/// one of those for an agent would have the guard refuse everybody's decisions.
fn own_ancestor<'a>(pid: u32, lineage: &'a [Process], daemons: &[u32]) -> Option<&'a Process> {
    let depth = lineage.iter().position(|process| process.pid == pid)?;
    let found = &lineage[depth];
    let below = &lineage[..depth];
    let is_outside_terminal =
        below.iter().any(|child| child.terminal.is_some() && child.terminal != found.terminal);
    let is_shared = pid == 1 || depth > 0 && daemons.contains(&pid) || is_outside_terminal;
    (!is_shared).then_some(found)
}

/// Elsewhere, the same number is some other process, or none.
pub(crate) fn is_in_our_namespace(process: &AgentProcess) -> bool {
    process.namespace == our_namespace()
}

pub(crate) fn our_namespace() -> Option<u64> {
    static OURS: std::sync::LazyLock<Option<u64>> =
        std::sync::LazyLock::new(echo_platform::pid_namespace);
    *OURS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_to_be_an_ancestor_of_everything_is_not_believed() {
        let process = |(pid, terminal)| Process { pid, terminal, ..Process::default() };
        let believed = |lineage: &[(u32, Option<u64>)]| {
            let lineage: Vec<_> = lineage.iter().copied().map(process).collect();
            Vec::from_iter((1..10).filter(|&pid| own_ancestor(pid, &lineage, &[20, 2]).is_some()))
        };
        // A detached helper, its agent, a shell, tmux, the user's service manager and init.
        let in_tmux = [(6, None), (5, Some(7)), (4, Some(7)), (3, None), (2, None), (1, None)];
        assert_eq!(believed(&in_tmux), [4, 5, 6]);
        assert_eq!(believed(&[(6, None), (5, None), (2, None), (1, None)]), [5, 6]);
        assert_eq!(believed(&[(2, None), (1, None)]), [2]);
    }
}
