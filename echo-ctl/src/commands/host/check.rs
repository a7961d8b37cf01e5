//! Tries a link once, as the daemon would open it.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{ChildStdout, ExitStatus};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use echo_common::host::Host;
use echo_common::host::link::{self, MAX_BANNER_BYTES, SILENCE};
use echo_proto::wire::{Follow, Greeting, Hello, Request};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use shared_child::SharedChild;

/// Where installers put `echo-ctl`, from the home folder. A command over SSH often lacks them.
const USUAL_PATHS: [&str; 2] = [".cargo/bin/echo-ctl", ".local/bin/echo-ctl"];

/// How long the command's exit and its last words may trail the end of its output.
const EXIT_TIME: Duration = Duration::from_secs(1);

enum Failure {
    Explained(String),
    Exited { exit: Option<ExitStatus>, stderr: String },
}

/// The error says what is missing, and what to do.
pub(super) fn check(host: &Host) -> Result<Hello, String> {
    attempt(host).map_err(|failure| match failure {
        Failure::Explained(why) => why,
        Failure::Exited { exit, stderr } => {
            let elsewhere = link::is_echo_missing(exit, &stderr).then(|| find_echo(host));
            elsewhere.flatten().unwrap_or_else(|| link::explain_exit(host, exit, &stderr))
        }
    })
}

fn find_echo(host: &Host) -> Option<String> {
    let words = host.words();
    let at = words.iter().position(|word| *word == "echo-ctl").filter(|_| host.is_over_ssh())?;
    USUAL_PATHS.into_iter().find_map(|path| {
        let mut words = words.clone();
        words[at] = path;
        let other = Host::new(host.name.clone(), words.iter().map(|&word| word.into()).collect());
        if let Err(Failure::Exited { exit, stderr }) = attempt(&other)
            && link::is_echo_missing(exit, &stderr)
        {
            return None;
        }
        Some(format!(
            "Echo is installed there, but is not on the PATH that ssh gives a command; \
             run `echo-ctl host add {} -- {}`",
            host.name,
            shlex::try_join(words).ok()?
        ))
    })
}

fn attempt(host: &Host) -> Result<Hello, Failure> {
    let child = SharedChild::spawn(&mut host.command())
        .map_err(|error| Failure::Explained(link::explain_spawn_error(host, &error)))?;
    let greeting = serde_json::json!(Greeting::from(Request::Follow(Follow::default())));
    // It stays open to the end: a bridge exits when it closes.
    let mut stdin = child.take_stdin();
    let _ = stdin.as_mut().map(|stdin| writeln!(stdin, "{greeting}"));
    let stdout = child.take_stdout();
    let first_line = in_background(move || stdout.map_or(Err(Vec::new()), read_hello));
    let stderr = child.take_stderr();
    let errors = in_background(move || {
        let mut errors = Vec::new();
        let _ = stderr.map(|it| it.take(MAX_BANNER_BYTES as u64).read_to_end(&mut errors));
        String::from_utf8_lossy(&errors).into_owned()
    });

    let outcome = match first_line.recv_timeout(SILENCE) {
        Ok(Ok(hello)) => hello.map_err(Failure::Explained),
        Err(_) => Err(Failure::Explained(link::explain_no_answer())),
        Ok(Err(banner)) => Err(match child.wait_timeout(EXIT_TIME).ok().flatten() {
            exit if banner.len() >= MAX_BANNER_BYTES
                || !banner.is_empty() && exit.is_none_or(|it| it.success()) =>
            {
                Failure::Explained(link::explain_no_hello(&banner))
            }
            exit => {
                Failure::Exited { exit, stderr: errors.recv_timeout(EXIT_TIME).unwrap_or_default() }
            }
        }),
    };
    let _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
    outcome
}

/// The outer error is all that came in its place.
fn read_hello(stdout: ChildStdout) -> Result<Result<Hello, String>, Vec<u8>> {
    let mut banner = Vec::new();
    let lines = BufReader::new(stdout.take(MAX_BANNER_BYTES as u64)).split(b'\n');
    for line in lines.map_while(Result::ok) {
        match link::hello_in(&line) {
            Some(hello) => return Ok(hello),
            None => banner.extend(line.iter().chain(b"\n")),
        }
    }
    Err(banner)
}

fn in_background<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> mpsc::Receiver<T> {
    let (sender, result) = mpsc::channel();
    thread::spawn(move || sender.send(job()));
    result
}
