//! Brings an agent's pane to the front in zellij or kitty.
//!
//! Ids and addresses come from the agent's environment, which may be inherited from a terminal
//! further out. So the process tree decides which program to ask, and each value is checked.

mod host;
mod kitty;
mod zellij;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use echo_proto::{SessionState, SessionStatus};

use host::Host;

/// How long a terminal program may take over one step.
const TIMEOUT: Duration = Duration::from_secs(5);

/// Focuses the pane of the session called `name`, and says what happened.
///
/// `None` if that is not this module's job: the session has ended, is in tmux, or names no pane.
pub(crate) fn focus(session: &SessionStatus, name: &str) -> Result<Option<String>> {
    let Some(pane) = session.terminal.as_ref().filter(|_| session.state != SessionState::Ended)
    else {
        return Ok(None);
    };
    let program = pane.program.as_str();
    let host = session.pid.and_then(|pid| Host::find(echo_platform::lineage(pid)));
    let is_in = |program| host.as_ref().is_some_and(|host| host.is(program));
    // tmux and zellij nest either way round, so between those two only the process tree can tell.
    if session.tmux.is_some() && !is_in(program) && (is_in("tmux") || program != "zellij") {
        return Ok(None);
    }
    if !matches!(program, "zellij" | "kitty") {
        bail!("{name} is in `{program}`, which this echo-ctl cannot jump to; update echo-ctl");
    }
    let id: u32 = pane.pane.parse().ok().with_context(|| {
        format!("the agent gives `{}` as its {program} pane, which is not a pane's id", pane.pane)
    })?;
    let socket = pane.socket.as_deref();
    match (program, host) {
        ("zellij", Some(host)) if host.is(program) => {
            zellij::focus(socket, id, host.pid, name).map(Some)
        }
        ("kitty", Some(host)) if host.is(program) || host.name.is_none() => {
            kitty::focus(socket, id, host.child)?;
            Ok(Some(format!("Jumped to {name}, in kitty.")))
        }
        _ => {
            let pid = session.pid.map(|pid| format!(" as process {pid}")).unwrap_or_default();
            let cwd = session.cwd.as_ref().map(|cwd| format!(" in {cwd}")).unwrap_or_default();
            bail!(
                "{name} is not seen to run in {program} pane {id}, which has closed or only \
                 started its terminal; look for where it runs{pid}{cwd}"
            )
        }
    }
}
