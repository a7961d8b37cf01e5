//! Setting up several agents. `tests/install/agents` tries the real clients.

mod choice;
mod codex;
mod own_files;
mod switches;

use std::collections::BTreeMap;
use std::path::PathBuf;

use walkdir::WalkDir;

use super::doctor::assert_advice;
use super::*;

const CODEX: &str = ".codex/hooks.json";
const COPILOT: &str = ".copilot/hooks/echo.json";
const GEMINI: &str = ".gemini/extensions/echo/hooks/hooks.json";
const MANIFEST: &str = ".gemini/extensions/echo/gemini-extension.json";
const PLUGIN: &str = ".config/opencode/plugins/echo.js";

const FILES: [(&str, &str); 5] = [
    ("claude-code", SETTINGS),
    ("codex", CODEX),
    ("copilot", COPILOT),
    ("gemini", GEMINI),
    ("opencode", PLUGIN),
];
const OTHERS: [&str; 4] = ["codex", "copilot", "gemini", "opencode"];

/// A machine with Claude Code and these programs, each of which leaves a file if it is run.
fn with(programs: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for program in programs {
        sandbox.script(program, "touch ~/client-ran");
    }
    sandbox
}

fn set_up(sandbox: &Sandbox) -> Vec<&'static str> {
    FILES.into_iter().filter(|(_, file)| sandbox.path(file).is_file()).map(|it| it.0).collect()
}

fn json_in(sandbox: &Sandbox, file: &str) -> Value {
    serde_json::from_str(&read(sandbox, file)).unwrap()
}

fn events_in(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let mut events =
        Vec::from_iter(json_in(sandbox, file)["hooks"].as_object().unwrap().keys().cloned());
    events.sort();
    events
}

/// Every folder, link and file outside Echo's own folder.
fn tree(sandbox: &Sandbox) -> BTreeMap<PathBuf, (bool, Option<Vec<u8>>)> {
    let entries = WalkDir::new(sandbox.path("")).into_iter();
    let entries = entries.filter_entry(|it| it.file_name() != ".echo-copilot").map(Result::unwrap);
    entries.map(|it| (it.path().into(), (it.path_is_symlink(), fs::read(it.path()).ok()))).collect()
}

/// The status and message of each check of this name.
fn checks(sandbox: &Sandbox, name: &str) -> String {
    let report = sandbox.ctl(&["doctor", "--json"]).json_lines().remove(0);
    let named = report["checks"].as_array().unwrap().iter().filter(|check| check["name"] == name);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    named.map(|check| format!("{} {}\n", text(&check["status"]), text(&check["message"]))).collect()
}

#[test]
fn all_five_are_set_up_diagnosed_and_removed_without_a_trace() {
    let sandbox = with(&OTHERS);
    let before = tree(&sandbox);
    let said = sandbox.ctl(&["start", "--answers"]).succeeded().stdout;
    assert_mentions(&said, &FILES.map(|(_, file)| file));
    assert_mentions(&said, &["Hooks need review", "Restart any Gemini", "npm package"]);
    assert_mentions(&said, &["copilot takes no answers", "gemini takes no answers"]);
    assert_eq!(said.matches("answers on").count(), 3);

    let installed = tree(&sandbox);
    let again = sandbox.ctl(&["start"]).succeeded().stdout;
    assert_eq!(again.matches("up to date").count(), 5);
    assert!(!again.contains("Restart"), "{again}");
    assert_eq!(tree(&sandbox), installed);

    let round_trips = checks(&sandbox, "round_trip");
    for (agent, _) in FILES {
        assert_mentions(&round_trips, &[&format!("ok {agent}: a test payload went through")]);
    }
    sandbox.ctl(&["uninstall", "--purge"]).succeeded();
    assert_eq!(tree(&sandbox), before);
    assert!(!sandbox.echo_home().dir().exists());
}

#[test]
fn an_agent_is_found_by_its_folder_and_the_rest_get_nothing() {
    for (folder, agent) in [".codex", ".copilot", ".gemini", ".config/opencode"].iter().zip(OTHERS)
    {
        let sandbox = with(&[]);
        fs::remove_file(sandbox.path("bin/claude")).unwrap();
        fs::create_dir_all(sandbox.path(folder)).unwrap();
        let before = tree(&sandbox);
        sandbox.ctl(&["install-hooks"]).succeeded();
        assert_eq!(set_up(&sandbox), [agent]);
        let mut added = tree(&sandbox).into_keys().filter(|path| !before.contains_key(path));
        assert!(added.all(|path| path.starts_with(sandbox.path(folder))));
        sandbox.ctl(&["uninstall"]).succeeded();
        assert_eq!(tree(&sandbox), before);
    }
}

