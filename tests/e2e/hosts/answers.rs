//! `show`, `approve`, `deny` and `answer`, across a link.

use std::thread;

use nix::sys::signal::Signal;
use serde_json::json;

use super::{Pair, said, sessions_on};
use crate::sessions::agent::{Agent, Asking, bash, two_questions};
use crate::support::{Sandbox, assert_fails, assert_has, eventually};

const SECRET: &str = "PASSWORD=hunter2hunter2 make deploy";

/// The id that this machine has for the far session's open block.
fn far_block(pair: &Pair) -> String {
    eventually("a far block", || {
        Some(
            sessions_on(&pair.here, Some("build")).first()?["blocks"][0]["block_id"]
                .as_str()?
                .into(),
        )
    })
}

/// A decision that is sent there arrives first only if nothing from here did.
#[track_caller]
fn assert_undecided(far: &Sandbox, asking: Asking) {
    said(far, &["deny", "-m", "From there"]);
    assert_eq!(asking.decision()["message"], "From there");
}

#[test]
fn the_whole_request_is_shown_and_the_decision_reaches_only_that_agent() {
    let pair = Pair::new();
    let _daemons = pair.start();
    let own = Agent::start(&pair.here, "s1", "api").ask(bash("make here"));
    let agent = Agent::start(&pair.far, "s1", "api");
    let asking = agent.ask(bash(SECRET));
    pair.await_sync();
    let id = far_block(&pair);
    assert_eq!(id, format!("build:{}", asking.block_id));

    assert_has(
        &said(&pair.here, &["show", "build:api"]),
        &["build:api", SECRET, &format!("approve {id}")],
    );
    assert!(!json!(pair.here.events()).to_string().contains("hunter2"));
    assert_has(&said(&pair.here, &["approve", &id]), &["Approved", "build:api"]);
    assert_eq!(asking.decision()["behavior"], "allow");
    assert_eq!(pair.here.await_events("agent_unblocked", 1)[0]["via"], "host");
    pair.await_sync();
    assert_fails(&pair.here.ctl(&["approve", "--block", &id]), 1, &["is not open"]);
    assert_undecided(&pair.here, own);

    let asking = agent.ask(two_questions());
    pair.await_sync();
    assert_fails(&pair.here.ctl(&["approve"]), 1, &["on build: this block is a question"]);
    said(&pair.here, &["answer", "SQLite", "1,3"]);
    assert_eq!(asking.decision()["updatedInput"]["answers"]["Which extras?"], "Cache, Audit");

    let asking = agent.ask(bash("make"));
    pair.await_sync();
    said(&pair.here, &["deny", "build:api", "-m", "Not today"]);
    assert_eq!(asking.decision()["message"], "Not today");
}

#[test]
fn a_far_block_s_id_without_its_host_decides_nothing_and_names_the_whole_id() {
    let pair = Pair::new();
    let _daemons = pair.start();
    let asking = Agent::start(&pair.far, "s1", "api").ask(bash("make"));
    pair.await_sync();
    let id = sessions_on(&pair.far, None)[0]["answerable"][0].as_str().unwrap().to_owned();
    for words in [&["approve", &id][..], &["show", &id], &["approve", "api", "--block", &id]] {
        assert_fails(&pair.here.ctl(words), 1, &[&format!("did you mean build:{id}?")]);
    }
    said(&pair.here, &["deny", &format!("build:{id}")]);
    assert_eq!(asking.decision()["behavior"], "deny");
}

#[test]
fn a_diff_is_made_of_the_far_file_and_never_of_one_here() {
    let pair = Pair::new();
    let _daemons = pair.start();
    let path = pair.far.write("notes.txt", "as it is there\n");
    let write =
        json!({"tool_name": "Write", "tool_input": {"file_path": path, "content": "new\n"}});
    let _asking = Agent::start(&pair.far, "s1", "api").ask(write);
    pair.await_sync();
    assert_has(&said(&pair.here, &["show"]), &["as it is there", "new"]);
    // Both machines see this path, so only a look from here could bring the old text now.
    pair.cut();
    let shown = said(&pair.here, &["show"]);
    assert_has(
        &shown,
        &["only what Echo stored", "build cannot be reached", "stale", "may have ended", "new"],
    );
    assert!(!shown.contains("as it is there"), "{shown}");
}

