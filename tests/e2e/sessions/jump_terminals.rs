//! `jump` in zellij and kitty. Each agent is a script that runs in a real pane, hook included.

use std::io::Write;
use std::os::unix::net::UnixStream;

use echo_proto::wire::PROTOCOL;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::agent::Agent;
use super::tmux::Tmux;
use super::{assert_fails, assert_has};
use crate::support::{Running, Sandbox, eventually, until};

/// `agent PROJECT` blocks. It outlives its pane, but not the sandbox's daemon.
const AGENT: &str = r#"trap '' HUP
echo '{"hook_event_name":"PermissionRequest","session_id":"'$1'","cwd":"/code/'$1'",
  "tool_name":"Bash","tool_input":{"command":"make"}}' | CLAUDE_PID=$$ echo-hook
exec tail -f --pid="$(cat ~/.echo-copilot/echod.lock)" /dev/null"#;

const REMOTE_CONTROL: &str = "allow_remote_control socket-only\nlisten_on unix:kitty\n";

fn start() -> (Sandbox, Running) {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("TMPDIR", sandbox.path(""));
    sandbox.set_env("SHELL", "/bin/sh");
    sandbox.script("agent", AGENT);
    let daemon = sandbox.daemon();
    (sandbox, daemon)
}

/// Waits for the agent's hook, and returns its session as `status --json` has it.
fn await_agent(sandbox: &Sandbox, project: &str) -> Value {
    eventually(&format!("the agent in {project}"), || {
        let sessions = sandbox.client().status().unwrap().sessions;
        sessions.iter().find(|session| session.session_id == project).map(|session| json!(session))
    })
}

fn await_pane(sandbox: &Sandbox, project: &str) -> String {
    await_agent(sandbox, project)["terminal"]["pane"].as_str().unwrap().into()
}

#[track_caller]
fn jump(sandbox: &Sandbox, project: &str) -> String {
    sandbox.ctl(&["jump", project]).succeeded().stdout
}

/// A kitty on a screen of its own.
struct Kitty<'a> {
    sandbox: &'a Sandbox,
    process: Running,
    _screen: Running,
}

impl<'a> Kitty<'a> {
    fn start(sandbox: &'a Sandbox, config: &str, session: &str) -> Self {
        let screen = sandbox.spawn("Xvfb", &["-displayfd", "1", "-nolisten", "tcp"]);
        let display =
            eventually("a display", || Some(format!(":{}", screen.stdout().strip_suffix('\n')?)));
        sandbox.write("kitty.conf", config);
        sandbox.write("kitty.session", session);
        let mut kitty = sandbox.command("kitty");
        kitty.args(["--config=kitty.conf", "--session"]).arg(sandbox.path("kitty.session"));
        kitty.env("DISPLAY", display).env("LIBGL_ALWAYS_SOFTWARE", "1");
        kitty.env(
            "DBUS_SESSION_BUS_ADDRESS",
            format!("unix:path={}", sandbox.path("bus").display()),
        );
        Self { sandbox, process: Running::spawn(&mut kitty), _screen: screen }
    }

    #[track_caller]
    fn run(&self, args: &[&str]) -> String {
        let socket = self.sandbox.path(&format!("kitty-{}", self.process.pid()));
        let to = format!("--to=unix:{}", socket.display());
        self.sandbox.spawn("kitty", &[&["@", &to], args].concat()).finish(b"").succeeded().stdout
    }

    /// The window that takes the keyboard's input.
    fn focused(&self) -> Option<String> {
        let focused = |all: &Value| {
            all.as_array().unwrap().iter().find(|one| one["is_focused"] == true).cloned()
        };
        let os_window = focused(&serde_json::from_str(&self.run(&["ls"])).unwrap())?;
        Some(focused(&focused(&os_window["tabs"])?["windows"])?["id"].to_string())
    }

    #[track_caller]
    fn await_focus(&self, window: &str) {
        until("the focus on the window", || self.focused().as_deref() == Some(window));
    }
}

/// The zellij session `work`, whose one client runs in a tmux pane.
struct Zellij<'a> {
    sandbox: &'a Sandbox,
    session: String,
    terminal: Tmux<'a>,
}

impl<'a> Zellij<'a> {
    fn start(sandbox: &'a Sandbox, terminal: &str, env: &str, layout: &str) -> Self {
        sandbox.link("zellij");
        let config =
            "show_startup_tips false\nshow_release_notes false\nsession_serialization false";
        sandbox.write(".config/zellij/config.kdl", config);
        sandbox.write("layout.kdl", format!("layout {{\n{layout}\n}}"));
        let terminal = Tmux::new(sandbox, terminal);
        terminal.open(120, 40, &format!("{env} zellij -s work -n ./layout.kdl"));
        Self { sandbox, session: "work".into(), terminal }
    }

