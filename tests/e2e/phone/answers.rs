//! What a tap does, and what every other reply does not.

use std::fs;

use serde_json::{Value, json};

use super::server::{Server, TOKEN};
use super::{ANSWERS, Fixture, TOPIC, buttons, question, text};
use crate::approvals::ask;
use crate::daemon::with;
use crate::hosts::link;
use crate::sessions::agent::{Agent, bash};
use crate::support::{Sandbox, assert_has, eventually, strings, until};

#[test]
#[ignore = "needs ntfy"]
fn a_tap_decides_once_and_the_phone_shows_it() {
    let fixture = Fixture::new(ANSWERS);
    let daemon = fixture.start();
    let shop = fixture.agent("shop");
    let asking = shop.ask(bash("make"));
    let push = fixture.message(1);
    fixture.tap(&push, "Approve");
    assert_eq!(asking.decision()["behavior"], "allow");
    assert_eq!(fixture.sandbox.await_events("agent_unblocked", 1)[0]["via"], "phone");
    let outcome = fixture.message(2);
    assert_eq!((text(&outcome), buttons(&outcome)), ("Approved.\nWants to run: make", vec![]));
    assert_eq!(outcome["sequence_id"], push["sequence_id"]);

    // The same command again is another request.
    shop.ran("make");
    let asking = shop.ask(bash("make"));
    let next = fixture.message(3);
    fixture.tap(&push, "Approve");
    fixture.tap(&push, "Deny");
    fixture.await_rejected(2);
    assert_eq!(shop.status().answerable, [&*asking.block_id]);
    fixture.tap(&next, "Deny");
    assert_eq!(asking.decision()["behavior"], "deny");
    assert_has(text(&fixture.message(4)), &["Denied."]);
    assert_eq!(fixture.all_titles().len(), 4);

    let status = fixture.sandbox.ctl(&["status"]).succeeded().stdout;
    assert_has(
        &status,
        &["2 answers from the phone rejected", &format!("pushing to {}", fixture.server.url)],
    );
    assert_has(&daemon.stderr(), &["rejected a reply from the phone: its token has been used"]);
    let files = walkdir::WalkDir::new(fixture.sandbox.echo_home().dir()).into_iter().flatten();
    let files = files.filter(|it| it.file_type().is_file() && it.file_name() != "config.toml");
    let stored =
        files.map(|it| String::from_utf8_lossy(&fs::read(it.path()).unwrap()).into_owned());
    let written = String::from_iter(stored.chain([daemon.stderr(), status]));
    let tokens = [&push, &next]
        .into_iter()
        .flat_map(|it| strings(it["actions"].as_array().unwrap(), "body"));
    for secret in tokens.chain([TOPIC]) {
        assert!(!written.contains(secret), "{secret}");
    }
}

#[test]
#[ignore = "needs ntfy"]
fn an_option_s_button_chooses_that_option_whatever_it_is_called() {
    let fixture = Fixture::new(ANSWERS);
    let _daemon = fixture.start();
    let asking = fixture.agent("shop").ask(question(&["2.", "1."], false));
    fixture.tap(&fixture.message(1), "1.");
    assert_eq!(asking.decision()["updatedInput"]["answers"], json!({"Which?": "1."}));
    assert_has(text(&fixture.message(2)), &["Answered: 1."]);
}

#[test]
#[ignore = "needs ntfy"]
fn forged_and_malformed_replies_do_nothing_and_are_counted_once() {
    let fixture = Fixture::new(ANSWERS);
    let daemon = fixture.start();
    let shop = fixture.agent("shop");
    let asking = shop.ask(bash("make"));
    let push = fixture.message(1);
    let token = push["actions"][0]["body"].as_str().unwrap();
    let verdict = json!({"block_id": asking.block_id, "decision": "approve"}).to_string();
    let forged = [
        "",
        &"0".repeat(32),
        &token[1..],
        &format!("{token}0"),
        &"é".repeat(16),
        &verdict,
        &"x".repeat(4000),
    ];
    for body in forged {
        fixture.server.request(&format!("POST /{TOPIC}-replies"), "", body.as_bytes());
    }
    fixture.await_rejected(7);
    assert_eq!(shop.status().answerable, [asking.block_id]);

    drop(daemon);
    let _daemon = fixture.start();
    fixture.server.request(&format!("POST /{TOPIC}-replies"), "", b"one more");
    fixture.await_rejected(8);
    assert_eq!(fixture.sandbox.events_of("agent_unblocked").len(), 0);
}

