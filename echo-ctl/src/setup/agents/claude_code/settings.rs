//! Claude Code's settings files, which are the user's: an edit changes no byte it need not.

use std::env;
use std::path::{self, PathBuf};

use anyhow::{Context, bail};
use serde_json::value::RawValue;

use crate::setup::json::{self, Document};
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

/// Claude Code takes strict JSON only.
pub(crate) fn parse(text: &str) -> anyhow::Result<Document> {
    let json = json::without_bom(text);
    if !Document::is_blank(text)
        && let Err(error) = serde_json::from_str::<&RawValue>(json)
    {
        bail!("{error}{}", hint(json, &error));
    }
    Document::parse(text)
}

/// Names the two mistakes that come from the habits of laxer formats.
fn hint(text: &str, error: &serde_json::Error) -> &'static str {
    let earlier_lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    let offset = earlier_lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
    let (before, rest) = text.split_at_checked(offset).unwrap_or_default();
    if rest.starts_with(['/', '#']) {
        " (Claude Code allows no comments)"
    } else if rest.starts_with(['}', ']']) && before.trim_end().ends_with(',') {
        " (Claude Code allows no trailing comma)"
    } else {
        ""
    }
}
