//! An agent's tmux pane: bringing it to the front, reading it, and pasting into it.

use std::env;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, ensure};
use echo_proto::TmuxPane;

use crate::process;

const TIMEOUT: Duration = Duration::from_secs(5);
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

/// Whether tmux itself runs us, as `run-shell` does, rather than a shell in one of its panes.
pub(crate) fn is_key_binding() -> bool {
    let has_terminal =
        || echo_platform::process(std::process::id()).is_some_and(|us| us.terminal.is_some());
    // A server that was started inside another tmux passes that one's pane on.
    is_inside()
        && !io::stdout().is_terminal()
        && (env::var_os("TMUX_PANE").is_none() || !has_terminal())
}

/// The pane that our own tmux shows its user.
pub(crate) fn pane_in_front() -> Option<TmuxPane> {
    let mut pane = TmuxPane::default();
    pane.socket = our_socket()?;
    let mut tmux = Command::new("tmux");
    tmux.args(["-S", &pane.socket, "display-message", "-p", "#{?session_attached,#{pane_id},}"]);
    pane.pane = process::run(tmux.env_remove("TMUX_PANE"), "", TIMEOUT).ok()?.trim().into();
    Some(pane)
}

/// Runs a command in a window of our own tmux session, in place of the last that we ran under this
/// name. Returns whether the window is new.
pub(crate) fn open_window(name: &str, words: &[&str]) -> Result<bool> {
    const OPTION: &str = "@echo_host";
    let tmux = |words: &[&str]| process::run(Command::new("tmux").args(words), "", TIMEOUT);
    // As one string, since tmux would take a word that ends in `;` for the end of its command.
    let command = shlex::try_join(words.iter().copied())?;
    let panes = tmux(&["list-panes", "-s", "-F", &format!("#{{pane_id}} #{{{OPTION}}}")])?;
    let mut panes = panes.lines().filter_map(|line| line.split_once(' '));
    if let Some((pane, _)) = panes.find(|(_, host)| *host == name) {
        tmux(&["respawn-pane", "-k", "-t", pane, &command])?;
        tmux(&["select-window", "-t", pane, ";", "select-pane", "-t", pane])?;
        return Ok(false);
    }
    let pane = tmux(&["new-window", "-P", "-F", "#{pane_id}", "-n", name, &command])?;
    // It fails if the command has ended already.
    let _ = tmux(&["set-option", "-p", "-t", pane.trim(), OPTION, name]);
    Ok(true)
}

fn our_socket() -> Option<String> {
    Some(env::var("TMUX").ok()?.rsplitn(3, ',').last()?.to_owned()).filter(|it| !it.is_empty())
}

/// What a pane shows.
#[derive(Debug, PartialEq)]
pub(crate) struct Screen {
    /// With its colours as escape sequences.
    pub(crate) text: String,
    pub(crate) width: u16,
    pub(crate) height: u16,
    pub(crate) cursor_x: u16,
    pub(crate) cursor_y: u16,
    pub(crate) shows_cursor: bool,
}

impl Screen {
    /// A line of measures, and then the text.
    pub(crate) fn parse(printed: &str) -> Option<Self> {
        let (numbers, text) = printed.split_once('\n')?;
        let numbers = Vec::from_iter(numbers.split(' ').flat_map(str::parse));
        let [width, height, cursor_x, cursor_y, cursor_flag] = numbers.try_into().ok()?;
        let shows_cursor = cursor_flag == 1;
        Some(Self { text: text.into(), width, height, cursor_x, cursor_y, shows_cursor })
    }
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

    /// The path of its terminal device.
    pub(crate) fn terminal(&self) -> Result<String> {
        let format = "#{?pane_input_off,,#{pane_tty}}";
        let path = self.run(&["display-message", "-p", "-t", self.id, format])?;
        ensure!(!path.trim().is_empty(), "its pane is gone, or has its input switched off");
        Ok(path.trim().into())
    }

    pub(crate) fn screen(&self) -> Result<Screen> {
        let format = "#{pane_width} #{pane_height} #{cursor_x} #{cursor_y} #{cursor_flag}";
        let measure = ["display-message", "-p", "-t", self.id, format];
        let printed =
            self.run(&[&measure[..], &[";", "capture-pane", "-ep", "-t", self.id]].concat())?;
        Screen::parse(&printed).context("tmux cannot show its pane")
    }

    /// Marked as a paste, and with line feeds that no program takes for Enter.
    pub(crate) fn paste(&self, text: &str) -> Result<()> {
        self.write(text, "-dpr")
    }

    pub(crate) fn press_enter(&self) -> Result<()> {
        self.write("\r", "-dr")
    }

    /// Not `send-keys`, whose keys go to every synchronized pane. On standard
    /// input, the text is in no argument for tmux to parse or for `ps` to show.
    fn write(&self, text: &str, flags: &str) -> Result<()> {
        let buffer = format!("echo-{}-{}", std::process::id(), self.id);
        let load = ["load-buffer", "-b", &buffer, "-", ";"];
        // In copy mode, tmux would leave out the marks of a paste.
        let leave_modes = ["copy-mode", "-q", "-t", self.id, ";"];
        let paste = ["paste-buffer", flags, "-b", &buffer, "-t", self.id];
        self.run_with_input(&[&load[..], &leave_modes, &paste].concat(), text).map(drop)
    }

    fn shares_our_server(&self) -> bool {
        our_socket().as_deref() == Some(self.socket)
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

    fn run(&self, arguments: &[&str]) -> Result<String> {
        self.run_with_input(arguments, "")
    }

    fn run_with_input(&self, arguments: &[&str], input: &str) -> Result<String> {
        which::which("tmux").ok().context(CANNOT_RUN)?;
        // Without `-u`, tmux replaces what is not ASCII unless the locale is UTF-8.
        process::run(self.tmux().arg("-u").args(arguments), input, TIMEOUT).map_err(|error| {
            let why = error.to_string();
            let why = why.split_once("` ").map_or(&*why, |(_, why)| why.trim_start_matches("failed: "));
            anyhow!(
                "tmux cannot go to pane {} ({why}); `echo-ctl status` shows whether the agent still runs",
                self.id
            )
        })
    }
}
