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
fn each_command_has_a_man_page_with_its_examples() {
    let sandbox = Sandbox::new();
    sandbox.ctl(&["man-pages", "man"]).succeeded();
    for command in ["start", "uninstall", "service-install", "doctor"] {
        assert_mentions(&read(&sandbox, &format!("man/echo-ctl-{command}.1")), &["Examples:"]);
    }
}
