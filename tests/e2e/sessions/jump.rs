use super::agent::Agent;
use super::tmux::Tmux;
use super::{assert_fails, assert_has};
use crate::support::{Sandbox, until};

/// A blocked agent in a pane that is not its window's active one, in a window that is not current.
fn hidden_agent(sandbox: &Sandbox, tmux: &Tmux<'_>, project: &str) -> String {
    hidden(sandbox, tmux, project, |agent| agent.block("make"))
}

fn hidden(sandbox: &Sandbox, tmux: &Tmux<'_>, project: &str, act: fn(&Agent<'_>)) -> String {
    let first = tmux.open(80, 24, "true");
    let session = format!("{}:", tmux.show(&first, "#{session_id}"));
    let window = tmux.run(&["new-window", "-dP", "-F", "#{pane_id}", "-t", &session, "cat"]);
    let pane = tmux.run(&["split-window", "-dP", "-F", "#{pane_id}", "-t", &window, "cat"]);
    let env = [("TMUX", &*format!("{},1,0", tmux.socket)), ("TMUX_PANE", &pane)];
    act(&Agent::start_with_env(sandbox, project, project, &env));
    pane
}

fn await_client_on(tmux: &Tmux<'_>, pane: &str) {
    until("a client on the pane", || tmux.run(&["list-clients", "-F", "#{pane_id}"]) == pane);
}

#[test]
#[ignore = "needs tmux"]
fn it_selects_attaches_or_switches_as_fits() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let tmux = Tmux::new(&sandbox, "agents");
    let terminal = Tmux::new(&sandbox, "terminal");
    let [api, web] = ["api", "web"].map(|project| hidden_agent(&sandbox, &tmux, project));

    assert_has(&sandbox.ctl(&["jump"]).succeeded().stdout, &[&format!("attach -t {api}")]);
    let is_in_front = |pane| tmux.show(pane, "#{window_active}#{pane_active}") == "11";
    assert!(is_in_front(&api) && !is_in_front(&web));

    terminal.open(80, 24, "unset TMUX TMUX_PANE; echo-ctl jump web");
    await_client_on(&tmux, &web);

    sandbox.ctl(&["jump"]).succeeded();
    await_client_on(&tmux, &api);

    tmux.run(&[
        "new-window",
        "-t",
        &format!("{}:", tmux.show(&api, "#{session_id}")),
        "echo-ctl",
        "jump",
        "web",
    ]);
    await_client_on(&tmux, &web);

    tmux.run(&["kill-pane", "-t", &api]);
    assert_fails(&sandbox.ctl(&["jump", "api"]), 1, &["cannot go to pane", &api]);
}

#[test]
#[ignore = "needs tmux"]
fn a_key_binding_goes_round_those_that_need_you_and_prints_nothing() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let tmux = Tmux::new(&sandbox, "agents");
    let terminal = Tmux::new(&sandbox, "terminal");
    let home = hidden(&sandbox, &tmux, "working", |_| {});
    tmux.run(&[
        "bind-key",
        "-n",
        "F5",
        "run-shell",
        "echo-ctl jump; s=$?; echo $s >> ~/exits; exit $s",
    ]);
    let screen = terminal.open(80, 24, "unset TMUX TMUX_PANE; echo-ctl jump working");
    await_client_on(&tmux, &home);
    let exits = || std::fs::read_to_string(sandbox.path("exits")).unwrap_or_default();
    let press = || {
        let before = exits();
        terminal.keys(&screen, &["F5"]);
        until("the binding to run", || exits() != before);
        tmux.run(&["list-clients", "-F", "#{pane_id}"])
    };
    assert_eq!(press(), home);

    Agent::start(&sandbox, "unreachable", "unreachable").block("make");
    let done = hidden(&sandbox, &tmux, "docs", |agent| agent.finish("Done."));
    let [api, web] = ["api", "web"].map(|project| hidden_agent(&sandbox, &tmux, project));
    assert_eq!([(); 6].map(|()| press()), [&api, &web, &done, &api, &web, &api].map(String::clone));
    assert_eq!(exits(), "0\n".repeat(7));
    assert!(!tmux.run(&["list-panes", "-a", "-F", "#{pane_in_mode}"]).contains('1'));
    assert_has(&sandbox.ctl(&["status", "--short"]).stdout, &["1 working, 1 idle"]);
}

#[test]
fn it_says_why_there_is_nowhere_to_go() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let agent = Agent::start(&sandbox, "s1", "api");
    assert_fails(&sandbox.ctl(&["jump"]), 1, &["no session is blocked, failed or done"]);
    assert_fails(&sandbox.ctl(&["jump", "api"]), 1, &["not known to be in tmux", "/code/api"]);
    agent.end();
    assert_fails(&sandbox.ctl(&["jump", "api"]), 1, &["api has ended"]);
}

#[test]
fn only_a_pane_id_is_handed_to_tmux() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    sandbox.script("tmux", "touch ran");
    let server = format!("{},1,0", sandbox.path("tmux").display());
    Agent::start_with_env(&sandbox, "s1", "api", &[("TMUX", &server), ("TMUX_PANE", "%1;")]);
    assert_fails(&sandbox.ctl(&["jump", "api"]), 1, &["not a pane's id"]);
    assert!(!sandbox.path("ran").exists());
}
