//! The daemon's process. It lives exactly as long as its lock is held; a pid alone proves nothing.

use std::process::Command;
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, bail};
use echo_proto::{Client, DaemonStatus, Error, Home};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::paths::{self, shown};
use crate::process::{self, poll};
use crate::render::note;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Opening a large journal after a crash takes a while.
const START_TIMEOUT: Duration = Duration::from_secs(60);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const STOP_GRACE: Duration = Duration::from_secs(5);

/// A daemon that has answered.
pub(super) struct Running(pub(super) DaemonStatus);

impl Running {
    pub(super) fn ask(home: &Home) -> Result<Self, Error> {
        Ok(Self(Client::new(home.clone()).status()?.daemon))
    }

    /// Whether it is the `echod` that is installed now. An upgrade need not change the version.
    pub(super) fn is_current(&self) -> bool {
        let installed = paths::echo_program("echod").and_then(|it| Ok(echo_common::build_id(&it)?));
        self.0.version.as_deref() == Some(VERSION)
            && installed.ok().is_none_or(|build| Some(build) == self.0.build)
    }
}

impl fmt::Display for Running {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let version = self.0.version.as_deref().unwrap_or("of another version");
        write!(f, "echod {version}")?;
        self.0.pid.map_or(Ok(()), |pid| write!(f, " (pid {pid})"))
    }
}

pub(super) fn is_alive(home: &Home) -> anyhow::Result<bool> {
    let lock = home.lock();
    echo_platform::is_locked(&lock).with_context(|| format!("cannot check {}", shown(&lock)))
}

/// The daemon, if there is one. One that is starting or stopping is given time to finish.
pub(super) fn find(home: &Home) -> anyhow::Result<Option<Running>> {
    let settled = || match Running::ask(home) {
        Ok(running) => Some(Ok(Some(running))),
        // It speaks a protocol that we do not.
        Err(Error::Refused(_)) => Some(Ok(Some(Running(DaemonStatus::default())))),
        Err(_) => is_alive(home).map(|alive| (!alive).then_some(None)).transpose(),
    };
    poll(ANSWER_TIMEOUT, settled).ok_or(Error::TimedOut)?
}

pub(super) fn await_answer(home: &Home) -> anyhow::Result<Running> {
    poll(ANSWER_TIMEOUT, || Running::ask(home).ok())
        .with_context(|| format!("echod started but does not answer; see {}", shown(&home.log())))
}

pub(super) fn command(home: &Home) -> anyhow::Result<Command> {
    let mut command = Command::new(paths::echo_program("echod")?);
    command.env("ECHO_HOME", home.dir());
    Ok(command)
}

pub(super) fn detach(home: &Home) -> anyhow::Result<()> {
    match process::run(command(home)?.arg("--daemon"), "", START_TIMEOUT) {
        // Something else may have started a daemon first, which serves as well.
        Err(error) if !is_alive(home)? => Err(error),
        _ => Ok(()),
    }
}

/// Ends the daemon, if there is one, and returns once it has gone.
pub(super) fn terminate(home: &Home) -> anyhow::Result<()> {
    // A new daemon takes the lock a moment before it writes its pid there.
    let identified = || match is_alive(home) {
        Ok(true) => lock_holder(home).map(|pid| Ok(Some(pid))),
        other => Some(other.map(|_| None)),
    };
    let Some(pid) = poll(STOP_GRACE, identified).with_context(|| {
        let lock = shown(&home.lock());
        format!("{lock} is held from another machine or container; stop echod there")
    })??
    else {
        return Ok(());
    };
    let ends_on = |signal| {
        match kill(pid, signal) {
            Ok(()) | Err(nix::Error::ESRCH) => {}
            Err(error) => return Err(error).context(format!("cannot stop echod (pid {pid})")),
        }
        // A suspended process acts on the signal only once it runs again.
        let _ = kill(pid, Signal::SIGCONT);
        let gone =
            || !is_alive(home).unwrap_or(true) || lock_holder(home).is_some_and(|new| new != pid);
        Ok(poll(STOP_GRACE, || gone().then_some(())).is_some())
    };
    if ends_on(Signal::SIGTERM)? {
        return Ok(());
    }
    note(format_args!("echod (pid {pid}) does not stop; killing it."));
    if !ends_on(Signal::SIGKILL)? {
        bail!(
            "echod (pid {pid}) survives SIGKILL; check the disk that holds {}",
            shown(home.dir())
        );
    }
    Ok(())
}

/// The pid in the lock file, if that process is the daemon. The folder may be shared with a
/// container or another machine, and then the same pid here is an unrelated process.
fn lock_holder(home: &Home) -> Option<Pid> {
    let pid: u32 = fs::read_to_string(home.lock()).ok()?.trim().parse().ok()?;
    let serves = || echo_platform::peer(&echo_platform::connect(&home.socket()).ok()?).ok()?.pid;
    let is_daemon = echo_platform::process(pid)?.name == "echod" || serves() == Some(pid);
    is_daemon.then_some(Pid::from_raw(pid.try_into().ok()?))
}
