//! "Decided" means delivered, and a block stays answerable for as long as its hook waits.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Child, Stdio};

use echo_common::spool::Spool;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{Claude, assert_silent, bash, call, confirmation, decision_of};
use crate::protocol::{Wire, message};
use crate::support::{DEADLINE, Running, Sandbox, assert_fails, assert_has, strings, until};

const COMMAND: &str = "TOKEN=hunter2hunter2 make";

/// The one block there has ever been can be read whole, and approved.
#[track_caller]
fn assert_answerable(sandbox: &Sandbox, hook: Running) {
    assert_has(&sandbox.show(&sandbox.next_answerable(&[])), &[COMMAND]);
    sandbox.ctl(&["approve"]).succeeded();
    assert_eq!(decision_of(hook)["behavior"], "allow");
    assert_eq!(sandbox.events_of("agent_blocked").len(), 1);
    assert_eq!(strings(&sandbox.events_of("agent_unblocked"), "decision"), ["approve"]);
}

fn await_spooled(sandbox: &Sandbox) {
    until("the hook to spool", || Spool::of(&sandbox.echo_home()).count() > 0);
}

fn next_line(stream: &mut impl BufRead) -> Value {
    serde_json::from_str(&stream.lines().next().unwrap().unwrap()).unwrap()
}

#[test]
fn a_block_stays_answerable_across_stops_and_crashes() {
    let sandbox = Sandbox::new();
    let mut daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "s");
    let (hook, block) = claude.ask(bash(COMMAND));
    for signal in [Signal::SIGTERM, Signal::SIGKILL, Signal::SIGKILL] {
        daemon.signal(signal);
        daemon.wait();
        daemon = sandbox.daemon();
        assert_eq!(sandbox.next_answerable(&[]), block);
    }
    assert_answerable(&sandbox, hook);
}

#[test]
fn a_block_that_opens_during_a_stall_is_answerable_after_it() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "s");
    daemon.signal(Signal::SIGSTOP);
    let hook = claude.start_asking(bash(COMMAND));
    await_spooled(&sandbox);
    daemon.signal(Signal::SIGCONT);
    assert_answerable(&sandbox, hook);
}

#[test]
fn a_block_that_opens_before_the_daemon_starts_is_answerable() {
    let sandbox = Sandbox::new();
    let claude = Claude::new(&sandbox, "s");
    let hook = claude.start_asking(bash(COMMAND));
    await_spooled(&sandbox);
    let _daemon = sandbox.daemon();
    assert_answerable(&sandbox, hook);
}

#[test]
fn a_hook_whose_dialog_ended_meanwhile_is_released_when_the_daemon_returns() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "s");
    let (hook, _) = claude.ask(bash("make"));
    drop(daemon);
    claude.hook("PostToolUse", bash("make"));
    let _daemon = sandbox.daemon();
    assert_silent(hook);
    assert_eq!(sandbox.events_of("agent_blocked").len(), 1);
}

#[test]
fn a_hook_never_outlives_its_agent_nor_waits_where_it_would_hide_a_dialog() {
    let sandbox = Sandbox::new();
    let claude = Claude::new(&sandbox, "alone");
    let mut subagents = bash("make");
    subagents["agent_id"] = json!("a1");
    let hook = claude.start_asking(bash("make"));
    await_spooled(&sandbox);
    assert_silent(claude.start_asking(subagents));
    drop(claude);
    assert_silent(hook);

    let daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "held");
    let (hook, _) = claude.ask(bash("make"));
    daemon.signal(Signal::SIGSTOP);
    drop(claude);
    assert_silent(hook);
}

#[test]
fn a_decision_that_a_frozen_hook_does_not_take_is_withdrawn() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "s");
    let (hook, block) = claude.ask(bash("make"));
    hook.signal(Signal::SIGSTOP);
    assert_fails(&sandbox.ctl(&["approve"]), 1, &["withdrawn"]);
    assert!(sandbox.events_of("agent_unblocked").is_empty());
    hook.signal(Signal::SIGCONT);
    assert_eq!(sandbox.next_answerable(&[]), block);
    sandbox.ctl(&["deny"]).succeeded();
    assert_eq!(decision_of(hook)["behavior"], "deny");
}

/// Has the daemon crash while the hook is printing an approval, which is too long for a pipe.
fn crash_in_mid_delivery(sandbox: &Sandbox) -> (Child, Running) {
    let daemon = sandbox.daemon();
    let mut command = sandbox.command("echo-hook");
    let mut hook =
        command.arg("--answers").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut payload = call("ExitPlanMode", json!({"plan": "x".repeat(1 << 20)}));
    payload["hook_event_name"] = json!("PermissionRequest");
    payload["session_id"] = json!("s");
    hook.stdin.take().unwrap().write_all(payload.to_string().as_bytes()).unwrap();
    sandbox.next_answerable(&[]);
    let approver = sandbox.spawn("echo-ctl", &["approve"]);
    hook.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    drop(daemon);
    assert_fails(&approver.wait(), 1, &["closed the connection"]);
    (hook, sandbox.daemon())
}

#[test]
fn after_a_crash_a_decision_goes_on_record_once_its_hook_has_passed_it_on() {
    let [slow, quick] = [(); 2].map(|()| Sandbox::new());
    let [(mut slow_hook, _slow_daemon), (quick_hook, _daemon)] =
        [&slow, &quick].map(crash_in_mid_delivery);
    assert!(quick_hook.wait_with_output().unwrap().stdout.ends_with(b"}\n"));
    assert_eq!(strings(&quick.await_events("agent_unblocked", 1), "decision"), ["approve"]);
    // The other daemon has been running for longer, and its hook has not finished.
    assert!(slow.events_of("agent_unblocked").is_empty());
    slow_hook.kill().unwrap();
    slow_hook.wait().unwrap();
}

#[test]
fn an_agent_that_does_not_read_is_not_said_to_have_the_decision() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let mut wire = Wire::to(&sandbox);
    wire.send(&[confirmation("c", "make")]);
    // Each is answered with an acknowledgement that repeats its id.
    let sync = json!({"type": "sync", "correlation_id": "x".repeat(2000)});
    wire.write(&format!("{sync}\n").repeat(400));
    wire.write(&format!("{}\n", message("error", json!({"message": "all sent"}))));
    sandbox.await_events("agent_error", 1);
    assert_fails(&sandbox.ctl(&["approve"]), 1, &["withdrawn"]);
    assert!(wire.send(&[]).iter().all(|reply| reply["type"] == "ack"));
    sandbox.ctl(&["deny"]).succeeded();
    assert_eq!(wire.reply()["data"]["confirmed"], false);
}

#[test]
fn the_hook_takes_an_answer_from_a_daemon_of_the_first_release() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.echo_home().dir()).unwrap();
    let listener = UnixListener::bind(sandbox.echo_home().socket()).unwrap();
    let claude = Claude::new(&sandbox, "s");
    let hook = claude.start_asking(bash("make"));
    let (stream, _): (UnixStream, _) = listener.accept().unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    let mut daemon = BufReader::new(stream);
    let mut payload = vec![0; next_line(&mut daemon)["bytes"].as_u64().unwrap() as usize];
    daemon.read_exact(&mut payload).unwrap();
    let answer = json!({"reply": "answer", "output": {"said": "yes"}});
    writeln!(daemon.get_mut(), "{}\n{answer}", json!({"reply": "hold"})).unwrap();
    drop(daemon);
    assert_eq!(hook.wait().succeeded().json_lines(), [json!({"said": "yes"})]);
}
