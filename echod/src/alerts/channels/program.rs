//! Runs another program: no shell, a timeout, and nothing left behind if it hangs.

use std::env;
use std::io::ErrorKind;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::time;

use super::{ChannelError, Outcome};
use crate::child::Group;
use crate::model::wording;

/// Output beyond this is read and thrown away.
const MAX_OUTPUT_BYTES: u64 = 256 << 10;

/// How long output may trail the exit. A process left in the background keeps the pipes open.
const OUTPUT_GRACE: Duration = Duration::from_millis(100);

/// Whether `program`, a path or a name on the `PATH`, can be run.
pub(super) fn exists(program: &str) -> bool {
    // Without a `PATH`, spawning searches these.
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    which::which_in(program, Some(path), ".").is_ok()
}

/// Gives it `input`, and returns what it printed.
pub(super) async fn run(program: &str, args: &[&str], input: &[u8], timeout: Duration) -> Outcome {
    run_with(&[], program, args, input, timeout).await
}

/// The same, with these environment variables set.
pub(super) async fn run_with(
    variables: &[(&str, &str)],
    program: &str,
    args: &[&str],
    input: &[u8],
    timeout: Duration,
) -> Outcome {
    let mut command = Command::new(program);
    command.args(args).envs(variables.iter().copied()).process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut group = command.spawn().map(Group).map_err(|error| match error.kind() {
        ErrorKind::NotFound if !exists(program) => missing(program),
        _ => ChannelError::Failed(format!("cannot run {program}: {error}")),
    })?;

    let mut output = Vec::new();
    let mut errors = Vec::new();
    let stdin = group.0.stdin.take();
    let write_input = async move { stdin?.write_all(input).await.ok() };
    // Not `wait_with_output`, which keeps all output and waits until the pipes are closed.
    let exit = {
        let read_output = read_capped(group.0.stdout.take(), &mut output);
        let read_errors = read_capped(group.0.stderr.take(), &mut errors);
        let pipes = async { tokio::join!(write_input, read_output, read_errors) };
        tokio::pin!(pipes);
        time::timeout(timeout, async {
            tokio::select! {
                _ = &mut pipes => group.0.wait().await,
                exit = group.0.wait() => {
                    let _ = time::timeout(OUTPUT_GRACE, pipes).await;
                    exit
                }
            }
        })
        .await
    };

    let failure = match exit {
        Ok(Ok(status)) if status.success() => return Ok(String::from_utf8_lossy(&output).into()),
        Ok(Ok(status)) => format!("{program} ended with {status}"),
        Ok(Err(error)) => format!("cannot wait for {program}: {error}"),
        Err(_) => {
            group.kill();
            let _ = time::timeout(timeout, group.0.wait()).await;
            format!("{program} timed out after {} s and was killed", timeout.as_secs())
        }
    };
    Err(ChannelError::Failed(wording::introduce(&failure, &String::from_utf8_lossy(&errors))))
}

pub(super) fn missing(program: &str) -> ChannelError {
    ChannelError::Absent(format!("cannot find {program}; install it, or add it to echod's PATH"))
}

async fn read_capped(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let Some(mut pipe) = pipe else { return };
    let _ = (&mut pipe).take(MAX_OUTPUT_BYTES).read_to_end(kept).await;
    let _ = io::copy(&mut pipe, &mut io::sink()).await;
}
