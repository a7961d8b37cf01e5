//! `echo-ctl jump`.

mod far;

use std::io::{self, IsTerminal};

use anyhow::{Result, bail, ensure};
use echo_common::Time;
use echo_common::state::State;
use echo_proto::{Client, SessionState, SessionStatus};

use crate::input::{SESSION_HELP, selector};
use crate::queries::{self, query};
use crate::render::{ColorFlag, Line, Output};
use crate::terminals;
use crate::tmux::{self, Pane, ShownIn};

const EXAMPLES: &str = "\
Examples:
  echo-ctl jump
  echo-ctl jump api
  tmux bind-key J run-shell 'echo-ctl jump'

Without S, it goes round the sessions that need you: blocked ones first, then failed and done ones.";

/// Go to an agent's pane in tmux, zellij or kitty
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[arg(value_name = "S", value_parser = selector, help = SESSION_HELP)]
    session: Option<String>,
    /// For a jump from another machine: show the pane here, even if another terminal does
    #[arg(long, hide = true)]
    attach: bool,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let client = Client::from_env()?;
        let status = client.query(query(self.session.as_deref(), false))?;
        // tmux would cover the pane with any output, and with a note of any failure.
        let is_quiet = tmux::is_key_binding();
        let chosen =
            if self.session.is_some() { status.sessions.first() } else { next(&status.sessions) };
        let Some(session) = chosen else {
            if is_quiet {
                return Ok(());
            }
            bail!(
                "no session is blocked, failed or done; name one from `echo-ctl status` to go there"
            )
        };
        let name = queries::labels(&client).of(session).to_string();
        let at_a_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        if session.host.is_some() && at_a_terminal && !tmux::is_inside() {
            let jump = far::Jump::to(session, &name)?;
            let _ = queries::mark_seen(&client, &session.key(), status.daemon.head);
            return Err(jump.in_this_terminal());
        }
        let (report, mut unattached) = go_to(&client, session, &name, status.daemon.head)?;
        if self.attach {
            unattached = session.tmux.as_ref().map(Pane::new).transpose()?;
        }
        if let Some(pane) = unattached.filter(|_| at_a_terminal && !tmux::is_inside()) {
            return Err(pane.attach());
        }
        if !is_quiet {
            Output::new(ColorFlag::default()).print([Line::plain(report)])?;
        }
        Ok(())
    }
}

/// Focuses the session's pane. Says where that is, and returns the pane if no client shows it.
pub(super) fn go_to<'a>(
    client: &Client,
    session: &'a SessionStatus,
    name: &str,
    head: Option<u64>,
) -> Result<(String, Option<Pane<'a>>)> {
    let focus = || {
        if let Some(host) = &session.host {
            // The window would close again, and take the reason with it.
            ensure!(!session.stale, "{host} cannot be reached; `echo-ctl host list` says why");
            return Ok((far::Jump::to(session, name)?.beside_this_terminal(name)?, None));
        }
        if let Some(report) = terminals::focus(session, name)? {
            return Ok((report, None));
        }
        let pane = pane_of(session, name)?;
        let shown_in = pane.focus()?;
        let report = describe_jump(name, &pane, shown_in);
        Ok((report, Some(pane).filter(|_| shown_in == ShownIn::Nowhere)))
    };
    let outcome = focus();
    // A pane that cannot be reached counts as visited too, or the round would never get past it.
    // The jump stands, whether or not the daemon can note it.
    let through = if outcome.is_ok() { head } else { Some(0) };
    let _ = queries::mark_seen(client, &session.key(), through);
    outcome
}

pub(super) fn has_pane(session: &SessionStatus) -> bool {
    session.tmux.is_some() || session.terminal.is_some() || session.host_tmux.is_some()
}

/// The most urgent one that has not been visited since it began to need the user, or else the one
/// that was visited longest ago. One that cannot be reached, or is in front already, comes last.
fn next(sessions: &[SessionStatus]) -> Option<&SessionStatus> {
    let in_front = tmux::pane_in_front();
    let rank = |session: &SessionStatus| {
        let is_in_front = session.tmux.is_some() && session.tmux == in_front;
        let visited_at = session.seen_at.filter(|&at| at >= session.since);
        (!has_pane(session), is_in_front, visited_at.map(Time::from_unix))
    };
    sessions.iter().filter(|session| State::of(session).needs_the_user()).min_by_key(|it| rank(it))
}

fn pane_of<'a>(session: &'a SessionStatus, name: &str) -> Result<Pane<'a>> {
    if session.state == SessionState::Ended {
        bail!("{name} has ended; `echo-ctl status` lists the live sessions");
    }
    let Some(place) = &session.tmux else {
        let pid = session.pid.map(|pid| format!(" as process {pid}")).unwrap_or_default();
        let cwd = session.cwd.as_ref().map(|cwd| format!(" in {cwd}")).unwrap_or_default();
        bail!(
            "{name} is not known to be in tmux, zellij or kitty; look for the terminal where it runs{pid}{cwd}"
        );
    };
    Pane::new(place)
}

fn describe_jump(name: &str, pane: &Pane<'_>, shown_in: ShownIn) -> String {
    match shown_in {
        ShownIn::Here => format!("Jumped to {name}."),
        ShownIn::Elsewhere => format!("Jumped to {name}, in the terminal attached to its tmux."),
        ShownIn::Nowhere => format!("Selected {name}. To see it: {}", pane.attach_command()),
    }
}
