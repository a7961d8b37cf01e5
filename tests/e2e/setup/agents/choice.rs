//! `--agent`, and how long it is remembered.

use super::*;

#[test]
fn an_agent_that_was_left_out_stays_out_until_it_is_named() {
    let sandbox = with(&["codex", "copilot", "gemini"]);
    sandbox.ctl(&["start", "--agent", "gemini,copilot"]).succeeded();
    sandbox.script("opencode", "true");
    let said = sandbox.ctl(&["start"]).succeeded().stdout;
    assert_mentions(&said, &["codex is left out", "`echo-ctl start --agent codex` adds it"]);
    assert_eq!(set_up(&sandbox), ["copilot", "gemini"]);
    assert_mentions(&sandbox.ctl(&["doctor"]).succeeded().stdout, &["claude-code: left out"]);

    sandbox.ctl(&["install-hooks", "--agent", "opencode"]).succeeded();
    fs::remove_file(sandbox.path(COPILOT)).unwrap();
    sandbox.ctl(&["install-hooks"]).succeeded();
    assert_eq!(set_up(&sandbox), ["copilot", "gemini", "opencode"]);

    sandbox.ctl(&["install-hooks", "--agent", "all"]).succeeded();
    assert_eq!(set_up(&sandbox).len(), 5);
    assert_eq!(checks(&sandbox, "agents"), "");
}

#[test]
fn removing_one_agent_leaves_the_rest_and_is_remembered() {
    let sandbox = with(&["codex", "gemini"]);
    sandbox.ctl(&["start", "--answers"]).succeeded();
    let daemon = daemon_pid(&sandbox);
    sandbox.ctl(&["uninstall", "--agent", "codex"]).succeeded();
    assert!(!sandbox.path(".echo-copilot/answers-codex").exists());
    sandbox.ctl(&["doctor"]).succeeded();

    sandbox.script("copilot", "true");
    sandbox.ctl(&["start"]).succeeded();
    assert_eq!(set_up(&sandbox), ["claude-code", "copilot", "gemini"]);
    assert!(!sandbox.path(".codex").exists());
    assert_eq!(daemon_pid(&sandbox), daemon);
    sandbox.ctl(&["uninstall", "--purge"]).succeeded();
    assert!(!sandbox.echo_home().dir().exists());
}

#[test]
fn with_every_agent_left_out_the_daemon_still_starts() {
    let sandbox = with(&[]);
    sandbox.ctl(&["uninstall", "--agent", "claude-code"]).succeeded();
    sandbox.ctl(&["start"]).succeeded();
    assert_eq!(set_up(&sandbox), [""; 0]);
    assert!(daemon_pid(&sandbox).is_some());
}

#[test]
fn a_wrong_name_or_an_absent_agent_gets_no_file() {
    let sandbox = with(&["copilot"]);
    let before = tree(&sandbox);
    for command in ["start", "install-hooks", "uninstall"] {
        let done = sandbox.ctl(&[command, "--agent", "copilot,gemeni"]);
        crate::support::assert_fails(&done, 2, &["gemeni", "claude-code, codex, copilot, gemini"]);
    }
    for flags in [["start", "--no-hooks"], ["uninstall", "--purge"]] {
        let done = sandbox.ctl(&[&flags[..], &["--agent", "copilot"]].concat());
        crate::support::assert_fails(&done, 2, &["cannot be used with"]);
    }
    assert_eq!(tree(&sandbox), before);
    let done = sandbox.ctl(&["install-hooks", "--agent", "gemini,copilot"]);
    assert_fails(&done, &["cannot find gemini", "install it first"]);
    assert_eq!(set_up(&sandbox), ["copilot"]);
    assert!(!sandbox.path(".gemini").exists());
}

#[test]
fn printing_one_agents_hooks_chooses_nothing() {
    let sandbox = with(&["copilot", "gemini"]);
    let printed = sandbox.ctl(&["install-hooks", "--print", "--agent", "gemini"]).succeeded();
    assert_mentions(&printed.stderr, &[GEMINI, MANIFEST]);
    sandbox.ctl(&["install-hooks"]).succeeded();
    assert_eq!(printed.stdout, read(&sandbox, GEMINI) + &read(&sandbox, MANIFEST));
    assert_eq!(set_up(&sandbox), ["claude-code", "copilot", "gemini"]);
}

#[test]
fn a_damaged_choice_is_not_taken_for_all() {
    let sandbox = with(&["codex"]);
    sandbox.ctl(&["uninstall", "--agent", "codex"]).succeeded();
    sandbox.write(".echo-copilot/chosen-agents.json", "[\"claude-");
    assert_fails(&sandbox.ctl(&["install-hooks"]), &["is damaged", "--agent all"]);
    assert_advice(&sandbox, "agents", &["is damaged"]);
    assert_eq!(set_up(&sandbox), [""; 0]);
    sandbox.ctl(&["install-hooks", "--agent", "all"]).succeeded();
    assert_eq!(set_up(&sandbox), ["claude-code", "codex"]);
}
