//! The hook line, and what installing again does to entries that are already there.

use super::*;
use crate::support::Running;

/// Runs the installed line as the agent would.
fn run_line(sandbox: &Sandbox) {
    let line = settings(sandbox)["hooks"]["Stop"][0]["hooks"][0]["command"].clone();
    let mut shell = sandbox.command("/bin/sh");
    shell.args(["-c", line.as_str().unwrap()]).env_remove("ECHO_HOME");
    let payload = br#"{"hook_event_name": "SessionStart", "session_id": "s"}"#;
    let done = Running::spawn(&mut shell).finish(payload).succeeded();
    assert_eq!((done.stdout.as_str(), done.stderr.as_str()), ("", ""));
}

#[test]
fn the_line_delivers_whatever_the_folders_are_called() {
    for folder in [None, Some("state $(false) `x` 'é\" \\ ! *"), Some("../out side")] {
        let mut sandbox = Sandbox::named("it's my \"home\"");
        if let Some(folder) = folder {
            fs::create_dir(sandbox.path(folder)).unwrap();
            sandbox.set_env("ECHO_HOME", sandbox.path(folder).canonicalize().unwrap());
        }
        sandbox.ctl(&["start"]).succeeded();
        assert_mentions(&sandbox.ctl(&["start"]).succeeded().stdout, &["up to date"]);
        assert!(!read(&sandbox, SETTINGS).contains("my "), "the home folder is spelled ~");
        run_line(&sandbox);
        assert_eq!(sandbox.events_of("session_start").len(), 1);
    }
}

#[test]
fn the_line_is_silent_where_echo_is_absent() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["install-hooks"]).succeeded();
    fs::remove_dir_all(sandbox.echo_home().dir()).unwrap();
    run_line(&sandbox);
    assert!(!sandbox.echo_home().dir().exists());
}

#[test]
fn damaged_entries_are_repaired() {
    let sandbox = Sandbox::new();
    let dead = "test ! -x /gone/hooks/echo-hook || ECHO_HOME=/gone exec /gone/hooks/echo-hook";
    let [ours, theirs] = [LINE, "make"].map(|command| group(command)["hooks"][0].clone());
    let damaged = json!({"hooks": {
        "Stop": [group(LINE), group("make"), group(LINE), group(LINE)],
        "SessionStart": [group(dead), group("/home/old/.echo-copilot/hooks/echo-hook")],
        "PreToolUse": [{"matcher": "Bash", "hooks": [ours, theirs]}],
        "PostToolUse": [{"matcher": "Edit", "hooks": [ours]}],
        "Notification": [{"hooks": [{"type": "command", "command": LINE, "async": true}]}],
        "WorktreeCreate": [group(LINE)],
    }});
    sandbox.write(SETTINGS, damaged.to_string());
    sandbox.ctl(&["install-hooks"]).succeeded();

    let hooks = &settings(&sandbox)["hooks"];
    let their_group = json!({"matcher": "Bash", "hooks": [theirs]});
    assert_eq!(hooks["Stop"], json!([group(LINE), group("make")]));
    assert_eq!(hooks["PreToolUse"], json!([their_group, group(LINE)]));
    for event in ["SessionStart", "PostToolUse", "Notification"] {
        assert_eq!(hooks[event], json!([group(LINE)]), "{event}");
    }
    assert_eq!(hooks.get("WorktreeCreate"), None);
    sandbox.ctl(&["uninstall"]).succeeded();
    let left = json!({"Stop": [group("make")], "PreToolUse": [their_group]});
    assert_eq!(settings(&sandbox)["hooks"], left);
}

#[test]
fn entries_hidden_by_a_repeated_key_count_for_nothing() {
    let sandbox = Sandbox::new();
    let [ours, theirs] = [LINE, "make"].map(|line| json!({"Stop": [group(line)]}));
    sandbox.write(SETTINGS, format!(r#"{{"hooks":{ours},"hooks":{theirs}}}"#));
    sandbox.ctl(&["install-hooks"]).succeeded();
    assert_eq!(settings(&sandbox)["hooks"]["Stop"], json!([group("make"), group(LINE)]));
    sandbox.ctl(&["uninstall"]).succeeded();
    assert_eq!(read(&sandbox, SETTINGS), format!(r#"{{"hooks":{theirs}}}"#));
}

#[test]
fn hooks_that_only_mention_echo_are_the_users() {
    let sandbox = Sandbox::new();
    let theirs = [
        "echo echo-hook",
        "~/bin/echo-hook",
        "~/.claude/hooks/echo-hook.sh",
        "pgrep -f ~/.echo-copilot/hooks/echo-hook",
        "tee log | ~/.echo-copilot/hooks/echo-hook",
        "make;~/.echo-copilot/hooks/echo-hook",
        "test ! -x ~/.echo-copilot/hooks/echo-hook || exec ~/bin/other",
        &format!("{LINE} && make"),
        "unclosed 'echo-hook",
    ];
    let original = json!({"hooks": {"Stop": theirs.map(group)}}).to_string();
    sandbox.write(SETTINGS, &original);
    sandbox.ctl(&["install-hooks"]).succeeded();
    sandbox.ctl(&["uninstall"]).succeeded();
    assert_eq!(read(&sandbox, SETTINGS), original);
}

#[test]
fn answers_stay_on_until_they_are_switched_off() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["install-hooks"]).succeeded();
    let plain = read(&sandbox, SETTINGS);
    sandbox.ctl(&["install-hooks", "--answers"]).succeeded();
    sandbox.ctl(&["start"]).succeeded();
    let waiting =
        json!({"type": "command", "command": format!("{LINE} --answers"), "timeout": 43_260});
    assert_eq!(settings(&sandbox)["hooks"]["PermissionRequest"], json!([{"hooks": [waiting]}]));
    assert_eq!(read(&sandbox, SETTINGS).matches("--answers").count(), 1);
    sandbox.ctl(&["start", "--no-answers"]).succeeded();
    assert_eq!(read(&sandbox, SETTINGS), plain);
}

#[test]
fn an_outdated_copy_of_the_hook_is_refreshed() {
    let sandbox = Sandbox::new();
    for args in [&["install-hooks"][..], &["start", "--no-hooks"], &["restart"]] {
        let copy = sandbox.write(".echo-copilot/hooks/echo-hook", "an earlier release");
        sandbox.ctl(args).succeeded();
        assert!(fs::read(copy).unwrap() == fs::read(env!("CARGO_BIN_EXE_echo-hook")).unwrap());
    }
}
