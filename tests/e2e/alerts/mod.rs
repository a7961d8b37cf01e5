//! Alerts, from a hook's payload to what each channel shows.

mod channels;
#[cfg(target_os = "linux")]
mod desktop;
mod labels;
mod lifecycle;
mod mute;
mod one_shot;
mod reload;
mod state;
mod tmux;

use std::fs;

use echo_proto::wire::Request;
use serde_json::{Value, json};

use crate::support::{Sandbox, eventually};

/// Code to a shell, tmux, strftime, markup, AppleScript and a synthesizer, were it ever taken so.
const HOSTILE: &str =
    r#"-n $(touch ran) #(touch ran) <b>&amp; "a" 'b' #{pid} #[bold] ## %Y [[x]] \;"#;

/// A sandbox with these `[alerts]` keys, whose alert command is `recorder`.
fn sandbox(keys: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.script("recorder", r#"cat >> "$HOME/recorded""#);
    // Stands in front of the real one, which would put every test on a Mac's screen.
    sandbox.script("osascript", r#"printf '%s\n' "$@" >> "$HOME/displayed""#);
    configure(&sandbox, keys);
    sandbox
}

fn configure(sandbox: &Sandbox, keys: &str) {
    let config = format!("[alerts]\nafter = \"0s\"\ncommand = [\"recorder\"]\n{keys}");
    sandbox.write(".echo-copilot/config.toml", config);
}

#[track_caller]
fn ask_daemon(sandbox: &Sandbox, request: Value) {
    // The request may name a session whose hook a busy machine has spooled.
    sandbox.events();
    sandbox.client().request(serde_json::from_value::<Request>(request).unwrap()).unwrap();
}

/// Mutes one session or all, for this many seconds.
#[track_caller]
fn mute(sandbox: &Sandbox, session: Option<&str>, seconds: f64) {
    let until = echo_common::Time::now().unix() + seconds;
    ask_daemon(sandbox, json!({"request": "mute", "session": session, "until": until}));
}

#[track_caller]
fn unmute(sandbox: &Sandbox, session: Option<&str>) {
    ask_daemon(sandbox, json!({"request": "mute", "session": session}));
}

fn payload(project: &str, name: &str) -> Value {
    json!({"hook_event_name": name, "session_id": project, "cwd": format!("/code/{project}")})
}

fn request(project: &str, command: &str) -> Value {
    let mut request = payload(project, "PermissionRequest");
    request["tool_name"] = "Bash".into();
    request["tool_input"] = json!({"command": command});
    request
}

/// Each input as its action and project, such as `raise api`.
fn history(inputs: &[Value]) -> Vec<String> {
    let describe = |input: &Value| format!("{} {}", input["action"], input["event"]["project"]);
    inputs.iter().map(|input| describe(input).replace('"', "")).collect()
}

fn failure(project: &str) -> Value {
    let mut failure = payload(project, "StopFailure");
    failure["error"] = "server_error".into();
    failure
}

fn text_of(sandbox: &Sandbox, file: &str) -> String {
    fs::read_to_string(sandbox.path(file)).unwrap_or_default()
}

/// Waits until what the command has been given satisfies `is_enough`, and returns it.
#[track_caller]
fn recorded_until(sandbox: &Sandbox, is_enough: impl Fn(&[Value]) -> bool) -> Vec<Value> {
    eventually("the alert command to run", || {
        let inputs = text_of(sandbox, "recorded");
        let inputs: Result<Vec<_>, _> = inputs.lines().map(serde_json::from_str).collect();
        inputs.ok().filter(|inputs| is_enough(inputs))
    })
}

#[track_caller]
fn recorded(sandbox: &Sandbox, count: usize) -> Vec<Value> {
    recorded_until(sandbox, |inputs| inputs.len() >= count)
}

/// Waits until the command has been given this, such as `raise api`, and returns all that it has.
#[track_caller]
fn history_through(sandbox: &Sandbox, last: &str) -> Vec<String> {
    history(&recorded_until(sandbox, |inputs| history(inputs).contains(&last.into())))
}

/// Raises a new alert, which comes after any that was due before.
#[track_caller]
fn history_through_an_error(sandbox: &Sandbox, project: &str) -> Vec<String> {
    sandbox.hook(&failure(project));
    history_through(sandbox, &format!("raise {project}"))
}

/// The rest of a channel's line in the output of `alert-test`.
#[track_caller]
fn verdict(report: &str, channel: &str) -> String {
    let line = report.lines().find_map(|line| line.strip_prefix(channel)).expect(report);
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}
