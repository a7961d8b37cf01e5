//! `echo-ctl stats`.

use anyhow::Result;
use echo_common::Time;
use echo_common::reports::Stats;
use echo_proto::Client;
use echo_proto::wire::{ReportQuery, Request};
use jiff::fmt::temporal::DateTimePrinter;

use crate::input::times;
use crate::queries;
use crate::render::units::Clock;
use crate::render::{ColorFlag, Line, Output, stats};

const EXAMPLES: &str = "\
Examples:
  echo-ctl stats
  echo-ctl stats --since today --by project
  echo-ctl stats --json | jq -r '.recurring_prompts[].rule // empty'";

/// Add up tokens, cost, waiting and recurring prompts
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Begin at a time: 7d, today, yesterday or 2026-03-10 [default: all that is stored]
    #[arg(long, value_name = "TIME", value_parser = times::parse_time, allow_hyphen_values = true)]
    since: Option<Time>,
    /// What each row stands for
    #[arg(long, default_value = "day", value_parser = ["day", "project", "agent", "model", "host"])]
    by: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    color: ColorFlag,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let output = Output::new(self.color);
        let clock = Clock::system();
        let mut query = ReportQuery::default();
        query.since = self.since.map(Time::unix);
        query.by = Some(self.by);
        // A zone with no name is the machine's own, and so the daemon's too.
        query.time_zone = DateTimePrinter::new().time_zone_to_string(&clock.zone).ok();
        let stats: Stats = queries::report(&Client::from_env()?, Request::Stats(query))?;
        Ok(match self.json {
            true => output.print([Line::plain(serde_json::to_string(&stats)?)]),
            false => output.print(stats::report(&stats, &clock, output.width())),
        }?)
    }
}
