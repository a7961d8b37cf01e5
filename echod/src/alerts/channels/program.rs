//! Runs another program: no shell, a time limit, and nothing left behind if it hangs.

use std::env;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{SIGKILL, killpg};
use nix::unistd::{AccessFlags, Pid, access};
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::{ChannelError, Outcome};
use crate::model::wording;

/// Output beyond this is read and thrown away.
const MAX_OUTPUT_BYTES: u64 = 256 << 10;

/// How long output may trail the exit. A process left in the background keeps the pipes open.
const OUTPUT_GRACE: Duration = Duration::from_millis(100);

/// Whether `program`, a path or a name on the `PATH`, can be run.
pub(super) fn exists(program: &str) -> bool {
    let can_run = |path: &Path| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    if program.contains('/') {
        return can_run(Path::new(program));
    }
    let folders = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    env::split_paths(&folders).any(|folder| can_run(&folder.join(program)))
}

/// Gives it `input`, and returns what it printed.
pub(super) async fn run(program: &str, args: &[&str], input: &[u8], limit: Duration) -> Outcome {
    run_with(&[], program, args, input, limit).await
}

/// The same, with these environment variables set.
pub(super) async fn run_with(
    variables: &[(&str, &str)],
    program: &str,
    args: &[&str],
    input: &[u8],
    limit: Duration,
) -> Outcome {
    let mut command = Command::new(program);
    command.args(args).envs(variables.iter().copied()).process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut group = command.spawn().map(Group).map_err(|error| match error.kind() {
        ErrorKind::NotFound if !exists(program) => missing(program),
        _ => ChannelError::Failed(format!("cannot run {program}: {error}")),
    })?;

    let (mut printed, mut complaint) = (Vec::new(), Vec::new());
    let (stdin, stdout, stderr) =
        (group.0.stdin.take(), group.0.stdout.take(), group.0.stderr.take());
    let feed = async move { stdin?.write_all(input).await.ok() };
    let exit = {
        let talk =
            async { tokio::join!(feed, keep(stdout, &mut printed), keep(stderr, &mut complaint)) };
        tokio::pin!(talk);
        timeout(limit, async {
            tokio::select! {
                _ = &mut talk => group.0.wait().await,
                exit = group.0.wait() => {
                    let _ = timeout(OUTPUT_GRACE, talk).await;
                    exit
                }
            }
        })
        .await
    };

    let failure = match exit {
        Ok(Ok(status)) if status.success() => return Ok(String::from_utf8_lossy(&printed).into()),
        Ok(Ok(status)) => format!("{program} ended with {status}"),
        Ok(Err(error)) => format!("cannot wait for {program}: {error}"),
        Err(_) => {
            group.kill();
            let _ = timeout(limit, group.0.wait()).await;
            format!("{program} timed out after {} s and was killed", limit.as_secs())
        }
    };
    Err(ChannelError::Failed(wording::introduce(&failure, &String::from_utf8_lossy(&complaint))))
}

pub(super) fn missing(program: &str) -> ChannelError {
    ChannelError::Absent(format!("cannot find {program}; install it, or add it to echod's PATH"))
}

async fn keep(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let Some(mut pipe) = pipe else { return };
    let _ = (&mut pipe).take(MAX_OUTPUT_BYTES).read_to_end(kept).await;
    let _ = io::copy(&mut pipe, &mut io::sink()).await;
}

/// A child and whatever it has started. If it is still running when dropped, all of them die.
struct Group(Child);

impl Group {
    fn kill(&self) {
        // A child that has been reaped has no id, so this never hits a stranger.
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
