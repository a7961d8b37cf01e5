//! Codex, whose hooks go among the user's own in `hooks.json`.
//!
//! It runs a hook only once the user has approved that very line in that very place. So a line
//! never changes, and nothing in the file moves.

mod config;
mod doctor;
mod hooks_file;
mod install;
mod prompt;

use std::path::PathBuf;

use super::{Agent, Diagnosis};
use crate::setup::PromptLayout;
use crate::setup::hooks::{HookLine, HooksFile, Options, Original, Scope, nested};
use crate::setup::{files, paths};

const FOLDER_VARIABLE: &str = "CODEX_HOME";

pub(super) struct Codex;

impl Agent for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn is_detected(&self) -> bool {
        paths::on_path("codex").is_some() || folder().is_ok_and(|folder| folder.is_dir())
    }

    fn hooks_path(&self, scope: Scope) -> anyhow::Result<Option<PathBuf>> {
        (scope == Scope::User).then(|| Ok(folder()?.join("hooks.json"))).transpose()
    }

    fn render(&self, line: &HookLine, _: &Options) -> anyhow::Result<String> {
        Ok(install::with_hooks(None, line, &Original::default())?.0)
    }

    fn install(&self, file: &HooksFile, line: &HookLine, options: &Options) -> anyhow::Result<()> {
        install::install(file, line, options)
    }

    fn remove(
        &self,
        _: &HooksFile,
        text: &str,
        original: &Original,
    ) -> anyhow::Result<Option<String>> {
        nested::remove(text, original)
    }

    fn after_removal(&self, file: &HooksFile, before: &str) {
        if let Ok(Some(after)) = files::read(file.path()) {
            install::report_moves(before, &after);
        }
    }

    fn diagnose(&self, file: &HooksFile, line: &HookLine) -> anyhow::Result<Diagnosis> {
        doctor::diagnose(file, line)
    }

    fn prompt_layout(&self) -> Option<&'static PromptLayout> {
        Some(&prompt::LAYOUT)
    }

    fn folder_variables(&self) -> &'static [&'static str] {
        &[FOLDER_VARIABLE]
    }
}

fn folder() -> anyhow::Result<PathBuf> {
    paths::folder_from(FOLDER_VARIABLE, ".codex")
}
