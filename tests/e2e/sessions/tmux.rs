//! A tmux server of the test's own, as a real terminal.

use crate::support::{Running, Sandbox, until};

pub(crate) struct Tmux<'a> {
    sandbox: &'a Sandbox,
    pub(crate) socket: String,
}

impl<'a> Tmux<'a> {
    pub(crate) fn new(sandbox: &'a Sandbox, name: &str) -> Self {
        sandbox.link_tmux();
        Self { sandbox, socket: sandbox.path(name).display().to_string() }
    }

    #[track_caller]
    pub(crate) fn run(&self, args: &[&str]) -> String {
        self.spawn(args).finish(b"").succeeded().stdout.trim_end().to_owned()
    }

    /// Runs a shell command in a session of its own, and returns its pane, which outlives it.
    #[track_caller]
    pub(crate) fn open(&self, width: u16, height: u16, command: &str) -> String {
        let width = width.to_string();
        let height = height.to_string();
        let script = format!("{command}; echo \"exit status $?\"; exec cat");
        let new = ["new-session", "-dP", "-F", "#{pane_id}", "-x", &width, "-y", &height];
        self.run(&[&new[..], &["sh", "-c", &script]].concat())
    }

    pub(crate) fn keys(&self, pane: &str, keys: &[&str]) {
        self.run(&[&["send-keys", "-t", pane], keys].concat());
    }

    /// The value of a tmux format for this pane.
    pub(crate) fn show(&self, pane: &str, format: &str) -> String {
        self.run(&["display-message", "-p", "-t", pane, format])
    }

    /// Waits until the pane shows `text`, and returns all that it shows.
    #[track_caller]
    pub(crate) fn await_text(&self, pane: &str, text: &str) -> String {
        let screen = || self.run(&["capture-pane", "-p", "-t", pane]);
        until(&format!("{text:?} on the screen"), || screen().contains(text));
        screen()
    }

    fn spawn(&self, args: &[&str]) -> Running {
        let server = ["-u", "-f", "/dev/null", "-S", &self.socket];
        self.sandbox.spawn("tmux", &[&server, args].concat())
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.spawn(&["capture-pane", "-p"]).finish(b"").stdout);
        }
        self.spawn(&["kill-server"]).finish(b"");
    }
}
