//! From the command line to a running daemon: its folder, its lock, its log, and detaching.

mod detach;
mod lock;
mod log;

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use echo_proto::Home;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::stat::{Mode, umask};

pub(crate) use lock::Lock;

use crate::daemon::{self, Settings};

/// The Echo daemon: merges what coding agents report into one durable stream of events.
///
/// It keeps its files in $ECHO_HOME, by default ~/.echo-copilot, and reads Claude Code's in
/// $CLAUDE_CONFIG_DIR, by default ~/.claude. `echo-ctl start` runs it for you.
#[derive(Debug, Parser)]
#[command(name = "echod", version)]
struct Args {
    /// Detach, and log to echod.log. Returns once the daemon serves
    #[arg(long)]
    daemon: bool,
}

pub(crate) fn main() -> ExitCode {
    match launch(&Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "echod: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn launch(args: &Args) -> Result<()> {
    umask(Mode::S_IRWXG | Mode::S_IRWXO);
    // Past a file size limit, a write should fail as on a full disk rather than kill us.
    SigSet::from(Signal::SIGXFSZ).thread_block()?;
    let home = Home::from_env()?;
    let settings = Settings::load(home.clone())?;
    if !args.daemon {
        log::to_stderr();
        return daemon::run(&settings, || {
            drop(sd_notify::notify(&[sd_notify::NotifyState::Ready]))
        });
    }
    let Some(parent) = detach::fork()? else { return Ok(()) };
    log::to_file(home.log());
    daemon::run(&settings, || parent.release()).inspect_err(|error| {
        tracing::error!("{error:#}");
        parent.fail(error);
    })
}

/// Tells a file from another that has taken its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileId(u64, u64);

impl FileId {
    pub(crate) fn of(path: &Path) -> io::Result<Self> {
        fs::metadata(path).map(|found| Self(found.dev(), found.ino()))
    }

    pub(crate) fn is_at(self, path: &Path) -> bool {
        Self::of(path).is_ok_and(|found| found == self)
    }
}
