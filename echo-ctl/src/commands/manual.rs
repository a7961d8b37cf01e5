//! Completions and man pages, made from the argument definitions.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use clap::Command;
use clap_complete::Shell;

pub(crate) fn print_completions(cli: &Command, shell: Shell) -> anyhow::Result<()> {
    // The generators would offer hidden commands, and panic on a closed pipe.
    let mut offered = Command::new("echo-ctl")
        .version(env!("CARGO_PKG_VERSION"))
        .args(cli.get_arguments())
        .subcommands(cli.get_subcommands().filter(|command| !command.is_hide_set()));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut offered, "echo-ctl", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

pub(crate) fn write_man_pages(cli: Command, dir: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(cli, dir))
        .with_context(|| format!("cannot write man pages to {}", dir.display()))
}
