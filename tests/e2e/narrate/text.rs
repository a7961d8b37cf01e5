//! What is printed.

use nix::sys::signal::Signal;

use super::*;
use crate::hosts::link;
use crate::sessions::HOSTILE;
use crate::support::assert_fails;

#[test]
fn it_tells_the_story_of_all_sessions_muted_or_not() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let narrator = narrate(&sandbox, &[]);
    let [shop, billing] = ["shop", "billing"].map(|name| Agent::start(&sandbox, name, name));
    sandbox.ctl(&["mute"]).succeeded();
    billing.block("npm run migrate");
    lines(&narrator, 1);
    billing.ran("npm run migrate");
    ["a.rs", "b.rs", "c.rs"].iter().for_each(|file| edit(&shop, file));
    shop.ran("cargo test");
    shop.finish("## Done\n\nI fixed `cart_total` in **src/cart.rs**. Shall I push?");
    lines(&narrator, 3);
    billing.fail("Overloaded");
    lines(&narrator, 4);
    shop.prompt("Yes");
    shop.ran("git push -u origin HEAD");
    let story = [
        "billing wants to run npm run migrate.",
        "shop edited three files and the tests pass.",
        "It finished: I fixed cart total in cart.rs. Shall I push?",
        "billing hit an error: Overloaded.",
        "shop ran git push.",
    ];
    assert_eq!(lines(&narrator, 5), story);
}

#[test]
fn it_keeps_to_one_session_and_outlasts_a_restart_without_repeating_a_block() {
    let sandbox = Sandbox::new();
    assert_fails(&sandbox.ctl(&["narrate"]), 3, &["echo-ctl start"]);
    let daemon = sandbox.daemon();
    let [shop, other] = ["shop", "other"].map(|name| Agent::start(&sandbox, name, name));
    assert_fails(&sandbox.ctl(&["narrate", "nobody"]), 1, &["no session is called"]);
    other.block("ls");
    shop.block("make");
    let narrator = sandbox.spawn("echo-ctl", &["narrate", "sh"]);
    until("the open block", || narrator.stdout() == "shop wants to run make.\n");

    daemon.signal(Signal::SIGTERM);
    daemon.wait();
    let _daemon = sandbox.daemon();
    other.finish("Not this.");
    shop.block("make install");
    lines(&narrator, 1);
    shop.finish("Made.");
    assert_eq!(lines(&narrator, 2), ["It wants to run make install.", "It finished: Made."]);
}

#[test]
fn stored_events_are_told_by_turn_without_the_blocks_that_have_ended() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let shop = Agent::start(&sandbox, "shop", "shop");
    shop.block("make");
    shop.ran("make");
    shop.fail("Overloaded");
    shop.prompt("Again");
    edit(&shop, "a.rs");
    shop.end();
    Agent::start(&sandbox, "other", "other").finish("Not this.");
    let told = sandbox.ctl(&["narrate", "shop", "--since", "1h", "--no-follow"]).succeeded().stdout;
    assert_eq!(told, "shop ran make.\nIt hit an error: Overloaded.\nIt edited a.rs.\n");
}

#[test]
fn hostile_and_huge_text_is_one_short_line() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let narrator = narrate(&sandbox, &[]);
    let agent = Agent::start(&sandbox, "id", "-[[x]]");
    let huge = format!("{HOSTILE} <speak>\n").repeat(50_000);
    agent.block(&huge);
    lines(&narrator, 1);
    agent.finish(&huge);
    for line in lines(&narrator, 2) {
        assert!(line.starts_with(char::is_alphabetic) && line.len() < 400, "{line}");
        assert!(
            !line.contains(|c: char| !c.is_ascii() || c.is_control() || "[<".contains(c)),
            "{line}"
        );
    }
}

#[test]
fn it_ends_quietly_when_nobody_reads() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    Agent::start(&sandbox, "shop", "shop").block("make");
    let script = "{ echo-ctl narrate; echo $? >&2; } | head -1";
    let done = sandbox.spawn("sh", &["-c", script]).wait();
    assert_eq!((done.stdout.as_str(), done.stderr.as_str()), ("shop wants to run make.\n", "0\n"));
}

#[test]
fn a_far_session_is_its_own_and_its_stale_block_waits_for_the_link() {
    let (here, far) = (Sandbox::new(), Sandbox::new());
    configure(&here, &link(&here, "build", &far, ""));
    let (far_daemon, _daemon) = (far.daemon(), here.daemon());
    let near = Agent::start(&here, "same-id", "shop");
    Agent::start(&far, "same-id", "shop").block("make");
    let status = || here.client().status().unwrap();
    until("the far block", || status().sessions.iter().any(|it| !it.blocks.is_empty()));
    here.write("build.down", "");
    drop(far_daemon);
    until("the link to fail", || status().hosts[0].error.is_some());

    let narrator = here.spawn("echo-ctl", &["narrate"]);
    until("the loss", || narrator.stdout() == "build cannot be reached, with agents at work.\n");
    near.finish("Done.");
    lines(&narrator, 1);
    let _far_daemon = far.daemon();
    fs::remove_file(here.path("build.down")).unwrap();
    assert_eq!(lines(&narrator, 2), ["shop finished: Done.", "build's shop wants to run make."]);
}
