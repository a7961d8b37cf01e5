//! Completions, man pages and help.

use super::*;

#[test]
fn completions_offer_the_public_commands() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish"] {
        let script = sandbox.ctl(&["completions", shell]).succeeded().stdout;
        assert_mentions(&script, &["install-hooks", "client-version", "tail"]);
        assert!(!script.contains("man-pages"));
    }
    let (_, closed) = std::io::pipe().unwrap();
    let mut unread = sandbox.command("echo-ctl");
    assert!(unread.args(["completions", "bash"]).stdout(closed).status().unwrap().success());
}

#[test]
fn the_help_lists_each_public_command_once_in_a_group_within_80_columns() {
    let sandbox = Sandbox::new();
    let help = sandbox.ctl(&["--help"]).succeeded().stdout;
    assert!(help.contains("\nEvery day:\n  start ") && help.contains("\nSet-up:\n"), "{help}");
    assert!(help.lines().all(|line| line.chars().count() <= 80), "{help}");

    let rows = help.lines().filter_map(|line| line.strip_prefix("  ")?.split_once("  "));
    let rows = rows.filter(|(name, about)| !name.starts_with('-') && !about.trim().is_empty());
    let mut listed = Vec::from_iter(rows.map(|(name, _)| name));
    let script = sandbox.ctl(&["completions", "fish"]).succeeded().stdout;
    let offers = script.lines().filter_map(|line| line.split_once(r#"needs_command" -f -a ""#));
    let mut public = Vec::from_iter(offers.filter_map(|(_, rest)| rest.split('"').next()));
    public.retain(|name| *name != "help");
    listed.sort_unstable();
    public.sort_unstable();
    assert_eq!(listed, public);
}

#[test]
fn each_command_has_a_man_page_with_its_examples() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["man-pages", "man"]).succeeded();
    for command in ["start", "uninstall", "service-install", "doctor"] {
        assert_mentions(&read(&sandbox, &format!("man/echo-ctl-{command}.1")), &["Examples:"]);
    }
}