#[test]
#[ignore = "needs ntfy"]
fn a_late_tap_is_refused_on_the_phone_once() {
    let fixture = Fixture::new(ANSWERS);
    let _daemon = fixture.start();
    let asking = fixture.agent("shop").ask(bash("make"));
    let push = fixture.message(1);
    fixture.sandbox.ctl(&["deny"]).succeeded();
    assert_eq!(asking.decision()["behavior"], "deny");
    assert_eq!(fixture.message(2)["event"], "message_delete");
    (0..3).for_each(|_| fixture.tap(&push, "Approve"));
    fixture.await_rejected(3);
    assert_has(
        text(&fixture.message(3)),
        &["Your tap failed: the request had already ended.", "make"],
    );
    assert_eq!(fixture.all_titles(), ["shop is waiting", "", "shop is no longer waiting"]);
}

#[test]
#[ignore = "needs ntfy"]
fn a_request_that_has_come_to_mean_more_is_shown_again_and_not_approved() {
    let fixture = Fixture::new(ANSWERS);
    let _daemon = fixture.start();
    let input = json!({"file_path": fixture.sandbox.path("notes"), "content": "new"});
    let asking = fixture.agent("shop").ask(json!({"tool_name": "Write", "tool_input": input}));
    let push = fixture.message(1);
    fixture.sandbox.write("notes", "Precious");
    fixture.tap(&push, "Approve");
    let again = fixture.message(2);
    assert_has(text(&again), &["Your tap failed: the request no longer reads", "overwrites"]);
    fs::remove_file(fixture.sandbox.path("notes")).unwrap();
    fixture.tap(&push, "Approve");
    fixture.await_rejected(1);
    assert_eq!(fixture.sandbox.events_of("agent_unblocked").len(), 0);

    fixture.sandbox.write("notes", "Precious");
    fixture.tap(&again, "Approve");
    assert_eq!(asking.decision()["behavior"], "allow");
}

#[test]
#[ignore = "needs ntfy"]
fn the_daemon_s_refusal_is_shown() {
    let fixture = Fixture::new(ANSWERS);
    let _daemon = fixture.start();
    let shop = fixture.agent("shop");
    let asking = shop.ask(bash("make"));
    let push = fixture.message(1);
    drop(asking);
    fixture.tap(&push, "Approve");
    assert_has(text(&fixture.message(2)), &["Your tap failed", "make"]);
    assert_eq!(shop.status().blocks.len(), 1);
}

#[test]
#[ignore = "needs ntfy"]
fn switching_answers_off_takes_the_buttons_away_for_good() {
    let fixture = Fixture::new(ANSWERS);
    let _daemon = fixture.start();
    let _asking = fixture.agent("shop").ask(bash("make"));
    let push = fixture.message(1);
    fixture.configure("");
    assert_eq!(buttons(&fixture.message(2)), [""; 0]);
    fixture.tap(&push, "Approve");
    fixture.configure(ANSWERS);
    fixture.await_rejected(1);
    assert_eq!(buttons(&fixture.message(3)), ["Approve", "Deny"]);
    assert_eq!(fixture.sandbox.events_of("agent_unblocked").len(), 0);
}

#[test]
#[ignore = "needs ntfy"]
fn a_button_carries_the_access_token_only_if_it_must_and_no_stranger_can_read_it() {
    let keys = format!("{ANSWERS}\ntoken_file = '~/token'");
    for (rules, has_token) in [(&[][..], true), (&["*:echo-*-replies:write-only"], false)] {
        let fixture = Fixture::with(Server::with_access_control(rules), &keys);
        fixture.sandbox.write("token", format!("\u{feff}{TOKEN} \r\n"));
        let _daemon = fixture.start();
        let asking = fixture.agent("shop").ask(bash("make"));
        let push = fixture.message(1);
        assert_eq!(push.to_string().contains(TOKEN), has_token);
        fixture.tap(&push, "Approve");
        assert_eq!(asking.decision()["behavior"], "allow");
        assert_eq!(fixture.server.messages(&format!("{TOPIC}-replies")).len(), 1);
    }
    let fixture = Fixture::with(Server::with_access_control(&["*:echo-*:read-only"]), &keys);
    fixture.sandbox.write("token", TOKEN);
    let _daemon = fixture.start();
    let _asking = fixture.agent("shop").ask(bash("make"));
    assert_eq!(buttons(&fixture.message(1)), [""; 0]);
    fixture.await_warning("would show token_file's token");
}

