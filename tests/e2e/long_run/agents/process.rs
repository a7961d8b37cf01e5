//! A stand-in's own process, which runs its hooks, and its transcript.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::Ordering;

use nix::fcntl::OFlag;
use nix::pty::{PtyMaster, posix_openpt, ptsname_r, unlockpt};
use serde_json::Value;

use crate::long_run::machine::Machine;
use crate::support::DEADLINE;

/// Its standard input is a terminal, so it takes its orders on its standard output.
pub(super) fn script(agent: &str) -> String {
    format!(
        "export CLAUDE_PID=$$\nwhile read -r event payload <&1; do\n\
         (exec echo-hook --agent {agent} --event $event <<END\n$payload\nEND\n); echo $?; done"
    )
}

pub(super) struct Process<'a> {
    pub(super) machine: &'a Machine,
    child: Child,
    orders: BufReader<UnixStream>,
    _terminal: PtyMaster,
}

impl<'a> Process<'a> {
    /// At a terminal of its own, which tells Echo that a person is there.
    pub(super) fn spawn(machine: &'a Machine, words: &[&str]) -> Self {
        let terminal = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        unlockpt(&terminal).unwrap();
        let mut options = File::options();
        options.read(true).custom_flags(OFlag::O_NOCTTY.bits());
        let stdin = options.open(ptsname_r(&terminal).unwrap()).unwrap();
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_read_timeout(Some(DEADLINE)).unwrap();
        let mut command: Command = machine.sandbox.command("setsid");
        command.arg("--ctty").args(words).stdin(stdin).stdout(OwnedFd::from(theirs));
        let child = command.spawn().unwrap();
        Self { machine, child, orders: BufReader::new(ours), _terminal: terminal }
    }

    pub(super) fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends a line, and returns the line that answers it.
    pub(super) fn order(&mut self, line: &str) -> String {
        self.orders.get_mut().write_all(format!("{line}\n").as_bytes()).unwrap();
        let mut answer = String::new();
        self.orders.read_line(&mut answer).unwrap();
        answer
    }

    /// The hook must exit 0 and print nothing.
    pub(super) fn hook(&mut self, event: &str, payload: &Value) {
        self.machine.hooks_run.fetch_add(1, Ordering::Relaxed);
        assert_eq!(self.order(&format!("{event} {payload}")), "0\n");
    }
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(super) struct Transcript<'a> {
    machine: &'a Machine,
    pub(super) path: PathBuf,
}

impl<'a> Transcript<'a> {
    pub(super) fn new(machine: &'a Machine, relative: &str) -> Self {
        let path = machine.sandbox.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        Self { machine, path }
    }

    /// Stamped by the machine's clock.
    pub(super) fn append(&self, mut line: Value) {
        line["timestamp"] = self.machine.now().to_string().into();
        let mut file = File::options().append(true).create(true).open(&self.path).unwrap();
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
    }
}
