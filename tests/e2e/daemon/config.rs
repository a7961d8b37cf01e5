//! `config.toml`: a mistake stops the start, and names the file, the line and the key.

use crate::support::Sandbox;

const EVERY_KEY: &str = r#"[alerts]
on = ["permission_prompt", "question", "plan_approval", "error", "finished"]
after = "3s"      # a comment
remind = "5m"
desktop = false
tmux = true
speak = false
command = ["my-notifier"]
finished_after = "1m"
when_watching = true

[retention]
max_age = "30d"
max_size = "1GiB"

[redaction]
enabled = true
patterns = []

[prices."my-model"]
input = 3
output = 15.0
cache_read = 0.3
cache_write = 3.75
"#;

#[test]
fn every_key_is_taken_however_the_file_was_saved() {
    let sandbox = Sandbox::new();
    for text in [
        EVERY_KEY.to_owned(),
        format!("\u{feff}{}", EVERY_KEY.replace('\n', "\r\n")),
        String::new(),
    ] {
        sandbox.write(".echo-copilot/config.toml", text);
        let _daemon = sandbox.daemon();
        assert!(sandbox.health().running);
    }
}

#[test]
fn a_mistake_is_reported_with_file_line_and_key() {
    let sandbox = Sandbox::new();
    for (right, wrong, report) in [
        ("\"finished\"", "\"done\"", "2: alerts.on[4]: unknown variant `done`"),
        ("\"3s\"", "3", "3: alerts.after: expected a duration"),
        ("\"5m\"", "5m", "4: remind: "),
        ("speak", "speek", "7: alerts.speek: unknown field `speek`"),
        ("[\"my-notifier\"]", "\"my-notifier\"", "8: alerts.command: invalid type"),
        ("\"1m\"", "\"soon\"", "9: alerts.finished_after: expected a duration"),
        ("watching = true", "watching = 1", "10: alerts.when_watching: invalid type"),
        ("[retention]", "[retension]", "12: retension: unknown field"),
        ("\"30d\"", "\"0s\"", "13: retention.max_age: that would keep nothing"),
        ("\"1GiB\"", "\"lots\"", "14: retention.max_size: expected a size"),
        (
            "patterns = []",
            "patterns = ['(']",
            "18: redaction.patterns[0]: not a regular expression: unclosed group",
        ),
    ] {
        let path = sandbox.write(".echo-copilot/config.toml", EVERY_KEY.replace(right, wrong));
        let refused = sandbox.spawn("echod", &["--daemon"]).wait();
        assert_eq!(refused.code, Some(1));
        assert!(
            refused.stderr.contains(&format!("{}:{report}", path.display())),
            "{}",
            refused.stderr
        );
    }
}

#[test]
fn a_service_manager_chooses_the_exit_status_for_a_mistake_and_for_nothing_else() {
    let sandbox = Sandbox::new();
    let as_under_launchd = || sandbox.spawn("echod", &["--config-error-status=0"]).wait();
    let _daemon = sandbox.daemon();
    assert_eq!(as_under_launchd().code, Some(1), "another daemon is worth a retry");

    sandbox.write(".echo-copilot/config.toml", "[alerts]\nafter = true\n");
    assert!(as_under_launchd().succeeded().stderr.contains("config.toml:2: alerts.after"));
    assert_eq!(sandbox.spawn("echod", &[]).wait().code, Some(1));
}
