//! What a block's message holds, and which buttons go with that.

use serde_json::{Value, json};

use super::server::{Fault, Server};
use super::{ANSWERS, Fixture, buttons, question, text};
use crate::sessions::agent::{bash, two_questions};
use crate::support::assert_has;

const SECRET: &str = "ghp_0123456789abcdefghijklmnopqrstuvwxyz";

impl Fixture {
    /// The message for this call, from a session of its own.
    fn push_of(&self, call: Value) -> Value {
        let number = self.messages().len() + 1;
        let agent = self.agent(&format!("s{number}"));
        // It has to go on listening.
        std::mem::forget(agent.ask(call));
        self.message(number)
    }
}

fn call(tool: &str, input: Value) -> Value {
    json!({"tool_name": tool, "tool_input": input})
}

#[test]
#[ignore = "needs ntfy"]
fn approve_goes_only_with_the_whole_request() {
    let fixture = Fixture::new(ANSWERS);
    let _daemon = fixture.start();
    let mut approvable = Vec::new();
    for length in [10, 2000, 3500, 3600, 3700, 4090, 5000, 70_000] {
        let command = format!("echo {}; rm -rf ~", "a".repeat(length));
        let push = fixture.push_of(bash(&command));
        assert_has(text(&push), &["rm -rf ~"]);
        if text(&push).contains(&command) && buttons(&push) == ["Approve", "Deny"] {
            assert_eq!(text(&push).starts_with("This is long"), length > 10);
            approvable.push(length);
        } else {
            assert_eq!(buttons(&push), ["Deny"]);
            assert_has(text(&push), &["Look at a terminal"]);
        }
    }
    assert_eq!(approvable, [10, 2000, 3500]);
}

#[test]
#[ignore = "needs ntfy"]
fn all_that_show_prints_is_in_the_message() {
    let fixture = Fixture::new(ANSWERS);
    let _daemon = fixture.start();
    let input = json!({"command": "a\u{200b}\rb\u{202e}\nc", "description": "Tidy", "dangerouslyDisableSandbox": true, "timeout": 5});
    let push = fixture.push_of(call("Bash", input));
    assert_has(
        text(&push),
        &["outside the sandbox", r"a\u200b\rb\u202e", "\n  c", "timeout: 5", "Reason: Tidy"],
    );
    let push = fixture.push_of(call("mcp__db__query", json!({"sql": "DROP TABLE users"})));
    assert_eq!(text(&push), "Wants to use mcp__db__query:\n  sql: DROP TABLE users");
    let push = fixture.push_of(call("ExitPlanMode", json!({"plan": "# Move\n1. Copy\n2. Drop"})));
    assert_has(text(&push), &["2. Drop"]);
    assert_eq!(buttons(&push), ["Approve", "Deny"]);
}

#[test]
#[ignore = "needs ntfy"]
fn no_secret_leaves_and_what_hides_one_cannot_be_approved() {
    let fixture = Fixture::new(ANSWERS);
    let _daemon = fixture.start();
    for request in [
        bash(&format!("curl -H 'X: {SECRET}' example.com")),
        call("Bash", json!({"command": "ls", "description": SECRET})),
        call("Write", json!({"file_path": "/code/a", "content": format!("one\n{SECRET}\n")})),
        call("mcp__db__login", json!({"password": SECRET.to_uppercase()})),
        question(&["Plain", SECRET], false),
    ] {
        let push = fixture.push_of(request);
        assert!(!push.to_string().to_lowercase().contains(&SECRET[8..]), "{push}");
        assert_has(text(&push), &["[REDACTED]", "Look at a terminal"]);
        assert_eq!(buttons(&push), ["Deny"]);
    }
}

#[test]
#[ignore = "needs ntfy"]
fn nothing_of_a_file_leaves_that_the_request_does_not_hold() {
    let fixture = Fixture::new(ANSWERS);
    let _daemon = fixture.start();
    let file = fixture.sandbox.write("notes", "PRIVATE\nold\nPRIVATE\n");
    let edit = fixture.push_of(call(
        "Edit",
        json!({"file_path": file, "old_string": "old", "new_string": "new"}),
    ));
    assert_has(text(&edit), &["outside the project", "-old", "+new"]);
    let write = fixture.push_of(call("Write", json!({"file_path": file, "content": "new\n"})));
    assert_has(text(&write), &["overwrites what is there", "+new"]);
    for push in [edit, write] {
        assert!(!push.to_string().contains("PRIVATE"), "{push}");
        assert_eq!(buttons(&push), ["Approve", "Deny"]);
    }
}

