//! Jobs that `echod` does for us as a short-lived program, because it has the alert channels.

use std::time::Duration;

use anyhow::{Context, Result};
use echo_proto::Home;
use echo_proto::wire::Channel;

use super::daemon;
use crate::process;

/// Far longer than the few steps of either job, each of which has a timeout of its own.
const TIMEOUT: Duration = Duration::from_mins(1);

/// Shows a test alert in the tmux server at `socket`, which the daemon may not know.
pub(crate) fn test_tmux(socket: &str) -> Result<Channel> {
    let printed = run(&Home::from_env()?, &format!("--test-tmux={socket}"))?;
    serde_json::from_str(&printed).context("cannot read the result of `echod --test-tmux`")
}

/// Withdraws the notifications and tmux marks that the daemon of `home` left. It must have exited.
pub(super) fn withdraw_alerts(home: &Home) -> Result<()> {
    run(home, "--withdraw-alerts").map(drop)
}

fn run(home: &Home, flag: &str) -> Result<String> {
    process::run(daemon::command(home)?.arg(flag), "", TIMEOUT)
}
