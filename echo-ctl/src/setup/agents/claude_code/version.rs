//! Which Claude Code is installed, and which hook events it knows.
//!
//! One unknown event switches off every hook in the file on clients before 2.1.101, and makes
//! later ones warn at each start.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Context;
use semver::Version;

use crate::setup::{paths, process};

const VERSION_TIMEOUT: Duration = Duration::from_secs(5);

/// Where the client's own installers put it, often behind an alias or a login shell's `PATH`.
const USUAL_PLACES: [&str; 2] = [".local/bin/claude", ".claude/local/claude"];

/// The oldest release that is known to run hooks for Echo.
pub(crate) const OLDEST: Version = Version::new(1, 0, 54);

/// What an unknown client is taken for.
const ASSUMED: Version = Version::new(2, 0, 0);

/// The only event whose hook can answer for the user.
pub(crate) const PERMISSION_REQUEST: &str = "PermissionRequest";

/// The events that Echo wants, each with a release from which the client is known to take it.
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

pub(crate) fn all_events() -> impl Iterator<Item = &'static str> {
    EVENTS.into_iter().map(|(event, _)| event)
}

/// Echo's events that `client` knows. An unknown client is trusted with those in `registered`.
pub(crate) fn events(client: Option<&Version>, registered: &[&str]) -> Vec<&'static str> {
    let known = |(event, since): &&(&str, Version)| match client {
        Some(client) => client >= since,
        None => ASSUMED >= *since || registered.contains(event),
    };
    EVENTS.iter().filter(known).map(|(event, _)| *event).collect()
}

/// The installed `claude`.
pub(crate) fn program() -> Option<PathBuf> {
    paths::on_path("claude").or_else(|| {
        let home = env::home_dir()?;
        USUAL_PLACES.iter().map(|place| home.join(place)).find(|path| paths::is_program(path))
    })
}

/// Asks the installed `claude` for its version.
pub(crate) fn detect() -> anyhow::Result<Version> {
    let program = program().context("no `claude` is on the PATH")?;
    let output = process::run(Command::new(program).arg("--version"), "", VERSION_TIMEOUT)?;
    parse_version(&output).ok().context("`claude --version` printed no version")
}

/// Finds `2.1.50` in `2.1.50 (Claude Code)`, even after what a wrapper script has printed.
pub(crate) fn parse_version(text: &str) -> Result<Version, &'static str> {
    let release = |word: &str| {
        let full = Version::parse(word.trim_start_matches('v')).ok()?;
        Some(Version::new(full.major, full.minor, full.patch))
    };
    let own_line = text.lines().rfind(|line| line.contains("(Claude Code)"));
    let mut words = own_line.unwrap_or(text).split_whitespace();
    words.find_map(release).ok_or("expected a version such as 2.1.50")
}
