//! The command line. Each command keeps its own arguments, beside the code that uses them.

use clap::{Parser, Subcommand};

use crate::{alert_test, emit, sessions, setup};

/// Tells you the moment a coding agent is waiting for you.
#[derive(Debug, Parser)]
#[command(name = "echo-ctl", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    #[command(flatten)]
    Sessions(sessions::Command),
    Emit(emit::Args),
    #[command(flatten)]
    Setup(setup::Command),
    /// Send a test alert through every channel, and say how each fared
    AlertTest(alert_test::Args),
}

impl Cli {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        match self.command {
            Command::Sessions(command) => command.run(),
            Command::Emit(args) => args.run(),
            Command::Setup(command) => command.run(),
            Command::AlertTest(args) => args.run(),
        }
    }
}
