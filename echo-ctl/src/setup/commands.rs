//! The commands that put hooks, daemon and service together.

use std::os::unix::process::CommandExt;

use anyhow::{Context, ensure};
use echo_common::config::Config;
use echo_proto::Home;

use super::choice::AgentOption;
use super::service::{self, Service};
use super::{daemon, hooks, lock, say};
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub(crate) struct Start {
    /// Leave the agents' settings alone
    #[arg(long, conflicts_with_all = ["hook_options", "agent"])]
    no_hooks: bool,
    /// Run the daemon in this terminal, logging to standard error
    #[arg(long)]
    foreground: bool,
    #[command(flatten)]
    agents: AgentOption,
    #[command(flatten)]
    hooks: hooks::Options,
}

impl Start {
    pub(super) fn run(self, home: &Home) -> anyhow::Result<()> {
        let _lock = lock::acquire(home)?;
        hooks::refresh_copy(home)?;
        // The agents that did get their hooks need the daemon, even if another failed.
        let all_installed = self.no_hooks || hooks::install(home, &self.agents, &self.hooks)?;
        self.start_daemon(home)?;
        ensure!(all_installed, Exit::Failed);
        Ok(())
    }

    fn start_daemon(&self, home: &Home) -> anyhow::Result<()> {
        let is_updated = Service::installed(home).map_or(Ok(false), |service| service.update())?;
        match daemon::find(home)? {
            // launchd keeps to the old definition until the job is loaded again.
            Some(_) if is_updated && !self.foreground => stop_for_restart(home)?,
            Some(running) if running.is_current() && !self.foreground => {
                say(format_args!("{running} is already running."));
                return Ok(());
            }
            Some(running) if !running.is_current() => {
                say(format_args!("Replacing {running}."));
                stop_for_restart(home)?;
            }
            _ => {}
        }
        if self.foreground {
            return Err(daemon::command(home)?.exec()).context("cannot run echod");
        }
        launch(home)
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct InstallHooks {
    /// Print the hooks as JSON, and change nothing
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    agents: AgentOption,
    #[command(flatten)]
    hooks: hooks::Options,
}

impl InstallHooks {
    pub(super) fn run(self, home: &Home) -> anyhow::Result<()> {
        let all_succeeded = if self.print {
            hooks::print(home, &self.agents, &self.hooks)?
        } else {
            let _lock = lock::acquire(home)?;
            hooks::refresh_copy(home)?;
            hooks::install(home, &self.agents, &self.hooks)?
        };
        ensure!(all_succeeded, Exit::Failed);
        Ok(())
    }
}

#[derive(Debug, clap::Subcommand)]
pub(crate) enum ServiceAction {
    /// Start the daemon now, at each login and after a crash
    #[command(after_help = "Examples:\n  echo-ctl service install")]
    Install,
    /// Stop the service and remove it; the hooks stay
    #[command(after_help = "Examples:\n  echo-ctl service uninstall")]
    Uninstall,
}

impl ServiceAction {
    pub(super) fn run(self, home: &Home) -> anyhow::Result<()> {
        match self {
            Self::Install => install_service(home),
            Self::Uninstall => match Service::installed(home) {
                Some(service) => service.uninstall().inspect(|()| {
                    say("echod has stopped. `echo-ctl start` runs it without a service.");
                }),
                None => {
                    say("No service is installed.");
                    Ok(())
                }
            },
        }
    }
}

fn install_service(home: &Home) -> anyhow::Result<()> {
    let service = Service::available(home)?;
    let _lock = lock::acquire(home)?;
    Config::load(&home.config())?;
    hooks::refresh_copy(home)?;
    service.install()?;
    daemon::terminate(home)?;
    launch(home)?;
    say(service.advice());
    Ok(())
}

pub(super) fn stop(home: &Home) -> anyhow::Result<()> {
    say(if stop_daemon(home)? { "Stopped echod." } else { "echod is not running." });
    Ok(())
}

pub(super) fn restart(home: &Home) -> anyhow::Result<()> {
    let _lock = lock::acquire(home)?;
    hooks::refresh_copy(home)?;
    stop_for_restart(home)?;
    launch(home)
}

/// Stops the daemon, unless the next one would refuse to start.
fn stop_for_restart(home: &Home) -> anyhow::Result<()> {
    Config::load(&home.config())?;
    stop_daemon(home).map(drop)
}

/// Stops the daemon, whoever started it. Returns whether one ran.
pub(super) fn stop_daemon(home: &Home) -> anyhow::Result<bool> {
    let ran = daemon::is_alive(home)?;
    if let Some(service) = service::reachable(home) {
        service.stop()?;
    }
    daemon::terminate(home)?;
    Ok(ran)
}

fn launch(home: &Home) -> anyhow::Result<()> {
    // A service manager would show this error only in its own log.
    Config::load(&home.config())?;
    match service::reachable(home) {
        Some(service) => service.start()?,
        None => daemon::detach(home)?,
    }
    say(format_args!("Started {}.", daemon::await_answer(home)?));
    Ok(())
}
