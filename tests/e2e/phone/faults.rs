//! An outage, a limit or a restart loses no push, and repeats none.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::json;

use super::server::{Fault, Server, TOKEN};
use super::{ANSWERS, Fixture, TOPIC, buttons, text};
use crate::approvals::{ask, decision_of};
use crate::sessions::agent::{Agent, bash};
use crate::support::{Running, Sandbox, assert_has, until};

/// The real hook, which reconnects to each new daemon for as long as its agent lives.
fn waiting_hook(sandbox: &Sandbox, agent: &Running) -> Running {
    let mut request = bash("make");
    request["hook_event_name"] = json!("PermissionRequest");
    (request["session_id"], request["cwd"]) = (json!("shop"), json!("/shop"));
    ask(sandbox, agent, &request)
}

#[test]
#[ignore = "needs ntfy"]
fn what_is_still_open_after_an_outage_is_pushed_and_what_has_ended_is_withdrawn() {
    let mut fixture = Fixture::new("");
    let _daemon = fixture.start();
    fixture.agent("before").block("make");
    fixture.message(1);
    fixture.server.stop();
    let [before, brief, lasting] = ["before", "brief", "lasting"].map(|name| fixture.agent(name));
    before.end();
    brief.block("make");
    lasting.block("make");
    let warning = fixture.await_warning(&fixture.server.url);
    assert!(!warning.contains(TOPIC), "{warning}");
    brief.ran("make");
    fixture.server.resume();
    fixture.await_no_warning();
    assert_eq!(fixture.all_titles(), ["before is waiting", "lasting is waiting", ""]);
}

#[test]
#[ignore = "needs ntfy"]
fn a_limit_shows_in_the_status_and_its_pause_is_kept() {
    let fixture = Fixture::new("");
    let _daemon = fixture.start();
    fixture.server.fail_once(Fault::Answer("429 Too Many Requests\nretry-after: 3", ""));
    let began = Instant::now();
    fixture.agent("shop").block("make");
    fixture.await_warning("HTTP 429");
    fixture.message(1);
    assert!(began.elapsed() >= Duration::from_secs(3));
    fixture.await_no_warning();
    assert_eq!(fixture.all_titles(), ["shop is waiting"]);
}

#[test]
#[ignore = "needs ntfy"]
fn a_lost_request_is_sent_again_and_one_whose_answer_was_lost_is_not() {
    let fixture = Fixture::new(ANSWERS);
    let _daemon = fixture.start();
    for fault in
        [Fault::LoseRequest, Fault::Answer("500 Internal Server Error", ""), Fault::LoseAnswer]
    {
        fixture.server.fail_once(fault);
    }
    let began = Instant::now();
    let asking = fixture.agent("shop").ask(bash("make"));
    fixture.message(1);
    assert!(began.elapsed() >= Duration::from_millis(250 + 500), "the pauses did not grow");
    assert_eq!(fixture.all_titles(), ["shop is waiting"]);
    fixture.tap(&fixture.message(1), "Approve");
    assert_eq!(asking.decision()["behavior"], "allow");
}

#[test]
#[ignore = "needs ntfy"]
fn a_crash_in_the_middle_of_a_push_repeats_nothing_and_a_tap_meanwhile_counts() {
    let fixture = Fixture::new(ANSWERS);
    let daemon = fixture.start();
    fixture.server.fail_once(Fault::WithholdAnswer);
    let agent = fixture.sandbox.spawn("cat", &[]);
    let hook = waiting_hook(&fixture.sandbox, &agent);
    let push = fixture.message(1);
    drop(daemon);
    let daemon = fixture.start();
    assert_eq!(fixture.all_titles(), ["shop is waiting"]);

    drop(daemon);
    fixture.tap(&push, "Approve");
    let _daemon = fixture.start();
    assert_eq!(decision_of(hook)["behavior"], "allow");
    assert_has(text(&fixture.message(4)), &["Approved."]);
    fixture.await_rejected(0);
}

#[test]
#[ignore = "needs ntfy"]
fn a_crash_just_after_a_decision_does_not_make_a_failure_of_it() {
    let fixture = Fixture::new(ANSWERS);
    let daemon = fixture.start();
    let asking = fixture.agent("shop").ask(bash("make"));
    let push = fixture.message(1);
    until("the state to stay as it is", || {
        fs::create_dir(fixture.sandbox.path(".echo-copilot/phone/pushes.json.new")).is_ok()
    });
    fixture.server.fail_once(Fault::Answer("429 Too Many Requests\nretry-after: 300", ""));
    fixture.tap(&push, "Approve");
    assert_eq!(asking.decision()["behavior"], "allow");
    fixture.await_warning("429");
    drop(daemon);
    let _daemon = fixture.start();
    until("the outcome", || fixture.messages().last().unwrap()["title"] == "shop has your answer");
    fixture.await_rejected(0);
}

#[test]
#[ignore = "needs ntfy"]
fn a_button_works_after_the_server_has_restarted() {
    let mut fixture = Fixture::new(ANSWERS);
    let _daemon = fixture.start();
    let asking = fixture.agent("shop").ask(bash("make"));
    let push = fixture.message(1);
    fixture.server.stop();
    fixture.await_warning("for answers");
    fixture.server.resume();
    fixture.tap(&push, "Approve");
    assert_eq!(asking.decision()["behavior"], "allow");
    fixture.await_no_warning();
    assert_eq!(fixture.all_titles(), ["shop is waiting", "shop has your answer"]);
}

