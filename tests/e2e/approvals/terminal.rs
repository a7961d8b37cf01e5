//! A person at a terminal is asked where a script's command would be taken at its word.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};

use nix::pty::openpty;
use serde_json::{Value, json};

use super::{Claude, bash, decision_of, questions};
use crate::support::{Finished, Running, Sandbox, assert_fails, assert_has};

impl Sandbox {
    /// Runs `echo-ctl` on a terminal where `typed` is typed, and adds what it asked to `stderr`.
    pub(super) fn at_terminal(&self, args: &[&str], typed: &str) -> Finished {
        let pty = openpty(None, None).unwrap();
        let name = nix::unistd::ttyname(&pty.slave).unwrap();
        let mut keyboard = File::from(pty.master);
        keyboard.write_all(typed.as_bytes()).unwrap();
        let mut command = self.command("sh");
        command.args(["-c", r#"exec echo-ctl "$@" <"$0""#]).arg(name).args(args);
        let done = Running::spawn(&mut command).wait();
        // Another test's child may hold a copy of the terminal, so there may be no end to read to.
        File::from(pty.slave).write_all(b"\0").unwrap();
        let mut screen = Vec::new();
        BufReader::new(keyboard).read_until(0, &mut screen).unwrap();
        Finished { stderr: String::from_utf8(screen).unwrap() + &done.stderr, ..done }
    }
}

fn answers_of(hook: Running) -> Vec<Value> {
    let decision = decision_of(hook);
    decision["updatedInput"]["answers"].as_object().unwrap().values().cloned().collect()
}

#[test]
fn a_bare_decision_asks_which_if_another_block_is_listed_first() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let [first, second] = ["first", "second"].map(|id| Claude::new(&sandbox, id));
    first.hook("PermissionRequest", bash("ls"));
    sandbox.await_events("agent_blocked", 1);
    let (hook, _) = second.ask(bash("git push --force"));
    for typed in ["\n", "y\n", "3\n", "\x04"] {
        let asked = sandbox.at_terminal(&["approve"], typed);
        assert_fails(
            &asked,
            1,
            &["1. ", "ls", "2. ", "git push --force", "Which one", "nothing was sent"],
        );
    }
    assert_fails(&sandbox.at_terminal(&["deny"], "1\n"), 1, &["no hook is waiting"]);
    assert_has(
        &sandbox.at_terminal(&["approve"], "2\n").succeeded().stdout,
        &["Approved", "git push --force"],
    );
    assert_eq!(decision_of(hook)["behavior"], "allow");

    let (hook, _) = second.ask(bash("make"));
    sandbox.ctl(&["approve"]).succeeded();
    assert_eq!(decision_of(hook)["behavior"], "allow");
}

#[test]
fn a_lone_block_needs_no_question_unless_its_summary_may_hide_code() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "s");
    let (hook, _) = claude.ask(bash("make"));
    sandbox.at_terminal(&["approve"], "").succeeded();
    assert_eq!(decision_of(hook), json!({"behavior": "allow"}));

    let _asking = claude.ask(bash("eval TOKEN='x; make deploy'"));
    assert_fails(&sandbox.at_terminal(&["approve"], "\n"), 1, &["make deploy", "nothing was sent"]);
}

#[test]
fn the_name_of_a_session_or_a_block_is_not_sent_as_an_answer() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "5e55-1011");
    let (hook, block) = claude.ask(questions(&[&["Yes", "No"], &["Yes", "No"]]));
    for name in ["shop", "Shop", "5e55", "5e55-1011", &block, "b9999-abcd"] {
        assert_fails(&sandbox.ctl(&["answer", name, "2"]), 1, &["would be sent as an answer"]);
    }
    sandbox.ctl(&["answer", "--session", "shop", "shop", "2"]).succeeded();
    assert_eq!(answers_of(hook), ["shop", "No"]);

    let (hook, _) = claude.ask(questions(&[&["blog", "shop"], &["Yes", "No"]]));
    sandbox.ctl(&["answer", "shop", "1"]).succeeded();
    assert_eq!(answers_of(hook), ["shop", "Yes"]);

    let (hook, _) = claude.ask(questions(&[&["Yes", "No"]]));
    assert_fails(&sandbox.at_terminal(&["answer", "shop"], ""), 1, &["--session shop"]);
    sandbox.ctl(&["answer", "shop"]).succeeded();
    assert_eq!(answers_of(hook), ["shop"]);
}

#[test]
fn a_number_that_is_also_another_label_is_refused() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "s");
    let retries = || claude.ask(questions(&[&["3", "1", "5"]])).0;
    let hook = retries();
    assert_fails(&sandbox.at_terminal(&["answer", "1"], ""), 1, &[r#"1. "3" or 2. "1""#]);
    assert_has(&sandbox.at_terminal(&["answer", "1."], "").succeeded().stdout, &["→ 3"]);
    assert_eq!(answers_of(hook), ["3"]);

    let hook = retries();
    sandbox.ctl(&["answer", "1"]).succeeded();
    assert_eq!(answers_of(hook), ["1"]);
}

#[test]
fn a_bare_answer_goes_to_the_only_question() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let [first, second] = ["first", "second"].map(|id| Claude::new(&sandbox, id));
    let _waiting = first.ask(bash("ls"));
    let (hook, _) = second.ask(questions(&[&["SQLite", "Redis"]]));
    sandbox.at_terminal(&["answer", "SQLite"], "").succeeded();
    assert_eq!(answers_of(hook), ["SQLite"]);
}