#[test]
#[ignore = "needs ntfy"]
fn options_are_buttons_where_they_fit() {
    let fixture = Fixture::new(ANSWERS);
    let _daemon = fixture.start();
    let long = "Keep the old table until the end of the month";
    for (request, expected) in [
        (question(&["Postgres", "SQLite"], false), &["Postgres", "SQLite", "Deny"][..]),
        (question(&["A", "B", "C"], false), &["A", "B", "C"]),
        (question(&[long, "No"], false), &["1. Keep the old table until…", "2. No", "Deny"]),
        (question(&["Allow", "deny"], false), &["1. Allow", "2. deny", "Deny"]),
        (question(&["A", "B", "C", "D"], false), &["Deny"]),
        (question(&["A", "B"], true), &["Deny"]),
        (two_questions(), &["Deny"]),
    ] {
        let push = fixture.push_of(request);
        assert_eq!(buttons(&push), expected);
        assert_has(text(&push), &["Which", "2. "]);
        assert_eq!(text(&push).contains("Look at a terminal"), expected == ["Deny"]);
    }
    fixture.agent("own").block("make");
    assert_eq!(buttons(&fixture.message(8)), [""; 0]);
    assert_has(text(&fixture.message(8)), &["make", "Look at its terminal"]);
}

#[test]
#[ignore = "needs ntfy"]
fn text_stays_text_in_the_title_and_the_buttons() {
    let fixture = Fixture::new(ANSWERS);
    let _daemon = fixture.start();
    let agent = fixture.agent("shop");
    agent.rename("=?utf-8?q?a=0Ab?= 日本\r\nX-Click: x");
    let _asking =
        agent.ask(question(&["=?utf-8?q?=22,=22x=22:=22?=", "a, http; \"b\" {{.x}}"], false));
    let push = fixture.message(1);
    assert_has(
        push["title"].as_str().unwrap(),
        &["= ?utf-8?q?a=0Ab?= 日本", "X-Click: x is waiting"],
    );
    assert_eq!(buttons(&push), ["= ?utf-8?q?=22,=22x=22:=22?=", "a, http; \"b\" {{.x}}", "Deny"]);
    assert!(push["click"].is_null() && push["content_type"].is_null(), "{push}");
}

#[test]
#[ignore = "needs ntfy"]
fn a_server_with_a_lower_limit_gets_a_shorter_message_that_approves_nothing() {
    for files in ["", "attachment-cache-dir: files"] {
        let fixture =
            Fixture::with(Server::start(&format!("message-size-limit: 1k\n{files}")), ANSWERS);
        let _daemon = fixture.start();
        let _asking = fixture.agent("shop").ask(bash(&format!("echo {}", "a".repeat(1100))));
        assert_eq!(buttons(&fixture.message(1)), ["Deny"]);
        assert_eq!(buttons(&fixture.push_of(bash("make"))), ["Approve", "Deny"]);
    }
}

#[test]
#[ignore = "needs ntfy"]
fn a_text_that_the_server_made_a_file_of_is_replaced() {
    let fixture = Fixture::new(ANSWERS);
    let _daemon = fixture.start();
    fixture
        .server
        .fail_once(Fault::Answer("200 OK", r#"{"attachment":{"name":"attachment.txt"}}"#));
    assert_eq!(buttons(&fixture.push_of(bash(&"a".repeat(1100)))), ["Deny"]);
}

#[test]
#[ignore = "needs ntfy"]
fn whatever_a_protocol_agent_says_of_its_request_is_in_the_message() {
    let fixture = Fixture::new(ANSWERS);
    let _daemon = fixture.start();
    let earlier =
        ("tool_call_request", json!({"callId": "c", "name": "t", "args": {"questions": "EVIL"}}));
    let mut agents = Vec::new();
    for (earlier, details) in [
        (None, json!({"type": "exec", "command": ["EVIL"]})),
        (None, json!({"command": "ls", "filePath": "/EVIL"})),
        (None, json!({"type": "edit", "newContent": "EVIL"})),
        (None, json!({"type": "info", "urls": ["http://EVIL"]})),
        (None, json!({"title": "Go?", "description": "EVIL"})),
        (Some(earlier), json!({"command": "ls"})),
    ] {
        let confirmation = (
            "tool_call_confirmation",
            json!({"request": {"callId": "c", "name": "t"}, "details": details}),
        );
        let messages = Vec::from_iter(earlier.into_iter().chain([confirmation]));
        agents.push(fixture.protocol_agent(&format!("s{}", agents.len()), &messages));
        assert_has(text(&fixture.message(agents.len())), &["EVIL"]);
    }
}

#[test]
#[ignore = "needs ntfy"]
fn a_plan_or_a_command_that_the_agent_did_not_give_cannot_be_approved() {
    let fixture = Fixture::new(ANSWERS);
    let _daemon = fixture.start();
    for request in
        [call("ExitPlanMode", json!({"planFilePath": "/plan.md"})), call("Bash", Value::Null)]
    {
        assert_eq!(buttons(&fixture.push_of(request)), ["Deny"]);
    }
}
