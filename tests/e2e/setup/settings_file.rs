//! The settings file comes through install and uninstall unharmed.

use std::os::unix::fs::{MetadataExt, symlink};

use super::*;
use crate::support::Running;

const TYPICAL: &str = r#"{
  "permissions": { "allow": ["Bash(ls:*)"] },
  "hooks": {
    "Stop": [
      {
        "hooks": [{ "type": "command", "command": "say 'caf\u00e9'" }]
      }
    ]
  },
  "cleanupPeriodDays": 1.50
}
"#;

/// Returns the text that the file had in between.
#[track_caller]
fn round_trip(sandbox: &Sandbox, original: &str) -> String {
    sandbox.write(SETTINGS, original);
    sandbox.ctl(&["install-hooks"]).succeeded();
    let installed = read(sandbox, SETTINGS);
    assert_eq!(installed.matches(LINE).count(), 17, "{installed}");
    assert_mentions(&sandbox.ctl(&["install-hooks"]).succeeded().stdout, &["up to date"]);
    assert_eq!(read(sandbox, SETTINGS), installed);
    sandbox.ctl(&["uninstall"]).succeeded();
    assert_eq!(read(sandbox, SETTINGS), original);
    installed
}

#[test]
fn new_entries_follow_the_style_of_the_file() {
    let sandbox = Sandbox::named("it's my \"home\"");
    let usual = round_trip(&sandbox, TYPICAL);
    assert_mentions(&usual, &["      },\n      {\n        \"hooks\": [\n          {\n"]);
    let styles: [fn(&str) -> String; 5] = [
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| text.replace("  ", "\t"),
        |text| text.replace("  ", "    "),
        |text| text.trim_end().to_owned(),
    ];
    for restyle in styles {
        assert_eq!(round_trip(&sandbox, &restyle(TYPICAL)), restyle(&usual));
    }
    let compact = round_trip(&sandbox, r#"{"model":"opus"}"#);
    assert!(compact.starts_with(r#"{"model":"opus","hooks":{"SessionStart":[{"hooks":[{"type""#));
    let spaced = round_trip(&sandbox, r#"{"model": "opus"}"#);
    assert!(spaced.starts_with(r#"{"model": "opus", "hooks": {"SessionStart": [{"hooks": [{"#));
    assert!(!compact.contains('\n') && !spaced.contains('\n'));
}

#[test]
fn empty_things_and_odd_json_come_back() {
    let sandbox = Sandbox::new();
    let deep = format!(r#"{{"deep": {}{}}}"#, "[".repeat(50_000), "]".repeat(50_000));
    for original in [
        "",
        "\u{feff} \r\n",
        "{}",
        "{\n}\n",
        r#"{"hooks": {}}"#,
        r#"{"hooks": {"Stop": [], "Stop": [ ]}}"#,
        r#"{"hooks": { "Stop": [ ], "Setup": [] }}"#,
        r#"{"hooks": {"Stop": [{"hooks": []}, 7, {"hooks": null}], "//": "a remark"}}"#,
        r#"{"\ud83d": "\ud83d", "big": 1e999}"#,
        &deep,
    ] {
        round_trip(&sandbox, original);
    }
}

#[test]
fn a_missing_file_goes_again_with_its_folder() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["install-hooks"]).succeeded();
    assert_eq!(settings(&sandbox)["hooks"]["Stop"], json!([group(LINE)]));
    sandbox.ctl(&["install-hooks", "--answers"]).succeeded();
    sandbox.ctl(&["uninstall"]).succeeded();
    assert!(!sandbox.path(".claude").exists());
}

#[test]
fn edits_made_in_between_stay() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["install-hooks"]).succeeded();
    let mut edited = settings(&sandbox);
    edited["model"] = json!("opus");
    edited["hooks"]["Stop"].as_array_mut().unwrap().push(group("make"));
    let edited = sandbox.write(SETTINGS, edited.to_string());
    let before = fs::read(&edited).unwrap();
    sandbox.ctl(&["install-hooks"]).succeeded();
    assert_eq!(fs::read(&edited).unwrap(), before);
    sandbox.ctl(&["uninstall"]).succeeded();
    assert_eq!(settings(&sandbox), json!({"model": "opus", "hooks": {"Stop": [group("make")]}}));
}

#[test]
fn links_and_mode_are_kept() {
    let sandbox = Sandbox::new();
    let real = sandbox.path("dotfiles/claude.json");
    sandbox.write("dotfiles/README", "");
    symlink("claude.json", sandbox.path("dotfiles/current.json")).unwrap();
    fs::create_dir(sandbox.path(".claude")).unwrap();
    symlink("../dotfiles/current.json", sandbox.path(SETTINGS)).unwrap();

    sandbox.ctl(&["install-hooks"]).succeeded();
    assert!(real.is_file(), "a dangling link is followed too");
    chmod(&real, 0o664);
    round_trip(&sandbox, TYPICAL);
    assert!(sandbox.path(SETTINGS).is_symlink());
    assert_eq!(fs::metadata(&real).unwrap().mode() & 0o777, 0o664);
    assert_eq!(fs::read_dir(sandbox.path("dotfiles")).unwrap().count(), 3);

    fs::hard_link(&real, sandbox.path("twin.json")).unwrap();
    sandbox.ctl(&["install-hooks"]).succeeded();
    assert_mentions(&read(&sandbox, "twin.json"), &[LINE]);
}

#[test]
fn the_old_file_is_replaced_whole_and_backed_up() {
    let sandbox = Sandbox::new();
    let opened_earlier = File::open(sandbox.write(SETTINGS, TYPICAL)).unwrap();
    sandbox.ctl(&["install-hooks"]).succeeded();
    sandbox.ctl(&["install-hooks"]).succeeded();
    assert_eq!(std::io::read_to_string(opened_earlier).unwrap(), TYPICAL);
    let backups = fs::read_dir(sandbox.path(".echo-copilot/backups")).unwrap();
    let texts = backups.map(|backup| fs::read_to_string(backup.unwrap().path()).unwrap());
    assert_eq!(texts.collect::<Vec<_>>(), [TYPICAL]);
}

#[test]
fn an_invalid_file_is_left_alone_with_the_place_of_the_mistake() {
    let sandbox = Sandbox::new();
    let cases: [(&[u8], &str); 7] = [
        (b"{\n  \"a\": 1,\n}", "line 3 column 1 (Claude Code allows no trailing comma)"),
        (b"{\n  // why\n}", "line 2 column 3 (Claude Code allows no comments)"),
        (b"{}\n{}", "line 2 column 1"),
        (b"\n [1]", "must be an object at line 2 column 2"),
        (b"{\"hooks\": null}", "`hooks` must be an object at line 1 column 11"),
        (b"{\"hooks\": {\"Stop\": {}}}", "`hooks.Stop` must be an array at line 1 column 20"),
        (b"{\n\"a\": \"caf\xe9\"}", "not UTF-8 at line 2 column 10"),
    ];
    for (text, cause) in cases {
        let path = sandbox.write(SETTINGS, text);
        assert_fails(&sandbox.ctl(&["install-hooks"]), &[SETTINGS, cause]);
        assert_eq!(fs::read(path).unwrap(), text);
    }
}

#[test]
fn uninstall_refuses_a_comment_too() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["install-hooks"]).succeeded();
    let commented = read(&sandbox, SETTINGS).replacen('{', "{ // why", 1);
    sandbox.write(SETTINGS, &commented);
    assert_fails(&sandbox.ctl(&["uninstall"]), &[SETTINGS, "allows no comments"]);
    assert_eq!(read(&sandbox, SETTINGS), commented);
}

#[test]
fn a_read_only_file_gets_its_hooks_from_print() {
    let sandbox = Sandbox::new();
    let path = sandbox.write(SETTINGS, "{}");
    let printed = sandbox.ctl(&["install-hooks", "--print"]).succeeded().stdout;
    assert!(!sandbox.echo_home().dir().exists());
    chmod(&path, 0o444);
    assert_fails(&sandbox.ctl(&["install-hooks"]), &["read-only", "--print"]);
    assert_eq!(read(&sandbox, SETTINGS), "{}");

    fs::remove_file(&path).unwrap();
    chmod(sandbox.write(SETTINGS, printed), 0o444);
    assert_mentions(&sandbox.ctl(&["install-hooks"]).succeeded().stdout, &["up to date"]);
}

#[test]
fn scope_and_config_dir_choose_the_file() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("CLAUDE_CONFIG_DIR", sandbox.path("work"));
    let project = sandbox.write("app/README", "").with_file_name("");
    let files =
        ["work/settings.json", "app/.claude/settings.json", "app/.claude/settings.local.json"];
    let present = || files.map(|file| sandbox.path(file).exists());
    let in_project = |args: &[&str]| {
        let mut command = sandbox.command("echo-ctl");
        Running::spawn(command.args(args).current_dir(&project)).finish(b"").succeeded()
    };
    in_project(&["install-hooks", "--scope", "local"]);
    assert_eq!(present(), [false, false, true]);
    in_project(&["install-hooks", "--scope", "project"]);
    in_project(&["install-hooks"]);
    assert_eq!(present(), [true; 3]);

    in_project(&["uninstall", "--scope", "project"]);
    assert_eq!(present(), [true, false, true]);
    assert!(sandbox.echo_home().hook().exists());
    sandbox.ctl(&["uninstall"]).succeeded();
    assert_eq!(present(), [false; 3]);
    assert!(!sandbox.path(".claude").exists());
}
