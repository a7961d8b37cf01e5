//! Only events that the installed Claude Code knows are registered.

use super::*;

const SAFE: [&str; 9] = [
    "Notification",
    "PostToolUse",
    "PreCompact",
    "PreToolUse",
    "SessionEnd",
    "SessionStart",
    "Stop",
    "SubagentStop",
    "UserPromptSubmit",
];

/// The registered events beyond the safe set, all of which must be there.
#[track_caller]
fn newer_events(sandbox: &Sandbox) -> String {
    let mut hooks = settings(sandbox)["hooks"].as_object().unwrap().clone();
    for event in SAFE {
        assert_eq!(hooks.remove(event), Some(json!([group(LINE)])), "{event}");
    }
    let mut events: Vec<_> = hooks.keys().cloned().collect();
    events.sort();
    events.join(" ")
}

#[test]
fn events_follow_the_agent_up_and_down() {
    let sandbox = Sandbox::new();
    let later = "Elicitation ElicitationResult Interrupt PermissionDenied PermissionRequest \
                 PostToolUseFailure StopFailure SubagentStart";
    for (version, expected) in [
        ("2.1.358", later),
        ("2.1.101", &later.replace("Interrupt ", "")),
        ("2.1.50", "PermissionRequest PostToolUseFailure SubagentStart"),
        ("2.0.30", ""),
        ("10.0.0-beta.1", later),
    ] {
        agent_version_is(&sandbox, version);
        assert_eq!(sandbox.ctl(&["install-hooks"]).succeeded().stderr, "");
        assert_eq!(newer_events(&sandbox), expected, "{version}");
    }
    sandbox.ctl(&["install-hooks", "--client-version", "2.0.45"]).succeeded();
    assert_eq!(newer_events(&sandbox), "PermissionRequest SubagentStart");
    assert_eq!(sandbox.ctl(&["install-hooks", "--client-version", "new"]).code, Some(2));
}

#[test]
fn a_wrapper_may_chatter_and_leave_a_child_behind() {
    let sandbox = Sandbox::new();
    let lingers = "(while test -e \"$0\"; do sleep 1; done) &";
    sandbox.script("claude", &format!("{lingers} echo node v22.1.0; echo '2.0.44 (Claude Code)'"));
    sandbox.ctl(&["install-hooks"]).succeeded();
    assert_eq!(newer_events(&sandbox), "SubagentStart");
}

#[test]
fn an_agent_that_does_not_say_gets_the_safe_set() {
    for (script, cause) in [("exit 9", "failed"), ("echo hi", "no version"), ("sleep 600", "5 s")] {
        let sandbox = Sandbox::new();
        sandbox.script("claude", script);
        let done = sandbox.ctl(&["install-hooks"]).succeeded();
        assert_mentions(&done.stderr, &[cause, "safe set", "--client-version"]);
        assert_eq!(newer_events(&sandbox), "");
    }
}

#[test]
fn a_path_without_the_agent_takes_no_event_away() {
    let mut sandbox = Sandbox::new();
    sandbox.ctl(&["install-hooks", "--answers"]).succeeded();
    let installed = read(&sandbox, SETTINGS);
    sandbox.set_env("PATH", sandbox.path("nothing"));
    let done = sandbox.spawn(env!("CARGO_BIN_EXE_echo-ctl"), &["install-hooks"]).finish(b"");
    assert_mentions(&done.succeeded().stderr, &["no `claude`"]);
    assert_eq!(read(&sandbox, SETTINGS), installed);
}

#[test]
fn an_agent_too_old_for_the_request_is_refused() {
    let sandbox = Sandbox::new();
    agent_version_is(&sandbox, "2.0.30");
    assert_fails(&sandbox.ctl(&["install-hooks", "--answers"]), &["too old for --answers"]);
    agent_version_is(&sandbox, "0.2.9");
    assert_fails(&sandbox.ctl(&["install-hooks"]), &["0.2.9 is too old", "claude update"]);
    assert!(!sandbox.path(SETTINGS).exists());
}

#[test]
fn a_relative_folder_in_the_path_is_not_searched() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("PATH", "bin");
    let done = sandbox.spawn(env!("CARGO_BIN_EXE_echo-ctl"), &["install-hooks"]).finish(b"");
    assert_mentions(&done.succeeded().stderr, &["no `claude`"]);
    assert_eq!(newer_events(&sandbox), "", "with no agent found, the default one is set up");
}
