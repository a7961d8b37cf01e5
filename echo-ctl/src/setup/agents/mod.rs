//! The agents that Echo can set up. Each has a folder here, and nothing outside it names the agent.

mod claude_code;

use std::path::PathBuf;

use echo_common::hook_line::DEFAULT_AGENT;

use super::doctor::Finding;
use super::hooks::{HookLine, HooksFile, Options, Original, Scope, own_file};

pub(super) const AGENTS: &[&dyn Agent] = &[&claude_code::ClaudeCode];

/// How to detect, install, remove and diagnose one agent.
///
/// The provided methods suit an agent that reads hooks from a file which is Echo's alone. One whose
/// hooks go into the user's own settings overrides them.
pub(super) trait Agent {
    /// The name in its hook line, its events and its install records.
    fn name(&self) -> &'static str;

    /// Whether its program is on the `PATH` or its folder exists.
    fn is_detected(&self) -> bool;

    /// The file that takes the hooks, or `None` if the agent has no such scope.
    fn hooks_path(&self, scope: Scope) -> anyhow::Result<Option<PathBuf>>;

    /// The text of a file that holds nothing but Echo's hooks.
    fn render(&self, line: &HookLine, options: &Options) -> anyhow::Result<String>;

    /// Adds the hooks to `file` or repairs them, and reports what it did.
    fn install(&self, file: &HooksFile, line: &HookLine, options: &Options) -> anyhow::Result<()> {
        own_file::install(file, &self.render(line, &own_file::options_for(file, options)?)?)
    }

    /// `text` without Echo's hooks, or `None` to delete the file. Unchanged if it has none.
    fn remove(
        &self,
        file: &HooksFile,
        text: &str,
        original: &Original,
    ) -> anyhow::Result<Option<String>> {
        Ok(own_file::remove(file, text, original))
    }

    /// Checks the agent's side for `doctor`, given the file of the user scope. Changes nothing.
    fn diagnose(&self, file: &HooksFile, line: &HookLine) -> anyhow::Result<Diagnosis> {
        let options = own_file::options_for(file, &Options::default())?;
        own_file::diagnose(file, &self.render(line, &options)?)
    }

    /// The environment variables that move its folders. The service hands them to the daemon.
    fn folder_variables(&self) -> &'static [&'static str] {
        &[]
    }
}

pub(super) struct Diagnosis {
    pub(super) findings: Vec<Finding>,
    /// Whether the agent runs the line that Echo would install now, which is then worth testing.
    pub(super) runs_hook: bool,
}

/// The agents on this machine. With none, the default one, so that Echo can be installed first.
pub(super) fn detected() -> Vec<&'static dyn Agent> {
    let all = AGENTS.iter().copied();
    let found: Vec<_> = all.clone().filter(|agent| agent.is_detected()).collect();
    if found.is_empty() {
        all.filter(|agent| agent.name() == DEFAULT_AGENT).collect()
    } else {
        found
    }
}
