//! `echo-ctl tail`.

mod bookkeeping;
mod event_names;
mod export;
mod format;
mod template;
mod unknown_names;

use std::time::Duration;
use std::{process, thread};

use anyhow::{Result, ensure};
use clap::builder::NonEmptyStringValueParser;
use echo_common::Time;
use echo_common::host::prefixed;
use echo_common::label::LabelParts;
use echo_proto::{Client, Event, Filter, Update};
use regex::Regex;

use self::event_names::Kind;
use self::format::Format;
use crate::input::{selector, times};
use crate::queries::query;
use crate::render::events::{Detail, Log, needs_a_person};
use crate::render::{ColorFlag, Output, note, wait_until_nobody_reads};

const DEFAULT_EVENTS: u64 = 10;
const MAX_BELL_AGE: Duration = Duration::from_mins(1);

const EXAMPLES: &str = "\
Examples:
  echo-ctl tail --bell
  echo-ctl tail api --since 14:30 --no-follow
  echo-ctl tail --grep '(?i)migration' --since yesterday --until today --full
  echo-ctl tail --type failed,denied --project api
  echo-ctl tail --type agent_blocked,agent_stopped --format '{label}: {summary}'
  echo-ctl tail --json --after 918";

/// Show the latest events, then each new one as it happens
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The same as --session
    #[arg(value_name = "S", value_parser = selector, conflicts_with = "session")]
    named: Option<String>,
    /// Begin with the last N events [default: 10, or all with --after, --since, --until or --grep]
    #[arg(short = 'n', value_name = "N", value_parser = whole_number, allow_negative_numbers = true)]
    last: Option<u64>,
    /// Begin after the event with this seq; 0 is the beginning
    #[arg(long, value_name = "SEQ", value_parser = whole_number, allow_negative_numbers = true)]
    after: Option<u64>,
    /// Begin at a time: 10m, 14:30, today, yesterday, 2026-03-10 or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = times::parse_time, allow_hyphen_values = true)]
    since: Option<Time>,
    /// Stop at a time
    #[arg(long, value_name = "TIME", value_parser = times::parse_time, allow_hyphen_values = true)]
    until: Option<Time>,
    /// Exit after the stored events
    #[arg(long)]
    no_follow: bool,
    /// Keep printing new events, which is the default
    #[arg(short = 'f', overrides_with = "no_follow")]
    _follow: bool,
    /// Only this session, or all those that have this label or project
    #[arg(long, value_name = "S", value_parser = selector)]
    session: Option<String>,
    /// Only this project or repository
    #[arg(long, value_name = "P", value_parser = NonEmptyStringValueParser::new())]
    project: Option<String>,
    /// Only this agent
    #[arg(long, value_name = "A", value_parser = NonEmptyStringValueParser::new())]
    agent: Option<String>,
    /// Only this host, or with `local` this machine
    #[arg(long, value_name = "H", value_parser = NonEmptyStringValueParser::new())]
    host: Option<String>,
    /// Only events with a prompt, message, command, path or result that matches this pattern
    #[arg(long, value_name = "RE", value_parser = echo_common::search_pattern, allow_hyphen_values = true)]
    grep: Option<Regex>,
    /// Only these types of event, or these words as tail prints them, separated by commas
    #[arg(long = "type", value_name = "T", value_delimiter = ',')]
    #[arg(value_parser = event_names::parse_kind)]
    kinds: Vec<Kind>,
    /// Print each event's whole text below it. JSON and templates are whole anyway
    #[arg(long)]
    full: bool,
    /// Print each event as one line of JSON
    #[arg(long)]
    json: bool,
    /// Print each event through a template, such as '{time} {summary}', or as live-protocol messages
    #[arg(long, value_name = "F", conflicts_with = "json", allow_hyphen_values = true)]
    format: Option<format::Choice>,
    /// Ring the terminal's bell when an agent becomes blocked
    #[arg(long)]
    bell: bool,
    #[command(flatten)]
    color: ColorFlag,
}

