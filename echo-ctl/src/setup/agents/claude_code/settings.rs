//! Claude Code's settings files, which are the user's: an edit changes no byte it need not.

use std::env;
use std::path::{self, PathBuf};

use anyhow::Context;

use crate::setup::paths;

/// The name of the user's settings in a config folder.
pub(crate) const USER_FILE: &str = "settings.json";

/// Which settings file. Where two disagree, the later one here wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Scope {
    /// ~/.claude/settings.json, for every project
    User,
    /// .claude/settings.json in the current folder, shared with your team
    Project,
    /// .claude/settings.local.json in the current folder, for you alone
    Local,
}

impl Scope {
    pub(crate) fn path(self) -> anyhow::Result<PathBuf> {
        let path = match self {
            Self::User => config_dir()?.join(USER_FILE),
            Self::Project => ".claude/settings.json".into(),
            Self::Local => ".claude/settings.local.json".into(),
        };
        path::absolute(path).context("cannot find the current folder; change to one that exists")
    }
}

pub(crate) fn config_dir() -> anyhow::Result<PathBuf> {
    match env::var_os("CLAUDE_CONFIG_DIR").filter(|dir| !dir.is_empty()) {
        Some(dir) => Ok(dir.into()),
        None => Ok(paths::user_home()?.join(".claude")),
    }
}
