//! A compiled peer's hook, which marks the agent's window in tmux.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::process::{self, Process};
use crate::sandbox::Sandbox;

pub(crate) struct Workmux<'a> {
    program: &'a Path,
    sandbox: &'a Sandbox,
    socket: PathBuf,
    tmux: Process,
}

impl<'a> Workmux<'a> {
    /// Starts a tmux server of its own, with one pane.
    pub(crate) fn start(program: &'a Path, sandbox: &'a Sandbox) -> Result<Self> {
        let socket = sandbox.dir().join("tmux.sock");
        let mut server = sandbox.command("tmux");
        server.args(["-D", "-f", "/dev/null", "-S"]).arg(&socket).stdin(Stdio::null());
        let mut tmux = Process::spawn(&mut server)?;
        tmux.wait_until_ready("tmux", || socket.exists())?;
        let workmux = Self { program, sandbox, socket, tmux };
        workmux.tmux(&["new-session", "-d", "cat"])?;
        Ok(workmux)
    }

    pub(crate) fn hook(&self) -> Command {
        let mut command = self.sandbox.command(self.program);
        command.args(["set-window-status", "working"]).env("TMUX_PANE", "%0");
        command.env("TMUX", format!("{},{},0", self.socket.display(), self.tmux.pid()));
        command
    }

    /// Fails unless the window is marked. The hook exits 0 also where it finds no pane.
    pub(crate) fn confirm(&self) -> Result<()> {
        let mark = self.tmux(&["display-message", "-p", "-t", "%0", "#{@workmux_status}"])?;
        ensure!(!mark.trim().is_empty(), "workmux did not mark the window");
        Ok(())
    }

    fn tmux(&self, arguments: &[&str]) -> Result<String> {
        let mut command = self.sandbox.command("tmux");
        command.args(["-N", "-S"]).arg(&self.socket).args(arguments);
        Ok(process::run(command, b"")?.output)
    }
}