impl Args {
    pub(crate) fn run(mut self) -> Result<()> {
        let is_backwards = self.since.zip(self.until).is_some_and(|(since, until)| until < since);
        ensure!(!is_backwards, "--until is before --since; swap them, or give each its day");
        let client = Client::from_env()?;
        self.session = self.session.or(self.named.take()).map(|name| whole_name(&client, name));
        let hides_bookkeeping = self.hides_bookkeeping();
        let filter = self.filter();
        let mut subscription = match hides_bookkeeping {
            true => bookkeeping::subscribe_without_counting(&client, filter.clone())?,
            false => client.subscribe(filter.clone())?,
        };
        let detail = if self.full {
            Detail::Whole
        } else {
            self.grep.map_or(Detail::Nothing, Detail::Match)
        };
        let mut format: Box<dyn Format> = match self.format {
            Some(choice) => choice.into_format(),
            None if self.json => Box::new(format::Json),
            // The sessions only serve to align the first lines, so we can do without.
            None => Box::new(Log::new(&client.status().unwrap_or_default().sessions, detail)),
        };
        let output = Output::new(self.color);
        thread::spawn(|| wait_until_nobody_reads().then(|| process::exit(0)));

        let mut buffer = output.buffer();
        let stored_width = output.width();
        let mut live = false;
        let mut has_found = false;
        while let Some(update) = subscription.next_update()? {
            has_found |= matches!(update, Update::Event(_));
            match update {
                Update::Event(json) if hides_bookkeeping && bookkeeping::is_bookkeeping(json) => {}
                Update::Event(json) if !live => buffer.push(format.lines(json, stored_width)?)?,
                Update::Event(json) => {
                    buffer.push(format.lines(json, output.width())?)?;
                    buffer.flush()?;
                    if self.bell && is_new_block(json) {
                        output.ring();
                    }
                }
                Update::CaughtUp => {
                    buffer.flush()?;
                    if !has_found && !live {
                        unknown_names::explain(&client, &filter);
                    }
                    live = true;
                    if let Some(until) = self.until.filter(|_| !self.no_follow) {
                        thread::spawn(move || exit_at(until));
                    }
                }
                Update::Disconnected => {
                    buffer.flush()?;
                    note("lost the connection to echod; waiting to reconnect");
                }
                Update::Reconnected => note("reconnected to echod"),
                _ => {}
            }
        }
        Ok(())
    }

    /// Output for people has those events only if `--type` names them.
    fn hides_bookkeeping(&self) -> bool {
        let is_for_programs =
            self.json || matches!(self.format, Some(format::Choice::LiveProtocol));
        self.kinds.is_empty() && !is_for_programs
    }

    fn filter(&self) -> Filter {
        let is_search =
            self.after.is_some() || self.since.or(self.until).is_some() || self.grep.is_some();
        let mut filter = Filter::new();
        for kind in &self.kinds {
            match *kind {
                Kind::Type(kind) => filter.types.push(kind),
                Kind::Word(word) => filter.words.push(word.into()),
            }
        }
        filter.last = self.last.or((!is_search).then_some(DEFAULT_EVENTS));
        filter.after = self.after;
        filter.since = self.since.map(Time::unix);
        // All that is kept. A cursor of 0 would report what was pruned long ago as a gap.
        if filter.last.or(filter.after).is_none() && filter.since.is_none() {
            filter.last = Some(u64::MAX);
        }
        filter.until = self.until.map(Time::unix);
        filter.session = self.session.clone();
        filter.namesakes = true;
        filter.project = self.project.clone();
        filter.agent = self.agent.clone();
        filter.host = self.host.clone();
        filter.grep = self.grep.as_ref().map(Regex::to_string);
        filter.no_follow = self.no_follow || self.until.is_some_and(|until| until <= Time::now());
        filter
    }
}

/// The start of a label means that label, and so brings its ended sessions as well.
fn whole_name(client: &Client, name: String) -> String {
    let sessions = client.query(query(Some(&name), false)).unwrap_or_default().sessions;
    let by_label = sessions.iter().filter(|session| {
        let project = session.project.as_ref().map(|it| prefixed(session.host.as_deref(), it));
        !session.key().starts_with(&name) && project.as_ref() != Some(&name)
    });
    let mut labels = by_label.map(|session| LabelParts::from(session).base());
    labels.find(|label| label.starts_with(&name)).unwrap_or(name)
}

fn whole_number(text: &str) -> Result<u64, &'static str> {
    text.parse().map_err(|_| "give a whole number, 0 or more")
}

/// A little later, for the events that are on their way.
fn exit_at(time: Time) {
    thread::sleep(time.since(Time::now()).saturating_add(Duration::from_secs(1)));
    process::exit(0);
}

/// A host that comes back replays its blocks to us as if they were new.
fn is_new_block(json: &str) -> bool {
    serde_json::from_str::<Event>(json).is_ok_and(|event| {
        let age = Time::now().since(Time::from_unix(event.timestamp));
        needs_a_person(&event) && (event.host.is_none() || age < MAX_BELL_AGE)
    })
}

#[cfg(feature = "fuzzing")]
pub(crate) fn fuzz(template: &str, events: &[echo_proto::Event]) {
    let (template, mut export) =
        (template.parse::<template::Template>(), export::Export::default());
    for event in events {
        export.messages(event);
        if let Ok(template) = &template {
            template.fill(&serde_json::json!(event), &crate::render::units::Clock::system());
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args as _, Command, FromArgMatches};

    use super::*;

    fn hides_bookkeeping(flags: &str) -> bool {
        let command = Args::augment_args(Command::new("tail").no_binary_name(true));
        let matches = command.try_get_matches_from(flags.split_whitespace()).unwrap();
        Args::from_arg_matches(&matches).unwrap().hides_bookkeeping()
    }

    #[test]
    fn people_see_usage_only_when_they_ask() {
        for flags in ["", "--bell", "--after 0", "--format {summary}"] {
            assert!(hides_bookkeeping(flags), "{flags}");
        }
        for flags in ["--json", "--type usage", "--type gap,usage --format {summary}"] {
            assert!(!hides_bookkeeping(flags), "{flags}");
        }
    }
}
