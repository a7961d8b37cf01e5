//! Codex's `hooks.json`, in which nothing may move, and the approvals in its `config.toml`.

use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use super::*;

const CONFIG: &str = ".codex/config.toml";
const CONSENT: &str = ".echo-copilot/answers-codex";
const THEIRS: &str =
    r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "make"}]}]}}"#;

/// What Codex 0.177.3 stored on approving Echo's lines. If these stop matching, then an upgrade of
/// Echo voids every user's approval.
const APPROVALS: [(&str, &str); 10] = [
    ("pre_tool_use", "f695c29da8be3d0b42696d32fc86ce561127b5a841669b40ce0f11dce11cd037"),
    ("permission_request", "112150aeeb129c106c799cde97b0b739513db9736576fd9793e7153de3186d94"),
    ("post_tool_use", "5ec4e3cb4093ee7cff9dec2c68baacdfd5267fa95a0ce2d5aaf611b98928f6d0"),
    ("session_start", "c7be2e2beb76f7ce4ef9c04dea3f4f1cc53bb7e939f1ea6559ab6b60c7adfea1"),
    ("session_end", "8effacddd22b1225c9ecc636c6884509747bb24880e30a30a87bd5515b222a92"),
    ("user_prompt_submit", "952d98333127c6ccf1c5cfcd5e33f8a8a1859511a94af87901db704c2f2432f6"),
    ("subagent_start", "217ead8e33c1b21bbe47fdba00670d96985310cd81ec9973df6daf545e68da7b"),
    ("subagent_stop", "a8f0b678437e04b6476e5bb5b9a17e0ba372eef4754bad89193466c89f64c183"),
    ("stop", "a3bc4e7c403df17e4f8c7096dc8f40c8c71c8fa0d7651c2497e5a17586505782"),
    ("interrupt", "bb1391bebe59e81f59417e18786d73c171922ede4e5406525b6e377454f08da3"),
];

fn machine() -> Sandbox {
    let sandbox = with(&["codex"]);
    fs::remove_file(sandbox.path("bin/claude")).unwrap();
    sandbox
}

/// Approves the first hook of each event, as if it were Echo's.
fn approve(sandbox: &Sandbox, hooks_file: &str) {
    let file = sandbox.path(hooks_file);
    let table = |(event, hash)| {
        format!(
            "[hooks.state.\"{}:{event}:0:0\"]\ntrusted_hash = \"sha256:{hash}\"\n",
            file.display()
        )
    };
    sandbox.write(CONFIG, APPROVALS.map(table).concat());
}

fn ours() -> Value {
    group(&format!("{LINE} --agent codex"))
}

fn edit(sandbox: &Sandbox, change: impl FnOnce(&mut Vec<Value>)) {
    let mut file = json_in(sandbox, CODEX);
    change(file["hooks"]["Stop"].as_array_mut().unwrap());
    sandbox.write(CODEX, format!("{file:#}"));
}

#[test]
fn a_file_as_people_save_it_comes_back_to_the_byte() {
    let spread = format!("{:#}", serde_json::from_str::<Value>(THEIRS).unwrap());
    for text in [
        "",
        " \n",
        "{}",
        THEIRS,
        &format!("{spread}\n"),
        &spread.replace("  ", "\t").replace('\n', "\r\n"),
        r#"{"description": "caf\u00e9", "hooks": {"Stop": [ ], "_note": "mine"}}"#,
    ] {
        let sandbox = machine();
        sandbox.write(CODEX, text);
        let before = tree(&sandbox);
        sandbox.ctl(&["install-hooks"]).succeeded();
        for (event, _) in APPROVALS {
            let has_it = |name: &String| name.to_lowercase() == event.replace('_', "");
            assert!(events_in(&sandbox, CODEX).iter().any(has_it), "{event}");
        }
        let stop = json_in(&sandbox, CODEX)["hooks"]["Stop"].take();
        let expected =
            if text.contains("make") { json!([group("make"), ours()]) } else { json!([ours()]) };
        assert_eq!(stop, expected);
        assert!(!sandbox.ctl(&["uninstall"]).succeeded().stdout.contains("moved up"));
        assert_eq!(tree(&sandbox), before, "{text:?}");
    }
}

#[test]
fn a_link_stays_a_link() {
    let sandbox = machine();
    sandbox.write(CONFIG, "");
    symlink(sandbox.write("dotfiles/hooks.json", THEIRS), sandbox.path(CODEX)).unwrap();
    let before = tree(&sandbox);
    sandbox.ctl(&["install-hooks"]).succeeded();
    assert_mentions(&read(&sandbox, "dotfiles/hooks.json"), &["--agent codex"]);
    sandbox.ctl(&["uninstall"]).succeeded();
    assert_eq!(tree(&sandbox), before);
}

