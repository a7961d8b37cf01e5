//! Claude Code, whose hooks go into the user's own settings files.

mod doctor;
mod install;
mod managed;
mod policy;
mod profiles;
#[cfg(test)]
mod round_trip;
mod settings;
mod version;

use std::path::PathBuf;

use super::{Agent, Diagnosis};
use crate::setup::hooks::{HookLine, HooksFile, Options, Original, Scope, nested};

pub(super) struct ClaudeCode;

impl Agent for ClaudeCode {
    fn name(&self) -> &'static str {
        "claude-code"
    }

    /// A folder that the user has named counts even before it exists.
    fn is_detected(&self) -> bool {
        version::program().is_some()
            || settings::named_config_dir().is_some()
            || settings::config_dir().is_ok_and(|dir| dir.exists())
    }

    fn hooks_path(&self, scope: Scope) -> anyhow::Result<Option<PathBuf>> {
        settings::path(scope).map(Some)
    }

    fn render(&self, line: &HookLine, options: &Options) -> anyhow::Result<String> {
        install::render(line, options)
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
        nested::remove(settings::check_syntax(text)?, original)
    }

    fn diagnose(&self, file: &HooksFile, line: &HookLine) -> anyhow::Result<Diagnosis> {
        Ok(doctor::diagnose(file, line))
    }

    fn folder_variables(&self) -> &'static [&'static str] {
        &[settings::CONFIG_DIR_VARIABLE]
    }
}
