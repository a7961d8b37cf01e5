//! What `uninstall` takes, and what it leaves.

use super::*;

fn store_and_spool(sandbox: &Sandbox) {
    let start = |session| json!({"hook_event_name": "SessionStart", "session_id": session});
    sandbox.ctl(&["start"]).succeeded();
    sandbox.hook(&start("stored"));
    sandbox.ctl(&["stop"]).succeeded();
    sandbox.hook(&start("spooled"));
}

#[test]
fn events_stay_unless_purged() {
    let sandbox = Sandbox::new();
    sandbox.write(SETTINGS, "{}");
    store_and_spool(&sandbox);
    sandbox.ctl(&["uninstall"]).succeeded();
    assert!(!sandbox.echo_home().hook().exists());
    sandbox.ctl(&["start"]).succeeded();
    assert_eq!(sandbox.events_of("session_start").len(), 2);

    sandbox.write(".echo-copilot/config.toml", "not even TOML");
    for name in ["alerts.json", "hook-variables.json", "journal.db"] {
        sandbox.write(&format!(".echo-copilot/{name}"), "{}");
        sandbox.write(&format!(".echo-copilot/{name}.new"), "{");
    }
    assert_mentions(&sandbox.ctl(&["uninstall", "--purge"]).succeeded().stdout, &["Stopped"]);
    assert!(!sandbox.echo_home().dir().exists());
    assert_eq!(read(&sandbox, SETTINGS), "{}");
}

#[test]
fn purge_spares_what_is_not_echos() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("ECHO_HOME", sandbox.path("shared"));
    sandbox.write(SETTINGS, "{}");
    store_and_spool(&sandbox);
    let theirs = [
        "shared/backups/settings.json",
        "shared/config.toml",
        "shared/hooks/pre-commit",
        "shared/journal.db.notes",
        "shared/spool/mail",
    ];
    for file in theirs {
        sandbox.write(file, "[package]");
    }
    sandbox.ctl(&["uninstall", "--purge"]).succeeded();
    let listing = sandbox.spawn("find", &["shared", "!", "-type", "d"]).wait().stdout;
    let mut left: Vec<_> = listing.lines().collect();
    left.sort_unstable();
    assert_eq!(left, theirs);
}

#[test]
fn purge_spares_a_folder_in_which_no_daemon_ever_ran() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("ECHO_HOME", sandbox.path("diary"));
    let theirs = sandbox.write("diary/journal.db", "dear diary");
    sandbox.ctl(&["uninstall", "--purge"]).succeeded();
    assert!(theirs.exists());
}

#[test]
fn with_nothing_installed_nothing_is_created() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["uninstall"]).succeeded();
    sandbox.ctl(&["uninstall", "--purge"]).succeeded();
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 1, "only bin");
}

#[test]
fn hooks_come_out_even_after_echos_folder_has_gone() {
    let sandbox = Sandbox::new();
    sandbox.write(SETTINGS, "{\n  \"model\": \"opus\"\n}\n");
    sandbox.ctl(&["install-hooks"]).succeeded();
    fs::remove_dir_all(sandbox.echo_home().dir()).unwrap();
    sandbox.ctl(&["uninstall"]).succeeded();
    assert_eq!(read(&sandbox, SETTINGS), "{\n  \"model\": \"opus\"\n}\n");
}

#[test]
fn broken_settings_stop_the_purge_but_not_the_rest() {
    let sandbox = Sandbox::new();
    sandbox.write(SETTINGS, "{}");
    sandbox.ctl(&["start"]).succeeded();
    sandbox.write(SETTINGS, read(&sandbox, SETTINGS) + ",");
    assert_fails(&sandbox.ctl(&["uninstall", "--purge"]), &[SETTINGS, "nothing was purged"]);
    assert_eq!(daemon_pid(&sandbox), None);
    assert!(sandbox.path(".echo-copilot/backups").exists());
}
