//! Where Claude Code's settings files are, and what it accepts in them.

use std::env;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, bail};
use serde_json::value::RawValue;

use super::version;
use crate::setup::hooks::Scope;
use crate::setup::hooks::nested::{self, Entry};
use crate::setup::json::{self, Document};
use crate::setup::{files, paths};

pub(super) const CONFIG_DIR_VARIABLE: &str = "CLAUDE_CONFIG_DIR";

/// The name of the user's settings in a config folder.
pub(super) const USER_FILE: &str = "settings.json";

pub(super) fn path(scope: Scope) -> anyhow::Result<PathBuf> {
    let path = match scope {
        Scope::User => config_dir()?.join(USER_FILE),
        Scope::Project => ".claude/settings.json".into(),
        Scope::Local => ".claude/settings.local.json".into(),
    };
    path::absolute(path).context("cannot find the current folder; change to one that exists")
}

pub(super) fn named_config_dir() -> Option<PathBuf> {
    env::var_os(CONFIG_DIR_VARIABLE).filter(|dir| !dir.is_empty()).map(PathBuf::from)
}

pub(super) fn config_dir() -> anyhow::Result<PathBuf> {
    named_config_dir().map_or_else(|| Ok(paths::user_home()?.join(".claude")), Ok)
}

/// Echo's entries in a file. One that cannot be read or parsed has none.
pub(super) fn entries_in(path: &Path) -> Vec<Entry> {
    let document = files::read(path).and_then(|text| parse(&text.unwrap_or_default()));
    document.map(|document| nested::find(&document)).unwrap_or_default()
}

pub(super) fn parse(text: &str) -> anyhow::Result<Document> {
    Document::parse(check_syntax(text)?)
}

/// Also fails if `hooks` has the wrong shape.
pub(super) fn parse_for_hooks(text: &str) -> anyhow::Result<Document> {
    let document = parse(text)?;
    nested::check_shape(&document, version::all_events())?;
    Ok(document)
}

/// Claude Code takes strict JSON only.
pub(super) fn check_syntax(text: &str) -> anyhow::Result<&str> {
    let json = json::without_bom(text);
    if !Document::is_blank(text)
        && let Err(error) = serde_json::from_str::<&RawValue>(json)
    {
        bail!("{error}{}", hint(json, &error));
    }
    Ok(text)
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
