//! A waiting hook prints a decision that a person made, and in every other case nothing.

use echo_proto::SessionState;
use serde_json::{Value, json};

use super::{asks, ran, with};
use crate::approvals::{assert_silent, decision_of};
use crate::support::{Running, Sandbox, eventually, strings, until};

impl Sandbox {
    fn asking_hook(&self, payload: &Value, env: &[(&str, &str)]) -> Running {
        let mut hook =
            Running::spawn(self.command("echo-hook").arg("--answers").envs(env.iter().copied()));
        hook.feed(payload.to_string().as_bytes());
        hook.close_stdin();
        hook
    }

    /// A hook that waits, and its block's id.
    fn waiting_hook(&self, payload: &Value) -> (Running, String) {
        let hook = self.asking_hook(payload, &[]);
        (hook, eventually("an answerable block", || self.sessions().pop()?.answerable.pop()))
    }
}

#[test]
fn a_decision_is_journalled_and_binds_to_one_block() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let (hook, first) = sandbox.waiting_hook(&asks("s", "make"));
    sandbox.ctl(&["approve", "--block", &first]).succeeded();
    assert_eq!(decision_of(hook), json!({"behavior": "allow"}));

    let (hook, _) = sandbox.waiting_hook(&asks("s", "rm -rf /"));
    assert_eq!(sandbox.ctl(&["approve", "--block", &first]).code, Some(1));
    sandbox.ctl(&["deny", "--message", "use TOKEN=abc123"]).succeeded();
    assert_eq!(decision_of(hook), json!({"behavior": "deny", "message": "use TOKEN=abc123"}));

    let records = sandbox.events_of("agent_unblocked");
    assert_eq!(
        (strings(&records, "decision"), strings(&records, "resolved_by")),
        (vec!["approve", "deny"], vec!["echo"; 2])
    );
    assert_eq!(records[1]["message"], "use TOKEN=[REDACTED]");
}

#[test]
fn an_answer_hands_back_the_question_as_it_was_before_redaction() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let questions = json!([
        {"question": "Keep TOKEN=abc123 ?", "options": [{"label": "No"}, {"label": "Use SECRET=xyz789"}]},
        {"question": "Checks?", "multiSelect": true, "options": [{"label": "Lint"}, {"label": "Test"}]},
    ]);
    let payload = with(
        asks("s", ""),
        json!({"tool_name": "AskUserQuestion", "tool_input": {"questions": questions}}),
    );
    let (hook, _) = sandbox.waiting_hook(&payload);
    assert_eq!(sandbox.ctl(&["approve"]).code, Some(1));
    sandbox.ctl(&["answer", "2", "lint,2"]).succeeded();
    let answers = json!({"Keep TOKEN=abc123 ?": "Use SECRET=xyz789", "Checks?": "Lint, Test"});
    assert_eq!(
        decision_of(hook)["updatedInput"],
        json!({"questions": questions, "answers": answers})
    );
}

#[test]
fn the_hook_is_released_in_silence_when_the_terminal_wins_or_it_has_neither_daemon_nor_agent() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let (hook, _) = sandbox.waiting_hook(&asks("s", "make"));
    sandbox.hook(&ran("s", "make"));
    assert_silent(hook);

    let (hook, _) = sandbox.waiting_hook(&asks("s", "make test"));
    drop(daemon);
    assert_silent(hook);
    assert_silent(sandbox.asking_hook(&asks("s", "make install"), &[]));
}

#[test]
fn it_never_waits_for_a_subagent_or_in_a_headless_run() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    assert_silent(
        sandbox.asking_hook(&asks("headless", "make"), &[("CLAUDE_CODE_SESSION_ATTENDED", "0")]),
    );
    assert_silent(sandbox.asking_hook(&with(asks("s", "make"), json!({"agent_id": "a"})), &[]));
    assert_eq!(strings(&sandbox.events_of("agent_blocked"), "session_id"), ["s"]);
    let refused = sandbox.ctl(&["approve", "s"]);
    assert!(refused.stderr.contains("subagent") && refused.stderr.contains("jump"), "{refused:?}");
}

#[test]
fn a_block_whose_hook_has_gone_stays_open_but_cannot_be_answered() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let (hook, block) = sandbox.waiting_hook(&asks("s", "make"));
    drop(hook);
    until("the daemon to notice", || {
        sandbox.await_state("s", SessionState::Blocked).answerable.is_empty()
    });
    assert!(sandbox.ctl(&["approve", "--block", &block]).stderr.contains("no hook is waiting"));
}

#[test]
fn an_agent_can_approve_neither_itself_nor_another() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let (mut hook, block) = sandbox.waiting_hook(&asks("victim", "make"));
    let mut agent = sandbox.spawn(
        "sh",
        &["-c", &format!("read go; sh -c 'echo-ctl approve --block {block}; exit $?'; exit $?")],
    );
    sandbox.hook_bytes(
        ran("agent", "make").to_string().as_bytes(),
        &[("CLAUDE_PID", &agent.pid().to_string())],
    );
    sandbox.await_state("agent", SessionState::Working);
    agent.feed(b"go\n");
    let refused = agent.wait();
    assert!(refused.code == Some(1) && refused.stderr.contains("inside an agent"), "{refused:?}");
    assert!(hook.is_running() && sandbox.events_of("agent_unblocked").is_empty());
}
