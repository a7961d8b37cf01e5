//! The programs that speak for us. None outlives us, and each can be cut off in mid-word.

use std::io::{self, IsTerminal, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use shared_child::SharedChild;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;
use tempfile::TempDir;

use super::{Interrupt, Spoken};

pub(super) const POLL: Duration = Duration::from_millis(5);
const MAX_ERROR_BYTES: u64 = 4 << 10;

#[derive(Clone, Default)]
pub(crate) struct Children {
    /// A program may be a script, whose own children only its process group reaches.
    have_own_groups: bool,
    owned: Arc<Mutex<Owned>>,
}

#[derive(Default)]
struct Owned {
    running: Vec<Weak<Child>>,
    /// For their audio.
    folder: Option<TempDir>,
}

/// Killed when it is dropped.
pub(super) struct Child {
    pub(super) process: SharedChild,
    leads_a_group: bool,
}

impl Children {
    /// They are ended when a signal ends us.
    pub(crate) fn ended_on_signals() -> io::Result<Self> {
        let children = Self { have_own_groups: true, ..Self::default() };
        // Under `nohup` the output is no terminal, and a hang-up must stay ignored.
        let hang_up = io::stdout().is_terminal().then_some(SIGHUP);
        let mut signals = Signals::new([SIGINT, SIGTERM].into_iter().chain(hang_up))?;
        let theirs = children.clone();
        thread::spawn(move || {
            let Some(signal) = signals.forever().next() else { return };
            // Held to the end, so that no other is started, and no death is reported as a fault.
            let mut owned = theirs.lock();
            owned.end_all();
            let _ = emulate_default_handler(signal);
        });
        Ok(children)
    }

    /// For when our parent kills our whole process group.
    pub(crate) fn in_our_group() -> Self {
        Self::default()
    }

    pub(super) fn end_all(&self) {
        self.lock().end_all();
    }

    pub(super) fn folder(&self) -> Result<PathBuf> {
        let mut owned = self.lock();
        let folder = match owned.folder.take() {
            Some(folder) => folder,
            None => {
                TempDir::with_prefix("echo-speech").context("cannot make a folder for audio")?
            }
        };
        Ok(owned.folder.insert(folder).path().into())
    }

    pub(super) fn spawn(&self, mut command: Command) -> Result<Arc<Child>> {
        if self.have_own_groups {
            command.process_group(0);
        }
        let mut owned = self.lock();
        let process = SharedChild::spawn(&mut command)
            .with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let child = Arc::new(Child { process, leads_a_group: self.have_own_groups });
        owned.running.retain(|child| child.strong_count() > 0);
        owned.running.push(Arc::downgrade(&child));
        Ok(child)
    }

    /// Runs a program that makes sound, until it ends or is interrupted.
    pub(super) fn run(
        &self,
        mut command: Command,
        input: &str,
        timeout: Duration,
        interrupt: Interrupt,
    ) -> Result<Spoken> {
        let name = command.get_program().display().to_string();
        // Unlike a pipe, a file never makes us or the program wait.
        let (mut stdin, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind())?;
        command.stdin(stdin).stdout(stderr.try_clone()?).stderr(stderr.try_clone()?);
        let child = self.spawn(command)?;
        let began = Instant::now();
        let status = loop {
            if let Some(status) = child.process.try_wait()? {
                break status;
            }
            if interrupt(POLL) {
                return Ok(Spoken::Cut);
            }
            ensure!(
                began.elapsed() < timeout,
                "{name} did not finish within {} s",
                timeout.as_secs()
            );
        };
        drop(self.lock());
        if status.success() {
            return Ok(Spoken::Whole);
        }
        let mut errors = Vec::new();
        stderr.rewind().and_then(|()| stderr.take(MAX_ERROR_BYTES).read_to_end(&mut errors))?;
        match String::from_utf8_lossy(&errors).trim().lines().last() {
            Some(why) => bail!("{name} ended with {status}: {why}"),
            None => bail!("{name} ended with {status}"),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Owned> {
        self.owned.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Owned {
    fn end_all(&mut self) {
        self.running.drain(..).filter_map(|child| child.upgrade()).for_each(|child| child.end());
        self.folder = None;
    }
}

impl Child {
    fn end(&self) {
        // Once it has been reaped, its pid may be another's.
        if self.leads_a_group && matches!(self.process.try_wait(), Ok(None)) {
            let _ = killpg(Pid::from_raw(self.process.id().cast_signed()), Signal::SIGKILL);
        }
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.end();
    }
}
