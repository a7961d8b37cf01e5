//! Claude Code, the agent of a line that names none.
//!
//! This is all that the hook knows of any agent. It is here, and not in the adapter, because lines
//! that are installed already depend on it, with no daemon running or with an older one.

use std::env;

use echo_proto::wire::{AgentProcess, Delivery};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::origin;

pub(crate) fn process() -> Option<AgentProcess> {
    if let Some(pid) = env::var("CLAUDE_PID").ok().and_then(|pid| pid.parse().ok()) {
        return Some(origin::agent_process(pid, echo_platform::process(pid)));
    }
    // Older clients do not give their pid. A payload piped in by hand has no agent at all, and
    // taking `xargs` or `timeout` for one would end its session at once.
    let caller = origin::caller()?;
    let is_the_client = env::var_os("CLAUDE_PROJECT_DIR").is_some() || caller.name == "claude";
    is_the_client.then(|| origin::agent_process(caller.pid, Some(caller)))
}

pub(crate) fn attended() -> Option<bool> {
    let entrypoint = env::var("CLAUDE_CODE_ENTRYPOINT").unwrap_or_default();
    match env::var("CLAUDE_CODE_SESSION_ATTENDED").as_deref() {
        // `claude --bg` says 0, and yet shows its dialogs to whoever attaches.
        Ok("0") => Some(entrypoint == "cli"),
        Ok("1") => Some(true),
        _ => (entrypoint == "sdk-cli").then_some(false),
    }
}

/// Whether to wait although no daemon has said so. A subagent's dialog is hidden, and a headless
/// run stands still, for as long as a hook waits.
pub(crate) fn may_wait_unasked(delivery: &Delivery, payload: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Payload {
        hook_event_name: String,
        agent_id: Option<IgnoredAny>,
    }

    let json = payload.strip_prefix("\u{feff}".as_bytes()).unwrap_or(payload);
    let is_main_agents_request = |payload: Payload| {
        payload.hook_event_name == "PermissionRequest" && payload.agent_id.is_none()
    };
    delivery.can_wait
        && delivery.attended != Some(false)
        && serde_json::from_slice(json).is_ok_and(is_main_agents_request)
}
