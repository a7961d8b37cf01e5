//! What goes with a decision: permissions, a plan's mode, a reason, and the record of them.

use serde_json::{Value, json};

use super::{Claude, bash, call, decision_of};
use crate::support::{Sandbox, assert_fails, assert_has};

fn rules(destination: &str) -> Value {
    let rules = json!([{"toolName": "Bash", "ruleContent": "make *"}, {"toolName": "Read"}]);
    json!({"type": "addRules", "behavior": "allow", "rules": rules, "destination": destination})
}

fn suggesting(suggestions: Value) -> Value {
    let mut request = bash("make test");
    request["permission_suggestions"] = suggestions;
    request
}

#[test]
fn always_adds_what_it_shows_and_no_further_than_asked() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "s");
    let folders = |destination| json!({"type": "addDirectories", "directories": ["/"], "destination": destination});
    let mode = json!({"type": "setMode", "mode": "acceptEdits", "destination": "session"});
    let unknown =
        json!({"type": "removeRules", "behavior": "deny", "rules": [{"toolName": "Bash"}]});
    let grants =
        ["Bash(make *)", "every use of Read", "everything in /", "change files without asking"];
    for (flag, destination) in [("--always", "session"), ("--always=project", "localSettings")] {
        let (hook, block) = claude.ask(suggesting(json!([
            rules("userSettings"),
            folders("session"),
            mode,
            unknown
        ])));
        assert_has(&sandbox.show(&block), &grants);
        let output = sandbox.ctl(&["approve", flag, "shop"]).succeeded().stdout;
        assert_has(output.split_once("Approved in").unwrap().0, &grants);
        let updates = json!([rules(destination), folders(destination), mode]);
        assert_eq!(decision_of(hook), json!({"behavior": "allow", "updatedPermissions": updates}));
        assert_has(
            &sandbox.events_of("agent_unblocked").pop().unwrap()["granted"].to_string(),
            &grants,
        );
    }
}

#[test]
fn a_person_confirms_what_is_granted_and_nothing_is_granted_unasked() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "s");
    let (hook, _) = claude.ask(suggesting(json!([rules("localSettings")])));
    assert_fails(
        &sandbox.at_terminal(&["approve", "--always"], "\n"),
        1,
        &["Bash(make *)", "nothing was sent"],
    );
    sandbox.at_terminal(&["approve", "--always"], "y\n").succeeded();
    assert_eq!(decision_of(hook)["updatedPermissions"], json!([rules("session")]));

    let (hook, _) = claude.ask(suggesting(json!([rules("localSettings")])));
    sandbox.ctl(&["approve"]).succeeded();
    assert_eq!(decision_of(hook), json!({"behavior": "allow"}));

    let (_hook, block) = claude.ask(bash("make"));
    assert_fails(&sandbox.ctl(&["approve", "--always"]), 1, &["suggests no permission"]);
    assert_fails(&sandbox.ctl(&["approve", "--always", "project"]), 1, &["--always=project"]);
    assert_fails(&sandbox.ctl(&["approve", "--mode", "auto"]), 1, &["offers no mode"]);
    assert_eq!(sandbox.answerable(), [block]);
}

#[test]
fn a_plan_goes_on_in_the_mode_asked_for_and_the_output_says_which() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "s");
    let plan = json!({"plan": "# Do it"});
    let (hook, _) = claude.ask(call("ExitPlanMode", plan.clone()));
    assert_fails(&sandbox.ctl(&["approve", "--mode", "yolo"]), 1, &["default, acceptEdits"]);
    assert_has(
        &sandbox.ctl(&["approve", "--mode", "accept-edits"]).succeeded().stdout,
        &["in acceptEdits mode"],
    );
    let mode = json!({"type": "setMode", "mode": "acceptEdits", "destination": "session"});
    assert_eq!(
        decision_of(hook),
        json!({"behavior": "allow", "updatedInput": plan, "updatedPermissions": [mode]})
    );
    assert_eq!(sandbox.events_of("agent_unblocked")[0]["mode"], "acceptEdits");

    let _asking = claude.ask(call("ExitPlanMode", plan));
    assert_has(&sandbox.ctl(&["approve"]).succeeded().stdout, &["manual", "--mode"]);
}

#[test]
fn a_denial_is_on_record_with_its_reason_and_where_it_was_made() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "s");
    let (hook, block) = claude.ask(bash("make deploy"));
    sandbox.ctl(&["deny", "-m", "Use staging"]).succeeded();
    assert_eq!(decision_of(hook)["message"], "Use staging");
    let record = sandbox.events_of("agent_unblocked").remove(0);
    assert_eq!([&record["via"], &record["block_reason"]], ["cli", "permission_prompt"]);
    let tail = sandbox.ctl(&["tail", "--no-follow"]).succeeded().stdout;
    assert_has(&tail, &[&format!("Denied through Echo: Use staging  [{block}]")]);
}
