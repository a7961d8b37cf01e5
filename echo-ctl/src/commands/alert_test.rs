//! `alert-test`. The daemon fires the channels, since real alerts depend on its environment.

use std::env;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use echo_common::config::Config;
use echo_common::phone::Settings;
use echo_common::server_of;
use echo_proto::wire::{Channel, ChannelState, Reply, Request};
use echo_proto::{Client, Home};

use super::phone;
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
        let home = Home::from_env()?;
        // A mistake in the file is among the daemon's warnings.
        let phone = Config::load(&home.config()).ok().and_then(|it| Settings::of(&it, &home));
        report.channels.extend(phone.as_ref().map(try_phone));
        let output = Output::new(self.color);
        output.print(report.channels.iter().flat_map(|channel| rows(channel, output.width())))?;

        let any = |state| report.channels.iter().any(|channel| channel.state == state);
        ensure!(
            !any(ChannelState::Failed),
            "a channel failed; repair it, or switch it off in {}",
            home.config().display()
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

/// The daemon opens no connection, so this one is tried from here.
fn try_phone(settings: &Settings) -> Channel {
    let mut channel = Channel::default();
    channel.name = "phone".into();
    (channel.state, channel.detail) = match phone::send_test(settings) {
        Ok(()) => (ChannelState::Ok, server_of(&settings.topic.server)),
        Err(error) => (ChannelState::Failed, format!("{error:#}")),
    };
    channel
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
