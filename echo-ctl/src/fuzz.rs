//! Entry points for `fuzz/run`. Each takes any bytes, and panics if a promise is broken.

use clap::Parser;

use crate::cli::Cli;
use crate::commands::phone;
use crate::setup;

type Target = (&'static str, fn(&[u8]));

pub const TARGETS: [Target; 3] =
    [("settings", settings), ("arguments", arguments), ("replies", phone::read_replies)];

fn settings(input: &[u8]) {
    setup::check_round_trip(&String::from_utf8_lossy(input));
}

/// Templates, times and durations.
fn arguments(input: &[u8]) {
    for value in String::from_utf8_lossy(input).lines().take(6) {
        for (command, option) in [("tail", "--format"), ("tail", "--since"), ("wait", "--timeout")]
        {
            let _ = Cli::try_parse_from(["echo-ctl", command, &format!("{option}={value}")]);
        }
    }
}
