//! Waiting, for conditions and for other programs, always with a limit.

use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

const POLL: Duration = Duration::from_millis(5);
const MAX_OUTPUT_BYTES: u64 = 64 << 10;

/// The first value that `probe` gives within `limit`.
pub(super) fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        match probe() {
            None if began.elapsed() < limit => thread::sleep(POLL),
            outcome => return outcome,
        }
    }
}

/// Runs a program that reads and prints little. Returns its output, or fails with its complaint.
pub(super) fn run(command: &mut Command, input: &str, limit: Duration) -> anyhow::Result<String> {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let name = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let ((stdout, stdout_end), (stderr, stderr_end)) = (io::pipe()?, io::pipe()?);
    command.stdin(Stdio::piped()).stdout(stdout_end).stderr(stderr_end).process_group(0);
    let mut child = command.spawn().with_context(|| format!("cannot run `{name}`"))?;
    if let Some(mut stdin) = child.stdin.take() {
        // A program that does not read is judged by its exit status.
        let _ = stdin.write_all(input.as_bytes());
    }
    let Some(status) = poll(limit, || child.try_wait().transpose()).transpose()? else {
        let _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
        bail!("`{name}` did not finish within {} s", limit.as_secs());
    };
    match written(stderr)?.trim() {
        _ if status.success() => Ok(written(stdout)?),
        "" => bail!("`{name}` failed ({status})"),
        complaint => bail!("`{name}` failed: {complaint}"),
    }
}

/// What the pipe holds now. Its end never comes if the program left a child behind.
fn written(pipe: PipeReader) -> io::Result<String> {
    fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    let mut bytes = Vec::new();
    match pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes) {
        Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error),
        _ => Ok(String::from_utf8_lossy(&bytes).into_owned()),
    }
}
