//! Managed settings. Those under /etc are written to a copy that only `doctor` sees.

use super::doctor::assert_advice;
use super::*;

const BASE: &str = "managed-settings.json";
const FIRST: &str = "managed-settings.d/10-first.json";
const SECOND: &str = "managed-settings.d/20-second.json";

/// What `doctor` says of its failures, with these files in /etc/claude-code.
fn failures_under(sandbox: &Sandbox, files: &[(&str, &str)]) -> String {
    let _ = fs::remove_dir_all(sandbox.path("etc"));
    for (name, text) in files {
        sandbox.write(&format!("etc/claude-code/{name}"), text);
    }
    let script =
        r#"mount -t overlay -o "lowerdir=$HOME/etc:/etc" none /etc && echo-ctl doctor --json"#;
    let done = sandbox.spawn("unshare", &["--mount", "sh", "-c", script]).wait();
    let report = done.json_lines().pop().expect(&done.stderr);
    let checks = report["checks"].as_array().unwrap().iter();
    checks.filter(|check| check["status"] == "fail").map(Value::to_string).collect()
}

#[test]
#[ignore = "needs unshare, as root"]
fn each_setting_that_switches_off_hooks_is_named_with_its_file() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["start"]).succeeded();
    for (key, value) in [
        ("allowManagedHooksOnly", "true"),
        ("allowManagedHooksOnly", r#""yes""#),
        ("strictPluginOnlyCustomization", "true"),
        ("strictPluginOnlyCustomization", r#"["skills", "hooks"]"#),
        ("disableAllHooks", "true"),
    ] {
        let text = format!("\u{feff}{{\r\n  \"{key}\": {value}\r\n}}\r\n");
        for file in [BASE, FIRST] {
            let said = failures_under(&sandbox, &[(file, &text), (SECOND, "{}")]);
            assert_mentions(&said, &[key, file, "administrator"]);
        }
    }
    let said = failures_under(&sandbox, &[(BASE, "{,}"), (FIRST, r#"{"disableAllHooks": true}"#)]);
    assert_mentions(&said, &["managed-settings.json is invalid", "line 1", "disableAllHooks"]);

    let lists = [(FIRST, "hooks"), (SECOND, "mcp")]
        .map(|(file, item)| (file, json!({"strictPluginOnlyCustomization": [item]}).to_string()));
    let said = failures_under(&sandbox, &lists.each_ref().map(|(file, text)| (*file, &**text)));
    assert_mentions(&said, &[FIRST]);
}

#[test]
#[ignore = "needs unshare, as root"]
fn a_policy_that_lets_the_hooks_run_is_no_failure() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["start"]).succeeded();
    let on = r#"{"allowManagedHooksOnly": true}"#;
    let off = r#"{"allowManagedHooksOnly": false}"#;
    let hooks = sandbox.ctl(&["install-hooks", "--print"]).succeeded().stdout;
    let harmless: [&[_]; 5] = [
        &[(BASE, "")],
        &[(BASE, r#"{"strictPluginOnlyCustomization": ["skills"]}"#)],
        &[(BASE, on), (FIRST, on), (SECOND, off)],
        &[("managed-settings.d/.hidden.json", on), ("managed-settings.d/old.json.bak", on)],
        &[(BASE, on), (FIRST, &hooks)],
    ];
    for files in harmless {
        assert_eq!(failures_under(&sandbox, files), "", "{files:?}");
    }
    sandbox
        .write(SETTINGS, read(&sandbox, SETTINGS).replacen('{', r#"{"disableAllHooks": true,"#, 1));
    assert_eq!(failures_under(&sandbox, &[(BASE, r#"{"disableAllHooks": false}"#)]), "");
}

#[test]
fn a_policy_from_the_server_counts_too() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/remote-settings.json", r#"{"allowManagedHooksOnly": true}"#);
    assert_advice(&sandbox, "hooks_enabled", &["allowManagedHooksOnly", "remote-settings.json"]);
}
