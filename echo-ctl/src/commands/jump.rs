//! `echo-ctl jump`.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, bail};
use echo_proto::{Client, SessionState, SessionStatus};

use crate::input::selector;
use crate::queries::query;
use crate::render::{ColorFlag, Line, Output};
use crate::terminals;
use crate::tmux::{self, Pane, ShownIn};

const EXAMPLES: &str = "\
Examples:
  echo-ctl jump
  echo-ctl jump api
  tmux bind-key g run-shell 'echo-ctl jump >/dev/null'";

/// Go to an agent's pane in tmux, zellij or kitty
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A session's id, the start of one, or a project's name [default: the longest-blocked]
    #[arg(value_name = "S", value_parser = selector)]
    session: Option<String>,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let status = Client::from_env()?.query(query(self.session.as_deref(), false))?;
        let wanted =
            |one: &&SessionStatus| self.session.is_some() || one.state == SessionState::Blocked;
        let session = status.sessions.iter().find(wanted).context(
            "no session is blocked; name one from `echo-ctl status`, as in `echo-ctl jump PROJECT`",
        )?;
        if let Some(said) = terminals::focus(session, name(session))? {
            return Ok(Output::new(ColorFlag::default()).print([Line::plain(said)])?);
        }
        let pane = pane_of(session)?;
        let shown_in = pane.focus()?;
        let at_a_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        if shown_in == ShownIn::Nowhere && at_a_terminal && !tmux::is_inside() {
            return Err(pane.attach());
        }
        Ok(Output::new(ColorFlag::default())
            .print([Line::plain(describe_jump(session, &pane, shown_in))])?)
    }
}

/// Focuses the session's pane, and says where that is.
pub(super) fn focus(session: &SessionStatus) -> Result<String> {
    if let Some(said) = terminals::focus(session, name(session))? {
        return Ok(said);
    }
    let pane = pane_of(session)?;
    Ok(describe_jump(session, &pane, pane.focus()?))
}

fn pane_of(session: &SessionStatus) -> Result<Pane<'_>> {
    let name = name(session);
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

fn describe_jump(session: &SessionStatus, pane: &Pane<'_>, shown_in: ShownIn) -> String {
    let name = name(session);
    match shown_in {
        ShownIn::Here => format!("Jumped to {name}."),
        ShownIn::Elsewhere => format!("Jumped to {name}, in the terminal attached to its tmux."),
        ShownIn::Nowhere => format!("Selected {name}. To see it: {}", pane.attach_command()),
    }
}

fn name(session: &SessionStatus) -> &str {
    session.project.as_deref().unwrap_or(&session.session_id)
}
