//! Whether Copilot's settings let Echo's hooks run in the current folder.

use std::env;
use std::path::{Path, PathBuf};

use echo_common::hook_line::DEFAULT_AGENT;

use crate::setup::agents::AGENTS;
use crate::setup::doctor::{Finding, Switches};
use crate::setup::hooks::Scope;
use crate::setup::paths::shown;

const DISABLE_ALL: &str = "disableAllHooks";

const OWN_PROJECT_FILES: [&str; 2] =
    [".github/copilot/settings.json", ".github/copilot/settings.local.json"];

pub(super) fn check(folder: &Path) -> Vec<Finding> {
    let mut switches = Switches::default();
    let user = folder.join("settings.json");
    // Its manual says that this covers the user's hook files, but 1.0.102 runs them all the same.
    if switches.read(&user)[DISABLE_ALL] == true {
        switches.doubt(format_args!("`{DISABLE_ALL}` in {} may switch them off", shown(&user)));
    }
    let setting = |file: PathBuf| Some((switches.read(&file)[DISABLE_ALL].as_bool()?, file));
    if let Some((true, file)) = project_files().into_iter().rev().find_map(setting) {
        switches.off(
            format_args!("`{DISABLE_ALL}` switches off every hook in this project"),
            format_args!("remove `{DISABLE_ALL}` from {}", shown(&file)),
        );
    }
    switches.findings()
}

/// Copilot reads the default agent's project settings too. Where two disagree, the later one wins.
fn project_files() -> Vec<PathBuf> {
    let here = env::current_dir().unwrap_or_default();
    let Some(root) = here.ancestors().find(|dir| dir.join(".git").exists()) else {
        return Vec::new();
    };
    let default = AGENTS.iter().filter(|agent| agent.name() == DEFAULT_AGENT);
    let borrowed =
        default.flat_map(|agent| [Scope::Project, Scope::Local].map(|it| agent.hooks_path(it)));
    let borrowed =
        borrowed.filter_map(|path| Some(root.join(path.ok()??.strip_prefix(&here).ok()?)));
    borrowed.chain(OWN_PROJECT_FILES.map(|file| root.join(file))).collect()
}
