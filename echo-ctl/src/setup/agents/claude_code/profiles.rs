//! Claude Code's other config folders, whose sessions Echo misses unless they have its hooks too.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use semver::Version;

use super::install;
use super::settings::{self, USER_FILE};
use crate::setup::doctor::{Check, Finding};
use crate::setup::hooks::{HookLine, nested};
use crate::setup::paths::{self, shown};

/// A look into one of these makes macOS ask for permission.
const PROTECTED: [&str; 7] =
    ["Desktop", "Documents", "Downloads", "Library", "Movies", "Music", "Pictures"];

/// These are not failures: the folder may be a backup, or be left out on purpose.
pub(super) fn check(line: &HookLine, version: Option<&Version>) -> Vec<Finding> {
    let finding = |dir: PathBuf| {
        let found = settings::entries_in(&dir.join(USER_FILE));
        let plan = install::plan(line, version, None, &found);
        let lacks = match nested::missing(&found, &plan).len() {
            0 => return None,
            _ if found.is_empty() => "lacks Echo's hooks, so its sessions go unseen",
            _ => "lacks some of Echo's hooks",
        };
        let message = format!("Claude Code has also used {}, which {lacks}", shown(&dir));
        let word = paths::shell_word(&dir).unwrap_or_else(|_| shown(&dir));
        let fix = format!("run `CLAUDE_CONFIG_DIR={word} echo-ctl install-hooks`");
        Some(Check("profiles").info(message).with_fix(fix))
    };
    other_config_dirs().into_iter().filter_map(finding).collect()
}

/// Looks in the home folder, in `~/.config`, and one level further where a name has "claude" in it.
fn other_config_dirs() -> Vec<PathBuf> {
    let Some(home) = env::home_dir() else { return Vec::new() };
    let mut dirs = paths::files_in(&home, |name| !PROTECTED.contains(&name));
    dirs.extend(paths::files_in(&home.join(".config"), |_| true));
    let parents = dirs.iter().filter(|dir| name_of(dir).contains("claude") && !is_config_dir(dir));
    let nested: Vec<_> = parents.flat_map(|dir| paths::files_in(dir, |_| true)).collect();

    let current = settings::config_dir().ok().and_then(|dir| fs::canonicalize(dir).ok());
    let mut seen: HashSet<_> = current.into_iter().collect();
    let found = dirs.into_iter().chain(nested).filter(|dir| is_config_dir(dir));
    found.filter(|dir| fs::canonicalize(dir).is_ok_and(|real| seen.insert(real))).collect()
}

/// Judges by what Claude Code leaves there. Under an unrelated name, one sign is not enough.
fn is_config_dir(dir: &Path) -> bool {
    let is_status_file =
        |name: &str| name.strip_suffix(".json").is_some_and(|pid| pid.parse::<u32>().is_ok());
    let has_state = dir.join(".claude.json").is_file();
    let has_sessions = || {
        dir.join("projects").is_dir()
            || !paths::files_in(&dir.join("sessions"), is_status_file).is_empty()
    };
    let name = name_of(dir);
    if name.starts_with(".claude") {
        has_state || has_sessions()
    } else {
        has_state && (name.contains("claude") || has_sessions())
    }
}

fn name_of(dir: &Path) -> String {
    dir.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}
