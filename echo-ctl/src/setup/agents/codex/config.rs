//! What Codex's `config.toml` says about hooks. Echo never writes to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Context;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::FOLDER_VARIABLE;
use super::hooks_file::{EVENTS, Placed};
use crate::setup::files;
use crate::setup::paths::shown;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Config {
    features: Features,
    hooks: Hooks,
}

#[derive(Default, Deserialize)]
struct Features {
    hooks: Option<bool>,
    /// The earlier name.
    codex_hooks: Option<bool>,
}

#[derive(Default, Deserialize)]
struct Hooks {
    #[serde(default)]
    state: BTreeMap<String, State>,
    #[serde(flatten)]
    events: BTreeMap<String, toml::Value>,
}

#[derive(Deserialize)]
struct State {
    trusted_hash: Option<String>,
    enabled: Option<bool>,
}

/// The events for which Codex will not run Echo's line.
#[derive(Default)]
pub(super) struct Withheld {
    pub(super) unapproved: Vec<&'static str>,
    pub(super) switched_off: Vec<&'static str>,
}

pub(super) fn path(hooks_file: &Path) -> PathBuf {
    hooks_file.with_file_name("config.toml")
}

impl Config {
    pub(super) fn beside(hooks_file: &Path) -> anyhow::Result<Self> {
        let path = path(hooks_file);
        let text = files::read(&path)?.unwrap_or_default();
        toml::from_str(&text).with_context(|| format!("{} is invalid", shown(&path)))
    }

    /// The key in `[features]` that switches off every hook, if one does.
    pub(super) fn disabling_feature(&self) -> Option<&'static str> {
        match self.features {
            Features { hooks: Some(false), .. } => Some("hooks"),
            Features { hooks: None, codex_hooks: Some(false) } => Some("codex_hooks"),
            _ => None,
        }
    }

    pub(super) fn defines_hooks(&self) -> bool {
        self.hooks.events.values().any(|groups| groups.as_array().is_some_and(|it| !it.is_empty()))
    }

    pub(super) fn withheld(&self, hooks_file: &Path, hooks: &[Placed], command: &str) -> Withheld {
        let file = as_codex_names(hooks_file);
        let mut withheld = Withheld::default();
        for (event, key, timeout) in EVENTS {
            let is_ours =
                |it: &&Placed| it.event == event && it.command.as_deref() == Some(command);
            let Some(hook) = hooks.iter().find(is_ours) else { continue };
            let place = format!("{}:{key}:{}:{}", file.display(), hook.group, hook.index);
            let state = self.hooks.state.get(&place);
            if state.is_some_and(|state| state.enabled == Some(false)) {
                withheld.switched_off.push(event);
            }
            let hash = state.and_then(|state| state.trusted_hash.as_deref());
            // Only some events keep their matcher.
            let approves = |matcher| hash == Some(&hash_of(key, command, timeout, matcher));
            if !approves(None) && !approves(hook.matcher.as_deref()) {
                withheld.unapproved.push(event);
            }
        }
        withheld
    }
}

/// Codex resolves links in a folder that its variable names, and no others.
fn as_codex_names(hooks_file: &Path) -> PathBuf {
    let named = env::var_os(FOLDER_VARIABLE).and_then(|folder| fs::canonicalize(folder).ok());
    named.map_or_else(|| hooks_file.to_owned(), |folder| folder.join("hooks.json"))
}

/// Codex hashes the definition with its defaults filled in, as compact JSON with sorted keys.
fn hash_of(event: &str, command: &str, timeout: u64, matcher: Option<&str>) -> String {
    let hook = serde_json::json!({"async": false, "command": command, "timeout": timeout, "type": "command"});
    let mut definition = serde_json::json!({"event_name": event, "hooks": [hook]});
    if let Some(matcher) = matcher {
        definition["matcher"] = matcher.into();
    }
    let digits =
        Sha256::digest(definition.to_string()).into_iter().map(|byte| format!("{byte:02x}"));
    format!("sha256:{}", digits.collect::<String>())
}
