//! Searching with `tail`.

use serde_json::json;

use super::agent::{Agent, bash};
use super::stats::store;
use super::{assert_fails, assert_has};
use crate::support::{Sandbox, strings, until};

fn summaries(sandbox: &Sandbox, flags: &[&str]) -> Vec<String> {
    let found = sandbox.ctl(&[&["tail", "--no-follow", "--json"], flags].concat()).succeeded();
    strings(&found.json_lines(), "summary").into_iter().map(Into::into).collect()
}

#[test]
fn a_pattern_matches_what_was_said_and_not_its_json() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let agent = Agent::start(&sandbox, "s1", "api");
    let mut ran = bash("make");
    ran["tool_response"] = json!({"stdout": "one\nsaid \"Größe\" in C:\\temp"});
    agent.send("PostToolUse", ran);
    (0..12).for_each(|number| agent.ran(&format!("step {number}")));

    for pattern in
        ["^said \"", r"C:\\temp$", "(?i)GRÖßE", r"one\s+said", r"\bsaid\b", r"(\d+)?said"]
    {
        assert_eq!(summaries(&sandbox, &["--grep", pattern]), ["Ran make"], "{pattern}");
    }
    for pattern in ["session_id", "stdout", "/code/api", "nsaid", "SAID"] {
        assert_eq!(summaries(&sandbox, &["--grep", pattern]), [""; 0], "{pattern}");
    }
    assert_eq!(summaries(&sandbox, &["--grep", "step"]).len(), 12);
    assert_eq!(
        summaries(&sandbox, &["--grep", "step [0-5]$", "-n", "2"]),
        ["Ran step 4", "Ran step 5"]
    );
    let log = sandbox.ctl(&["tail", "--no-follow", "--grep", "Größe"]).stdout;
    assert!(log.ends_with("Ran make  …one said \"Größe\" in C:\\temp\n"), "{log}");
    let full = sandbox.ctl(&["tail", "--no-follow", "--grep", "said", "--full"]).stdout;
    assert!(full.ends_with("Ran make\n  │ one\n  │ said \"Größe\" in C:\\temp\n"), "{full}");

    let following =
        sandbox.spawn("echo-ctl", &["tail", "--grep", "step 11|later", "--format", "{target}"]);
    until("the stored match", || following.stdout() == "step 11\n");
    ["other", "later"].iter().for_each(|command| agent.ran(command));
    until("the live match", || following.stdout() == "step 11\nlater\n");
}

#[test]
fn project_agent_and_until_narrow_the_search() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    Agent::start(&sandbox, "s1", "api").ran("web");
    let between = jiff::Timestamp::now().to_string();
    Agent::start(&sandbox, "s2", "web").ran("api");
    let ran = |flags: &[&str]| summaries(&sandbox, &[&["--type", "ok"], flags].concat());
    assert_eq!(ran(&["--project", "web"]), ["Ran api"]);
    assert_eq!(ran(&["--agent", "claude-code", "--since", "yesterday"]).len(), 2);
    assert_eq!(ran(&["--agent", "api"]), [""; 0]);
    assert_eq!(ran(&["--until", &between]), ["Ran web"]);
    assert_eq!(ran(&["--until", "yesterday"]), [""; 0]);
    let ends_by_itself = sandbox.ctl(&["tail", "--until", &between]).succeeded();
    assert_eq!(ends_by_itself.stdout.lines().count(), 3);
}

#[test]
fn a_search_of_many_pages_gives_each_match_once_and_in_order() {
    // The daemon reads two pages of this many events at once. Many matches end a page early.
    const PAGE: u64 = 1 << 15;
    let is_match = |seq: &u64| (seq + 1) % PAGE < 3 || (PAGE + 100..PAGE + 3000).contains(seq);
    let all = 1..=3 * PAGE + 10;
    let text = |seq| json!({"text": if is_match(&seq) { "needle" } else { "hay" }});
    let events = all.clone().map(|seq| ("28T10:00", "api", "agent_message", text(seq)));
    let sandbox = Sandbox::new();
    store(&sandbox, &events.collect::<Vec<_>>());
    let _daemon = sandbox.daemon();
    let found = sandbox.ctl(&["tail", "--no-follow", "--grep", "needle", "--format", "{seq}"]);
    let found: Vec<u64> = found.succeeded().stdout.lines().map(|it| it.parse().unwrap()).collect();
    assert_eq!(found, all.filter(is_match).collect::<Vec<_>>());
}

