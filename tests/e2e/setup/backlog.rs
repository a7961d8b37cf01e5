//! A daemon whose backlog is full. macOS then refuses connections, as it does when none runs.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;

use super::doctor::assert_advice;
use super::*;
use crate::support::{eventually, until};

/// What clients see of such a daemon: a socket that refuses them, and the lock that is returned.
fn refuse_connections(sandbox: &Sandbox) -> File {
    drop(sandbox.daemon());
    let lock = File::create(sandbox.echo_home().lock()).unwrap();
    lock.lock().unwrap();
    lock
}

#[test]
fn no_command_takes_it_for_a_daemon_that_is_not_running() {
    let sandbox = Sandbox::new();
    let lock = refuse_connections(&sandbox);
    let commands = ["status", "tail", "emit", "start"];
    for running in commands.map(|command| sandbox.spawn("echo-ctl", &[command])) {
        let done = running.finish(b"");
        assert_eq!(done.code, Some(4), "{done:?}");
        assert_mentions(&done.stderr, &["does not answer"]);
    }
    assert_advice(&sandbox, "daemon", &["is there but gives no answer"]);

    lock.unlock().unwrap();
    assert_eq!(sandbox.ctl(&["status"]).code, Some(3));
}

#[test]
fn a_waiting_hook_asks_again_until_there_is_room() {
    let sandbox = Sandbox::new();
    let _lock = refuse_connections(&sandbox);
    let mut hook = sandbox.spawn("echo-hook", &["--answers"]);
    let request = json!({"hook_event_name": "PermissionRequest", "session_id": "s"});
    hook.feed(request.to_string().as_bytes());
    hook.close_stdin();
    until("the spool", || echo_common::spool::Spool::of(&sandbox.echo_home()).count() == 1);
    assert_eq!(sandbox.ctl(&["status", "--short"]).code, Some(4));

    // Renamed into place, since a missing socket does mean that no daemon runs.
    let listener = UnixListener::bind(sandbox.path("socket")).unwrap();
    listener.set_nonblocking(true).unwrap();
    fs::rename(sandbox.path("socket"), sandbox.echo_home().socket()).unwrap();
    let (stream, _) = eventually("the hook to connect", || {
        assert!(hook.is_running(), "the hook gave up");
        listener.accept().ok()
    });
    stream.set_nonblocking(false).unwrap();
    let sent = BufReader::new(&stream).lines().next().unwrap().unwrap();
    assert_mentions(&sent, &[r#""request":"hook""#]);
    writeln!(&stream, "{}", json!({"reply": "answer", "output": {"said": "yes"}})).unwrap();
    assert_eq!(hook.wait().succeeded().json_lines(), [json!({"said": "yes"})]);
}
