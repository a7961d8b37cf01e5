//! Whether managed settings let Echo's hooks run.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::managed;
use crate::setup::doctor::{Check, Finding, HOOKS_ENABLED};
use crate::setup::hooks::nested;
use crate::setup::json::Document;
use crate::setup::paths::shown;

const DISABLE_ALL: &str = "disableAllHooks";
const MANAGED_ONLY: &str = "allowManagedHooksOnly";
const PLUGIN_ONLY: &str = "strictPluginOnlyCustomization";

/// The valid managed files. A later one overrides a value, and adds to a list.
pub(super) struct Policy(Vec<(PathBuf, Document)>);

impl Policy {
    pub(super) fn read(findings: &mut Vec<Finding>) -> Self {
        let check = Check("settings");
        let mut files = Vec::new();
        for path in managed::files() {
            match managed::read(&path) {
                Ok(document) => {
                    findings.push(check.ok(format_args!("{} is valid", shown(&path))));
                    files.push((path, document));
                }
                Err(error) => findings.push(check.fail(
                    error,
                    "ask your administrator to correct it; it may be meant to switch off hooks",
                )),
            }
        }
        Self(files)
    }

    /// The file into which the administrator has put Echo's hooks, if any.
    pub(super) fn file_with_hooks(&self) -> Option<&Path> {
        let found = self.0.iter().find(|(_, document)| !nested::find(document).is_empty());
        found.map(|(path, _)| path.as_path())
    }

    /// Whether a `disableAllHooks` in the user's own settings leaves Echo's hooks running.
    pub(super) fn overrides_disabling(&self) -> bool {
        self.values(DISABLE_ALL).next().is_some() || self.file_with_hooks().is_some()
    }

    /// A failure for each setting that keeps Echo's hooks from running.
    pub(super) fn faults(&self) -> Vec<Finding> {
        let fault = |key: &str, file: &Path, effect: &str, otherwise: &str| {
            HOOKS_ENABLED.fail(
                format_args!("`{key}` in {} {effect}, so Echo sees less and later", shown(file)),
                format_args!("ask your administrator to remove it{otherwise}"),
            )
        };
        let disabled = self.values(DISABLE_ALL).next().filter(|(_, value)| *value == true);
        let disabled =
            disabled.map(|(file, _)| fault(DISABLE_ALL, file, "switches off every hook", ""));
        let or_manage_ours = ", or to add what `echo-ctl install-hooks --print` shows to that file";
        let limits = [(MANAGED_ONLY, self.managed_only()), (PLUGIN_ONLY, self.plugin_only())];
        let limits = limits.into_iter().filter(|_| self.file_with_hooks().is_none());
        let limits = limits.filter_map(|(key, file)| {
            Some(fault(key, file?, "switches off your own hooks", or_manage_ours))
        });
        disabled.into_iter().chain(limits).collect()
    }

    /// Claude Code takes a value of the wrong type for `true`.
    fn managed_only(&self) -> Option<&Path> {
        let (file, value) = self.values(MANAGED_ONLY).next()?;
        (value != false).then_some(file)
    }

    /// It is `true`, or a list of the things that only plugins may bring.
    fn plugin_only(&self) -> Option<&Path> {
        let (file, last) = self.values(PLUGIN_ONLY).next()?;
        if last == true {
            return Some(file);
        }
        let mut lists = self.values(PLUGIN_ONLY).map_while(|(file, value)| {
            Some((file, value.as_array()?.iter().any(|item| item == "hooks")))
        });
        lists.find_map(|(file, has_hooks)| has_hooks.then_some(file))
    }

    /// Each file's value for `key`, starting with the file that wins.
    fn values(&self, key: &str) -> impl Iterator<Item = (&Path, Value)> {
        self.0.iter().rev().filter_map(move |(path, document)| {
            let value: Value = document.value(&document.get(&document.root(), key)?)?;
            (!value.is_null()).then_some((path.as_path(), value))
        })
    }
}
