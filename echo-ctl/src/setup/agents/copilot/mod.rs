//! Copilot CLI, which runs the hooks of every file in one folder.

mod prompt;
mod settings;

use std::path::PathBuf;

use serde_json::{Map, json};

use super::Agent;
use crate::setup::PromptLayout;
use crate::setup::doctor::Finding;
use crate::setup::hooks::{HookLine, Options, Scope};
use crate::setup::paths;

const FOLDER_VARIABLE: &str = "COPILOT_HOME";

/// Its transcript has the calls, so no hook runs for each of those.
const EVENTS: [&str; 5] =
    ["sessionStart", "userPromptSubmitted", "notification", "agentStop", "sessionEnd"];

pub(super) struct Copilot;

impl Agent for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn is_detected(&self) -> bool {
        paths::on_path("copilot").is_some() || folder().is_ok_and(|folder| folder.is_dir())
    }

    fn hooks_path(&self, scope: Scope) -> anyhow::Result<Option<PathBuf>> {
        (scope == Scope::User).then(|| Ok(folder()?.join("hooks/echo.json"))).transpose()
    }

    fn render(&self, line: &HookLine, _: &Options) -> anyhow::Result<String> {
        let hook = |event| json!([{"type": "command", "bash": line.command(Some(event))}]);
        let hooks: Map<_, _> = EVENTS.into_iter().map(|it| (it.to_owned(), hook(it))).collect();
        Ok(format!("{:#}\n", json!({"version": 1, "hooks": hooks})))
    }

    fn takes_answers(&self) -> bool {
        false
    }

    fn advice(&self) -> Option<&'static str> {
        Some("Restart any Copilot that is running.")
    }

    fn check_settings(&self) -> Vec<Finding> {
        folder().map(|folder| settings::check(&folder)).unwrap_or_default()
    }

    fn probe_event(&self) -> Option<&'static str> {
        Some(EVENTS[0])
    }

    fn prompt_layout(&self) -> Option<&'static PromptLayout> {
        Some(&prompt::LAYOUT)
    }

    fn folder_variables(&self) -> &'static [&'static str] {
        &[FOLDER_VARIABLE]
    }
}

fn folder() -> anyhow::Result<PathBuf> {
    paths::folder_from(FOLDER_VARIABLE, ".copilot")
}
