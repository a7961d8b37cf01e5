//! `echo-ctl show`.

use anyhow::Result;
use echo_common::Time;
use echo_common::label::Labels;
use echo_common::state::State;
use echo_proto::{Client, Error, Review, SessionStatus};

use crate::input::shell_word;
use crate::input::target::Target;
use crate::queries;
use crate::render::sessions::open_blocks;
use crate::render::state::badge;
use crate::render::style::FAINT;
use crate::render::units::Clock;
use crate::render::{ColorFlag, Line, Output, block, name, review};

const EXAMPLES: &str = "\
Examples:
  echo-ctl show
  echo-ctl show api --color always | less -R
  echo-ctl show --block b12-9f3a --json

What it prints is not redacted.";

/// Show the whole command, diff, plan or question that waits
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    target: Target,
    /// Print one JSON object for each block
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    color: ColorFlag,
}

impl Args {
    pub(crate) fn run(mut self) -> Result<()> {
        let client = Client::from_env()?;
        let output = Output::new(self.color);
        let sessions = self.target.sessions(&client)?;
        let reviews = self.reviews(&client, &sessions)?;
        if self.json {
            let lines: Result<Vec<_>, _> = reviews.iter().map(serde_json::to_string).collect();
            return Ok(output.print(lines?.into_iter().map(Line::plain))?);
        }
        let labels = queries::labels(&client);
        let is_stale = |review: &Review| {
            sessions.iter().any(|it| it.stale && Some(it.key()) == review.block.session_key())
        };
        let each =
            Vec::from_iter(reviews.iter().map(|it| page(it, is_stale(it), &labels, &output)));
        Ok(output.print(each.join(&Line::default()))?)
    }

    fn reviews(&self, client: &Client, sessions: &[SessionStatus]) -> Result<Vec<Review>> {
        let mut open = open_blocks(sessions);
        if let Some(named) = self.target.named(&open)? {
            open.retain(|row| row.block_id() == Some(named));
            if open.is_empty() {
                return Ok(vec![client.review(named)?]);
            }
        }
        let mut reviews = Vec::new();
        for row in open {
            match queries::review(client, row) {
                // It has ended this very moment.
                Err(Error::Refused(refusal)) if refusal.code == "no_such_block" => {}
                review => reviews.push(review?),
            }
        }
        if reviews.is_empty() { Err(self.target.nothing_to("show")) } else { Ok(reviews) }
    }
}

fn page(review: &Review, is_stale: bool, labels: &Labels, output: &Output) -> Vec<Line> {
    let block = &review.block;
    let width = output.width().unwrap_or(usize::MAX);
    let waited = Clock::system().since(Time::from_unix(block.timestamp));
    let heading = [
        name(labels.of(block), usize::MAX),
        block::label(block),
        if is_stale { badge(State::Stale) } else { Line::default() },
        Line::new(FAINT, format_args!("waiting {waited}")),
        Line::new(FAINT, block.cwd.as_ref().map(|cwd| format!("in {cwd}")).unwrap_or_default()),
    ];
    let mut lines = Line::join(heading, "  ").wrap(width);
    lines.extend(review::request(review, width));
    let next_steps = next_steps(review, &labels.of(block).to_string(), is_stale, width);
    // They would have scrolled out of sight.
    if output.height().is_some_and(|height| lines.len() + next_steps.len() + 2 > height) {
        lines.extend(review::warnings(review, width));
    }
    lines.push(Line::default());
    lines.extend(next_steps);
    lines
}

fn next_steps(review: &Review, label: &str, is_stale: bool, width: usize) -> Vec<Line> {
    let hint = |text: String| Line::new(FAINT, text).wrap(width);
    let id = review.block.block_id.as_deref().unwrap_or_default();
    let mut lines = hint(match (review.answerable, block::questions(&review.block).is_empty()) {
        (false, _) if is_stale => block::STALE.into(),
        (false, _) => format!(
            "Only its own terminal can resolve this; `echo-ctl jump {}` goes there.",
            shell_word(label)
        ),
        (true, true) => format!("echo-ctl approve {id}, or echo-ctl deny {id}"),
        (true, false) => format!("echo-ctl answer --block {id} CHOICE…"),
    });
    if !review.answerable {
        return lines;
    }
    let mut offers =
        vec![("--always", &review.always_session), ("--always=project", &review.always_project)];
    offers.dedup_by_key(|(_, grants)| *grants);
    for (flag, grants) in offers.into_iter().filter(|(_, grants)| !grants.is_empty()) {
        lines.extend(hint(format!("With {flag}, approving would also:")));
        lines.extend(review::grants(grants, width));
    }
    if !review.modes.is_empty() {
        lines.extend(hint(format!(
            "With --mode, the session goes on in one of: {}",
            review.modes.join(", ")
        )));
    }
    lines
}
