//! A real tmux, with a client that runs inside a second one so that its screen can be read.

mod looking;
mod marks;

use serde_json::Value;

use super::{HOSTILE, payload, request, sandbox, verdict};
use crate::sessions::agent::Agent;
use crate::support::{Sandbox, until};

pub(super) struct Tmux<'a> {
    sandbox: &'a Sandbox,
    pub(super) socket: String,
}

impl<'a> Tmux<'a> {
    pub(super) fn start(sandbox: &'a Sandbox, name: &str, program: &str) -> Self {
        sandbox.link_tmux();
        let tmux = Self { sandbox, socket: sandbox.path(name).display().to_string() };
        tmux.run(&["-u", "-f", "/dev/null", "new-session", "-d", program]);
        // tmux 3.2a ignores the size that is given for a new server's first session.
        tmux.run(&["resize-window", "-x", "200", "-y", "10"]);
        tmux
    }

    #[track_caller]
    pub(super) fn run(&self, command: &[&str]) -> String {
        let args = [&["-S", &self.socket], command].concat();
        self.sandbox.spawn("tmux", &args).finish(b"").succeeded().stdout
    }

    /// Attaches a client, and returns the tmux that is its terminal.
    fn attach(&self) -> Self {
        self.attach_to("0")
    }

    fn attach_to(&self, session: &str) -> Self {
        let attach = format!("env -u TMUX tmux -S {} attach -t {session}", self.socket);
        let terminal = Self::start(self.sandbox, &format!("terminal-{session}"), &attach);
        let widths = || self.run(&["list-clients", "-t", session, "-F", "#{client_width}"]);
        until("a client", || widths() == "200\n");
        terminal
    }

    pub(super) fn hook(&self, pane: &str, payload: &Value) {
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

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.sandbox.spawn("tmux", &["-S", &self.socket, "kill-server"]).finish(b"");
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_client_shows_the_message_as_plain_text() {
    let sandbox = sandbox("when_watching = true");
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
fn a_message_about_several_that_does_not_fit_only_names_them() {
    let sandbox = sandbox("when_watching = true");
    let tmux = Tmux::start(&sandbox, "agents", "cat");
    let terminal = tmux.attach();
    // From the spool, so that they fall due together.
    for project in ["api", "web"] {
        tmux.hook("%0", &request(project, &format!("make {}", project.repeat(30))));
    }
    let _daemon = sandbox.daemon();
    terminal.await_text("Echo: api is waiting | web is waiting");
}

#[test]
#[ignore = "needs tmux"]
fn an_agent_that_dies_is_reported_in_its_tmux() {
    let sandbox = sandbox("when_watching = true");
    let tmux = Tmux::start(&sandbox, "agents", "cat");
    let terminal = tmux.attach();
    let _daemon = sandbox.daemon();
    let agent = sandbox.spawn("cat", &[]);
    let (server, pid) = (format!("{},1,0", tmux.socket), agent.pid().to_string());
    let env = [("TMUX", &*server), ("TMUX_PANE", "%0"), ("CLAUDE_PID", &pid)];
    Agent::start_with_env(&sandbox, "s1", "api", &env).block("make");
    terminal.await_text("Wants to run: make");
    drop(agent);
    terminal.await_text("Echo: api: Died in the middle of a turn");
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

#[test]
#[ignore = "needs tmux"]
fn a_pane_is_still_drawn_while_the_message_shows_in_each_session() {
    let sandbox = sandbox("when_watching = true");
    let tmux = Tmux::start(&sandbox, "agents", "cat");
    tmux.run(&["new-session", "-d", "-s", "other", "cat"]);
    // For releases that cannot be told how long a message stays.
    tmux.run(&["set-option", "-g", "display-time", "5000"]);
    let terminals = [("%0", tmux.attach()), ("%1", tmux.attach_to("other"))];
    let _daemon = sandbox.daemon();
    tmux.hook("%0", &request("api", "make"));
    terminals.iter().for_each(|(_, terminal)| terminal.await_text("Wants to run: make"));

    for (pane, terminal) in &terminals {
        tmux.run(&["send-keys", "-t", pane, "output"]);
        // Output that had to wait for the message to go is never on the screen with it.
        until("the output and the message at once", || {
            let screen = terminal.run(&["capture-pane", "-p"]);
            screen.contains("output") && screen.contains("Wants to run: make")
        });
    }
}

#[test]
#[ignore = "needs tmux"]
fn alert_test_is_not_ok_with_no_client() {
    let sandbox = sandbox("");
    let tmux = Tmux::start(&sandbox, "agents", "cat");
    let _daemon = sandbox.daemon();
    let around = format!("TMUX={},1,0", tmux.socket);
    let test = || {
        let test = sandbox.spawn("env", &[&around, "echo-ctl", "alert-test"]).finish(b"");
        verdict(&test.succeeded().stdout, "tmux")
    };
    assert!(test().starts_with("absent no agent runs in tmux"));
    tmux.hook("%0", &request("api", "make"));
    tmux.await_counts("[1]");
    assert!(test().starts_with("absent no client is attached"));
}

#[test]
#[ignore = "needs tmux"]
fn uninstall_takes_the_marks_off_whether_or_not_the_daemon_runs() {
    for is_killed in [false, true] {
        let sandbox = sandbox("");
        let tmux = Tmux::start(&sandbox, "agents", "cat");
        let mut daemon = Some(sandbox.daemon());
        tmux.hook("%0", &request("api", "make"));
        tmux.await_counts("[1]");
        daemon.take_if(|_| is_killed);
        assert_eq!(sandbox.ctl(&["uninstall"]).succeeded().stderr, "");
        assert_eq!(tmux.run(&["list-windows", "-F", "[#{@echo_waiting}]"]), "[]\n");
    }
}
