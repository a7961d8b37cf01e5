//! OpenCode, which has no hooks but loads each plugin in one folder.

mod prompt;

use std::env;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Agent;
use crate::setup::PromptLayout;
use crate::setup::hooks::{HookLine, Options, Scope};
use crate::setup::paths;

const PLUGIN: &str = include_str!("plugin.js");
const BLANK_SETTINGS: &str =
    r#"const SETTINGS = { home: "", socket: "", hook: "", answers: false };"#;
const SIGNATURE: &str = "// Echo's plugin for OpenCode.";

pub(super) struct OpenCode;

impl Agent for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn is_detected(&self) -> bool {
        paths::on_path("opencode").is_some()
            || folder().is_ok_and(|folder| folder.is_dir())
            || env::var_os("OPENCODE_CONFIG_DIR").is_some_and(|dir| Path::new(&dir).is_dir())
    }

    fn hooks_path(&self, scope: Scope) -> anyhow::Result<Option<PathBuf>> {
        (scope == Scope::User).then(|| Ok(folder()?.join("plugins/echo.js"))).transpose()
    }

    fn render(&self, line: &HookLine, options: &Options) -> anyhow::Result<String> {
        let quoted = |path: &Path| paths::utf8(path).map(Value::from);
        let settings = format!(
            "const SETTINGS = {{ home: {}, socket: {}, hook: {}, answers: {} }};",
            quoted(line.home().dir())?,
            quoted(&line.home().socket())?,
            quoted(&line.home().hook())?,
            options.answers() == Some(true),
        );
        Ok(PLUGIN.replacen(BLANK_SETTINGS, &settings, 1))
    }

    fn prompt_layout(&self) -> Option<&'static PromptLayout> {
        Some(&prompt::LAYOUT)
    }

    fn has_answers(&self, text: &str) -> bool {
        let mut lines = text.lines();
        lines.any(|it| it.starts_with("const SETTINGS = ") && it.ends_with("answers: true };"))
    }

    fn is_signed(&self, text: &str) -> bool {
        text.starts_with(SIGNATURE)
    }

    fn advice(&self) -> Option<&'static str> {
        let has_package =
            folder().is_ok_and(|it| it.join("node_modules/@opencode-ai/plugin").exists());
        Some(if has_package {
            "Restart any OpenCode that is running."
        } else {
            "Restart any OpenCode that is running. Its next start installs an npm package that \
             plugins need, which takes a minute or more without a network."
        })
    }
}

/// `OPENCODE_CONFIG_DIR` is read as well as this one, so a plugin in each would run twice.
fn folder() -> anyhow::Result<PathBuf> {
    Ok(paths::folder_from("XDG_CONFIG_HOME", ".config")?.join("opencode"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plugin_has_what_the_installer_looks_for() {
        assert_eq!(PLUGIN.lines().filter(|line| *line == BLANK_SETTINGS).count(), 1);
        assert!(OpenCode.is_signed(PLUGIN));
        assert!(PLUGIN.contains("echo-hook"));
    }
}
