//! Starting and stopping: one daemon for each folder, whatever happened to the last.

use std::fs;

use nix::sys::signal::Signal;

use super::ran;
use crate::support::{Sandbox, until};

#[test]
fn of_two_started_at_once_exactly_one_runs() {
    let sandbox = Sandbox::new();
    let mut daemons = [sandbox.spawn("echod", &[]), sandbox.spawn("echod", &[])];
    until("one to give up", || daemons.iter_mut().any(|daemon| !daemon.is_running()));
    if !daemons[0].is_running() {
        daemons.reverse();
    }
    let [winner, loser] = daemons;
    let winner = sandbox.await_daemon(winner);
    let loser = loser.wait();
    assert_eq!(loser.code, Some(1));
    assert!(loser.stderr.contains(&format!("already running (pid {})", winner.pid())), "{loser:?}");
}

#[test]
fn a_stale_socket_does_not_stop_the_next_start() {
    let sandbox = Sandbox::new();
    drop(sandbox.daemon());
    assert!(sandbox.echo_home().socket().exists());
    let _daemon = sandbox.daemon();
    sandbox.hook(&ran("s", "make"));
    assert_eq!(sandbox.commands(), ["make"]);
}

#[test]
fn sigterm_and_sigint_stop_it_cleanly() {
    let sandbox = Sandbox::new();
    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        let daemon = sandbox.daemon();
        daemon.signal(signal);
        daemon.wait().succeeded();
        assert!(!sandbox.echo_home().socket().exists());
    }
}

#[test]
fn a_detached_daemon_serves_once_the_command_returns_and_keeps_its_log_small() {
    let sandbox = Sandbox::new();
    sandbox.write(".echo-copilot/echod.log", vec![b'.'; 2 << 20]);
    sandbox.spawn("echod", &["--daemon"]).finish(b"").succeeded();
    assert!(sandbox.client().status().unwrap().daemon.running);
    let log = fs::read_to_string(sandbox.echo_home().log()).unwrap();
    assert!(log.contains("listening") && log.len() < 1000, "{log}");

    let second = sandbox.spawn("echod", &["--daemon"]).finish(b"");
    assert!(second.code == Some(1) && second.stderr.contains("already running"), "{second:?}");
}

#[test]
fn the_log_stays_small_when_a_service_manager_opened_it() {
    let sandbox = Sandbox::new();
    sandbox.write(".echo-copilot/echod.log", vec![b'.'; 2 << 20]);
    let _daemon = sandbox.daemon_after("exec 2>> .echo-copilot/echod.log");
    let log = fs::read_to_string(sandbox.echo_home().log()).unwrap();
    assert!(log.len() < 1000 && log.contains("listening"), "{} bytes", log.len());
}

#[test]
fn a_home_too_long_for_a_socket_address_works() {
    let sandbox = Sandbox::named(&"long".repeat(50));
    let _daemon = sandbox.daemon();
    sandbox.hook(&ran("s", "make"));
    assert_eq!(sandbox.commands(), ["make"]);
}
