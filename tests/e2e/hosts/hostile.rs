//! A far end that sends what no daemon would.

use serde_json::{Value, json};

use super::{Pair, await_link, configure, events_of, link, said, sessions_on};
use crate::sessions::agent::{Agent, bash};
use crate::sessions::{HOSTILE, assert_harmless};
use crate::support::{Sandbox, assert_fails, assert_has, strings, until};

const HELLO: &str = r#"{"reply":"hello","protocol":1,"version":"0.1.0","pid":1,"journal":"j"}"#;

fn event(seq: u64, kind: &str, more: Value) -> Value {
    let mut event = json!({
        "seq": seq, "type": kind, "timestamp": 1.8e9, "session_id": "s1", "agent": "toy",
        "source": "hook", "summary": "Something",
    });
    event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    event
}

fn session(more: Value) -> Value {
    let mut status = json!(echo_proto::SessionStatus::default());
    status["session_id"] = "s1".into();
    status["state"] = "working".into();
    status.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({"reply": "session", "status": status, "work_began": 0})
}

fn caught_up(seq: u64) -> Value {
    json!({"reply": "bookmark", "seq": seq, "caught_up": true})
}

/// The entry of a host that runs this script.
fn scripted(sandbox: &Sandbox, name: &str, script: &str) -> String {
    sandbox.script(&format!("to-{name}"), script);
    format!("[[hosts]]\nname = \"{name}\"\ncommand = [\"to-{name}\"]\n")
}

/// One that sends the hello and these lines, and then runs `then`.
fn sending(sandbox: &Sandbox, name: &str, lines: &[Value], then: &str) -> String {
    let lines = String::from_iter(lines.iter().map(|line| format!("{line}\n")));
    sandbox.write(&format!("{name}.lines"), format!("{HELLO}\n{lines}"));
    scripted(sandbox, name, &format!("cat \"$HOME/{name}.lines\"; {then}"))
}

const LISTEN: &str = "exec cat > /dev/null";