#[test]
#[ignore = "needs ntfy"]
fn with_its_state_damaged_it_replaces_what_the_phone_has() {
    let fixture = Fixture::new("");
    let daemon = fixture.start();
    fixture.agent("shop").block("make");
    let push = fixture.message(1);
    drop(daemon);
    let lock = fs::File::open(fixture.sandbox.path(".echo-copilot/phone/pushes.lock")).unwrap();
    until("the child to exit", || lock.try_lock().is_ok());
    drop(lock);
    fixture.sandbox.write(".echo-copilot/phone/pushes.json", "{\"pushes\":[");
    let _daemon = fixture.start();
    assert_eq!(fixture.message(2)["sequence_id"], push["sequence_id"]);
}

#[test]
#[ignore = "needs ntfy"]
fn a_state_that_cannot_be_saved_stops_no_push() {
    let fixture = Fixture::new("");
    let _daemon = fixture.start();
    until("its place", || {
        fs::create_dir(fixture.sandbox.path(".echo-copilot/phone/pushes.json.new")).is_ok()
    });
    fixture.agent("shop").block("make");
    fixture.await_warning("cannot write");
    assert_eq!(fixture.all_titles(), ["shop is waiting"]);
}

#[test]
#[ignore = "needs ntfy"]
fn a_missing_or_wrong_token_is_named_and_the_push_follows_once_it_is_right() {
    let fixture = Fixture::with(Server::with_access_control(&[]), "token_file = 'token'");
    let _daemon = fixture.sandbox.daemon();
    fixture.agent("shop").block("make");
    fixture.await_warning("cannot use token_file");
    fixture.sandbox.write(".echo-copilot/token", "tk_WRONG");
    assert!(!fixture.await_warning("HTTP 401").contains("WRONG"));
    fixture.sandbox.write(".echo-copilot/token", TOKEN);
    assert_eq!(fixture.message(1)["title"], "shop is waiting");
    fixture.await_no_warning();
}

#[test]
#[ignore = "needs ntfy"]
fn a_message_that_is_never_taken_gives_way_to_a_plain_one_and_holds_up_no_other() {
    let fixture = Fixture::new(ANSWERS);
    let _daemon = fixture.start();
    (0..5).for_each(|_| fixture.server.fail_once(Fault::Answer("403 Forbidden", "")));
    let shop = fixture.agent("shop");
    let _asking = shop.ask(bash("DROP TABLE"));
    let push = fixture.message(1);
    assert_eq!((text(&push).contains("DROP"), buttons(&push)), (false, vec!["Deny"]));

    fixture.server.fail_once(Fault::Answer("405 Method Not Allowed", ""));
    shop.end();
    assert_eq!(fixture.message(2)["sequence_id"], push["sequence_id"]);
    fixture.await_no_warning();
    assert_eq!(fixture.all_titles(), ["shop is waiting", "shop is no longer waiting"]);
}

#[test]
#[ignore = "needs ntfy"]
fn a_warning_goes_once_the_server_is_well_though_nothing_is_left_to_push() {
    let fixture = Fixture::new("");
    let _daemon = fixture.start();
    (0..99).for_each(|_| fixture.server.fail_once(Fault::Answer("429 Too Many Requests", "")));
    let shop = fixture.agent("shop");
    shop.block("make");
    fixture.await_warning("429");
    shop.end();
    fixture.await_no_warning();
    assert_eq!(fixture.messages().len(), 0);
}

#[test]
fn a_server_that_is_not_ntfy_is_not_taken_to_bring_replies() {
    let sandbox = Sandbox::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = format!("[phone]\nurl = 'http://{}/t'\n{ANSWERS}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let _ = write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nHi");
        }
    });
    sandbox.write(".echo-copilot/config.toml", config);
    let _daemon = sandbox.daemon();
    until("a warning", || {
        sandbox.ctl(&["status"]).stdout.contains("it sent no stream of messages")
    });
}

#[test]
fn a_server_that_cannot_be_reached_shows_in_status_doctor_and_alert_test_without_the_topic() {
    let sandbox = Sandbox::new();
    // It hangs up on everyone.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().for_each(drop));
    sandbox.write(
        ".echo-copilot/config.toml",
        format!("[phone]\nurl = '{server}/{TOPIC}'\nafter = '0s'"),
    );
    let daemon = sandbox.daemon();
    Agent::start(&sandbox, "shop", "shop").block("make");
    until("a warning", || !sandbox.client().status().unwrap().daemon.warnings.is_empty());
    for command in ["status", "doctor", "alert-test"] {
        let said = sandbox.ctl(&[command]).stdout;
        assert_has(&said, &[&format!("cannot use {server}"), "check the network and the server"]);
        assert!(!said.contains(TOPIC), "{said}");
    }
    assert!(!daemon.stderr().contains(TOPIC));

    sandbox.write(".echo-copilot/config.toml", "");
    until("no phone", || {
        let daemon = sandbox.client().status().unwrap().daemon;
        daemon.pushes_to.is_none() && daemon.warnings.is_empty()
    });
}