#[test]
#[ignore = "needs ntfy"]
fn a_tap_that_was_long_on_its_way_decides_nothing_and_gets_new_buttons() {
    let fixture = Fixture::new(ANSWERS);
    let daemon = fixture.start();
    let agent = fixture.sandbox.spawn("cat", &[]);
    let request = json!({"hook_event_name": "PermissionRequest", "session_id": "s"});
    let _asking = ask(&fixture.sandbox, &agent, &with(request, bash("make")));
    let push = fixture.message(1);
    fixture.stop(daemon);
    fixture.tap(&push, "Approve");
    fixture.server.backdate(&format!("{TOPIC}-replies"), 11 * 60);
    let _daemon = fixture.start();
    fixture.await_rejected(1);
    assert_has(text(&fixture.message(2)), &["it took too long to reach Echo", "make"]);
    // They wait for the hook to reconnect.
    until("new buttons", || fixture.messages()[1..].iter().any(|it| buttons(it).len() == 2));
    assert_eq!(fixture.sandbox.events_of("agent_unblocked").len(), 0);
}

#[test]
#[ignore = "needs ntfy and faketime"]
fn a_clock_that_is_set_ahead_makes_no_tap_late() {
    let mut fixture = Fixture::new(ANSWERS);
    let offset = fixture.sandbox.write("offset", "+0");
    let libfaketime = fixture.sandbox.libfaketime();
    fixture.sandbox.set_env("LD_PRELOAD", libfaketime);
    fixture.sandbox.set_env("FAKETIME_TIMESTAMP_FILE", offset);
    fixture.sandbox.set_env("FAKETIME_NO_CACHE", "1");
    fixture.sandbox.set_env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    fixture.configure(&format!("{ANSWERS}\n[alerts]\nremind = '0s'"));
    let _daemon = fixture.start();
    let asking = fixture.agent("shop").ask(bash("make"));
    let push = fixture.message(1);
    fixture.server.request(&format!("POST /{TOPIC}-replies"), "", b"Is it followed yet?");
    fixture.await_rejected(1);
    fixture.sandbox.write("offset", "+11m");
    fixture.tap(&push, "Approve");
    assert_eq!(asking.decision()["behavior"], "allow");
}

#[test]
#[ignore = "needs ntfy"]
fn a_tap_that_is_read_again_after_it_decided_on_a_host_is_not_called_late() {
    let (fixture, far) = (Fixture::new(""), Sandbox::new());
    fixture.configure(&format!("{ANSWERS}\n{}", link(&fixture.sandbox, "build", &far, "")));
    let (_far_daemon, daemon) = (far.daemon(), fixture.start());
    let _asking = Agent::start(&far, "api", "api").ask(bash("make"));
    let push = fixture.message(1);
    let state = fixture.sandbox.path(".echo-copilot/phone/pushes.json");
    let is_settled = |it: &String| it.contains(r#""in_doubt":null"#);
    let before_the_tap =
        eventually("the push", || fs::read_to_string(&state).ok().filter(is_settled));
    fixture.tap(&push, "Approve");
    fixture.message(2);
    fixture.stop(daemon);
    fs::write(state, before_the_tap).unwrap();
    let _daemon = fixture.start();
    let is_outcome =
        |it: &&Value| it["message"].as_str().is_some_and(|it| !it.starts_with("Wants"));
    let again =
        eventually("the outcome", || fixture.messages()[2..].iter().find(is_outcome).cloned());
    assert_has(text(&again), &["Approved."]);
}

#[test]
#[ignore = "needs ntfy"]
fn a_request_that_its_host_did_not_give_gets_its_approve_button_with_the_next_link() {
    let (fixture, far) = (Fixture::new(""), Sandbox::new());
    let host = link(&fixture.sandbox, "build", &far, "--read-only");
    fixture.configure(&format!("{ANSWERS}\n{host}"));
    let _daemons = [far.daemon(), fixture.start()];
    let _asking = Agent::start(&far, "api", "api").ask(bash("make"));
    assert_has(text(&fixture.message(1)), &["only what Echo stored"]);
    fixture.configure(&format!("{ANSWERS}\n{}", link(&fixture.sandbox, "build", &far, "")));
    until("Approve", || fixture.messages().iter().any(|it| buttons(it).contains(&"Approve")));
}
