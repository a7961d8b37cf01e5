//! Child processes: ending them, hearing why they failed, and starting them again.

use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;
use std::{env, io};

use nix::sys::signal::{SIGKILL, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr};
use tokio::time::sleep;

const KEPT_ERROR_BYTES: usize = 2 << 10;
/// Between two reads, so that a child that prints without end costs next to nothing.
const ERROR_READ_PAUSE: Duration = Duration::from_millis(5);

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// The longest for a child that works each time, but only briefly.
const SHORT_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A child that has worked for this long did not fail for the same reason as the last.
pub(crate) const STEADY: Duration = Duration::from_secs(20);

/// A child and whatever it has started. If it is still running when dropped, all of them die.
///
/// `process-wrap` would not replace this: on drop it kills the child alone, as tokio does.
pub(crate) struct Group(pub(crate) Child);

impl Group {
    pub(crate) fn kill(&self) {
        // A child that has been reaped has no id, so this never hits a reused pid.
        self.0.id().into_iter().for_each(kill_group);
    }

    /// For a command that is run again and again, and so must leave nothing behind.
    pub(crate) async fn wait_and_end_the_rest(&mut self) -> io::Result<ExitStatus> {
        let leader = self.0.id();
        let exit = self.0.wait().await;
        // Its pid is not reused while its group has a member.
        leader.into_iter().for_each(kill_group);
        exit
    }
}

fn kill_group(leader: u32) {
    let _ = killpg(Pid::from_raw(leader.cast_signed()), SIGKILL);
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The `echo-ctl` that was installed with us.
pub(crate) fn ctl() -> io::Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name("echo-ctl"))
}

/// Reads a child's standard error until it is closed, and keeps its end.
pub(crate) async fn read_errors(pipe: Option<ChildStderr>, kept: &mut Vec<u8>) {
    let Some(mut pipe) = pipe else { return };
    let mut chunk = [0; KEPT_ERROR_BYTES];
    while let Ok(count @ 1..) = pipe.read(&mut chunk).await {
        kept.extend(&chunk[..count]);
        kept.drain(..kept.len().saturating_sub(KEPT_ERROR_BYTES));
        sleep(ERROR_READ_PAUSE).await;
    }
}

/// The pause before a child is started again. It doubles with each failure in a row.
#[derive(Default)]
pub(crate) struct Backoff {
    last: Duration,
}

impl Backoff {
    /// Of a child that ran for `lasted`, and in that time did or did not do any work.
    pub(crate) async fn wait(&mut self, lasted: Duration, has_worked: bool) {
        self.last = match has_worked {
            true if lasted > STEADY || self.last > SHORT_PAUSE => FIRST_PAUSE,
            true => (self.last * 2).clamp(FIRST_PAUSE, SHORT_PAUSE),
            false => (self.last * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE),
        };
        sleep(self.last).await;
    }
}
