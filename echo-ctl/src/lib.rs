//! `echo-ctl`: Echo's command line. This crate serves that binary and promises nothing to others.

mod cli;
mod commands;
mod decision;
mod exit;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod http;
mod input;
mod narration;
mod process;
mod queries;
mod render;
mod setup;
mod speech;
mod state_file;
mod supervised;
mod terminals;
mod tmux;

use std::process::ExitCode;

pub fn main() -> ExitCode {
    exit::report(cli::Cli::from_arguments().run())
}
