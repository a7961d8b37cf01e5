//! How a command's result becomes an exit status. Status 2, for usage, is clap's.

use std::fmt;
use std::io::{self, ErrorKind};
use std::process::ExitCode;

use crate::render;

/// A failure with an exit status of its own.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Exit {
    Failed = 1,
    NotRunning = 3,
    TimedOut = 4,
}

/// Ends a command that has already printed its own error.
impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit status {}", *self as u8)
    }
}

impl std::error::Error for Exit {}

impl From<&echo_proto::Error> for Exit {
    fn from(error: &echo_proto::Error) -> Self {
        match error {
            echo_proto::Error::NotRunning(_) => Self::NotRunning,
            echo_proto::Error::TimedOut => Self::TimedOut,
            _ => Self::Failed,
        }
    }
}

pub(crate) fn report(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    if let Some(&exit) = error.downcast_ref::<Exit>() {
        return ExitCode::from(exit as u8);
    }
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    render::note(format_args!("{error:#}"));
    ExitCode::from(error.downcast_ref().map_or(Exit::Failed, Exit::from) as u8)
}
