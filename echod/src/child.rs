//! Child processes: ending them, hearing why they failed, and starting them again.

use std::path::PathBuf;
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
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// A child and whatever it has started. If it is still running when dropped, all of them die.
///
/// `process-wrap` would not replace this: on drop it kills the child alone, as tokio does.
pub(crate) struct Group(pub(crate) Child);

impl Group {
    pub(crate) fn kill(&self) {
        // A child that has been reaped has no id, so this never hits a reused pid.
        if let Some(leader) = self.0.id() {
            let _ = killpg(Pid::from_raw(leader.cast_signed()), SIGKILL);
        }
    }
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
    pub(crate) async fn wait(&mut self, has_worked: bool) {
        self.last = if has_worked {
            FIRST_PAUSE
        } else {
            (self.last * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE)
        };
        sleep(self.last).await;
    }
}
