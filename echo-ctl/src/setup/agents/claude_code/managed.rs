//! The settings that an organization deploys, which outrank the user's. Echo only reads them.
//!
//! See <https://code.claude.com/docs/en/managed-settings>.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Context;
use nix::unistd::{User, getuid};

use super::settings::{self, config_dir};
use crate::process;
use crate::setup::files;
use crate::setup::json::Document;
use crate::setup::paths::{self, shown};

const FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};
/// Where macOS keeps what device management sends.
const PREFERENCES_FOLDER: &str = "/Library/Managed Preferences";
const PREFERENCES_FILE: &str = "com.anthropic.claudecode.plist";
/// Claude Code's copy of what the organization set on claude.ai.
const SERVER_COPY: &str = "remote-settings.json";

const CONVERSION_TIMEOUT: Duration = Duration::from_secs(5);

/// Those that exist. Where two disagree, the later one wins.
pub(super) fn files() -> Vec<PathBuf> {
    let is_drop_in = |name: &str| name.ends_with(".json") && !name.starts_with('.');
    let mut files = vec![Path::new(FOLDER).join("managed-settings.json")];
    files.extend(paths::files_in(&Path::new(FOLDER).join("managed-settings.d"), is_drop_in));
    if cfg!(target_os = "macos") {
        let folder = Path::new(PREFERENCES_FOLDER);
        let user = User::from_uid(getuid());
        files.push(folder.join(PREFERENCES_FILE));
        files.extend(user.ok().flatten().map(|user| folder.join(user.name).join(PREFERENCES_FILE)));
    }
    files.extend(config_dir().map(|dir| dir.join(SERVER_COPY)));
    files.retain(|file| file.is_file());
    files
}

pub(super) fn read(file: &Path) -> anyhow::Result<Document> {
    let text = if file.ends_with(PREFERENCES_FILE) {
        let mut convert = Command::new("/usr/bin/plutil");
        process::run(
            convert.args(["-convert", "json", "-o", "-"]).arg(file),
            "",
            CONVERSION_TIMEOUT,
        )?
    } else {
        files::read(file)?.unwrap_or_default()
    };
    settings::parse(&text).with_context(|| format!("{} is invalid", shown(file)))
}
