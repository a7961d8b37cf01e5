//! Waiting for a condition or for another program, always with a timeout.

use std::io::{self, BufRead, BufReader, PipeWriter, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use shared_child::SharedChild;

const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Output beyond this is read and dropped.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// The first value that `probe` gives within `timeout`.
pub(crate) fn poll<T>(timeout: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        match probe() {
            None if began.elapsed() < timeout => thread::sleep(POLL_INTERVAL),
            outcome => return outcome,
        }
    }
}

/// Runs a program on a short input. Returns its standard output, or fails with its standard error.
pub(crate) fn run(command: &mut Command, input: &str, timeout: Duration) -> anyhow::Result<String> {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let name = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let stdout = Capture::start()?;
    let stderr = Capture::start()?;
    command.stdin(Stdio::piped()).stdout(stdout.pipe.try_clone()?).stderr(stderr.pipe.try_clone()?);
    command.process_group(0);
    let child = SharedChild::spawn(command).with_context(|| format!("cannot run `{name}`"))?;
    if let Some(mut stdin) = child.take_stdin() {
        // A program that does not read is judged by its exit status.
        let _ = stdin.write_all(input.as_bytes());
    }
    let Some(status) = child.wait_timeout(timeout)? else {
        // The whole group, as the program may be a script that waits for another.
        let _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
        let _ = child.wait_timeout(timeout);
        bail!("`{name}` did not finish within {} s", timeout.as_secs());
    };
    match stderr.finish().trim() {
        _ if status.success() => Ok(stdout.finish()),
        "" => bail!("`{name}` failed ({status})"),
        message => bail!("`{name}` failed: {message}"),
    }
}

/// Collects a program's text while it runs.
///
/// The crates that do this read until the pipe closes, which never happens if the program leaves
/// a child behind. So once the program has exited, we mark the end ourselves.
struct Capture {
    pipe: PipeWriter,
    reader: JoinHandle<Vec<u8>>,
}

impl Capture {
    const END: u8 = 0;

    fn start() -> io::Result<Self> {
        let (output, pipe) = io::pipe()?;
        let reader = thread::Builder::new().spawn(move || {
            let mut output = BufReader::new(output);
            let mut bytes = Vec::new();
            let _ = output.by_ref().take(MAX_OUTPUT_BYTES).read_until(Self::END, &mut bytes);
            if bytes.pop_if(|last| *last == Self::END).is_none() {
                let _ = output.skip_until(Self::END);
            }
            bytes
        })?;
        Ok(Self { pipe, reader })
    }

    fn finish(mut self) -> String {
        let _ = self.pipe.write_all(&[Self::END]);
        String::from_utf8_lossy(&self.reader.join().unwrap_or_default()).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_larger_than_a_pipe_is_read_and_cut() {
        let script = "yes | head -n 2000000; yes | head -n 2000000 >&2";
        let output = run(Command::new("sh").args(["-c", script]), "", Duration::from_secs(60));
        assert_eq!(output.unwrap().len() as u64, MAX_OUTPUT_BYTES);
    }

    #[test]
    fn a_suspended_program_times_out() {
        let outcome = run(Command::new("sh").args(["-c", "kill -STOP $$"]), "", POLL_INTERVAL * 40);
        assert!(outcome.unwrap_err().to_string().contains("did not finish"));
    }
}
