//! Each check, with the thing that it checks broken. The service's are in `service`, and
//! tests/install/limits fills a real disk and uses up real watches.

use nix::sys::signal::Signal;

use super::*;

fn started() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["start"]).succeeded();
    sandbox
}

/// The check `name` must fail, and say all of `phrases` in its message and fix.
#[track_caller]
pub(super) fn assert_advice(sandbox: &Sandbox, name: &str, phrases: &[&str]) {
    let done = sandbox.ctl(&["doctor", "--json"]);
    let report = &done.json_lines()[0];
    assert_eq!((done.code, &report["ok"]), (Some(1), &json!(false)), "{report:#}");
    let checks = report["checks"].as_array().unwrap().iter();
    let failed = checks.filter(|check| check["name"] == name && check["status"] == "fail");
    let said: String =
        failed.map(|check| format!("{} {}", check["message"], check["fix"])).collect();
    assert_mentions(&said, phrases);
}

#[test]
fn a_healthy_installation_passes_and_keeps_no_trace_of_the_probe() {
    let sandbox = started();
    let said = sandbox.ctl(&["doctor"]).succeeded().stdout;
    assert_mentions(&said, &["Claude Code 2.1.358", "17 events", "went through the hook"]);
    assert_eq!(sandbox.events(), [] as [Value; 0]);
    assert_eq!(sandbox.client().status().unwrap().sessions, []);
}

#[test]
fn nothing_installed() {
    let sandbox = Sandbox::new();
    assert_advice(&sandbox, "hooks", &["not installed", "echo-ctl install-hooks"]);
    assert_advice(&sandbox, "daemon", &["not running", "echo-ctl start"]);
    assert_mentions(
        &sandbox.ctl(&["doctor"]).stdout,
        &["FAIL  daemon", "Fix: run `echo-ctl start`"],
    );
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 1, "doctor creates nothing");
}

#[test]
fn the_agent_has_changed() {
    let sandbox = started();
    agent_version_is(&sandbox, "2.1.101");
    assert_advice(&sandbox, "hooks", &["not for this client: Interrupt", "echo-ctl install-hooks"]);
    sandbox.ctl(&["install-hooks"]).succeeded();
    agent_version_is(&sandbox, "2.1.358");
    assert_advice(&sandbox, "hooks", &["missing: Interrupt", "echo-ctl install-hooks"]);
    agent_version_is(&sandbox, "0.2.9");
    assert_advice(&sandbox, "client", &["too old", "claude update"]);
    sandbox.script("claude", "exit 1");
    assert_mentions(&sandbox.ctl(&["doctor"]).succeeded().stdout, &["--client-version"]);
}

#[test]
fn invalid_settings() {
    let sandbox = started();
    sandbox.write(SETTINGS, "{\n  \"model\": opus\n}");
    assert_advice(&sandbox, "settings", &[SETTINGS, "line 2 column 12", "correct the file"]);
    sandbox.write(SETTINGS, "\u{feff}{}");
    agent_version_is(&sandbox, "2.0.30");
    assert_advice(&sandbox, "settings", &["byte order mark", "save it without"]);
}

#[test]
fn hooks_disabled_by_the_file_that_wins() {
    let sandbox = started();
    sandbox
        .write(SETTINGS, read(&sandbox, SETTINGS).replacen('{', r#"{"disableAllHooks": true,"#, 1));
    assert_advice(&sandbox, "hooks_enabled", &["remove `disableAllHooks` from", SETTINGS]);
    sandbox.write(".claude/settings.local.json", r#"{"disableAllHooks": false}"#);
    sandbox.ctl(&["doctor"]).succeeded();
}

#[test]
fn an_altered_line_is_reported_and_never_run() {
    let sandbox = started();
    sandbox.write(SETTINGS, read(&sandbox, SETTINGS).replace("~/.echo-copilot", "$(>ran)"));
    assert_advice(&sandbox, "hooks", &["altered", "echo-ctl install-hooks"]);
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_damaged_copy_of_the_hook() {
    let sandbox = started();
    let copy = sandbox.write(".echo-copilot/hooks/echo-hook", "#!/bin/sh\n");
    assert_advice(&sandbox, "round_trip", &["never reached", "echo-ctl restart"]);
    fs::write(&copy, "#!/bin/sh\necho broken >&2; exit 1").unwrap();
    assert_advice(&sandbox, "round_trip", &["broken"]);
    assert_advice(&sandbox, "hook_copy", &["outdated", "echo-ctl start"]);
    fs::remove_file(copy).unwrap();
    assert_advice(&sandbox, "hook_copy", &["missing", "echo-ctl start"]);
}

#[test]
fn a_frozen_daemon() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    daemon.signal(Signal::SIGSTOP);
    assert_advice(&sandbox, "daemon", &["no answer", "echo-ctl restart"]);
}

#[test]
fn a_backlog_to_which_doctor_adds_nothing() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["install-hooks"]).succeeded();
    sandbox.hook(&json!({"hook_event_name": "Stop", "session_id": "s"}));
    for _ in 0..2 {
        assert_advice(&sandbox, "spool", &["spool: 1", "echo-ctl start"]);
    }
}

#[test]
fn permissions_that_let_others_read() {
    let sandbox = started();
    sandbox.ctl(&["stop"]).succeeded();
    chmod(sandbox.path(".echo-copilot/journal.db"), 0o644);
    assert_advice(&sandbox, "permissions", &["chmod 600 ~/.echo-copilot/journal.db"]);
    chmod(sandbox.echo_home().dir(), 0o755);
    assert_advice(&sandbox, "permissions", &["mode 755", "chmod 700 ~/.echo-copilot"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_system_with_no_room() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("ECHO_HOME", "/proc/echo");
    assert_advice(&sandbox, "disk", &["only 0 MiB", "free some space"]);
}

#[test]
fn a_mistake_in_the_config() {
    let sandbox = started();
    sandbox.write(".echo-copilot/config.toml", "[alerts]\nafter = true\n");
    assert_advice(&sandbox, "config", &["config.toml", "after", "picks it up"]);
}

#[test]
fn an_alert_command_that_is_gone() {
    let sandbox = Sandbox::new();
    let notifier = sandbox.script("notifier", "true");
    sandbox.write(".echo-copilot/config.toml", "[alerts]\ncommand = [\"notifier\"]\n");
    sandbox.ctl(&["start"]).succeeded();
    assert_mentions(&sandbox.ctl(&["doctor"]).succeeded().stdout, &["command: notifier", "tmux: "]);
    fs::remove_file(notifier).unwrap();
    assert_advice(&sandbox, "alerts", &["cannot find a program", "echo-ctl alert-test"]);
}