    fn spawn(&self, args: &[&str]) -> Running {
        self.sandbox.spawn("zellij", &[&["--session", &self.session], args].concat())
    }

    #[track_caller]
    fn action(&self, args: &[&str]) -> String {
        self.spawn(&[&["action"], args].concat()).finish(b"").succeeded().stdout
    }

    /// Types into the focused pane, which makes this the client that zellij moves.
    fn press_keys(&self) {
        until("a client", || self.focused().is_some());
        // A client drops what is typed while it starts.
        until("the keys on the screen", || {
            self.terminal.keys("%0", &["@"]);
            self.terminal.run(&["capture-pane", "-p"]).contains("@@")
        });
    }

    /// The pane that its client is on.
    fn focused(&self) -> Option<String> {
        // Now and then it prints nothing, not even the heading.
        let listed = || Some(self.action(&["list-clients"])).filter(|it| !it.is_empty());
        let clients = eventually("a list of clients", listed);
        let pane = clients.lines().nth(1)?.split_whitespace().nth(1)?;
        pane.strip_prefix("terminal_").map(Into::into)
    }

    #[track_caller]
    fn await_focus(&self, pane: &str) {
        until("the focus on the pane", || self.focused().as_deref() == Some(pane));
    }
}

impl Drop for Zellij<'_> {
    fn drop(&mut self) {
        self.sandbox.spawn("zellij", &["kill-session", &self.session]).finish(b"");
    }
}

/// A pane of a zellij layout.
fn pane(command: &str) -> String {
    format!("pane command=\"sh\" {{ args \"-c\" \"{command}\"; }};")
}

#[test]
#[ignore = "needs kitty and Xvfb"]
fn kitty_focuses_a_window_in_any_tab_or_os_window() {
    let (sandbox, _daemon) = start();
    let session = "launch agent api\nlaunch script -qc 'agent web' /dev/null\n\
                   new_tab\nlaunch agent docs\nlaunch cat\n\
                   new_os_window\nlaunch agent far\nlaunch cat\n";
    let kitty = Kitty::start(&sandbox, REMOTE_CONTROL, session);
    for project in ["far", "api", "web", "docs", "docs", "far", "api"] {
        let window = await_pane(&sandbox, project);
        assert_eq!(jump(&sandbox, project), format!("Jumped to {project}, in kitty.\n"));
        kitty.await_focus(&window);
    }

    let docs = await_pane(&sandbox, "docs");
    kitty.run(&["close-window", &format!("--match=id:{docs}")]);
    until("the window to close", || !kitty.run(&["ls"]).contains("\"docs\""));
    assert_fails(&sandbox.ctl(&["jump", "docs"]), 1, &["has closed", "/code/docs"]);

    kitty.process.signal(Signal::SIGSTOP);
    assert_fails(&sandbox.ctl(&["jump", "web"]), 1, &["did not finish within 5 s"]);
}

#[test]
#[ignore = "needs kitty and Xvfb"]
fn kitty_without_remote_control_is_explained() {
    for config in ["", "allow_remote_control password\nlisten_on unix:kitty\n"] {
        let (sandbox, _daemon) = start();
        let _kitty = Kitty::start(&sandbox, config, "launch agent api\n");
        await_agent(&sandbox, "api");
        assert_fails(&sandbox.ctl(&["jump"]), 1, &["allow_remote_control", "listen_on"]);
    }
}

#[test]
#[ignore = "needs kitty, Xvfb and tmux"]
fn kitty_is_not_sent_to_a_window_that_the_agent_only_inherited() {
    let (sandbox, _daemon) = start();
    let tmux = Tmux::new(&sandbox, "tmux");
    let in_tmux = format!("tmux -f /dev/null -S {} new-session agent", tmux.socket);
    let session = format!(
        "launch {in_tmux} inner\nlaunch sh -c 'KITTY_WINDOW_ID=1 agent stale'\n\
         launch sh -c 'TMUX=/gone,1,0 TMUX_PANE=%0 agent api'\n"
    );
    let kitty = Kitty::start(&sandbox, REMOTE_CONTROL, &session);

    // This kitty looks as if a tmux pane had started it.
    let api = await_pane(&sandbox, "api");
    assert_has(&jump(&sandbox, "api"), &["in kitty"]);
    kitty.await_focus(&api);

    assert_eq!([await_pane(&sandbox, "inner"), await_pane(&sandbox, "stale")], ["1", "1"]);
    assert_has(&jump(&sandbox, "inner"), &["its tmux"]);
    assert_fails(&sandbox.ctl(&["jump", "stale"]), 1, &["not in kitty's window 1"]);
    assert_eq!(kitty.focused(), Some(api));
}

