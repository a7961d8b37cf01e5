//! `echo-ctl`: Echo's command line. This crate serves that binary and promises nothing to others.

mod alert_test;
mod cli;
mod emit;
mod exit;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod render;
mod sessions;
mod setup;

use std::process::ExitCode;

use clap::Parser;

pub fn main() -> ExitCode {
    exit::report(cli::Cli::parse().run())
}
