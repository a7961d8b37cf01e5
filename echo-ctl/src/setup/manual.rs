//! Completions and man pages, made from the argument definitions.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::Cli;

pub(super) fn print_completions(shell: Shell) -> anyhow::Result<()> {
    // The generators would offer hidden commands, and panic on a closed pipe.
    let cli = Cli::command();
    let mut offered = clap::Command::new("echo-ctl")
        .version(super::daemon::VERSION)
        .args(cli.get_arguments())
        .subcommands(cli.get_subcommands().filter(|command| !command.is_hide_set()));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut offered, "echo-ctl", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

pub(super) fn write_man_pages(dir: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), dir))
        .with_context(|| format!("cannot write man pages to {}", dir.display()))
}