#[test]
fn a_read_only_bridge_or_answers_false_lets_no_decision_through() {
    for (flags, config, why) in
        [("--read-only", "", "read-only"), ("", "answers = false", "answers = false")]
    {
        let pair = Pair::with(flags, config);
        let _daemons = pair.start();
        let mut request = bash(SECRET);
        request["permission_suggestions"] =
            json!([{"type": "setMode", "mode": "acceptEdits", "destination": "session"}]);
        let asking = Agent::start(&pair.far, "s1", "api").ask(request);
        far_block(&pair);
        assert_has(&said(&pair.far, &["show"]), &["With --always"]);
        assert!(!said(&pair.here, &["show"]).contains("With --always"));
        assert!(sessions_on(&pair.here, Some("build"))[0]["answerable"].is_null());
        for command in [&["approve"][..], &["deny"], &["send", "build:api", "Hello"]] {
            assert_fails(&pair.here.ctl(command), 1, &[why]);
        }
        assert_eq!(said(&pair.here, &["show"]).contains("hunter2"), flags.is_empty());
        assert_undecided(&pair.far, asking);
    }
}

#[test]
fn an_agent_at_either_end_decides_nothing() {
    let pair = Pair::new();
    let _daemons = pair.start();
    let asking = Agent::start(&pair.far, "s1", "api").ask(bash(SECRET));
    pair.await_sync();
    let inside_an_agent = |sandbox: &Sandbox, command: &str| {
        let start = r#"echo '{"hook_event_name":"SessionStart","session_id":"inner"}' | CLAUDE_PID=$$ echo-hook"#;
        let script = format!(
            "{start}; until echo-ctl status | grep -q inner; do :; done; {command}; exit $?"
        );
        sandbox.spawn("sh", &["-c", &script]).finish(b"")
    };
    assert_fails(&inside_an_agent(&pair.here, "echo-ctl approve"), 1, &["inside an agent"]);
    let again = |sandbox: &Sandbox, command| {
        eventually("the last one to end", || {
            (!said(sandbox, &["status"]).contains("inner")).then_some(())
        });
        inside_an_agent(sandbox, command)
    };
    assert_fails(&again(&pair.here, "echo-ctl send build:api Hello"), 1, &["inside an agent"]);
    let by_the_daemon = "echo-ctl host add me --force -- echo-ctl approve";
    assert_fails(&again(&pair.here, by_the_daemon), 1, &["inside an agent"]);
    let shown = again(&pair.here, "echo-ctl show").succeeded().stdout;
    assert!(shown.contains("make deploy") && !shown.contains("hunter2"), "{shown}");

    let verdict =
        json!({"echo": 1, "request": "decide", "block_id": asking.block_id, "decision": "approve"});
    let through_the_bridge = format!("echo '{verdict}' | echo-ctl bridge");
    assert_has(&again(&pair.far, &through_the_bridge).stdout, &["from_agent"]);
    assert_undecided(&pair.far, asking);
}

#[test]
fn a_decision_is_never_kept_for_the_next_link() {
    let pair = Pair::new();
    let _daemons = pair.start();
    let asking = Agent::start(&pair.far, "s1", "api").ask(bash("make"));
    pair.await_sync();
    pair.signal_bridge(Signal::SIGSTOP);
    assert_fails(&pair.here.ctl(&["approve"]), 1, &["may or may not"]);
    assert_has(&said(&pair.here, &["show"]), &["only what Echo stored", "build is not answering"]);
    let unseen_rule = pair.here.ctl(&["approve", "--always=project"]);
    assert_fails(&unseen_rule, 1, &["nothing was sent", "cannot be shown"]);
    pair.cut();
    assert_fails(&pair.here.ctl(&["approve"]), 1, &["cannot be reached, so nothing was sent"]);
    pair.mend();
    assert_undecided(&pair.far, asking);
}

#[test]
fn decisions_made_at_once_each_get_their_own_outcome() {
    let pair = Pair::new();
    let _daemons = pair.start();
    let names = ["a", "b", "c", "d"];
    let askings = names.map(|name| Agent::start(&pair.far, name, name).ask(bash(name)));
    pair.await_sync();
    thread::scope(|scope| {
        for name in names {
            let here = &pair.here;
            scope.spawn(move || {
                let label = format!("build:{name}");
                assert_has(&said(here, &["deny", &label, "-m", name]), &[&label]);
            });
        }
    });
    assert_eq!(askings.map(|asking| asking.decision()["message"].clone()), names);
}
