//! `echo-ctl last`.

use anyhow::{Result, bail};
use echo_common::state::State;
use echo_proto::{Client, SessionStatus, Status};

use crate::input::{SESSION_HELP, selector};
use crate::queries::{self, query};
use crate::render::{ColorFlag, Output, label, note, recap};

const EXAMPLES: &str = "\
Examples:
  echo-ctl last api
  echo-ctl last api > reply.md

Without S, it takes the session that has been done and unseen for longest, or else the one that
changed last. On a terminal the Markdown is rendered.";

/// Print a session's last message, whole, and mark it as seen
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[arg(value_name = "S", value_parser = selector, help = SESSION_HELP)]
    session: Option<String>,
    #[command(flatten)]
    color: ColorFlag,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let client = Client::from_env()?;
        let status = client.query(query(self.session.as_deref(), false))?;
        let Some(session) = choose(&status, self.session.is_some()) else {
            bail!("no live session has said anything yet; `echo-ctl status --all` lists ended ones")
        };
        if self.session.is_none() && status.sessions.len() > 1 {
            note(format_args!("from {}:", label(session, &status.sessions)));
        }
        if !print(&client, &status, session, &Output::new(self.color))? {
            bail!("{} has no last message: {}", label(session, &status.sessions), session.summary);
        }
        Ok(())
    }
}

/// Marks the session as seen. Returns whether it had a message.
pub(super) fn print(
    client: &Client,
    status: &Status,
    session: &SessionStatus,
    output: &Output,
) -> Result<bool> {
    output.print(recap::last_message(session, output.width()))?;
    if session.unseen {
        queries::mark_seen(client, &session.key(), status.daemon.head)?;
    }
    Ok(session.last_message.is_some())
}

fn choose(status: &Status, is_named: bool) -> Option<&SessionStatus> {
    let spoken = || status.sessions.iter().filter(|it| is_named || it.last_message.is_some());
    let latest = || spoken().max_by(|a, b| a.since.total_cmp(&b.since));
    spoken().find(|session| State::of(session).is_unseen()).or_else(latest)
}
