//! Gemini CLI. Its hooks are an extension's, since no others run in a folder that is not trusted.

mod prompt;
mod settings;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Map, json};

use super::Agent;
use crate::setup::PromptLayout;
use crate::setup::doctor::Finding;
use crate::setup::hooks::{HookLine, HooksFile, Options, Scope};
use crate::setup::paths;

/// Replaces the home folder, not `.gemini`.
const HOME_VARIABLE: &str = "GEMINI_CLI_HOME";

/// Of the extension and of each hook, for which the status line would else show the whole command.
const NAME: &str = "echo";

const MANIFEST: &str = "gemini-extension.json";
const DESCRIPTION: &str = "Runs echo-hook for Echo. `echo-ctl uninstall` removes it.";

/// Gemini waits for each hook, and its transcript has the rest.
const EVENTS: [&str; 6] =
    ["SessionStart", "BeforeAgent", "Notification", "AfterTool", "AfterAgent", "SessionEnd"];

pub(super) struct Gemini;

impl Agent for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn is_detected(&self) -> bool {
        paths::on_path("gemini").is_some() || folder().is_ok_and(|folder| folder.is_dir())
    }

    fn hooks_path(&self, scope: Scope) -> anyhow::Result<Option<PathBuf>> {
        let path = || Ok(folder()?.join("extensions").join(NAME).join("hooks/hooks.json"));
        (scope == Scope::User).then(path).transpose()
    }

    fn render(&self, line: &HookLine, _: &Options) -> anyhow::Result<String> {
        let hook = json!({"type": "command", "name": NAME, "command": line.command(None)});
        let groups = |event: &str| (event.to_owned(), json!([{"hooks": [hook]}]));
        Ok(format!("{:#}\n", json!({"hooks": Map::from_iter(EVENTS.map(groups))})))
    }

    /// The version is the extension's own, so that an upgrade of Echo changes no file.
    fn companions(&self, hooks: &Path) -> Vec<(PathBuf, String)> {
        let manifest = json!({"name": NAME, "version": "1.0.0", "description": DESCRIPTION});
        let file = |extension: &Path| (extension.join(MANIFEST), format!("{manifest:#}\n"));
        hooks.ancestors().nth(2).map(file).into_iter().collect()
    }

    fn takes_answers(&self) -> bool {
        false
    }

    fn is_signed(&self, text: &str) -> bool {
        text.contains(DESCRIPTION)
    }

    fn advice(&self) -> Option<&'static str> {
        Some("Restart any Gemini that is running.")
    }

    /// Gemini warns of an extension folder with no manifest, so it goes even if no record names it.
    fn after_removal(&self, file: &HooksFile, _: &str) {
        if file.path().ends_with(MANIFEST) {
            let _ = fs::remove_dir(file.path().with_file_name("hooks"));
            let _ = fs::remove_dir(file.path().with_file_name(""));
        }
    }

    fn check_settings(&self) -> Vec<Finding> {
        folder().map(|folder| settings::check(&folder)).unwrap_or_default()
    }

    fn prompt_layout(&self) -> Option<&'static PromptLayout> {
        Some(&prompt::LAYOUT)
    }

    fn folder_variables(&self) -> &'static [&'static str] {
        &[HOME_VARIABLE]
    }
}

fn folder() -> anyhow::Result<PathBuf> {
    Ok(paths::folder_from(HOME_VARIABLE, "")?.join(".gemini"))
}
