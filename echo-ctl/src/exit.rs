//! How a command's result becomes an exit status. Status 2, for usage, is clap's.

use std::fmt;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

/// A failure with an exit status of its own.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Exit {
    Failed = 1,
    NotRunning = 3,
    TimedOut = 4,
}

/// Ends a command that has already said all there is to say.
impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit status {}", *self as u8)
    }
}

impl std::error::Error for Exit {}

pub(crate) fn report(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    if let Some(&exit) = error.downcast_ref::<Exit>() {
        return ExitCode::from(exit as u8);
    }
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    let _ = writeln!(io::stderr(), "echo-ctl: {error:#}");
    ExitCode::from(match error.downcast_ref() {
        Some(echo_proto::Error::NotRunning(_)) => Exit::NotRunning,
        Some(echo_proto::Error::TimedOut) => Exit::TimedOut,
        _ => Exit::Failed,
    } as u8)
}
