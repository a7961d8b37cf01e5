//! Waits for the end of the turn that a sent prompt began.

use std::collections::HashSet;

use anyhow::{Result, bail};
use echo_proto::{Client, Error, EventType, Filter, SessionState, Status};

use super::typing::Sent;
use crate::queries::{self, query};
use crate::render::note;
use crate::render::sessions::open_blocks;

/// Returns the session's status then. It outlasts a restart of the daemon.
pub(super) fn wait_for_end(client: &Client, sent: &Sent) -> Result<Status> {
    let Sent { session_id, label, .. } = sent;
    let mut reported = HashSet::new();
    let mut has_worked = false;
    for status in queries::statuses(client.clone(), query(Some(session_id), false)) {
        let status = match status {
            Ok(status) => status,
            Err(Error::Refused(refusal)) => bail!("cannot go on waiting: {}", refusal.message),
            Err(_) => continue,
        };
        for row in open_blocks(&status.sessions) {
            if reported.insert(row.block_id().map(str::to_owned)) {
                note(format_args!("{label} is waiting for you. {}", row.summary()));
            }
        }
        let Some(session) = status.sessions.first() else { break };
        let has_ended = session.state == SessionState::Ended;
        // The state outranks the event: a hook of the user's can send the agent back to work.
        if session.stopped || has_ended {
            match has_stopped(client, sent, &status) {
                Ok(true) => return Ok(status),
                Ok(false) => {}
                // The daemon has gone, and its return brings another status.
                Err(Error::NotRunning(_) | Error::Disconnected) => continue,
                Err(error) => return Err(error.into()),
            }
        }
        if has_ended {
            bail!("{label} ended before the turn did: {}", session.summary);
        }
        // A command such as `/compact` works, and then is idle with no turn to end.
        if has_worked && session.state == SessionState::Idle {
            let mut status = status;
            status
                .sessions
                .iter_mut()
                .for_each(|it| (it.last_message, it.stop_reason) = (None, None));
            return Ok(status);
        }
        has_worked |= session.state != SessionState::Idle;
    }
    bail!("cannot go on waiting: {label} is no longer known, as when its host is removed")
}

/// Whether a turn ended between the paste and `status`.
fn has_stopped(client: &Client, sent: &Sent, status: &Status) -> Result<bool, Error> {
    let stops = Filter::new().session(&sent.session_id).types([EventType::AgentStopped]);
    let first = client.subscribe(stops.after(sent.head).no_follow())?.next().transpose()?;
    Ok(first.is_some_and(|stop| Some(stop.seq) <= status.daemon.head))
}
