//! What every command does with bad arguments, or with no daemon.

use super::{assert_fails, assert_has};
use crate::support::Sandbox;

const COMMANDS: [&[&str]; 14] = [
    &["status"],
    &["tail"],
    &["top"],
    &["wait", "--for", "idle"],
    &["jump"],
    &["recap"],
    &["last"],
    &["send", "api", "hello"],
    &["mute"],
    &["unmute"],
    &["stats"],
    &["approve"],
    &["deny"],
    &["answer", "1"],
];

#[test]
fn with_no_daemon_each_exits_3_and_says_how_to_start_it() {
    let sandbox = Sandbox::new();
    for command in COMMANDS {
        assert_fails(&sandbox.ctl(command), 3, &["not running", "echo-ctl start"]);
    }
}

#[test]
fn each_help_has_examples() {
    let sandbox = Sandbox::new();
    for name in COMMANDS.map(|command| command[0]) {
        let help = sandbox.ctl(&[name, "--help"]).succeeded().stdout;
        assert_has(&help, &[&format!("Examples:\n  echo-ctl {name}")]);
    }
}

#[test]
fn a_bad_value_exits_2_and_says_what_is_accepted() {
    let sandbox = Sandbox::new();
    let cases: [(&[&str], &str); 11] = [
        (&["tail", "--since", "soon"], "14:30"),
        (&["tail", "--since", "-5m"], "14:30"),
        (&["tail", "-n", "-1"], "whole number"),
        (&["tail", "--type", "gap,stuck"], "agent_blocked"),
        (&["tail", "--format", "{sumary}"], "summary"),
        (&["tail", "--json", "--format", "{seq}"], "cannot be used with"),
        (&["status", "--color", "red"], "always"),
        (&["wait", "--for", "done"], "blocked, idle, ended"),
        (&["wait", "--for", "idle", "--timeout", "-1s"], "30s"),
        (&["approve", ""], "label, id or project"),
        (&["answer"], "CHOICE"),
    ];
    for (args, accepted) in cases {
        assert_fails(&sandbox.ctl(args), 2, &[accepted]);
    }
}
