//! The command line. Each command keeps its own arguments, beside the code that uses them.

use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::{
    alert_test, bridge, complete, decide, emit, export, host, jump, last, manual, mute, narrate,
    phone, recap, send, show, speak_alert, stats, status, tail, top, wait,
};
use crate::setup;

/// Tells you the moment a coding agent is waiting for you.
#[derive(Debug, Parser)]
#[command(name = "echo-ctl", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Status(status::Args),
    Tail(tail::Args),
    Top(top::Args),
    Wait(wait::Args),
    Jump(jump::Args),
    Show(show::Args),
    Approve(decide::Approve),
    Deny(decide::Deny),
    Answer(decide::Answer),
    Recap(recap::Args),
    Narrate(narrate::Args),
    Last(last::Args),
    Send(send::Args),
    Mute(mute::Mute),
    Unmute(mute::Unmute),
    Stats(stats::Args),
    #[command(subcommand)]
    Host(host::Command),
    Bridge(bridge::Args),
    #[command(subcommand)]
    Phone(phone::Command),
    Export(export::Args),
    Emit(emit::Args),
    #[command(flatten)]
    Setup(setup::Command),
    /// Print a shell's completion script
    #[command(after_help = "\
Examples:
  source <(echo-ctl completions bash)
  echo-ctl completions fish > ~/.config/fish/completions/echo-ctl.fish")]
    Completions {
        /// The shell to complete for
        shell: clap_complete::Shell,
    },
    /// Print the labels that could end a command line, for those scripts
    #[command(hide = true)]
    CompleteLabel(complete::Args),
    /// Write the man pages into a folder, for packagers
    #[command(hide = true)]
    ManPages {
        dir: PathBuf,
    },
    /// Send a test alert through each channel, and say how it fared
    AlertTest(alert_test::Args),
    /// Say the alert on standard input, for the daemon
    #[command(hide = true)]
    SpeakAlert,
}

impl Cli {
    /// Exits after `--help`, and on a mistake.
    pub(crate) fn from_arguments() -> Self {
        let mut command = manual::with_grouped_help(Self::command());
        Self::from_arg_matches(&command.get_matches_mut())
            .unwrap_or_else(|error| error.format(&mut command).exit())
    }

    pub(crate) fn run(self) -> anyhow::Result<()> {
        match self.command {
            Command::Status(args) => args.run(),
            Command::Tail(args) => args.run(),
            Command::Top(args) => args.run(),
            Command::Wait(args) => args.run(),
            Command::Jump(args) => args.run(),
            Command::Show(args) => args.run(),
            Command::Approve(args) => args.run(),
            Command::Deny(args) => args.run(),
            Command::Answer(args) => args.run(),
            Command::Recap(args) => args.run(),
            Command::Narrate(args) => args.run(),
            Command::Last(args) => args.run(),
            Command::Send(args) => args.run(),
            Command::Mute(args) => args.run(),
            Command::Unmute(args) => args.run(),
            Command::Stats(args) => args.run(),
            Command::Host(command) => command.run(),
            Command::Bridge(args) => args.run(),
            Command::Phone(command) => command.run(),
            Command::Export(args) => args.run(),
            Command::Emit(args) => args.run(),
            Command::Setup(command) => command.run(),
            Command::Completions { shell } => complete::print_script(&Self::command(), shell),
            Command::CompleteLabel(args) => args.run(Self::command()),
            Command::ManPages { dir } => manual::write_man_pages(Self::command(), &dir),
            Command::AlertTest(args) => args.run(),
            Command::SpeakAlert => speak_alert::run(),
        }
    }
}
