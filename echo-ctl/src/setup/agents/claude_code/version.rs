//! Which Claude Code is installed, and which hook events it knows.
//!
//! One unknown event switches off every hook in the file on releases before 2.1.101, and makes
//! later ones warn at each start.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Context;
use semver::Version;

use crate::process;
use crate::setup::hooks::find_version;
use crate::setup::paths;

const VERSION_TIMEOUT: Duration = Duration::from_secs(5);

/// Where Claude Code's own installers put it, often behind an alias or a login shell's `PATH`.
const USUAL_PLACES: [&str; 2] = [".local/bin/claude", ".claude/local/claude"];

/// The oldest release that is known to run hooks for Echo.
pub(super) const OLDEST: Version = Version::new(1, 0, 54);

/// The release that is assumed when the version is unknown.
const ASSUMED: Version = Version::new(2, 0, 0);

/// The only event whose hook can answer for the user.
pub(super) const PERMISSION_REQUEST: &str = "PermissionRequest";

/// The events that Echo wants, each with a release that is known to accept it.
///
/// Never add `WorktreeCreate`, whose hook must create the worktree, or `MessageDisplay`, whose
/// hook holds up the text.
const EVENTS: [(&str, Version); 17] = [
    ("SessionStart", Version::new(1, 0, 62)),
    ("SessionEnd", Version::new(1, 0, 85)),
    ("UserPromptSubmit", OLDEST),
    ("PreToolUse", OLDEST),
    ("PostToolUse", OLDEST),
    ("PostToolUseFailure", Version::new(2, 0, 56)),
    (PERMISSION_REQUEST, Version::new(2, 0, 45)),
    ("PermissionDenied", Version::new(2, 1, 89)),
    ("Notification", OLDEST),
    ("Stop", OLDEST),
    ("StopFailure", Version::new(2, 1, 78)),
    ("Interrupt", Version::new(2, 1, 335)),
    ("SubagentStart", Version::new(2, 0, 44)),
    ("SubagentStop", OLDEST),
    ("PreCompact", OLDEST),
    ("Elicitation", Version::new(2, 1, 76)),
    ("ElicitationResult", Version::new(2, 1, 76)),
];

pub(super) fn all_events() -> impl Iterator<Item = &'static str> {
    EVENTS.into_iter().map(|(event, _)| event)
}

/// Echo's events that `version` knows. If that is unknown, those in `registered` stay.
pub(super) fn events(version: Option<&Version>, registered: &[&str]) -> Vec<&'static str> {
    let known = |(event, since): &&(&str, Version)| match version {
        Some(version) => version >= since,
        None => ASSUMED >= *since || registered.contains(event),
    };
    EVENTS.iter().filter(known).map(|(event, _)| *event).collect()
}

/// The installed `claude`.
pub(super) fn program() -> Option<PathBuf> {
    paths::on_path("claude").or_else(|| {
        let home = env::home_dir()?;
        USUAL_PLACES.iter().map(|place| home.join(place)).find(|path| paths::is_program(path))
    })
}

/// Asks the installed `claude` for its version.
pub(super) fn detect() -> anyhow::Result<Version> {
    let program = program().context("no `claude` is on the PATH")?;
    let output = process::run(Command::new(program).arg("--version"), "", VERSION_TIMEOUT)?;
    // A wrapper script may print versions of its own before `2.1.50 (Claude Code)`.
    let own_line = output.lines().rfind(|line| line.contains("(Claude Code)"));
    find_version(own_line.unwrap_or(&output)).ok().context("`claude --version` printed no version")
}
