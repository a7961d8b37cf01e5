//! Focuses a pane of zellij, through its command line.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail};
use nix::unistd::getuid;

use super::TIMEOUT;
use crate::process;

const ADVICE: &str = "check that `zellij list-sessions` works here, and lists the agent's session";

/// Of commands in quick succession, a few in a hundred exit before their answer, and print nothing.
const MAX_TRIES: usize = 8;

/// Focuses a pane of the server with the pid `server`, and says what happened to the agent `name`.
pub(super) fn focus(folder: Option<&str>, id: u32, server: u32, name: &str) -> Result<String> {
    let default = || env::temp_dir().join(format!("zellij-{}", getuid()));
    let folder = folder.map_or_else(default, PathBuf::from);
    let session = session_of(server, &folder).with_context(|| {
        format!(
            "the agent's zellij has no socket in {}; look for it in `zellij list-sessions`",
            folder.display()
        )
    })?;
    let session = Session { folder: &folder, name: &session };
    // The focus is a client's, so it takes one to move it.
    if session.focused_panes()?.is_empty() {
        let session = shlex::try_quote(session.name).unwrap_or_default();
        bail!("no terminal shows {name}; run `zellij attach {session}`, and jump again");
    }
    let pane = format!("terminal_{id}");
    // Its status says little. It fails if the pane has the focus already, and succeeds without
    // moving a client in which no key was ever pressed.
    let outcome = session.action(&["focus-pane-id", &pane]);
    if session.focused_panes()?.contains(&pane) {
        return Ok(format!("Jumped to {name}, in zellij's session {}.", session.name));
    }
    match outcome.map_err(|error| format!("{error:#}")) {
        Err(error) if error.ends_with("not found") => {
            bail!("zellij has no pane {id}; `echo-ctl status` shows whether the agent still runs")
        }
        Err(error) if error.contains("wasn't recognized") => {
            bail!("this zellij cannot focus a pane by its id; update it to 0.44.1 or later")
        }
        Err(error) if !error.ends_with("already focused") => bail!("{error}; {ADVICE}"),
        _ => bail!(
            "zellij moves only a client that has been typed in; press a key in its session {}, \
             and jump again",
            session.name
        ),
    }
}

struct Session<'a> {
    folder: &'a Path,
    name: &'a str,
}

impl Session<'_> {
    /// The pane that each client is on.
    fn focused_panes(&self) -> Result<Vec<String>> {
        for _ in 0..MAX_TRIES {
            let clients =
                self.action(&["list-clients"]).map_err(|error| anyhow!("{error:#}; {ADVICE}"))?;
            // A heading, then each client's id, pane and command.
            if !clients.is_empty() {
                let panes = clients.lines().skip(1).filter_map(|it| it.split_whitespace().nth(1));
                return Ok(panes.map(Into::into).collect());
            }
        }
        bail!("zellij does not list its clients; {ADVICE}")
    }

    fn action(&self, arguments: &[&str]) -> Result<String> {
        let mut zellij = Command::new("zellij");
        // Our own pane's id would name an unrelated pane in that session.
        zellij.env("ZELLIJ_SOCKET_DIR", self.folder).env_remove("ZELLIJ_PANE_ID");
        zellij.arg(format!("--session={}", self.name)).arg("action").args(arguments);
        process::run(&mut zellij, "", TIMEOUT)
    }
}

/// The session's name today, which is that of its socket. `ZELLIJ_SESSION_NAME` would not do: it
/// stays as it was when a session is renamed, and may then name another.
fn session_of(server: u32, folder: &Path) -> Option<String> {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let is_served = |socket: &Path| {
        let peer = echo_platform::connect(socket).and_then(|stream| echo_platform::peer(&stream));
        peer.is_ok_and(|peer| peer.pid == Some(server))
    };
    // There is a subfolder for each version of zellij's protocol.
    let mut sockets = entries(folder).flat_map(|version| entries(&version.path()));
    sockets.find(|socket| is_served(&socket.path()))?.file_name().into_string().ok()
}
