//! `echo-ctl status`.

use std::time::Duration;

use anyhow::Result;
use echo_common::spool::Spool;
use echo_proto::{Client, Error, Home, Status};

use crate::exit::Exit;
use crate::queries::query;
use crate::render::units::{Clock, counted};
use crate::render::{ColorFlag, Line, Output, facts, health, hosts, note, sessions, state, style};

/// A frozen daemon must not hold up a shell prompt for longer.
const SHORT_TIMEOUT: Duration = Duration::from_secs(1);

const EXAMPLES: &str = "\
Examples:
  echo-ctl status
  echo-ctl status --json | jq -r '.sessions[] | select(.state == \"blocked\").cwd'
  tmux set -g status-right '#(echo-ctl status --short)'";

/// List the live sessions, longest-blocked first
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Show ended sessions too
    #[arg(long)]
    all: bool,
    /// Print one JSON object, also when the daemon is down
    #[arg(long)]
    json: bool,
    /// Print one line for a prompt or a status bar, and nothing when the daemon is down
    #[arg(long, conflicts_with = "json")]
    short: bool,
    #[command(flatten)]
    color: ColorFlag,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let home = Home::from_env()?;
        let output = Output::new(self.color);
        let client = Client::new(home.clone());
        let query = query(None, self.all);
        if self.short {
            let status = client.timeout(SHORT_TIMEOUT).query(query);
            return Ok(output.print(short(&status.map_err(|error| Exit::from(&error))?))?);
        }
        match client.query(query) {
            Ok(status) if self.json => Ok(output.print([json(&status)?])?),
            Ok(status) => Ok(output.print(report(&status, output.width()))?),
            Err(error) => self.report_unreachable(error, &home, &output),
        }
    }

    fn report_unreachable(&self, error: Error, home: &Home, output: &Output) -> Result<()> {
        let mut status = Status::default();
        let spool = Spool::of(home);
        status.daemon.spooled = spool.count();
        status.daemon.warnings.extend(spool.complaint());
        if self.json {
            output.print([json(&status)?])?;
        }
        note(&error);
        if let spooled @ 1.. = status.daemon.spooled {
            note(format_args!(
                "{} spooled, to be stored once it is back",
                counted(spooled, "hook")
            ));
        }
        status.daemon.warnings.iter().for_each(note);
        Err(Exit::from(&error).into())
    }
}

fn json(status: &Status) -> Result<Line> {
    Ok(Line::plain(serde_json::to_string(status)?))
}

fn short(status: &Status) -> Option<Line> {
    let clock = Clock::system();
    let mut parts = vec![state::counts(&status.sessions, &clock)];
    parts.extend(status.daemon.muted_until.map(|_| Line::new(style::CAUTION, "muted")));
    if let warnings @ 1.. = status.daemon.warnings.len() {
        parts.push(Line::new(style::BAD, counted(warnings as u64, "warning")));
    }
    if let lost @ 1.. = status.hosts.iter().filter(|host| host.error.is_some()).count() {
        parts.push(Line::new(style::BAD, format_args!("{} down", counted(lost as u64, "host"))));
    }
    Some(Line::join(parts, ", ")).filter(|line| !line.is_empty())
}

fn report(status: &Status, width: Option<usize>) -> Vec<Line> {
    let mut lines = match status.sessions.as_slice() {
        [] => sessions::NO_SESSIONS.map(Line::plain).into(),
        sessions => sessions::table(sessions, &Clock::system(), width),
    };
    let exports = status.daemon.exports_to.iter();
    let exports = exports.map(|to| Line::new(style::FAINT, format_args!("exporting to {to}")));
    let pushes = status.daemon.pushes_to.iter();
    let pushes = pushes.map(|to| Line::new(style::FAINT, format_args!("pushing to {to}")));
    let running = [health::version_line(&status.daemon), hosts::followed(&status.hosts)];
    lines.extend([
        Line::default(),
        Line::join(running.into_iter().chain(pushes).chain(exports), ", "),
    ]);
    lines.extend(hosts::problems(&status.hosts, &Clock::system()));
    let muted = facts::muted(status.daemon.muted_until, &Clock::system());
    let muted = muted.map(|muted| format!("All alerts are {muted}. `echo-ctl unmute` ends that."));
    lines.extend(muted.map(|muted| Line::new(style::CAUTION, muted)));
    lines.extend(health::problems(&status.daemon));
    lines.iter().flat_map(|line| line.wrap(width.unwrap_or(usize::MAX))).collect()
}