#[test]
#[ignore = "needs zellij and tmux"]
fn zellij_focuses_a_pane_in_any_tab() {
    let (sandbox, _daemon) = start();
    let [api, web, docs, float] =
        ["api", "web", "docs", "float"].map(|project| pane(&format!("agent {project}")));
    let lost = pane("ZELLIJ_PANE_ID=99 agent lost");
    let layout =
        format!("tab {{ {api} {web} }}\ntab {{ {lost} {docs} floating_panes {{ {float} }}; }}");
    let zellij = Zellij::start(&sandbox, "outer", "KITTY_WINDOW_ID=1", &layout);
    await_agent(&sandbox, "docs");
    until("a client", || zellij.focused().is_some());
    assert_fails(&sandbox.ctl(&["jump", "docs"]), 1, &["press a key"]);
    zellij.press_keys();
    for project in ["float", "web", "api", "docs", "docs", "float", "api"] {
        let pane = await_pane(&sandbox, project);
        let said = jump(&sandbox, project);
        assert_eq!(said, format!("Jumped to {project}, in zellij's session work.\n"));
        zellij.await_focus(&pane);
    }

    let docs = await_pane(&sandbox, "docs");
    zellij.action(&["close-pane", "--pane-id", &docs]);
    until("the pane to close", || {
        let panes = zellij.action(&["list-panes"]);
        panes.contains("agent api") && !panes.contains("agent docs")
    });
    assert_fails(&sandbox.ctl(&["jump", "docs"]), 1, &["has closed", "/code/docs"]);

    await_agent(&sandbox, "lost");
    until("zellij's refusal", || sandbox.ctl(&["jump", "lost"]).stderr.contains("has no pane 99"));

    zellij.terminal.run(&["kill-pane"]);
    until("the client to go", || zellij.focused().is_none());
    assert_fails(&sandbox.ctl(&["jump", "web"]), 1, &["zellij attach work"]);
}

#[test]
#[ignore = "needs zellij and tmux"]
fn zellij_is_found_after_its_session_is_renamed_and_the_name_reused() {
    let (mut sandbox, _daemon) = start();
    sandbox.set_env("XDG_RUNTIME_DIR", sandbox.path("run"));
    let layout = |project| format!("pane focus=true; {}", pane(&format!("agent {project}")));
    let mut first = Zellij::start(&sandbox, "first", "", &layout("api"));
    let api = await_pane(&sandbox, "api");
    first.press_keys();
    first.action(&["rename-session", "--", "old work"]);
    first.session = "old work".into();
    let second = Zellij::start(&sandbox, "second", "", &layout("web"));
    assert_eq!(await_pane(&sandbox, "web"), api);
    second.press_keys();

    // As over SSH or from cron, where the variable may be missing.
    let mut ctl = sandbox.command("echo-ctl");
    let done = Running::spawn(ctl.args(["jump", "api"]).env_remove("XDG_RUNTIME_DIR")).finish(b"");
    assert_has(&done.succeeded().stdout, &["session old work"]);
    first.await_focus(&api);
    assert_ne!(second.focused().unwrap(), api);
}

#[test]
#[ignore = "needs zellij and tmux"]
fn of_zellij_and_tmux_the_inner_one_wins() {
    let (sandbox, _daemon) = start();
    let tmux = Tmux::new(&sandbox, "inner");
    let in_tmux = format!("TMUX= tmux -f /dev/null -S {} new-session agent web", tmux.socket);
    let layout = format!("{} {}", pane(&in_tmux), pane("agent api"));
    let zellij = Zellij::start(&sandbox, "outer", "", &layout);
    let [api, web] = ["api", "web"].map(|project| await_agent(&sandbox, project));
    for agent in [&api, &web] {
        assert!(agent["tmux"].is_object() && agent["terminal"]["program"] == "zellij", "{agent}");
    }

    zellij.press_keys();
    assert_has(&jump(&sandbox, "api"), &["in zellij"]);
    let pane = await_pane(&sandbox, "api");
    zellij.await_focus(&pane);
    assert_has(&jump(&sandbox, "web"), &["its tmux"]);
    assert_eq!(zellij.focused(), Some(pane));
}

/// Runs the agent `api` on a terminal whose program has this name. Running that program is a fault.
fn agent_under(sandbox: &Sandbox, name: &str, env: &[(&str, &str)]) -> Running {
    for program in ["kitty", "zellij", "tmux"] {
        sandbox.script(program, "touch ran");
    }
    let host = sandbox.path(name);
    std::os::unix::fs::symlink("/usr/bin/script", &host).unwrap();
    let mut host = sandbox.command(host);
    let host = Running::spawn(host.args(["-qc", "agent api", "/dev/null"]).envs(env.to_vec()));
    await_agent(sandbox, "api");
    host
}

