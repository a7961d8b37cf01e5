//! `echo-ctl recap`.

use anyhow::Result;
use echo_common::Time;
use echo_common::config::Config;
use echo_common::reports::{Recap, SessionRecap};
use echo_proto::{Client, Home};

use crate::input::{SESSION_HELP, selector, times};
use crate::render::style::FAINT;
use crate::render::units::Clock;
use crate::render::{ColorFlag, Line, Output, note, prose, recap};
use crate::speech::{self, Children, Speaker};
use crate::{narration, queries};

const INDENT: &str = "  ";

const EXAMPLES: &str = "\
Examples:
  echo-ctl recap
  echo-ctl recap api --speak
  echo-ctl recap --since yesterday --json | jq -r '.files_changed[]'

It marks nothing as seen: `last`, `jump`, `top` and a prompt do.";

/// Say what each session did while you were away
///
/// That is its task, outcome, files, denials and last message.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[arg(value_name = "S", value_parser = selector, help = SESSION_HELP)]
    session: Option<String>,
    /// All that happened since a time, seen or not: 1h, 12:30, today or yesterday
    #[arg(long, value_name = "TIME", value_parser = times::parse_time, allow_hyphen_values = true)]
    since: Option<Time>,
    /// Print one JSON object for each session
    #[arg(long)]
    json: bool,
    /// Also read it aloud
    #[arg(long)]
    speak: bool,
    #[command(flatten)]
    color: ColorFlag,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let output = Output::new(self.color);
        let Recap { sessions, has_earlier } =
            queries::recap(&Client::from_env()?, self.session.clone(), self.since)?;
        if self.json {
            let lines: Result<Vec<_>, _> = sessions.iter().map(serde_json::to_string).collect();
            output.print(lines?.into_iter().map(Line::plain))?;
        } else if sessions.is_empty() {
            let nothing = match self.since {
                Some(_) => "Nothing has happened since then.",
                None => {
                    "Nothing that you have not seen. `echo-ctl recap --since today` has the whole day."
                }
            };
            output.print(prose::wrap(FAINT, nothing, output.width()))?;
        } else {
            let pages = Vec::from_iter(sessions.iter().map(|it| page(it, output.width())));
            output.print(pages.join(&Line::default()))?;
        }
        if has_earlier {
            note("sessions that ended earlier are left out; `--since today` has them");
        }
        if self.speak { speak(&sessions) } else { Ok(()) }
    }
}

fn speak(sessions: &[SessionRecap]) -> Result<()> {
    let home = Home::from_env()?;
    let voice = Config::load(&home.config())?.narrate.voice;
    let mut speaker = Speaker::start(&voice, &home, Children::ended_on_signals()?);
    let nothing = sessions.is_empty().then(|| "Nothing new.".into());
    for text in sessions.iter().map(narration::recap::of).chain(nothing) {
        let spoken = speaker.say(&text, &mut speech::to_the_end);
        speaker.take_fault().into_iter().for_each(|why| note(format_args!("{why:#}")));
        spoken?;
    }
    Ok(())
}

/// The indent keeps an agent's words from passing for the next session's heading.
fn page(it: &SessionRecap, width: Option<usize>) -> Vec<Line> {
    let room = width.map(|width| width.saturating_sub(INDENT.len()));
    let body = recap::body(&it.session, &it.files_changed, &it.denials, room).into_iter();
    let indent = |line: Line| if line.is_empty() { line } else { Line::plain(INDENT).append(line) };
    let mut lines = recap::heading(it, &Clock::system()).wrap(width.unwrap_or(usize::MAX));
    lines.extend(body.map(indent));
    lines
}
