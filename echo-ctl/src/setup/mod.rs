//! Commands that install, run and check Echo.

mod agents;
mod alert_jobs;
mod choice;
mod commands;
mod config_file;
pub(crate) mod config_text;
mod daemon;
mod doctor;
mod files;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzz;
mod hooks;
mod json;
mod lock;
mod paths;
mod prompt_layout;
mod purge;
mod service;
mod uninstall;

pub(crate) use agents::prompt_layout;
pub(crate) use alert_jobs::test_tmux;
pub(crate) use config_file::edit_config;
pub(crate) use paths::shown;
pub(crate) use prompt_layout::{Cursor, PromptLayout};

use echo_proto::Home;

use crate::render::say;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Install the hooks and start the daemon
    ///
    /// Returns once the daemon answers. Safe to repeat, and the thing to run after upgrading
    /// Echo or an agent.
    #[command(after_help = "\
Examples:
  echo-ctl start
  echo-ctl start --answers      Also allow approve, deny and answer
  echo-ctl start --agent NAME   Add no other agent, now or later
  echo-ctl start --agent all    Go back to every agent that is found
  echo-ctl start --no-hooks     Leave the agents' settings alone")]
    Start(commands::Start),

    /// Stop the daemon; hooks keep their events for its return
    #[command(after_help = "\
Examples:
  echo-ctl stop")]
    Stop,

    /// Stop the daemon and start it again
    #[command(after_help = "\
Examples:
  echo-ctl restart   Run the new daemon after an upgrade")]
    Restart,

    /// Add Echo's hooks to each agent that is found, or repair them
    ///
    /// Touches nothing else in the file, and keeps a backup.
    #[command(after_help = "\
Examples:
  echo-ctl install-hooks
  echo-ctl install-hooks --scope local   For this project only
  echo-ctl install-hooks --print         For settings that Nix or the like manages")]
    InstallHooks(commands::InstallHooks),

    /// Remove the hooks and the service, and stop the daemon
    #[command(after_help = "\
Examples:
  echo-ctl uninstall                   Keep the stored events
  echo-ctl uninstall --purge           Delete them too
  echo-ctl uninstall --agent NAME      Only take the hooks out of this agent
  echo-ctl uninstall --scope project   Only take the hooks out of this project")]
    Uninstall(uninstall::Args),

    /// Have systemd or launchd keep the daemon running
    #[command(
        subcommand,
        after_help = "\
Examples:
  echo-ctl service install
  echo-ctl service uninstall"
    )]
    Service(commands::ServiceAction),

    /// Check the installation, and say how to fix what is wrong
    ///
    /// Changes nothing. Exits 1 if a check fails.
    #[command(after_help = "\
Examples:
  echo-ctl doctor
  echo-ctl doctor --json | jq '.checks[] | select(.status == \"fail\")'")]
    Doctor(doctor::Args),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let home = Home::from_env()?;
        match self {
            Self::Start(start) => start.run(&home),
            Self::Stop => commands::stop(&home),
            Self::Restart => commands::restart(&home),
            Self::InstallHooks(install) => install.run(&home),
            Self::Uninstall(uninstall) => uninstall.run(&home),
            Self::Service(action) => action.run(&home),
            Self::Doctor(doctor) => doctor.run(&home),
        }
    }
}
