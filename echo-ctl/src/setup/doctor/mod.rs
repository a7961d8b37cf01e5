//! `doctor`: checks each link from the agent to the alert, and changes nothing.

mod finding;
mod hooks;
mod machine;
mod running;
mod switches;

use anyhow::ensure;
use echo_proto::Home;
use serde::Serialize;

use self::finding::Status;
pub(super) use self::finding::{Check, Finding};
pub(super) use self::switches::{HOOKS_ENABLED, Switches};
use crate::exit::Exit;
use crate::render::{ColorFlag, Line, Output};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    color: ColorFlag,
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    checks: Vec<Finding>,
}

impl Args {
    pub(super) fn run(self, home: &Home) -> anyhow::Result<()> {
        let mut checks = Vec::new();
        let agents = hooks::check(home, &mut checks)?;
        running::check(home, &agents, &mut checks);
        checks.extend(machine::check(home));

        let ok = checks.iter().all(|check| check.status != Status::Fail);
        let output = Output::new(self.color);
        let lines = if self.json {
            vec![Line::plain(serde_json::to_string(&Report { ok, checks })?)]
        } else {
            checks.iter().flat_map(|check| check.lines(output.width())).collect()
        };
        // The verdict outranks a closed pipe.
        let printed = output.print(lines);
        ensure!(ok, Exit::Failed);
        Ok(printed?)
    }
}
