//! The agents that Echo can set up. Each has a folder here, and nothing outside it names the agent.

mod claude_code;
mod codex;
mod copilot;
mod gemini;
mod opencode;

use std::path::{Path, PathBuf};

use echo_common::hook_line::{ANSWERS_FLAG, DEFAULT_AGENT};

use super::PromptLayout;
use super::doctor::Finding;
use super::hooks::{HookLine, HooksFile, Options, Original, Scope, own_file};

pub(super) const AGENTS: &[&dyn Agent] = &[
    &claude_code::ClaudeCode,
    &codex::Codex,
    &copilot::Copilot,
    &gemini::Gemini,
    &opencode::OpenCode,
];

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

    /// Further files of Echo's own that the agent needs in order to load `hooks`, with their text.
    fn companions(&self, _hooks: &Path) -> Vec<(PathBuf, String)> {
        Vec::new()
    }

    /// Whether `--answers` can do anything for it.
    fn takes_answers(&self) -> bool {
        true
    }

    /// Whether `text`, as [`Self::render`] gave it, has answers on.
    fn has_answers(&self, text: &str) -> bool {
        text.contains(ANSWERS_FLAG)
    }

    /// Whether `text` says that Echo wrote it, in whichever release and for whichever folder.
    fn is_signed(&self, _text: &str) -> bool {
        false
    }

    /// What the user must know or do once a file of Echo's own has been written.
    fn advice(&self) -> Option<&'static str> {
        None
    }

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

    /// Runs once the hooks are out of `file`, whose text was `before`.
    fn after_removal(&self, _file: &HooksFile, _before: &str) {}

    /// Checks the agent's side for `doctor`, given the file of the user scope. Changes nothing.
    fn diagnose(&self, file: &HooksFile, line: &HookLine) -> anyhow::Result<Diagnosis> {
        let options = own_file::options_for(file, &Options::default())?;
        let mut diagnosis = own_file::diagnose(file, &self.render(line, &options)?)?;
        diagnosis.findings.extend(self.check_settings());
        Ok(diagnosis)
    }

    /// Looks for settings that keep the agent from running a file of Echo's own.
    fn check_settings(&self) -> Vec<Finding> {
        Vec::new()
    }

    /// The event whose line `doctor` tests, if the lines name theirs.
    fn probe_event(&self) -> Option<&'static str> {
        None
    }

    /// Without one, `send` looks for a marker such as `>`, between two rules or before the cursor.
    fn prompt_layout(&self) -> Option<&'static PromptLayout> {
        None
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

pub(crate) fn prompt_layout(agent: &str) -> Option<&'static PromptLayout> {
    AGENTS.iter().find(|it| it.name() == agent)?.prompt_layout()
}
