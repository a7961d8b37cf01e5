use serde_json::json;

use super::agent::{Agent, bash, two_questions};
use super::{assert_fails, assert_has};
use crate::support::Sandbox;

#[test]
fn the_one_answerable_block_needs_no_argument_and_is_printed_whole() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    Agent::start(&sandbox, "s1", "web").block("only in its own terminal");
    let long = "x".repeat(300);
    let asking =
        Agent::start(&sandbox, "s2", "api").ask(bash(&format!("make {long} &&\nmake install")));

    let confirmation = sandbox.ctl(&["approve"]).succeeded().stdout;
    assert_has(&confirmation, &["Approved in api", &format!("  make {long} &&\n  make install\n")]);
    assert_eq!(asking.decision()["behavior"], "allow");
}

#[test]
fn several_are_listed_and_nothing_is_guessed() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let api = Agent::start(&sandbox, "s1", "api").ask(bash("npm publish"));
    let web = Agent::start(&sandbox, "s2", "web").ask(bash("rm -rf build"));

    let listed = ["--block", &api.block_id, "npm publish", &web.block_id, "rm -rf build"];
    assert_fails(&sandbox.ctl(&["approve"]), 1, &listed);
    assert_fails(
        &sandbox.ctl(&["approve", "api", "--block", &web.block_id]),
        1,
        &["no open block"],
    );
    assert!(sandbox.events_of("agent_unblocked").is_empty());

    let denial = sandbox.ctl(&["deny", "web", "--message", "--force is out"]).succeeded();
    assert_has(&denial.stdout, &["Denied in web", "rm -rf build", "--force is out"]);
    let decision = web.decision();
    assert_eq!(decision["behavior"], "deny");
    assert_has(decision["message"].as_str().unwrap(), &["--force is out"]);
    sandbox.ctl(&["approve", "--block", &api.block_id]).succeeded();
    assert_eq!(api.decision()["behavior"], "allow");
}

#[test]
fn a_stale_id_does_not_reach_the_next_block() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let agent = Agent::start(&sandbox, "s1", "api");
    let first = agent.ask(bash("ls"));
    sandbox.ctl(&["approve"]).succeeded();
    let second = agent.ask(bash("rm -rf build"));

    assert_fails(&sandbox.ctl(&["approve", "--block", &first.block_id]), 1, &[&first.block_id]);
    assert_eq!(agent.status().answerable, [second.block_id]);
}

#[test]
fn answers_go_by_label_or_number() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let asking = Agent::start(&sandbox, "s1", "api").ask(two_questions());

    assert_fails(&sandbox.ctl(&["approve"]), 1, &["answer"]);
    let confirmation =
        sandbox.ctl(&["answer", "--session", "api", "SQLite", "1,3"]).succeeded().stdout;
    assert_has(&confirmation, &["Which database?", "→ SQLite", "Which extras?", "→ Cache, Audit"]);
    let answers = json!({"Which database?": "SQLite", "Which extras?": "Cache, Audit"});
    assert_eq!(asking.decision()["updatedInput"]["answers"], answers);
}

#[test]
fn a_cut_or_redacted_request_says_so() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let command = format!("PASSWORD=hunter2hunter2 deploy {}", "x ".repeat(40_000));
    let _asking = Agent::start(&sandbox, "s1", "api").ask(bash(&command));

    let confirmation = sandbox.ctl(&["deny"]).succeeded().stdout;
    assert_has(&confirmation, &["\nTruncated: ", "\nRedacted: "]);
}

#[test]
fn what_cannot_be_decided_here_says_why() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let [api, web] = ["api", "web"].map(|name| Agent::start(&sandbox, name, name));
    api.stop();
    api.send("Notification", json!({"notification_type": "idle_prompt"}));
    assert_fails(&sandbox.ctl(&["approve"]), 1, &["no session is blocked"]);

    web.block("make");
    assert_fails(&sandbox.ctl(&["approve"]), 1, &["--answers", "jump"]);
    assert_fails(&sandbox.ctl(&["deny", "api"]), 1, &["api is not blocked"]);
    api.prompt("Go on");
    api.block("make check");
    assert_fails(&sandbox.ctl(&["approve"]), 1, &["jump", "make check"]);
}
