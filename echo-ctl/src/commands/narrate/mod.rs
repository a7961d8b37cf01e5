//! `echo-ctl narrate`.
//!
//! `feed` brings events and statuses, `story` folds them into reports, `queue` chooses the next,
//! and `narrator` prints and says it. The words themselves are in `crate::narration`.

mod blocks;
mod feed;
mod model;
mod narrator;
mod queue;
mod story;
#[cfg(test)]
mod tests;

use std::sync::mpsc;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use echo_common::Time;
use echo_common::config::Config;
use echo_proto::{Client, Home};

use self::model::Model;
#[cfg(feature = "fuzzing")]
pub(crate) use self::model::completion;
use self::narrator::Narrator;
use crate::input::{SESSION_HELP, selector, times};
use crate::queries::query;
use crate::render::note;
use crate::speech::{Children, Speaker};

/// When so many inputs wait, as behind a full pipe, the journal holds the rest.
const MAX_WAITING_INPUTS: usize = 256;

const EXAMPLES: &str = "\
Examples:
  echo-ctl narrate
  echo-ctl narrate api --speak
  echo-ctl narrate --speak --model llama3.2
  echo-ctl narrate --since 1h --no-follow

[narrate] in config.toml sets the model, its server and a Piper voice.";

/// Tell what the agents do, in sentences to read or to hear
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[arg(value_name = "S", value_parser = selector, help = SESSION_HELP)]
    session: Option<String>,
    /// Also say each line aloud
    #[arg(long)]
    speak: bool,
    /// Have this model shorten long messages
    #[arg(long, value_name = "M", value_parser = NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// Begin with what has happened since a time: 1h, 12:30, today or yesterday
    #[arg(long, value_name = "TIME", value_parser = times::parse_time, allow_hyphen_values = true)]
    since: Option<Time>,
    /// Exit after the stored events
    #[arg(long, requires = "since")]
    no_follow: bool,
    /// Show each reply of the model on standard error, with the guard's verdict
    #[arg(long)]
    verbose: bool,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let home = Home::from_env()?;
        let Config { narrate, redaction, .. } = Config::load(&home.config())?;
        let client = Client::new(home.clone());
        // A name could mean another session later on.
        let named = self.session.as_deref().map(|name| client.query(query(Some(name), true)));
        let session =
            named.transpose()?.and_then(|it| Some(it.sessions.first()?.key().into_owned()));

        let (sender, inputs) = mpsc::sync_channel(MAX_WAITING_INPUTS);
        feed::start(&client, session.clone(), self.since, self.no_follow, &sender)?;
        let model = match self.model.unwrap_or(narrate.model) {
            name if name.is_empty() => None,
            _ if !redaction.enabled => {
                note("a model is given only redacted text; switch [redaction] on to use it");
                None
            }
            name => Some(Model::new(&narrate.url, name, self.verbose, sender)?),
        };
        let children = self.speak.then(Children::ended_on_signals).transpose()?;
        let speaker = children.map(|children| Speaker::start(&narrate.voice, &home, children));
        Narrator::new(inputs, session, model, self.no_follow).run(speaker)
    }
}
