//! One hook delivery, from the socket or from the spool, made ready for the engine.

use std::sync::atomic::{AtomicU64, Ordering};

use echo_platform::Process;
use echo_proto::wire::{AgentProcess, Delivery, MAX_INPUT_BYTES};

use crate::adapters::claude_code::{hook, request};
use crate::engine::{Asking, Content, Input};
use crate::intake::{self, Redactor};
use crate::{FAULT, unless_it_panics};

pub(crate) fn decode(delivery: Delivery, payload: &[u8], redactor: &Redactor) -> Input {
    let once = delivery.id.clone().map(String::into_bytes);
    let skipped = || Content::Skipped(format!("a hook payload {FAULT}")).into();
    let input = unless_it_panics(|| understand(delivery, payload, redactor));
    Input { once, ..input.unwrap_or_else(skipped) }
}

fn understand(mut delivery: Delivery, payload: &[u8], redactor: &Redactor) -> Input {
    if let Some(process) = delivery.process.as_mut().filter(|process| !is_in_our_namespace(process))
    {
        process.started = None;
    }
    let mut content = if delivery.oversized {
        Content::Skipped(oversized("a hook payload"))
    } else {
        observe(&delivery, payload, redactor)
            .unwrap_or_else(|why| Content::Rejected(format!("a hook payload: {why}")))
    };
    let asking = match &mut content {
        Content::Observed(observation) => {
            let waits = delivery.can_wait && hook::may_wait(&observation.origin);
            observation.asked_call().map(|call| {
                let asker = (delivery.id.clone().unwrap_or_else(unique_id), waits);
                Asking::read(payload, request::read, call, asker, redactor)
            })
        }
        _ => None,
    };
    Input { asking, ..content.into() }
}

/// For a connection, or for a delivery that has no id.
pub(crate) fn unique_id() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    format!("{}-{}", echo_platform::now(), COUNT.fetch_add(1, Ordering::Relaxed))
}

fn observe(delivery: &Delivery, payload: &[u8], redactor: &Redactor) -> Result<Content, String> {
    let (fields, marks) = intake::parse(payload, redactor)?;
    if let Some(token) = fields.label("echo_probe") {
        return Ok(Content::Probe(token));
    }
    let now = echo_platform::now();
    let at = delivery.at.unwrap_or(now);
    let mut observation = hook::observe(fields, marks, delivery, at.min(now))?;
    // The clock has been set back since. The event keeps its time, but cannot order by it.
    observation.origin.claimed_at = (at > now).then_some(at);
    Ok(Content::Observed(Box::new(observation)))
}

/// A pid that an agent claims is believed if it is the socket's peer, or an ancestor of its own.
pub(crate) fn confirm_process(mut claimed: AgentProcess, peer: Option<u32>) -> AgentProcess {
    let lineage: Vec<_> = peer.into_iter().flat_map(echo_platform::lineage).collect();
    let ours: Vec<_> =
        echo_platform::lineage(std::process::id()).map(|process| process.pid).collect();
    claimed.started = own_ancestor(claimed.pid, &lineage, &ours).map(|process| process.started);
    claimed.namespace = our_namespace();
    claimed
}

/// The process `pid` in a peer's `lineage`, unless the user's own shells descend from it too: as
/// they do from init, from what started the daemon, and from a terminal emulator or tmux. Taking
/// one of those for an agent would have the guard refuse everybody's decisions.
fn own_ancestor<'a>(pid: u32, lineage: &'a [Process], daemons: &[u32]) -> Option<&'a Process> {
    let depth = lineage.iter().position(|process| process.pid == pid)?;
    let (found, below) = (&lineage[depth], &lineage[..depth]);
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

pub(crate) fn oversized(what: &str) -> String {
    format!("{what} of more than {} MiB", MAX_INPUT_BYTES >> 20)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_to_be_an_ancestor_of_everything_is_not_believed() {
        let process =
            |(pid, terminal)| Process { pid, parent: 0, started: 0, name: String::new(), terminal };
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
