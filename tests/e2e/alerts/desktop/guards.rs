//! Which buttons are offered, and which clicks count.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::mock_server::{MockServer, Post};
use super::{ask, start_bus};
use crate::alerts::tmux::Tmux;
use crate::alerts::{failure, payload, request, sandbox};
use crate::approvals::{confirmation, decision_of};
use crate::protocol::Wire;
use crate::support::{assert_has, eventually};

const CAPABLE: &[&str] = &["actions", "body"];

fn call(project: &str, tool: &str, input: Value) -> Value {
    let mut call = request(project, "");
    call["tool_name"] = tool.into();
    call["tool_input"] = input;
    call
}

#[test]
#[ignore = "needs dbus-daemon"]
fn approve_is_offered_only_for_a_request_that_is_shown_whole() {
    let mut sandbox = sandbox("");
    let _bus = start_bus(&mut sandbox);
    let server = MockServer::start(&sandbox, CAPABLE);
    let _daemon = sandbox.daemon();
    let agent = sandbox.spawn("cat", &[]);
    let options = json!([{"label": "Yes"}, {"label": "No"}]);
    let secret = "API_TOKEN=correcthorsebattery";
    for (project, tool, input) in [
        ("lines", "Bash", json!({"command": "ls\nrm x"})),
        ("spaces", "Bash", json!({"command": "rm 'a  b'"})),
        ("invisible", "Bash", json!({"command": "ls\u{200b}"})),
        ("long", "Bash", json!({"command": format!("ls {}", "x".repeat(130))})),
        ("secret", "Bash", json!({"command": format!("{secret} make")})),
        ("reason", "Bash", json!({"command": "make", "description": secret})),
        ("argument", "Bash", json!({"command": "make", "run_in_background": true})),
        ("risk", "Bash", json!({"command": "make", "dangerouslyDisableSandbox": true})),
        ("write", "Write", json!({"file_path": "a", "content": "b"})),
        ("tool", "mcp__db__query", json!({"command": "make"})),
        ("plan", "ExitPlanMode", json!({"plan": "Go"})),
        (
            "asks",
            "AskUserQuestion",
            json!({"questions": [{"question": "Go?", "options": options}]}),
        ),
    ] {
        let _hook = ask(&sandbox, &agent, &call(project, tool, input));
        let post = server.await_post(project);
        assert_eq!(post.labels(), ["Deny"], "{post:?}");
    }
    assert!(!format!("{:?}", server.posts()).contains("correcthorse"));

    let _hook = ask(&sandbox, &agent, &request("whole", "make"));
    assert_eq!(server.await_post("whole").labels(), ["Approve", "Deny"]);
    sandbox.hook(&request("unanswerable", "make"));
    assert_eq!(server.await_post("unanswerable").labels(), [""; 0]);
}

#[test]
#[ignore = "needs dbus-daemon"]
fn a_server_gets_only_the_buttons_that_it_can_show() {
    for (capabilities, labels) in [(&["body"], &[][..]), (&["actions"], &["Deny"])] {
        let mut sandbox = sandbox("");
        let _bus = start_bus(&mut sandbox);
        let server = MockServer::start(&sandbox, capabilities);
        let _daemon = sandbox.daemon();
        let agent = sandbox.spawn("cat", &[]);
        let _hook = ask(&sandbox, &agent, &request("api", "make"));
        assert_eq!(server.await_post("api").labels(), labels);
    }
}

#[test]
#[ignore = "needs dbus-daemon"]
fn a_protocol_agents_command_can_be_approved() {
    let mut sandbox = sandbox("");
    let _bus = start_bus(&mut sandbox);
    let server = MockServer::start(&sandbox, CAPABLE);
    let _daemon = sandbox.daemon();
    let mut wire = Wire::to(&sandbox);
    wire.send(&[confirmation("c", "make")]);
    let post = server.await_post("");
    assert_eq!(post.body, "Wants to run: make");
    server.click(&post, post.key_of("Approve"));
    let ending = &sandbox.await_events("agent_unblocked", 1)[0];
    assert_eq!([&ending["decision"], &ending["via"]], ["approve", "desktop"]);
}

