//! `alert-test`. The daemon fires the channels, since real alerts depend on its environment.

use std::env;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use echo_proto::Client;
use echo_proto::wire::{Channel, ChannelState, Reply, Request};

use crate::render::{self, ColorFlag, Line, Output, style};

/// Longer than the daemon gives its slowest channel.
const PATIENCE: Duration = Duration::from_mins(1);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    color: ColorFlag,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let client = Client::from_env()?.timeout(PATIENCE);
        let Reply::Channels(mut report) = client.request(Request::AlertTest)? else {
            bail!("echod did not report on its channels; run `echo-ctl restart` after an upgrade");
        };
        report.channels.iter_mut().for_each(try_our_own_tmux);
        Output::new(self.color).print(report.channels.iter().map(row))?;

        let any = |state| report.channels.iter().any(|channel| channel.state == state);
        ensure!(
            !any(ChannelState::Failed),
            "a channel failed; repair it, or switch it off under [alerts] in {}",
            echo_proto::Home::from_env()?.config().display()
        );
        if !any(ChannelState::Ok) {
            render::note("no channel took the alert; `echo-ctl tail --bell` works on any terminal");
        }
        Ok(())
    }
}

/// The daemon learns of a tmux server from an agent in it, and a new user has started none yet.
fn try_our_own_tmux(channel: &mut Channel) {
    let is_in_tmux = env::var_os("TMUX").is_some_and(|tmux| !tmux.is_empty());
    if channel.name != "tmux" || channel.state != ChannelState::Absent || !is_in_tmux {
        return;
    }
    let shown =
        Command::new("tmux").args(["display-message", "Echo: This is a test alert"]).output();
    if shown.is_ok_and(|shown| shown.status.success()) {
        channel.state = ChannelState::Ok;
        channel.detail = format!("shown here by echo-ctl; echod says: {}", channel.detail);
    }
}

fn row(channel: &Channel) -> Line {
    let (look, state) = match channel.state {
        ChannelState::Ok => (style::GOOD, "ok"),
        ChannelState::Off => (style::FAINT, "off"),
        ChannelState::Absent => (style::CAUTION, "absent"),
        ChannelState::Failed => (style::BAD, "failed"),
        _ => (style::FAINT, "unknown"),
    };
    Line::new(style::STRONG, &channel.name)
        .pad(9)
        .append(Line::new(look, state).pad(8))
        .then(style::PLAIN, &channel.detail)
}
