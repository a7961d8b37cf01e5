//! Settings with which Copilot and Gemini run none of Echo's hooks.

use super::*;

fn started(agent: &str) -> Sandbox {
    let sandbox = with(&[agent]);
    sandbox.ctl(&["start", "--agent", agent]).succeeded();
    sandbox
}

#[test]
fn a_project_switches_off_copilots_hooks() {
    let sandbox = started("copilot");
    sandbox.write(".git/HEAD", "");
    let off = "// for now\n{\"disableAllHooks\": true}";
    sandbox.write(".copilot/settings.json", off);
    assert_mentions(&sandbox.ctl(&["doctor"]).succeeded().stdout, &["may switch them off"]);
    for file in [SETTINGS, ".github/copilot/settings.json"] {
        sandbox.write(file, off);
        assert_advice(&sandbox, "hooks_enabled", &["remove `disableAllHooks`", file]);
    }
    sandbox.write(".github/copilot/settings.local.json", r#"{"disableAllHooks": false}"#);
    sandbox.ctl(&["doctor"]).succeeded();
}

#[test]
fn geminis_settings_switch_off_its_hooks_or_the_extension() {
    let sandbox = started("gemini");
    let file = ".gemini/settings.json";
    for (text, key) in [
        ("// no\r\n{\"hooksConfig\": {\"enabled\": false}}", "hooksConfig.enabled"),
        (r#"{"hooksConfig": {"disabled": ["lint", "echo"]}}"#, "hooksConfig.disabled"),
        (r#"{"security": {"allowedExtensions": ["^https://"]}}"#, "allowedExtensions"),
    ] {
        sandbox.write(file, text);
        assert_advice(&sandbox, "hooks_enabled", &[key, file]);
    }
    sandbox.write(file, "{\n  oops");
    assert_mentions(&checks(&sandbox, "hooks_enabled"), &["info gemini: cannot tell", "line 2"]);
    sandbox.write(file, r#"{"hooksConfig": {"enabled": true, "disabled": ["lint"]}}"#);
    sandbox.ctl(&["doctor"]).succeeded();
}

#[test]
fn the_last_rule_for_this_folder_disables_or_enables_the_extension() {
    let sandbox = started("gemini");
    let home = sandbox.path("").display().to_string();
    let write = |rules: &[String]| {
        let text = json!({"echo": {"overrides": rules}}).to_string();
        sandbox.write(".gemini/extensions/extension-enablement.json", text);
    };
    write(&[format!("!{home}*"), format!("{home}elsewhere/*")]);
    assert_advice(&sandbox, "hooks_enabled", &["gemini extensions enable echo"]);
    write(&["!/*".into(), home]);
    sandbox.ctl(&["doctor"]).succeeded();
}
