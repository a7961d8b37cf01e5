//! Brings an agent's pane to the front of the tmux server that it runs in.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Error, Result, ensure};
use echo_proto::TmuxPane;

const CANNOT_RUN: &str = "cannot run tmux; install it, or add it to the PATH";

/// Which terminal shows a pane.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum ShownIn {
    Here,
    Elsewhere,
    /// No client is attached to its server.
    Nowhere,
}

pub(crate) struct Pane<'a> {
    socket: &'a str,
    id: &'a str,
}

/// Whether we run inside any tmux.
pub(crate) fn is_inside() -> bool {
    env::var_os("TMUX").is_some_and(|tmux| !tmux.is_empty())
}

impl<'a> Pane<'a> {
    /// The id comes from the agent's environment, and tmux would read more than an id into a target.
    pub(crate) fn new(place: &'a TmuxPane) -> Result<Self> {
        let is_id =
            place.pane.strip_prefix('%').is_some_and(|digits| digits.parse::<u32>().is_ok());
        ensure!(is_id, "the agent's TMUX_PANE is `{}`, which is not a pane's id", place.pane);
        Ok(Self { socket: &place.socket, id: &place.pane })
    }

    pub(crate) fn focus(&self) -> Result<ShownIn> {
        self.run(&["select-window", "-t", self.id, ";", "select-pane", "-t", self.id])?;
        let has_clients = |scope: &[&str]| {
            self.run(&[&["list-clients"], scope].concat()).map(|clients| !clients.is_empty())
        };
        if !has_clients(&[])? {
            return Ok(ShownIn::Nowhere);
        }
        // From outside, a client that shows the pane already will do; no other is disturbed.
        if self.shares_our_server() || !has_clients(&["-t", self.id])? {
            self.run(&["switch-client", "-t", self.id])?;
        }
        Ok(if self.shares_our_server() { ShownIn::Here } else { ShownIn::Elsewhere })
    }

    /// Becomes a tmux client, and so returns only if that fails.
    pub(crate) fn attach(&self) -> Error {
        Error::new(self.tmux().args(["attach-session", "-t", self.id]).exec()).context(CANNOT_RUN)
    }

    pub(crate) fn attach_command(&self) -> String {
        let socket = shlex::try_quote(self.socket).unwrap_or_default();
        format!("tmux -S {socket} attach -t {}", self.id)
    }

    fn shares_our_server(&self) -> bool {
        env::var("TMUX").is_ok_and(|tmux| tmux.rsplitn(3, ',').last() == Some(self.socket))
    }

    fn tmux(&self) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.args(["-S", self.socket]);
        if !self.shares_our_server() {
            // Our own pane's id would name an unrelated pane on that server.
            tmux.env_remove("TMUX").env_remove("TMUX_PANE");
        }
        tmux
    }

    fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let done = self.tmux().args(arguments).output().context(CANNOT_RUN)?;
        ensure!(
            done.status.success(),
            "tmux cannot go to pane {} ({}); `echo-ctl status` shows whether the agent still runs",
            self.id,
            String::from_utf8_lossy(&done.stderr).trim(),
        );
        Ok(done.stdout)
    }
}
