//! Completing a session's label.

use super::agent::Agent;
use super::tmux::Tmux;
use super::{HOSTILE, assert_fails};
use crate::support::{Sandbox, until};

fn name_sessions(sandbox: &Sandbox, names: &[&str]) {
    for (number, name) in names.iter().enumerate() {
        Agent::start(sandbox, &format!("s{number}"), "shop").rename(name);
    }
}

#[test]
fn labels_are_offered_only_where_a_session_is_named() {
    let sandbox = Sandbox::new();
    let offer = |line| sandbox.ctl(&["complete-label", "--", line]);
    assert_fails(&offer("echo-ctl jump "), 1, &[]);
    let _daemon = sandbox.daemon();
    name_sessions(&sandbox, &["api", "the web", HOSTILE]);
    for (line, labels) in [
        ("echo-ctl jump ", &["api", "the web"][..]),
        ("echo-ctl approve --always a", &["api"]),
        ("echo-ctl wait --for idle 'the w", &["the web"]),
        (r"echo-ctl send the\ ", &["the web"]),
        ("echo-ctl tail -n 5 --session=t", &["the web"]),
        ("echo-ctl tail -n 5 a", &["api"]),
    ] {
        let printed = offer(line).succeeded().stdout;
        let mut offered = Vec::from_iter(printed.lines());
        offered.sort_unstable();
        assert_eq!(offered, labels, "{line}");
    }
    for line in [
        "echo-ctl ",
        "echo-ctl jump --",
        "echo-ctl jump x",
        "echo-ctl send api ",
        "echo-ctl deny -m ",
        "echo-ctl status ",
    ] {
        let done = offer(line);
        assert_eq!((done.code, &*done.stdout, &*done.stderr), (Some(1), "", ""), "{line}");
    }
}

/// In a real shell, a tab turns what is typed into the one label that it begins.
fn completes_in(shell: &str, set_up: &str) {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let code = "x$(touch ran)`touch ran`'; touch ran";
    name_sessions(&sandbox, &["shop@main", "build:web@fix/nav", "the api", code]);
    // It stands in for the command that is completed, and passes the script's own calls on.
    let real = env!("CARGO_BIN_EXE_echo-ctl");
    let record = format!(
        r#"case $1 in complet*) exec {real} "$@";; esac; printf '[%s]' "$@" >> typed; echo >> typed"#
    );
    sandbox.script("echo-ctl", &record);
    let tmux = Tmux::new(&sandbox, "shell");
    let pane = tmux.open(120, 40, shell);
    tmux.keys(&pane, &[&format!("{set_up}; echo re''ady"), "Enter"]);
    tmux.await_text(&pane, "ready");

    let typed = || std::fs::read_to_string(sandbox.path("typed")).unwrap_or_default();
    for (number, (start, whole)) in [
        ("jump sh", "[jump][shop@main]"),
        ("jump shop@m", "[jump][shop@main]"),
        ("show build:w", "[show][build:web@fix/nav]"),
        ("last th", "[last][the api]"),
        ("last 'the a", "[last][the api]"),
        ("tail --session sh", "[tail][--session][shop@main]"),
        ("tail --session=sh", "[tail][--session=shop@main]"),
        ("mute x", &format!("[mute][{code}]")),
        ("recap --js", "[recap][--json]"),
        ("rest", "[restart]"),
    ]
    .into_iter()
    .enumerate()
    {
        tmux.keys(&pane, &[&format!("echo-ctl {start}"), "Tab", "Enter"]);
        until("the command to run", || typed().matches('\n').count() > number);
        assert_eq!(typed().lines().last(), Some(whole));
    }
    assert!(!sandbox.path("ran").exists());
}

#[test]
#[ignore = "needs tmux"]
fn bash_completes_labels() {
    completes_in("bash --norc", r#"eval "$(echo-ctl completions bash)""#);
}

#[test]
#[ignore = "needs tmux and zsh"]
fn zsh_completes_labels() {
    completes_in("zsh -f", "autoload compinit; compinit -u; source <(echo-ctl completions zsh)");
}

#[test]
#[ignore = "needs tmux and fish"]
fn fish_completes_labels() {
    completes_in("fish --no-config", "echo-ctl completions fish | source");
}
