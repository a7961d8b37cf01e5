//! `echo-ctl send`.

mod far;
mod screen;
mod turn;
mod typing;

use std::io::{self, Read};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use echo_proto::{Client, StopReason};

pub(super) use self::typing::{Prompt, send};
use super::last;
use crate::exit::Exit;
use crate::input::{SESSION_HELP, naming, selector, times};
use crate::render::{ColorFlag, Output, note, say};

const EXAMPLES: &str = "\
Examples:
  echo-ctl send api 'Yes, and add a test'
  echo-ctl send api 'Run the tests' --wait
  git diff | echo-ctl send api -

The session must be idle, in the foreground of a tmux pane, and at an empty prompt.

Exit status: 0 sent, 1 not sent, or the turn failed or was interrupted, 3 the daemon is not running,
4 timed out.";

/// Type a prompt into an idle session's tmux pane
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[arg(value_name = "S", value_parser = selector, help = SESSION_HELP)]
    session: String,
    /// The prompt, or - to read it from standard input
    text: String,
    /// Wait until the turn ends, and print its last message
    #[arg(long)]
    wait: bool,
    /// Stop waiting after this long: 30s, 10m
    #[arg(long, value_name = "D", requires = "wait", value_parser = times::parse_duration)]
    timeout: Option<Duration>,
    /// Send it together with what is already typed at the prompt
    #[arg(long)]
    append: bool,
    #[command(flatten)]
    color: ColorFlag,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let text = if self.text == "-" { read_input()? } else { self.text };
        let client = Client::from_env()?;
        let sent = send(&client, &self.session, &Prompt::new(&text)?, self.append)
            .map_err(|error| naming(&self.session, error))?;
        if !self.wait {
            say(sent.describe());
            return Ok(());
        }
        if !sent.is_confirmed {
            note(sent.describe());
        }
        let (sender, outcome) = mpsc::channel();
        let waiting = client.clone();
        thread::spawn(move || drop(sender.send(turn::wait_for_end(&waiting, &sent))));
        let Ok(status) = outcome.recv_timeout(self.timeout.unwrap_or(Duration::MAX)) else {
            note("it was sent, but timed out waiting for the turn to end");
            return Err(Exit::TimedOut.into());
        };
        let status = status?;
        let session = status.sessions.first().context("the session is no longer known")?;
        last::print(&client, &status, session, &Output::new(self.color))?;
        match session.stop_reason {
            Some(StopReason::Error) => bail!("the turn failed: {}", session.summary),
            Some(StopReason::Interrupted) => bail!("the turn was interrupted"),
            _ => Ok(()),
        }
    }
}

fn read_input() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(typing::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= typing::MAX_BYTES, typing::TOO_LONG);
    String::from_utf8(bytes).ok().context("the prompt is not UTF-8; convert it, as with `iconv`")
}

#[cfg(feature = "fuzzing")]
pub(crate) fn fuzz(screen: &crate::tmux::Screen, layout: Option<&crate::setup::PromptLayout>) {
    screen::input(screen, layout);
}
