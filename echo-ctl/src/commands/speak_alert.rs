//! `echo-ctl speak-alert`: the daemon's `speak` channel.
//!
//! It reads an alert on standard input, says it as `narrate` would, and prints how that went.

use std::io::{self, BufReader, Write};

use anyhow::{Context, Result};
use echo_common::config::Config;
use echo_common::spoken::Alert;
use echo_proto::Home;
use echo_proto::wire::{Channel, ChannelState};

use crate::narration;
use crate::speech::{self, Children, Speaker};

pub(crate) fn run() -> Result<()> {
    let alert: Alert = serde_json::from_reader(BufReader::new(io::stdin()))
        .context("cannot read the alert; run `echo-ctl restart` after an upgrade")?;
    let home = Home::from_env()?;
    // The daemon reports a mistake in the file, and it must not silence an alert.
    let voice = Config::load(&home.config()).unwrap_or_default().narrate.voice;
    let found = Speaker::find(&voice, &home);
    let said = if alert.subjects.is_empty() { Ok(()) } else { say(&alert, &voice, &home) };

    let mut channel = Channel::default();
    (channel.state, channel.detail) = match (found, said) {
        (Ok(program), Ok(())) => (ChannelState::Ok, program.into()),
        (Err(why), _) if voice.is_empty() => (ChannelState::Absent, format!("{why:#}")),
        (Err(why), _) | (_, Err(why)) => (ChannelState::Failed, format!("{why:#}")),
    };
    channel.detail = channel.detail.replace("the PATH", "echod's PATH");
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&channel)?)?)
}

fn say(alert: &Alert, voice: &str, home: &Home) -> Result<()> {
    let mut speaker = Speaker::start(voice, home, Children::in_our_group());
    let spoken = speaker.say(&narration::alert::of(alert), &mut speech::to_the_end);
    speaker.take_fault().map_or(spoken.map(drop), Err)
}
