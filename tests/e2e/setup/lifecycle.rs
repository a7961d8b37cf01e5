//! `start`, `stop` and `restart`.

use nix::sys::signal::Signal;

use super::*;
use crate::support::Running;

#[test]
fn start_stop_and_restart_are_safe_to_repeat() {
    let sandbox = Sandbox::new();
    assert_mentions(&sandbox.ctl(&["stop"]).succeeded().stdout, &["not running"]);
    assert!(!sandbox.echo_home().dir().exists());

    sandbox.ctl(&["start", "--no-hooks"]).succeeded();
    assert!(!sandbox.path(SETTINGS).exists());
    let first = daemon_pid(&sandbox).unwrap();
    assert_mentions(&sandbox.ctl(&["start"]).succeeded().stdout, &["already running"]);
    assert_eq!(daemon_pid(&sandbox), Some(first));
    sandbox.ctl(&["restart"]).succeeded();
    assert_ne!(daemon_pid(&sandbox).unwrap(), first);

    sandbox.ctl(&["stop"]).succeeded();
    assert_eq!(daemon_pid(&sandbox), None);
    sandbox.ctl(&["restart"]).succeeded();
    assert!(daemon_pid(&sandbox).is_some());
}

#[test]
fn starts_at_the_same_time_all_succeed_and_one_does_the_work() {
    let sandbox = Sandbox::new();
    let starts: Vec<_> = (0..4).map(|_| sandbox.spawn("echo-ctl", &["start"])).collect();
    let said: String = starts.into_iter().map(|start| start.wait().succeeded().stdout).collect();
    assert_eq!((said.matches("Started").count(), said.matches("Installed").count()), (1, 1));
    assert_eq!(settings(&sandbox)["hooks"]["Stop"], json!([group(LINE)]));
}

#[test]
fn start_in_the_foreground_becomes_the_daemon() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.await_daemon(sandbox.spawn("echo-ctl", &["start", "--foreground"]));
    sandbox.ctl(&["install-hooks"]).succeeded();
    assert_fails(&sandbox.ctl(&["start", "--foreground"]), &["already running"]);
    sandbox.ctl(&["stop"]).succeeded();
    daemon.wait().succeeded();
}

#[test]
fn start_finishes_its_work_when_nobody_reads() {
    let sandbox = Sandbox::new();
    let (_, closed) = std::io::pipe().unwrap();
    assert!(sandbox.command("echo-ctl").arg("start").stdout(closed).status().unwrap().success());
    assert!(daemon_pid(&sandbox).is_some());
}

#[test]
fn a_bad_config_is_named_and_costs_no_running_daemon() {
    let sandbox = Sandbox::new();
    let mut daemon = sandbox.daemon();
    sandbox.write(".echo-copilot/config.toml", "[alerts]\nafter = true\n");
    assert_fails(&sandbox.ctl(&["restart"]), &["config.toml", "after"]);
    assert!(daemon.is_running());
    sandbox.ctl(&["stop"]).succeeded();
    assert_fails(&sandbox.ctl(&["start"]), &["config.toml", "after"]);
}

#[test]
fn stop_ends_a_suspended_daemon_cleanly() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    daemon.signal(Signal::SIGSTOP);
    sandbox.ctl(&["stop"]).succeeded();
    daemon.wait().succeeded();
}

#[test]
fn stop_never_signals_a_stranger_that_has_the_pid() {
    let sandbox = Sandbox::new();
    let mut stranger = Running::spawn(&mut sandbox.command("cat"));
    let lock = sandbox.write(".echo-copilot/echod.lock", stranger.pid().to_string());
    sandbox.ctl(&["stop"]).succeeded();

    let held_elsewhere = File::options().append(true).open(lock).unwrap();
    held_elsewhere.lock().unwrap();
    assert_fails(&sandbox.ctl(&["stop"]), &["another machine or container"]);
    assert!(stranger.is_running());
}
