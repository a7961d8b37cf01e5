//! `echo-ctl emit`: a pipe to the daemon for agents in any language.
//!
//! It succeeds only if every line is stored and every confirmation was approved, or was settled by
//! the agent itself.

mod outcomes;
mod readers;
mod relay;

use std::time::Duration;

use anyhow::Result;
use echo_proto::Client;

use crate::input::times;

/// How long the daemon may be silent, or away, while there is something for it to do.
const DAEMON_TIMEOUT: Duration = Duration::from_secs(10);

const HELP: &str = r#"Exit status:
  0  everything is stored, and no confirmation was denied or left unanswered
  1  a confirmation was denied or left unanswered, or a line was refused or may be lost
  3  the daemon is not running
  4  the daemon stopped answering, or --timeout passed

Example:
  echo '{"type":"user_input","session_id":"s1","data":{"content":"Hello"}}' | echo-ctl emit"#;

/// Send Live Tool Protocol messages from stdin, and print replies
#[derive(Debug, clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// Once the input has ended, wait no longer than this for a confirmation's answer
    #[arg(long, value_name = "D", value_parser = times::parse_duration)]
    timeout: Option<Duration>,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        relay::run(Client::from_env()?.timeout(DAEMON_TIMEOUT), self.timeout)
    }
}

#[cfg(feature = "fuzzing")]
pub(crate) fn fuzz(lines: &str) {
    let mut outcomes = outcomes::Outcomes::default();
    for line in lines.lines() {
        outcomes.record_sent(line.as_bytes());
        outcomes.record_reply(serde_json::from_str(line).unwrap_or_default());
    }
    outcomes.abandon_pending();
}
