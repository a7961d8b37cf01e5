//! A real tmux, with a client that runs inside a second one so that its screen can be read.

use serde_json::Value;

use super::{HOSTILE, payload, request, sandbox, verdict};
use crate::support::{Running, Sandbox, until};

struct Tmux<'a> {
    sandbox: &'a Sandbox,
    socket: String,
    _server: Running,
}

impl<'a> Tmux<'a> {
    fn start(sandbox: &'a Sandbox, name: &str, program: &str) -> Self {
        let socket = sandbox.path(name).display().to_string();
        let server = sandbox.spawn("tmux", &["-D", "-u", "-f", "/dev/null", "-S", &socket]);
        until("tmux to listen", || sandbox.path(name).exists());
        let tmux = Self { sandbox, socket, _server: server };
        tmux.run(&["new-session", "-d", "-x", "200", "-y", "10", program]);
        tmux
    }

    #[track_caller]
    fn run(&self, command: &[&str]) -> String {
        let args = [&["-S", &self.socket], command].concat();
        self.sandbox.spawn("tmux", &args).finish(b"").succeeded().stdout
    }

    /// Attaches a client, and returns the tmux that is its terminal.
    fn attach(&self) -> Self {
        let attach = format!("env -u TMUX tmux -S {} attach", self.socket);
        let terminal = Self::start(self.sandbox, "terminal", &attach);
        until("a client", || !self.run(&["list-clients"]).is_empty());
        terminal
    }

    fn hook(&self, pane: &str, payload: &Value) {
        let env = [("TMUX", &*format!("{},1,0", self.socket)), ("TMUX_PANE", pane)];
        self.sandbox.hook_bytes(payload.to_string().as_bytes(), &env);
    }

    #[track_caller]
    fn await_text(&self, text: &str) {
        until(text, || self.run(&["capture-pane", "-p"]).contains(text));
    }

    #[track_caller]
    fn await_counts(&self, counts: &str) {
        let shown = || self.run(&["list-windows", "-F", "[#{@echo_waiting}]"]).replace('\n', "");
        until(counts, || shown() == counts);
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_client_shows_the_message_as_plain_text() {
    let sandbox = sandbox("");
    let tmux = Tmux::start(&sandbox, "agents", "cat");
    let terminal = tmux.attach();
    let _daemon = sandbox.daemon();
    tmux.hook("%0", &request("-api", HOSTILE));
    terminal.await_text(&format!("Echo: -api: Wants to run: {HOSTILE}"));
    assert!(!sandbox.path("ran").exists());

    let long = format!("cp {0} /etc/{0} /opt/{0} {0} && git push -f", "x".repeat(80));
    tmux.hook("%0", &request("web", &long));
    terminal.await_text("&& git push -f");

    let report = sandbox.ctl(&["alert-test"]).succeeded().stdout;
    assert_eq!(verdict(&report, "tmux"), "ok 1 attached client");
    terminal.await_text("This is a test alert");
}

#[test]
#[ignore = "needs tmux"]
fn a_window_counts_its_waiting_panes_until_the_last_is_done_or_gone() {
    let sandbox = sandbox("");
    let tmux = Tmux::start(&sandbox, "agents", "cat");
    tmux.run(&["new-window", "cat", ";", "split-window", "cat"]);
    let daemon = sandbox.daemon();
    tmux.hook("%1", &request("api", "make"));
    tmux.hook("%2", &request("web", "make"));
    tmux.await_counts("[][2]");
    tmux.hook("%1", &payload("api", "Stop"));
    tmux.await_counts("[][1]");

    drop(daemon);
    tmux.run(&["kill-pane", "-t", "%2"]);
    sandbox.hook(&payload("web", "SessionEnd"));
    let _daemon = sandbox.daemon();
    tmux.await_counts("[][]");
}

#[test]
#[ignore = "needs tmux"]
fn alert_test_uses_the_tmux_around_it_while_no_agent_runs_in_one() {
    let sandbox = sandbox("");
    let tmux = Tmux::start(&sandbox, "agents", "cat");
    let terminal = tmux.attach();
    let _daemon = sandbox.daemon();
    let around = format!("TMUX={},1,0", tmux.socket);
    let test = sandbox.spawn("env", &[&around, "echo-ctl", "alert-test"]).finish(b"").succeeded();
    assert!(verdict(&test.stdout, "tmux").starts_with("ok shown here"), "{test:?}");
    terminal.await_text("This is a test alert");
}
