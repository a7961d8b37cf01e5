//! `echo-ctl`: Echo's command line. This crate serves that binary and promises nothing to others.
//!
//! Imports point one way: `cli` knows `commands` and `setup`, which know the other modules.
//! `render` knows none of them.

mod cli;
mod commands;
mod echod;
mod exit;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod input;
mod queries;
mod render;
mod ruling;
mod setup;
mod tmux;

use std::process::ExitCode;

use clap::Parser;

pub fn main() -> ExitCode {
    exit::report(cli::Cli::parse().run())
}
