use std::path::PathBuf;
use std::{fmt, io};

use crate::wire::Refusal;

/// Why talking to the daemon failed.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The environment does not say where Echo's folder is.
    NoHome,
    /// Nothing listens on this socket.
    NotRunning(PathBuf),
    /// The daemon is there, but did not answer in time.
    TimedOut,
    /// The daemon closed the connection.
    Disconnected,
    /// The daemon understood the request and turned it down.
    Refused(Refusal),
    /// Anything else.
    Io(io::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoHome => f.write_str("cannot find Echo's folder; set HOME or ECHO_HOME"),
            Self::NotRunning(socket) => {
                write!(f, "echod is not running at {}; run `echo-ctl start`", socket.display())
            }
            Self::TimedOut => f.write_str("echod does not answer; run `echo-ctl restart`"),
            Self::Disconnected => f.write_str("echod closed the connection; run `echo-ctl status`"),
            Self::Refused(refusal) => f.write_str(&refusal.message),
            Self::Io(error) => write!(f, "cannot talk to echod: {error}; run `echo-ctl doctor`"),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::*;
        match error.kind() {
            WouldBlock | TimedOut => Self::TimedOut,
            BrokenPipe | ConnectionReset | UnexpectedEof => Self::Disconnected,
            _ => Self::Io(error),
        }
    }
}