#[test]
fn a_misspelt_project_or_agent_gets_the_nearest_names() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    Agent::start(&sandbox, "s1", "api").ran("make");
    Agent::start(&sandbox, "s2", "web").send("SessionEnd", json!({}));
    let notes = |flags: &[&str]| {
        let found = sandbox.ctl(&[&["tail", "--no-follow"], flags].concat()).succeeded();
        assert_eq!(found.stdout, "");
        found.stderr
    };
    assert_has(&notes(&["--project", "Web"]), &[r#"project "Web""#, r#"["web", "api"]"#]);
    assert_has(&notes(&["--agent", "claude"]), &[r#"agent "claude""#, r#"["claude-code"]"#]);
    assert_eq!(notes(&["--project", "web", "--agent", "claude-code", "--grep", "make"]), "");
}

#[test]
fn a_name_brings_all_its_sessions_past_and_to_come() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    for id in ["s1", "s2"] {
        Agent::start(&sandbox, id, "billing").end();
    }
    Agent::start(&sandbox, "s3", "billing");
    Agent::start(&sandbox, "s4", "billing-2");
    let flags = ["tail", "--session", "billing", "--type", "you", "--format", "{session_id}"];
    let following = sandbox.spawn("echo-ctl", &flags);
    until("the stored ones", || following.stdout() == "s1\ns2\ns3\n");
    drop(daemon);
    let _daemon = sandbox.daemon();
    Agent::start(&sandbox, "s5", "web");
    Agent::start(&sandbox, "s6", "billing");
    until("the new one", || following.stdout() == "s1\ns2\ns3\ns6\n");
    assert_eq!(summaries(&sandbox, &["--session", "s1", "--type", "you"]).len(), 1);
    assert_eq!(summaries(&sandbox, &["s1", "--type", "you"]).len(), 1);
}

#[test]
fn the_start_of_a_label_brings_them_too_and_an_id_only_its_own() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    Agent::start(&sandbox, "s1-old", "billing").end();
    let live = Agent::start(&sandbox, "s2-new", "billing");
    let follow = |name| {
        sandbox.spawn("echo-ctl", &["tail", "--session", name, "--format", "{label} {session_id}"])
    };
    let tails = ["bill", "s2", "s2-new"].map(follow);
    let counts = |id| tails.each_ref().map(|tail| tail.stdout().matches(id).count());
    until("the stored events", || counts("billing s2-new") == [2; 3]);
    live.ran("make");
    until("the new one", || counts("billing s2-new") == [3; 3]);
    assert_eq!(counts("billing s1-old"), [3, 0, 0]);
}

#[test]
fn type_takes_every_word_that_tail_prints() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let agent = Agent::start(&sandbox, "s1", "api");
    agent.send("PostToolUseFailure", bash("false"));
    agent.send("PermissionDenied", bash("rm"));
    agent.block("make");
    agent.ran("make");
    agent.fail("Overloaded");
    agent.prompt("Again");
    agent.finish("Done.");
    agent.send("Notification", json!({"notification_type": "idle_prompt"}));

    let log = |flags: &[&str]| {
        sandbox.ctl(&[&["tail", "--no-follow"], flags].concat()).succeeded().stdout
    };
    let all = log(&["--after", "0"]);
    let word = |line: &str| line.split_whitespace().nth(3).unwrap().to_owned();
    assert_has(
        &all,
        &["failed", "denied", "BLOCKED", "resolved", "ERROR", "stopped", "finished", "idle"],
    );
    for wanted in all.lines().map(word) {
        let expected = Vec::from_iter(all.lines().filter(|line| word(line) == wanted));
        assert_eq!(Vec::from_iter(log(&["--type", &wanted]).lines()), expected);
    }
    assert_eq!(log(&["--type", "Failed,agent_stopped"]).lines().count(), 3);
    assert_has(&log(&["--type", "failed", "-n", "1"]), &["false"]);
}

#[test]
fn bad_input_is_named() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    assert_fails(&sandbox.ctl(&["tail", "--grep", "(a"]), 2, &["(a", "unclosed group"]);
    assert_fails(&sandbox.ctl(&["tail", "--grep", "a{999}{999}{999}"]), 2, &["size limit"]);
    assert_fails(&sandbox.ctl(&["tail", "--until", "teatime"]), 2, &["teatime", "yesterday"]);
    assert_fails(&sandbox.ctl(&["tail", "--since", "today", "--until", "yesterday"]), 1, &["swap"]);
    let mut filter = echo_proto::Filter::new();
    filter.grep = Some("[".into());
    assert_has(
        &sandbox.client().subscribe(filter).unwrap_err().to_string(),
        &["\"[\" is not a regular"],
    );
}
