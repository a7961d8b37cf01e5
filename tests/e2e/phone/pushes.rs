//! When a block is pushed, reminded of and withdrawn.

use serde_json::json;

use super::{ANSWERS, Fixture, buttons, text};
use crate::hosts::link;
use crate::sessions::agent::{Agent, bash};
use crate::support::{Sandbox, assert_has, until};

#[test]
#[ignore = "needs ntfy"]
fn a_block_is_pushed_replaced_by_its_reminder_and_withdrawn() {
    let fixture = Fixture::new("[alerts]\nremind = '1s'");
    let _daemon = fixture.start();
    let shop = fixture.agent("shop");
    shop.ask(bash("npm publish"));
    let (first, reminder) = (fixture.message(1), fixture.message(2));
    assert_eq!(
        (&first["title"], text(&first)),
        (&json!("shop is waiting"), "Wants to run:\n  npm publish")
    );
    assert_eq!(buttons(&first), [""; 0]);
    assert_eq!(reminder["title"], "shop is still waiting");
    assert_has(text(&reminder), &["Waiting for", "npm publish"]);

    shop.ran("npm publish");
    until("the withdrawal", || fixture.messages().last().unwrap()["event"] == "message_delete");
    assert!(fixture.messages().iter().all(|it| it["sequence_id"] == first["sequence_id"]));
    assert!(fixture.server.requests().iter().all(|line| !line.contains("replies")));
}

#[test]
#[ignore = "needs ntfy"]
fn only_a_block_that_outlasts_the_delay_is_pushed() {
    let fixture = Fixture::new("after = '1h'");
    let _daemon = fixture.start();
    let (quick, slow) = (fixture.agent("quick"), fixture.agent("slow"));
    slow.block("make");
    quick.block("make");
    quick.ran("make");
    fixture.configure("");
    assert_eq!(fixture.all_titles(), ["slow is waiting"]);
}

#[test]
#[ignore = "needs ntfy"]
fn a_muted_block_is_pushed_when_its_mute_ends_and_an_unwanted_one_never() {
    let fixture = Fixture::new("[alerts]\non = ['permission_prompt']");
    let _daemon = fixture.start();
    let shop = fixture.agent("shop");
    fixture.sandbox.ctl(&["mute", "shop"]).succeeded();
    shop.block("make");
    let _asking = fixture.agent("asks").ask(super::question(&["A", "B"], false));
    assert_eq!(fixture.all_titles(), [""; 0]);
    fixture.sandbox.ctl(&["mute", "shop", "--for", "1s"]).succeeded();
    assert_eq!(fixture.message(3)["title"], "shop is waiting");
}

#[test]
#[ignore = "needs ntfy"]
fn a_block_that_ended_while_the_daemon_was_down_is_not_pushed() {
    let fixture = Fixture::new("after = '1h'");
    let daemon = fixture.start();
    let shop = fixture.agent("shop");
    shop.block("make");
    drop(daemon);
    (0..200).for_each(|number| shop.send("PreToolUse", bash(&format!("echo {number}"))));
    shop.end();
    fixture.configure("");
    let _daemon = fixture.start();
    assert_eq!(fixture.all_titles(), [""; 0]);
}

#[test]
#[ignore = "needs ntfy"]
fn another_machine_s_block_is_pushed_and_approved_and_its_loss_is_told() {
    let (fixture, far) = (Fixture::new(""), Sandbox::new());
    fixture.configure(&format!("{ANSWERS}\n{}", link(&fixture.sandbox, "build", &far, "")));
    let far_daemon = far.daemon();
    let _daemon = fixture.start();
    let api = Agent::start(&far, "api", "api");
    let asking = api.ask(bash("make deploy"));
    let push = fixture.message(1);
    assert_eq!(
        (&push["title"], buttons(&push)),
        (&json!("build:api is waiting"), vec!["Approve", "Deny"])
    );
    fixture.tap(&push, "Approve");
    assert_eq!(asking.decision()["behavior"], "allow");
    assert_has(text(&fixture.message(2)), &["Approved.", "make deploy"]);

    drop(far_daemon);
    let loss = fixture.message(3);
    assert_eq!(loss["title"], "build cannot be reached");
    let _far_daemon = far.daemon();
    assert_eq!(fixture.message(4)["event"], "message_delete");
    assert_eq!(fixture.message(4)["sequence_id"], loss["sequence_id"]);
}

#[test]
#[ignore = "needs ntfy"]
fn a_block_is_pushed_again_when_its_host_is_followed_again() {
    let (fixture, far) = (Fixture::new(""), Sandbox::new());
    let config = format!("{ANSWERS}\n{}", link(&fixture.sandbox, "build", &far, ""));
    fixture.configure(&config);
    let _daemons = [far.daemon(), fixture.start()];
    let _asking = Agent::start(&far, "api", "api").ask(bash("make"));
    fixture.message(1);
    fixture.configure(ANSWERS);
    assert_eq!(fixture.message(2)["event"], "message_delete");
    fixture.configure(&config);
    assert_eq!(buttons(&fixture.message(3)), ["Approve", "Deny"]);
}

#[test]
fn with_no_phone_nothing_runs_and_nothing_is_stored() {
    let sandbox = Sandbox::new();
    sandbox.write(".echo-copilot/config.toml", "[phone]\nurl = ''\nafter = '0s'\nanswers = true");
    let daemon = sandbox.daemon();
    Agent::start(&sandbox, "shop", "shop").block("make");
    assert_eq!(sandbox.client().status().unwrap().daemon.pushes_to, None);
    assert_eq!(sandbox.spawn("pgrep", &["-P", &daemon.pid().to_string()]).wait().stdout, "");
    assert!(!sandbox.path(".echo-copilot/phone").exists());
}