#[test]
#[ignore = "needs dbus-daemon"]
fn a_merged_alert_decides_nothing() {
    let mut sandbox = sandbox("");
    let _bus = start_bus(&mut sandbox);
    let server = MockServer::start(&sandbox, CAPABLE);
    sandbox.write(".echo-copilot/config.toml", "[alerts]\nafter = \"1h\"\n");
    let _daemon = sandbox.daemon();
    let agent = sandbox.spawn("cat", &[]);
    let _hooks = ["a", "b", "c"].map(|project| ask(&sandbox, &agent, &request(project, "make")));
    sandbox.await_events("agent_blocked", 3);
    crate::alerts::configure(&sandbox, "");
    assert_eq!(server.await_post("3 requests").labels(), [""; 0]);
}

#[test]
#[ignore = "needs dbus-daemon"]
fn a_click_counts_only_from_our_server_on_our_notification_and_for_a_button_that_it_has() {
    let mut sandbox = sandbox("");
    let _bus = start_bus(&mut sandbox);
    let server = MockServer::start(&sandbox, CAPABLE);
    let _daemon = sandbox.daemon();
    let agent = sandbox.spawn("cat", &[]);
    let whole_hook = ask(&sandbox, &agent, &request("whole", "make"));
    let whole = server.await_post("whole");
    let partial_hook = ask(&sandbox, &agent, &request("partial", "ls\nrm x"));
    let partial = server.await_post("partial");

    let approve = whole.key_of("Approve");
    server.click_as_a_stranger(&whole, approve);
    let mut anothers = whole.clone();
    anothers.id = 999;
    server.click(&anothers, approve);
    server.click(&whole, "default");
    server.click(&partial, approve);
    server.click(&partial, &partial.key_of("Deny").replace("deny", "approve"));
    for (post, hook) in [(whole, whole_hook), (partial, partial_hook)] {
        server.click(&post, post.key_of("Deny"));
        assert_eq!(decision_of(hook)["behavior"], "deny");
    }
    let is_notice = |post: &&Post| post.title == "Nothing was decided";
    assert_eq!(server.posts().iter().filter(is_notice).count(), 2);
}

#[test]
#[ignore = "needs dbus-daemon and tmux"]
fn a_click_that_fails_says_why() {
    let mut sandbox = sandbox("");
    let _bus = start_bus(&mut sandbox);
    let server = MockServer::start(&sandbox, CAPABLE);
    let _daemon = sandbox.daemon();
    let agent = sandbox.spawn("cat", &[]);
    let hook = ask(&sandbox, &agent, &request("api", "make"));
    let post = server.await_post("api");
    hook.signal(Signal::SIGSTOP);
    server.click(&post, post.key_of("Approve"));
    assert_has(&server.await_post("Approve failed for api").body, &["did not take the decision"]);
    assert_eq!(sandbox.events_of("agent_unblocked"), Vec::<Value>::new());
    // Its hook is let go, so the buttons go too.
    eventually("a redraw", || server.await_post("api").labels().is_empty().then_some(()));

    let tmux = Tmux::start(&sandbox, "agents", "cat");
    tmux.hook("%0", &failure("web"));
    let post = server.await_post("web");
    drop(tmux);
    server.click(&post, post.key_of("Jump"));
    assert_has(&server.await_post("Jump failed for web").body, &["echo-ctl ended with"]);
}

#[test]
#[ignore = "needs dbus-daemon"]
fn a_redraw_does_not_bring_back_what_was_dismissed() {
    let mut sandbox = sandbox("");
    let _bus = start_bus(&mut sandbox);
    let server = MockServer::start(&sandbox, CAPABLE);
    let _daemon = sandbox.daemon();
    let mut guess = payload("api", "Notification");
    guess["notification_type"] = "permission_prompt".into();
    sandbox.hook(&guess);
    server.dismiss(&server.await_post("api"));
    sandbox.hook(&request("api", "make"));
    sandbox.hook(&failure("later"));
    server.await_post("later");
    assert_eq!(server.posts().len(), 2, "{:?}", server.posts());
}