#[test]
fn garbage_endless_lines_and_forged_hosts_are_refused_in_bounded_memory() {
    let Pair { here, far } = &Pair::new();
    let endless = "exec tr '\\0' x < /dev/zero";
    let block = json!({"reply": "open_block", "block": event(1, "agent_blocked", json!({"detail": "x".repeat(60_000)}))});
    let sessions = format!(
        "n=0; while n=$((n + 1)); printf '{}\\n' $n; do :; done",
        session(json!({"session_id": "%s", "summary": "x".repeat(60_000)}))
    );
    let cases = [
        ("noise", scripted(here, "noise", "exec cat /dev/urandom"), "no greeting"),
        ("banner", scripted(here, "banner", "exec yes Welcome"), "no greeting"),
        ("unbroken", scripted(here, "unbroken", endless), "no greeting"),
        ("garbage", sending(here, "garbage", &[], "exec yes garbage"), "not valid JSON"),
        ("objects", sending(here, "objects", &[], "exec yes {}"), "neither an event nor a reply"),
        ("endless", sending(here, "endless", &[], endless), "a line of over 1 MiB"),
        (
            "unasked",
            sending(here, "unasked", &[], &format!("printf '{{\"tag\":1,'; {endless}")),
            "a line of over 1 MiB",
        ),
        (
            "blocks",
            sending(here, "blocks", &[], &format!("exec yes '{block}'")),
            "MiB of live sessions",
        ),
        ("sessions", sending(here, "sessions", &[], &sessions), "MiB of live sessions"),
        (
            "event",
            sending(here, "event", &[event(1, "agent_blocked", json!({"host": "build"}))], LISTEN),
            "another host",
        ),
        (
            "session",
            sending(here, "session", &[session(json!({"host": "local"}))], LISTEN),
            "another host",
        ),
        (
            "later",
            scripted(
                here,
                "later",
                &format!("echo '{}'; {LISTEN}", HELLO.replace(":1,\"v", ":2,\"v")),
            ),
            "speaks protocol 2",
        ),
    ];
    let entries = String::from_iter(cases.iter().map(|(_, entry, _)| entry.as_str()));
    configure(here, &(entries + &link(here, "build", far, "")));
    let _far = far.daemon();
    let daemon = here.daemon();
    for (name, _, why) in &cases {
        assert_has(&await_link(here, name, false).to_string(), &[why]);
    }
    assert_has(&said(here, &["status"]), &["endless has been unreachable", "a line of over 1 MiB"]);

    Agent::start(far, "s1", "api");
    assert_eq!(strings(&here.await_events("prompt_submitted", 1), "host"), ["build"]);
    assert_eq!(events_of(here, Some("build")).len(), here.events().len());
    if cfg!(target_os = "linux") {
        let status = std::fs::read_to_string(format!("/proc/{}/status", daemon.pid())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        let peak_mb = peak.trim().trim_end_matches(" kB").parse::<u64>().unwrap() >> 10;
        assert!(peak_mb < 128, "{peak_mb} MB");
    }
}

#[test]
fn far_data_gets_the_limits_the_redaction_and_the_escaping_of_an_agent_s() {
    let here = Sandbox::new();
    let secrets = "PASSWORD=hunter2hunter2 ACME-1234";
    let lines = [
        event(1, "agent_message", json!({"summary": HOSTILE, "text": secrets, "project": HOSTILE})),
        event(1, "agent_message", json!({"text": "A repeat"})),
        event(
            2,
            "tool_executed",
            json!({"tool_output": vec!["x".repeat(90_000); 9], "cwd": "y".repeat(9000), "timestamp": 1e300}),
        ),
        event(3, "of_a_later_release", json!({"user": "me@example.org"})),
        event(4, "agent_message", json!({"text": 4})),
        json!({"reply": "of_a_later_release"}),
        session(
            json!({"summary": HOSTILE, "project": HOSTILE, "task": secrets, "muted_until": 1e11, "since": -1e300}),
        ),
        caught_up(4),
    ];
    let entry = sending(&here, "odd", &lines, LISTEN);
    let shout = scripted(
        &here,
        "loud",
        &format!("printf '%s' '{HOSTILE} {secrets}' | tr -d '\\r' >&2; exit 9"),
    );
    configure(&here, &format!("{entry}{shout}[redaction]\npatterns = ['ACME-\\d+']"));
    let _daemon = here.daemon();
    until("the session", || !sessions_on(&here, Some("odd")).is_empty());
    await_link(&here, "loud", false);

    let events = here.events();
    assert_eq!(strings(&events, "type"), ["agent_message", "tool_executed", "unrecognized", "gap"]);
    assert_eq!(json!([events[0]["redacted"], events[1]["truncated"]]), json!([true, true]));
    assert!(
        events[1].to_string().len() <= 256 << 10 && strings(&events, "cwd")[1].len() == 2 << 10
    );
    let stored = json!([events, super::status(&here)]).to_string();
    for hidden in ["hunter2", "ACME-1234", "me@example.org", "muted_until"] {
        assert!(!stored.contains(hidden), "{hidden}");
    }
    for command in
        [&["status"][..], &["status", "--json"], &["tail", "--no-follow"], &["recap", "odd"]]
    {
        assert_harmless(&said(&here, command));
    }
    said(&here, &["stats"]);
}

#[test]
fn a_host_decides_nothing_here_and_takes_no_name_from_another() {
    let Pair { here, far } = &Pair::new();
    let _daemons = [far, here].map(Sandbox::daemon);
    let asking = Agent::start(here, "s1", "api").ask(bash("make"));
    Agent::start(far, "s2", "web");
    let id = &asking.block_id;
    let block =
        event(2, "agent_blocked", json!({"block_id": id, "block_reason": "permission_prompt"}));
    let lines = [
        event(1, "agent_unblocked", json!({"block_id": id, "decision": "approve"})),
        block.clone(),
        json!({"reply": "open_block", "block": block}),
        session(json!({"state": "blocked", "project": "api", "answerable": [id]})),
        session(
            json!({"session_id": "build:s2", "session_name": "build:web", "project": "build:web"}),
        ),
        caught_up(2),
    ];
    // It answers the first request with the end of another block.
    let decided = json!({"reply": "decided", "blocked": block, "unblocked": event(3, "agent_unblocked", json!({"block_id": "b9"}))});
    let then = format!(
        "read follow; read first; echo '{{\"tag\":1,{}'; {LISTEN}",
        &decided.to_string()[1..]
    );
    let verdict = json!({"echo": 1, "request": "decide", "block_id": id, "decision": "approve"});
    let entries =
        [sending(here, "evil", &lines, &then), sending(here, "bossy", &[verdict], LISTEN)];
    configure(here, &(entries.concat() + &link(here, "build", far, "")));
    await_link(here, "bossy", false);
    until("the sessions", || super::status(here)["sessions"].as_array().unwrap().len() == 4);

    let host_of = |name| {
        let recap = here.ctl(&["recap", name, "--json"]).succeeded().json_lines();
        recap[0]["host"].as_str().unwrap_or("local").to_owned()
    };
    let names = ["api", "s1", "build:web", "build:s2", "evil:api"];
    assert_eq!(names.map(host_of), ["local", "local", "build", "build", "evil"]);
    assert_fails(&here.ctl(&["approve", "evil:api"]), 1, &["makes no sense"]);
    said(here, &["deny", id, "-m", "Mine"]);
    assert_eq!(asking.decision()["message"], "Mine");
}

#[test]
fn a_flood_from_one_host_holds_up_no_other() {
    let pair = Pair::new();
    let template = event(7, "agent_message", json!({"text": "More"})).to_string();
    let flood = format!(
        "n=0; while n=$((n + 1)); printf '{}\\n' $n; do :; done",
        template.replace("\"seq\":7", "\"seq\":%s")
    );
    let entries =
        sending(&pair.here, "flood", &[], &flood) + &link(&pair.here, "build", &pair.far, "");
    configure(&pair.here, &entries);
    let _daemons = pair.start();
    await_link(&pair.here, "flood", true);
    let asking = Agent::start(&pair.far, "s1", "api").ask(bash("make"));
    said(&pair.here, &["wait", "--for", "blocked", "--timeout", "60s"]);
    said(&pair.here, &["approve"]);
    assert_eq!(asking.decision()["behavior"], "allow");
    let head = || super::status(&pair.here)["daemon"]["head"].as_u64().unwrap();
    let before = head();
    until("the flood to go on", || head() > before + 100);
}

#[test]
fn a_link_that_never_catches_up_is_given_up_and_one_that_ends_leaves_nothing_behind() {
    let here = Sandbox::new();
    let beat = r#"while echo '{"reply":"heartbeat","now":1}'; do sleep 1; done"#;
    let orphan = r#"(sleep 1; touch "$HOME/orphan") > /dev/null 2>&1 & exit 1"#;
    configure(&here, &(sending(&here, "beat", &[], beat) + &scripted(&here, "leaky", orphan)));
    let _daemon = here.daemon();
    assert_has(&await_link(&here, "beat", false).to_string(), &["no answer in 15 s"]);
    assert!(!here.path("orphan").exists());
}