#[track_caller]
fn assert_refused(host: &str, env: &[(&str, &str)], says: &str) {
    let (sandbox, _daemon) = start();
    let _host = agent_under(&sandbox, host, env);
    assert_fails(&sandbox.ctl(&["jump"]), 1, &[says]);
    assert!(!sandbox.path("ran").exists());
}

#[test]
#[ignore = "needs script"]
fn only_an_id_and_a_unix_socket_are_handed_on() {
    for id in ["", "--help", "-1", "1 or id:2", "plugin_1", "99999999999"] {
        let kitty = [("KITTY_WINDOW_ID", id), ("KITTY_LISTEN_ON", "unix:/gone")];
        assert_refused("kitty", &kitty, "not a pane's id");
        assert_refused("zellij", &[("ZELLIJ_PANE_ID", id)], "not a pane's id");
    }
    for address in ["tcp:localhost:0", "fd:3", "unix:relative", "--help"] {
        let kitty = [("KITTY_WINDOW_ID", "1"), ("KITTY_LISTEN_ON", address)];
        assert_refused("kitty", &kitty, "not a Unix socket");
    }
}

#[test]
#[ignore = "needs script"]
fn a_terminal_that_only_started_the_agents_own_is_left_alone() {
    let kitty = [("KITTY_WINDOW_ID", "1"), ("KITTY_LISTEN_ON", "unix:/gone")];
    assert_refused("xterm", &kitty, "not seen to run in kitty");
    let both = [("ZELLIJ_PANE_ID", "1"), ("TMUX", "/gone,1,0"), ("TMUX_PANE", "%1")];
    assert_refused("xterm", &both, "not seen to run in zellij");
}

#[test]
fn tmux_wins_over_an_inherited_kitty_window() {
    let (sandbox, _daemon) = start();
    sandbox.script("tmux", "true");
    sandbox.script("kitty", "touch ran");
    let env = [("TMUX", "/gone,1,0"), ("TMUX_PANE", "%1"), ("KITTY_WINDOW_ID", "1")];
    Agent::start_with_env(&sandbox, "s1", "api", &env);
    assert_has(&jump(&sandbox, "api"), &["attach -t %1"]);
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_bad_id_is_refused_and_so_is_a_pane_that_cannot_be_checked() {
    let (sandbox, _daemon) = start();
    Agent::start_with_env(&sandbox, "s1", "api", &[("KITTY_WINDOW_ID", "1 or id:2")]);
    assert_fails(&sandbox.ctl(&["jump", "api"]), 1, &["not a pane's id"]);
    let agent = Agent::start_with_env(&sandbox, "s2", "web", &[("ZELLIJ_PANE_ID", "1")]);
    assert_fails(&sandbox.ctl(&["jump", "web"]), 1, &["not seen to run in zellij", "/code/web"]);
    agent.end();
    assert_fails(&sandbox.ctl(&["jump", "web"]), 1, &["web has ended"]);
}

#[test]
fn the_hook_prefers_zellij_to_kitty_and_leaves_out_long_values() {
    let (sandbox, _daemon) = start();
    let reported = |id, env: &[(&str, &str)]| {
        json!(Agent::start_with_env(&sandbox, id, "api", env).status().terminal)
    };
    let env = [("KITTY_WINDOW_ID", "1"), ("ZELLIJ_PANE_ID", "2"), ("ZELLIJ_SOCKET_DIR", "/z")];
    assert_eq!(reported("s1", &env), json!({"program": "zellij", "pane": "2", "socket": "/z"}));
    let long = "1".repeat(3000);
    let env = [("KITTY_WINDOW_ID", "1"), ("KITTY_LISTEN_ON", &long)];
    assert_eq!(reported("s2", &env), json!({"program": "kitty", "pane": "1"}));
    assert_eq!(reported("s3", &[("KITTY_WINDOW_ID", &long)]), Value::Null);
}

#[test]
fn a_later_releases_program_is_kept_and_named() {
    let (sandbox, _daemon) = start();
    let terminal = json!({"program": "future", "tab": "a"});
    let greeting = json!({"echo": PROTOCOL, "request": "hook", "terminal": terminal});
    let payload =
        json!({"hook_event_name": "UserPromptSubmit", "session_id": "api", "prompt": "Go"});
    let mut socket = UnixStream::connect(sandbox.echo_home().socket()).unwrap();
    writeln!(socket, "{greeting}\n{payload}").unwrap();
    assert_eq!(await_agent(&sandbox, "api")["terminal"]["program"], "future");
    assert_fails(&sandbox.ctl(&["jump", "api"]), 1, &["`future`", "update echo-ctl"]);
}
