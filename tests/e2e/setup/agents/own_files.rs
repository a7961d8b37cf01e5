//! The files that are Echo's alone: Copilot's hooks, Gemini's extension and OpenCode's plugin.

use super::*;

const OWN_FILES: [&str; 4] = [COPILOT, GEMINI, MANIFEST, PLUGIN];

fn installed() -> Sandbox {
    let sandbox = with(&["copilot", "gemini", "opencode"]);
    sandbox.ctl(&["install-hooks"]).succeeded();
    sandbox
}

#[test]
fn only_the_events_that_echo_needs_get_a_hook() {
    let sandbox = installed();
    assert_eq!(
        events_in(&sandbox, COPILOT),
        ["agentStop", "notification", "sessionEnd", "sessionStart", "userPromptSubmitted"]
    );
    assert_eq!(
        events_in(&sandbox, GEMINI),
        ["AfterAgent", "AfterTool", "BeforeAgent", "Notification", "SessionEnd", "SessionStart"]
    );
    assert_eq!(json_in(&sandbox, MANIFEST)["name"], "echo");
}

#[test]
fn the_plugin_gets_quoted_paths_and_keeps_the_choice_of_answers() {
    let mut sandbox = with(&["opencode"]);
    sandbox.set_env("ECHO_HOME", sandbox.path(r#"it's "e" \ $&"#));
    let home = sandbox.echo_home();
    let [dir, socket, hook] = [home.dir().into(), home.socket(), home.hook()].map(|it| json!(it));
    for (flags, answers) in
        [(&[][..], false), (&["--answers"], true), (&[], true), (&["--no-answers"], false)]
    {
        sandbox.ctl(&[&["install-hooks"], flags].concat()).succeeded();
        let line = format!(
            "\nconst SETTINGS = {{ home: {dir}, socket: {socket}, hook: {hook}, answers: {answers} }};\n"
        );
        assert_mentions(&read(&sandbox, PLUGIN), &[&line]);
    }
}

#[test]
fn an_outdated_or_missing_file_is_named_and_refreshed() {
    let sandbox = installed();
    for file in OWN_FILES {
        let current = read(&sandbox, file);
        sandbox.write(file, format!("{current} "));
        assert_advice(&sandbox, "hooks", &[file, "outdated", "echo-ctl install-hooks"]);
        sandbox.ctl(&["install-hooks"]).succeeded();
        assert_eq!(read(&sandbox, file), current);
        fs::remove_file(sandbox.path(file)).unwrap();
        assert_advice(&sandbox, "hooks", &[file, "not installed"]);
        sandbox.ctl(&["install-hooks"]).succeeded();
    }
}

#[test]
fn a_file_of_the_same_name_is_neither_replaced_nor_removed() {
    for file in OWN_FILES {
        let sandbox = with(&["copilot", "gemini", "opencode"]);
        sandbox.write(file, "{\"name\": \"echo\"}");
        let before = tree(&sandbox);
        assert_fails(&sandbox.ctl(&["install-hooks"]), &["Echo did not write", file]);
        assert_eq!(sandbox.path(GEMINI).exists(), file != MANIFEST);
        assert_eq!(sandbox.path(MANIFEST).exists(), file != GEMINI);
        assert_advice(&sandbox, "hooks", &["Echo did not write", file]);
        sandbox.ctl(&["uninstall"]).succeeded();
        assert_eq!(tree(&sandbox), before);
    }
}

#[test]
fn nor_is_one_that_took_the_place_of_echos() {
    let sandbox = installed();
    sandbox.write(PLUGIN, "export const Mine = async () => ({});");
    assert_fails(&sandbox.ctl(&["install-hooks"]), &["Echo did not write", PLUGIN]);
    sandbox.ctl(&["uninstall"]).succeeded();
    assert_eq!(set_up(&sandbox), ["opencode"]);
}

#[test]
fn they_come_out_even_after_echos_folder_has_gone() {
    let sandbox = installed();
    sandbox.write(PLUGIN, read(&sandbox, PLUGIN) + "// of another release\n");
    sandbox.write(COPILOT, read(&sandbox, COPILOT).replace('\n', "\r\n"));
    fs::remove_dir_all(sandbox.echo_home().dir()).unwrap();
    sandbox.ctl(&["uninstall"]).succeeded();
    for path in [COPILOT, PLUGIN, ".gemini/extensions/echo"] {
        assert!(!sandbox.path(path).exists(), "{path}");
    }
}

#[test]
fn the_agents_own_settings_and_later_files_are_untouched() {
    let sandbox = with(&[]);
    for file in
        [".copilot/settings.json", ".gemini/settings.json", ".config/opencode/opencode.jsonc"]
    {
        sandbox.write(file, "\u{feff}// mine\r\n{\r\n\t\"theme\": \"dark\"\r\n}");
    }
    let before = tree(&sandbox);
    sandbox.ctl(&["install-hooks"]).succeeded();
    let installed = tree(&sandbox);
    assert!(before.iter().all(|(path, content)| installed[path] == *content));
    let theirs = sandbox.write(".copilot/hooks/lint.json", "{}");
    sandbox.ctl(&["uninstall"]).succeeded();
    fs::remove_file(theirs).unwrap();
    fs::remove_dir(sandbox.path(".copilot/hooks")).unwrap();
    assert_eq!(tree(&sandbox), before);
}
