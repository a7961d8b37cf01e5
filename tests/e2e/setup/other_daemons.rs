//! Daemons that this release cannot be made to be: of another version, or deaf to SIGTERM.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::thread::{self, JoinHandle};

use super::doctor::assert_advice;
use super::*;
use crate::support::{Running, until};

/// Plays a daemon that gives `status` to everyone: a shell named `echod` that runs `prelude`
/// and then waits, for whose lifetime we hold the lock and answer on the socket.
fn impostor(sandbox: &Sandbox, prelude: &str, status: Value) -> JoinHandle<Finished> {
    let home = sandbox.echo_home();
    symlink("/bin/sh", sandbox.path("echod")).unwrap();
    let mut shell = sandbox.command(sandbox.path("echod"));
    let script = format!("{prelude}\necho ready\nread -r _");
    let process = Running::spawn(shell.arg0("sh").args(["-c", &script]));
    until("the impostor", || !process.stdout().is_empty());
    fs::create_dir_all(home.dir()).unwrap();
    let mut lock = File::create(home.lock()).unwrap();
    lock.lock().unwrap();
    writeln!(lock, "{}", process.pid()).unwrap();

    let listener = UnixListener::bind(home.socket()).unwrap();
    let hello = json!({"reply": "hello", "protocol": 1, "version": "", "pid": 0, "journal": ""});
    let status = json!({"reply": "status", "daemon": status, "sessions": []});
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = BufReader::new(&stream).read_line(&mut String::new());
            let _ = writeln!(stream, "{hello}\n{status}");
        }
    });
    thread::spawn(move || {
        let finished = process.wait();
        fs::remove_file(home.socket()).unwrap();
        lock.unlock().unwrap();
        finished
    })
}

#[test]
fn start_replaces_a_daemon_of_another_version() {
    let sandbox = Sandbox::new();
    let old =
        impostor(&sandbox, "trap 'exit 0' TERM", json!({"running": true, "version": "0.0.1"}));
    assert_mentions(&sandbox.ctl(&["start"]).succeeded().stdout, &["Replacing echod 0.0.1"]);
    old.join().unwrap().succeeded();
    let version = sandbox.client().status().unwrap().daemon.version;
    assert_eq!(version.as_deref(), Some(env!("CARGO_PKG_VERSION")));
}

#[test]
fn start_replaces_another_build_of_this_version_and_keeps_its_own() {
    for build in [Value::Null, json!("0123456789abcdef")] {
        let sandbox = Sandbox::new();
        let status = json!({"running": true, "version": env!("CARGO_PKG_VERSION"), "build": build});
        let old = impostor(&sandbox, "trap 'exit 0' TERM", status);
        assert_advice(&sandbox, "daemon", &["not the one that is installed"]);
        assert_mentions(&sandbox.ctl(&["start"]).succeeded().stdout, &["Replacing echod"]);
        old.join().unwrap().succeeded();
        assert_mentions(&sandbox.ctl(&["start"]).succeeded().stdout, &["is already running"]);
    }
}

#[test]
fn stop_kills_a_daemon_that_will_not_go() {
    let sandbox = Sandbox::new();
    let stuck = impostor(&sandbox, "trap '' TERM", json!({"running": true}));
    assert_mentions(&sandbox.ctl(&["stop"]).succeeded().stderr, &["killing it"]);
    assert_eq!(stuck.join().unwrap().code, None);
}

#[test]
fn doctor_reports_the_version_and_the_warnings() {
    let sandbox = Sandbox::new();
    let status = json!({"running": true, "version": "0.0.1", "warnings": ["the disk is full"]});
    let old = impostor(&sandbox, "", status);
    assert_advice(&sandbox, "daemon", &["echod 0.0.1", "echo-ctl restart", "the disk is full"]);
    sandbox.ctl(&["stop"]).succeeded();
    old.join().unwrap();
}
