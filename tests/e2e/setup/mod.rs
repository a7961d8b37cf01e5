//! Commands that install, run and check Echo.

mod agent_version;
mod agents;
mod backlog;
mod doctor;
mod lifecycle;
mod manual;
#[cfg(target_os = "linux")]
mod other_daemons;
#[cfg(target_os = "linux")]
mod policy;
mod profiles;
mod repair;
#[cfg(target_os = "linux")]
mod service;
mod settings_file;
mod uninstall;
mod wrapping;

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox};

const SETTINGS: &str = ".claude/settings.json";
const LINE: &str =
    "test ! -x ~/.echo-copilot/hooks/echo-hook || exec ~/.echo-copilot/hooks/echo-hook";

fn read(sandbox: &Sandbox, file: &str) -> String {
    fs::read_to_string(sandbox.path(file)).unwrap()
}

fn settings(sandbox: &Sandbox) -> Value {
    serde_json::from_str(read(sandbox, SETTINGS).trim_start_matches('\u{feff}')).unwrap()
}

fn group(command: &str) -> Value {
    json!({"hooks": [{"type": "command", "command": command}]})
}

fn chmod(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn agent_version_is(sandbox: &Sandbox, version: &str) {
    sandbox.script("claude", &format!("echo '{version} (Claude Code)'"));
}

fn daemon_pid(sandbox: &Sandbox) -> Option<u32> {
    sandbox.client().status().ok()?.daemon.pid
}

#[track_caller]
fn assert_mentions(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}

#[track_caller]
fn assert_fails(done: &Finished, phrases: &[&str]) {
    assert_eq!(done.code, Some(1), "{done:#?}");
    assert_mentions(&done.stderr, phrases);
}
