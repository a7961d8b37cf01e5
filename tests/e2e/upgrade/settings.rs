//! Claude Code's settings, as the first release's `install-hooks --answers` left them.

use super::fixture::{files_in, read};
use super::*;

const SETTINGS: &str = ".claude/settings.json";

impl Fixture {
    /// The commands that the user's settings run for an event.
    fn commands(&self, event: &str) -> Vec<String> {
        let groups = self.hooks()[event].take();
        let hooks =
            groups.as_array().unwrap().iter().flat_map(|it| it["hooks"].as_array().unwrap());
        hooks.map(|hook| hook["command"].as_str().unwrap().to_owned()).collect()
    }

    fn hooks(&self) -> Value {
        serde_json::from_str::<Value>(&read(&self.sandbox.path(SETTINGS))).unwrap()["hooks"].take()
    }

    #[track_caller]
    fn assert_uninstall_restores_the_settings(&self) {
        self.sandbox.ctl(&["uninstall"]).succeeded();
        let originals = files_in("settings-before");
        assert_eq!(originals.len(), 3);
        for (name, original) in originals {
            assert_eq!(read(&self.sandbox.path(&name)), read(&original), "{name}");
        }
        assert!(!self.sandbox.path("fresh/.claude").exists(), "Echo made this folder");
    }
}

#[test]
fn doctor_finds_the_hooks_and_the_old_line_delivers() {
    let fixture = Fixture::unpack();
    // The old copy of the hook is too large to keep. This one works only once it is replaced.
    let stale = fixture.sandbox.script("stale", "true");
    std::fs::create_dir(fixture.sandbox.path(".echo-copilot/hooks")).unwrap();
    std::fs::rename(stale, fixture.sandbox.path(".echo-copilot/hooks/echo-hook")).unwrap();
    let _daemon = fixture.start();

    let report = fixture.sandbox.ctl(&["doctor", "--json"]).json_lines().remove(0);
    let mut checks = report["checks"].as_array().unwrap().clone();
    checks.retain(|check| check["name"] == "hooks" || check["name"] == "config");
    assert!(checks.len() >= 2 && checks.iter().all(|it| it["status"] == "ok"), "{report:#}");

    let line = fixture.commands("PermissionRequest").remove(0);
    let mut hook = fixture.sandbox.spawn("sh", &["-c", &line]);
    let request = json!({"hook_event_name": "PermissionRequest", "session_id": "later", "tool_name": "Bash", "tool_input": {"command": "make"}});
    hook.feed(request.to_string().as_bytes());
    hook.close_stdin();
    fixture.await_new("later", "agent_blocked", 1);
    eventually("the hook to wait", || fixture.session("later")["answerable"].get(0).cloned());
    fixture.sandbox.ctl(&["approve", "later"]).succeeded();
    let answer = hook.wait().succeeded().json_lines().remove(0);
    assert_eq!(answer["hookSpecificOutput"]["decision"]["behavior"], "allow");
}

#[test]
fn installing_again_doubles_nothing_and_keeps_answers_on() {
    let fixture = Fixture::unpack();
    let hooks = fixture.hooks();
    let events = hooks.as_object().unwrap().keys();
    let counts = || Vec::from_iter(events.clone().map(|it| (it, fixture.commands(it).len())));
    let before = counts();
    fixture.sandbox.ctl(&["install-hooks"]).succeeded();
    assert_eq!(counts(), before);
    assert_eq!(fixture.commands("PreToolUse")[0], "~/bin/audit");
    assert!(fixture.commands("PermissionRequest")[0].contains("--answers"));
    for (name, backup) in files_in("home").iter().filter(|(name, _)| name.contains("/backups/")) {
        assert_eq!(read(&fixture.sandbox.path(name)), read(backup));
    }
    fixture.assert_uninstall_restores_the_settings();
}

#[test]
fn uninstall_gives_back_every_file_byte_for_byte() {
    Fixture::unpack().assert_uninstall_restores_the_settings();
}
