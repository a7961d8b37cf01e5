//! Where Echo keeps its files.

use std::env;
use std::path::{self, Path, PathBuf};

use crate::Error;

/// Echo's folder: `$ECHO_HOME`, by default `~/.echo-copilot`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Home {
    dir: PathBuf,
}

impl Home {
    /// The folder that the environment names.
    pub fn from_env() -> Result<Self, Error> {
        let named = env::var_os("ECHO_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let dir = match named {
            // Unit files and quoted assignments leave `~` as it is.
            Some(dir) => match dir.strip_prefix("~") {
                Ok(rest) => env::home_dir().ok_or(Error::NoHome)?.join(rest),
                Err(_) => dir,
            },
            None => env::home_dir().ok_or(Error::NoHome)?.join(".echo-copilot"),
        };
        Ok(Self::at(path::absolute(dir)?))
    }

    /// The folder `dir`, whatever the environment says.
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into().components().collect() }
    }

    /// The folder itself.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The daemon's socket.
    pub fn socket(&self) -> PathBuf {
        self.dir.join("echod.sock")
    }

    /// The file that the daemon keeps locked while it runs, and that holds its pid.
    pub fn lock(&self) -> PathBuf {
        self.dir.join("echod.lock")
    }

    /// The log of a detached daemon.
    pub fn log(&self) -> PathBuf {
        self.dir.join("echod.log")
    }

    /// The optional configuration file.
    pub fn config(&self) -> PathBuf {
        self.dir.join("config.toml")
    }

    /// The copy of `echo-hook` that the agent's settings point to.
    pub fn hook(&self) -> PathBuf {
        self.dir.join("hooks/echo-hook")
    }
}
