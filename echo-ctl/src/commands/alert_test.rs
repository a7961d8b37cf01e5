//! `alert-test`. The daemon fires the channels, since real alerts depend on its environment.

use std::env;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use echo_proto::Client;
use echo_proto::wire::{Channel, ChannelState, Reply, Request};

use crate::render::{self, ColorFlag, Line, Output, prose, style};

/// Longer than the daemon gives its slowest channel.
const TIMEOUT: Duration = Duration::from_mins(1);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    color: ColorFlag,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let client = Client::from_env()?.timeout(TIMEOUT);
        let Reply::Channels(mut report) = client.request(Request::AlertTest)? else {
            bail!("echod did not report on its channels; run `echo-ctl restart` after an upgrade");
        };
        report.channels.iter_mut().try_for_each(try_our_own_tmux)?;
        let output = Output::new(self.color);
        output.print(report.channels.iter().flat_map(|channel| rows(channel, output.width())))?;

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
fn try_our_own_tmux(channel: &mut Channel) -> Result<()> {
    // `socket,server pid,session`, where the socket's path may itself hold commas.
    let around_us = env::var("TMUX").unwrap_or_default();
    if channel.name == "tmux"
        && channel.state == ChannelState::Absent
        && let Some(socket) = around_us.rsplitn(3, ',').last()
        && !socket.is_empty()
        && crate::setup::test_tmux(socket)?.state == ChannelState::Ok
    {
        channel.state = ChannelState::Ok;
        channel.detail = format!("shown here by echo-ctl; echod says: {}", channel.detail);
    }
    Ok(())
}

fn rows(channel: &Channel, width: Option<usize>) -> Vec<Line> {
    let (look, state) = match channel.state {
        ChannelState::Ok => (style::GOOD, "ok"),
        ChannelState::Off => (style::FAINT, "off"),
        ChannelState::Absent => (style::CAUTION, "absent"),
        ChannelState::Failed => (style::BAD, "failed"),
        _ => (style::FAINT, "unknown"),
    };
    let name = Line::new(style::STRONG, &channel.name).pad(9);
    let label = name.append(Line::new(look, state).pad(8));
    prose::labelled(label, &[(style::PLAIN, &channel.detail)], width)
}