#[test]
fn a_file_that_codex_would_not_load_is_refused_with_the_cause() {
    for (text, cause) in [
        ("\u{feff}{}", "byte order mark"),
        ("// mine\n{}", "comments"),
        ("{\"hooks\": {},\n}", "line 2"),
        (r#"{"$schema": "x"}"#, "unknown field `$schema`"),
        (r#"{"hooks": {"Stop": [], "Stop": []}}"#, "duplicate field `Stop`"),
        (r#"{"hooks": {"Stop": [{"hooks": [{"type": "http"}]}]}}"#, "unknown variant `http`"),
        (r#"{"hooks": {"PreCompact": [{"hooks": [{"type": "command"}]}]}}"#, "missing field"),
        ("[]", "must be an object"),
    ] {
        let sandbox = machine();
        sandbox.write(CODEX, text);
        assert_fails(&sandbox.ctl(&["install-hooks", "--answers"]), &[CODEX, cause]);
        assert!(!sandbox.path(CONSENT).exists());
        assert_advice(&sandbox, "settings", &[CODEX, cause]);
        sandbox.ctl(&["uninstall", "--purge"]).succeeded();
        assert_eq!(read(&sandbox, CODEX), text);
    }
}

#[test]
fn answers_are_a_file_of_their_own_and_change_no_line() {
    let sandbox = machine();
    sandbox.ctl(&["install-hooks"]).succeeded();
    let before = tree(&sandbox);
    assert!(!sandbox.path(CONSENT).exists());
    for (flags, is_on) in [(&["--answers"][..], true), (&[], true), (&["--no-answers"], false)] {
        let said = sandbox.ctl(&[&["install-hooks"], flags].concat()).succeeded().stdout;
        assert_eq!((sandbox.path(CONSENT).exists(), said.contains("answers on")), (is_on, is_on));
        assert_eq!(tree(&sandbox), before);
    }
    sandbox.ctl(&["install-hooks", "--answers"]).succeeded();
    sandbox.ctl(&["uninstall"]).succeeded();
    assert!(!sandbox.path(CONSENT).exists());
}

#[test]
fn a_repair_moves_nothing_and_a_removal_that_must_says_so() {
    let sandbox = machine();
    sandbox.ctl(&["install-hooks"]).succeeded();
    edit(&sandbox, |stop| {
        stop[0]["hooks"].as_array_mut().unwrap().push(group("lint")["hooks"][0].take());
        stop.push(group("make"));
    });
    let arranged = json_in(&sandbox, CODEX);
    sandbox.write(CODEX, read(&sandbox, CODEX).replace("~/.echo-copilot", "/old"));
    assert_advice(&sandbox, "hooks", &["outdated", "echo-ctl install-hooks"]);
    assert!(!sandbox.ctl(&["install-hooks"]).succeeded().stdout.contains("moved up"));
    assert_eq!(json_in(&sandbox, CODEX), arranged);

    edit(&sandbox, |stop| stop.insert(1, ours()));
    assert_mentions(&sandbox.ctl(&["install-hooks"]).succeeded().stdout, &["have moved up"]);
    assert_eq!(json_in(&sandbox, CODEX), arranged);

    assert_mentions(&sandbox.ctl(&["uninstall"]).succeeded().stdout, &["approve them again"]);
    assert_eq!(
        json_in(&sandbox, CODEX),
        json!({"hooks": {"Stop": [group("lint"), group("make")]}})
    );
}

#[test]
fn doctor_fails_until_each_line_is_approved_in_its_place() {
    let sandbox = machine();
    sandbox.ctl(&["start"]).succeeded();
    assert!(!sandbox.path(CONFIG).exists(), "only the user approves");
    assert_advice(&sandbox, "hooks_approved", &["not approved yet", "Hooks need review"]);
    approve(&sandbox, CODEX);
    sandbox.ctl(&["doctor"]).succeeded();
    assert!(!sandbox.ctl(&["start"]).succeeded().stdout.contains("review"));

    sandbox.write(CONFIG, read(&sandbox, CONFIG).replace(APPROVALS[0].1, "0"));
    edit(&sandbox, |stop| stop.insert(0, group("make")));
    assert_advice(&sandbox, "hooks_approved", &["not approved yet: PreToolUse, Stop"]);
}

#[test]
fn approvals_are_filed_under_the_real_path_of_a_named_folder() {
    let mut sandbox = machine();
    fs::create_dir(sandbox.path("real")).unwrap();
    symlink("real", sandbox.path(".codex")).unwrap();
    sandbox.ctl(&["install-hooks"]).succeeded();
    approve(&sandbox, "real/hooks.json");
    assert_advice(&sandbox, "hooks_approved", &["not approved"]);
    sandbox.set_env("CODEX_HOME", sandbox.path(".codex"));
    assert_mentions(&checks(&sandbox, "hooks_approved"), &["ok "]);
}

#[test]
fn hooks_that_are_switched_off_and_a_broken_config() {
    let sandbox = machine();
    sandbox.ctl(&["install-hooks"]).succeeded();
    for (added, check, says) in [
        ("enabled = false", "hooks_enabled", "switched off for Interrupt"),
        ("[features]\r\nhooks = false", "hooks_enabled", "`features.hooks`"),
        ("[features]\ncodex_hooks = false", "hooks_enabled", "`features.codex_hooks`"),
        ("oops", "settings", "line 21"),
    ] {
        approve(&sandbox, CODEX);
        sandbox.write(CONFIG, format!("\u{feff}{}{added}", read(&sandbox, CONFIG)));
        assert_advice(&sandbox, check, &[says]);
    }
}

#[test]
fn doctor_says_what_is_lost_without_the_server_and_never_connects() {
    let sandbox = machine();
    let link = sandbox.path(".codex/app-server-control/app-server-control.sock");
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    symlink(sandbox.path("server.sock"), link).unwrap();
    assert_mentions(&checks(&sandbox, "server"), &["info ", "normal until", "no answers"]);
    let server = UnixListener::bind(sandbox.path("server.sock")).unwrap();
    assert_mentions(&checks(&sandbox, "server"), &["ok "]);
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}
