//! From the command line to a running daemon: its folder, its lock, its log, and detaching.

mod detach;
mod lock;
mod log;

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::fd::AsFd;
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
        // launchd points our stderr at the log, and would let it grow for ever.
        if FileId::of_stderr().is_ok_and(|stderr| stderr.is_at(&home.log())) {
            log::to_file(home.log());
        } else {
            log::to_stderr();
        }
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
        fs::metadata(path).map(Self::from)
    }

    fn of_stderr() -> io::Result<Self> {
        File::from(io::stderr().as_fd().try_clone_to_owned()?).metadata().map(Self::from)
    }

    pub(crate) fn is_at(self, path: &Path) -> bool {
        Self::of(path).is_ok_and(|found| found == self)
    }
}

impl From<Metadata> for FileId {
    fn from(found: Metadata) -> Self {
        Self(found.dev(), found.ino())
    }
}
