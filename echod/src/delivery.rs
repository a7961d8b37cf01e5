//! One hook delivery, from the socket or from the spool, made ready for the engine.

use echo_proto::wire::{AgentProcess, Delivery, MAX_INPUT_BYTES};

use crate::adapters::claude_code::hook;
use crate::engine::{Content, Input};
use crate::intake::{self, Redactor};

pub(crate) fn decode(mut delivery: Delivery, payload: &[u8], redactor: &Redactor) -> Input {
    if let Some(process) = delivery.process.as_mut().filter(|process| !is_in_our_namespace(process))
    {
        process.started = None;
    }
    let content = if delivery.oversized {
        Content::Skipped(oversized("a hook payload"))
    } else {
        observe(&delivery, payload, redactor)
            .unwrap_or_else(|why| Content::Rejected(format!("a hook payload: {why}")))
    };
    Input { once: delivery.id.map(String::into_bytes), ..content.into() }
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

/// A pid that an agent claims is believed if it is the socket's peer or one of its ancestors.
pub(crate) fn confirm_process(mut claimed: AgentProcess, peer: Option<u32>) -> AgentProcess {
    let mut lineage = peer.into_iter().flat_map(echo_platform::lineage);
    claimed.started =
        lineage.find(|process| process.pid == claimed.pid).map(|process| process.started);
    claimed.namespace = our_namespace();
    claimed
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
