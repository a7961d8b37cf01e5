//! `echo-ctl mute` and `unmute`.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use echo_common::Time;
use echo_proto::wire::{self, Request};
use echo_proto::{Client, SessionState};

use crate::input::{SESSION_HELP, selector};
use crate::queries::{self, query};
use crate::render::facts::{self, FOREVER};
use crate::render::units::Clock;
use crate::render::{label, say};

const EXAMPLES: &str = "\
Examples:
  echo-ctl mute api
  echo-ctl mute --for 1h

Without S, it mutes every session, also those that start later. A block that is still open when the
mute ends raises its alert then.";

/// Silence alerts, and nothing else
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Mute {
    #[arg(value_name = "S", value_parser = selector, help = SESSION_HELP)]
    session: Option<String>,
    /// For this long: 30m, 2h [default: until unmute]
    #[arg(long = "for", value_name = "D", value_parser = length, allow_hyphen_values = true)]
    length: Option<Duration>,
}

/// Let alerts through again: one session's, or those of all
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  echo-ctl unmute api\n  echo-ctl unmute")]
pub(crate) struct Unmute {
    #[arg(value_name = "S", value_parser = selector, help = SESSION_HELP)]
    session: Option<String>,
}

impl Mute {
    pub(crate) fn run(self) -> Result<()> {
        let until = self.length.map_or(FOREVER, |length| FOREVER.min(Time::now() + length));
        let as_length = self.session.clone().filter(|word| length(word).is_ok());
        set(&Client::from_env()?, self.session, Some(until)).map(say).map_err(|error| {
            match as_length {
                Some(length) => error.context(format!("for that long, write --for {length}")),
                None => error,
            }
        })
    }
}

impl Unmute {
    pub(crate) fn run(self) -> Result<()> {
        set(&Client::from_env()?, self.session, None).map(say)
    }
}

/// Mutes until a time, or unmutes. Returns what now holds, for a person.
pub(super) fn set(client: &Client, session: Option<String>, until: Option<Time>) -> Result<String> {
    let mut mute = wire::Mute::default();
    mute.until = until.map(Time::unix);
    let mut whose = "All alerts".to_owned();
    if let Some(name) = session {
        let Some(session) = client.query(query(Some(&name), false))?.sessions.pop() else {
            bail!("{name} is no longer known; `echo-ctl status` lists the live sessions")
        };
        let label = label(&session, &client.status()?.sessions);
        let has_ended = session.state == SessionState::Ended && until.is_some();
        ensure!(!has_ended, "{label} has ended; `echo-ctl status` lists the live sessions");
        whose = format!("The alerts of {label}");
        mute.session = Some(session.key().into());
    }
    let is_for_all = mute.session.is_none();
    let status = queries::status_after(client, Request::Mute(mute))?;
    let own = status.sessions.first().filter(|_| !is_for_all).and_then(|it| it.muted_until);
    Ok(match facts::muted(own.or(status.daemon.muted_until), &Clock::system()) {
        Some(_) if until.is_none() => bail!("all sessions are muted; `echo-ctl unmute` ends that"),
        Some(muted) => format!("{whose} are {muted}."),
        None => format!("{whose} are on."),
    })
}

/// A bare number could be meant as minutes.
fn length(text: &str) -> Result<Duration, &'static str> {
    let length = echo_common::parse_duration(text).filter(|length| !length.is_zero());
    length.ok_or("give a duration above zero, with its unit, such as 90s, 30m or 2h")
}