#[test]
fn variables_move_the_folders_and_uninstall_finds_them_without() {
    let mut sandbox = with(&OTHERS);
    let before = tree(&sandbox);
    let moved = [
        ("CODEX_HOME", "a", "a/hooks.json"),
        ("COPILOT_HOME", "b", "b/hooks/echo.json"),
        ("GEMINI_CLI_HOME", "c", "c/.gemini/extensions/echo/gemini-extension.json"),
        ("XDG_CONFIG_HOME", "d", "d/opencode/plugins/echo.js"),
    ];
    for (variable, folder, _) in moved {
        sandbox.set_env(variable, sandbox.path(folder));
    }
    sandbox.ctl(&["install-hooks"]).succeeded();
    assert_eq!(set_up(&sandbox), ["claude-code"]);
    for (variable, _, file) in moved {
        assert!(sandbox.path(file).exists(), "{file}");
        sandbox.set_env(variable, "");
    }
    sandbox.ctl(&["uninstall"]).succeeded();
    assert_eq!(tree(&sandbox), before);
}

#[test]
fn one_agents_failure_stops_no_other() {
    let sandbox = with(&OTHERS);
    sandbox.write(".copilot", "a file where its folder should be");
    assert_fails(&sandbox.ctl(&["start"]), &[COPILOT]);
    assert_eq!(set_up(&sandbox), ["claude-code", "codex", "gemini", "opencode"]);
    assert!(daemon_pid(&sandbox).is_some());

    sandbox.write(CODEX, read(&sandbox, CODEX) + ",");
    assert_fails(&sandbox.ctl(&["uninstall"]), &[CODEX, "line"]);
    assert_eq!(set_up(&sandbox), ["codex"]);
    assert_eq!(daemon_pid(&sandbox), None);
}

#[test]
#[cfg(target_os = "linux")]
fn a_folder_that_cannot_be_found_stops_no_other_agents_removal() {
    let sandbox = with(&OTHERS);
    sandbox.ctl(&["install-hooks"]).succeeded();
    let script = "mkdir gone && cd gone && rmdir ../gone && CLAUDE_CONFIG_DIR=. echo-ctl uninstall";
    assert_fails(&sandbox.spawn("sh", &["-c", script]).wait(), &["current folder"]);
    assert_eq!(set_up(&sandbox), [""; 0]);
}

#[test]
fn no_line_fails_or_prints_without_a_hook_that_can_run() {
    let sandbox = with(&OTHERS);
    sandbox.ctl(&["install-hooks"]).succeeded();
    let lines = [
        (CODEX, "/hooks/PreToolUse/0/hooks/0/command", "--agent codex"),
        (COPILOT, "/hooks/notification/0/bash", "--agent copilot --event notification"),
        (GEMINI, "/hooks/BeforeAgent/0/hooks/0/command", "--agent gemini"),
    ];
    let run_each = || {
        for (file, pointer, flags) in lines {
            let line = format!("{LINE} {flags}");
            assert_eq!(json_in(&sandbox, file).pointer(pointer), Some(&json!(line)));
            let done = sandbox.spawn("sh", &["-c", &line]).wait().succeeded();
            assert_eq!(done.stdout + &done.stderr, "");
        }
    };
    chmod(sandbox.echo_home().hook(), 0o600);
    run_each();
    fs::remove_dir_all(sandbox.echo_home().dir()).unwrap();
    run_each();
}

#[test]
fn a_project_scope_and_a_version_are_for_claude_code_alone() {
    let sandbox = with(&["codex"]);
    let done = sandbox.ctl(&["install-hooks", "--scope", "local"]).succeeded();
    assert_mentions(&done.stderr, &["skipping codex"]);
    assert!(sandbox.path(".claude/settings.local.json").exists());
    assert_eq!(set_up(&sandbox), [""; 0]);

    let old = ["install-hooks", "--client-version", "0.177.3"];
    assert_fails(&sandbox.ctl(&old), &["Claude Code 0.177.3 is too old"]);
    assert_eq!(set_up(&sandbox), ["codex"]);
    let narrowed = sandbox.ctl(&[&old[..], &["--agent", "codex"]].concat()).succeeded();
    assert_mentions(&narrowed.stderr, &["ignoring --client-version"]);
}
