//! Whether Gemini's settings let Echo's extension run in the current folder.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::NAME;
use crate::setup::doctor::{Finding, Switches};
use crate::setup::paths::shown;

const SYSTEM_FILE: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli/settings.json"
} else {
    "/etc/gemini-cli/settings.json"
};

pub(super) fn check(folder: &Path) -> Vec<Finding> {
    let mut switches = Switches::default();
    let here = env::current_dir().unwrap_or_default();
    let system = env::var_os("GEMINI_CLI_SYSTEM_SETTINGS_PATH").filter(|path| !path.is_empty());
    // Where two disagree, the earlier one wins.
    let mut paths = vec![
        system.map_or(SYSTEM_FILE.into(), PathBuf::from),
        here.join(".gemini/settings.json"),
        folder.join("settings.json"),
    ];
    paths.dedup();
    let files: Vec<_> = paths.iter().map(|path| (shown(path), switches.read(path))).collect();
    let values =
        |pointer| files.iter().filter_map(move |(file, it)| Some((file, it.pointer(pointer)?)));

    if let Some((file, Value::Bool(false))) = values("/hooksConfig/enabled").next() {
        switches.off(
            "`hooksConfig.enabled` switches off every hook",
            format_args!("remove it from {file}"),
        );
    }
    // These lists add up.
    for (file, _) in values("/hooksConfig/disabled").filter(|it| strings(it.1).any(|it| it == NAME))
    {
        switches.off(
            "`hooksConfig.disabled` switches off Echo's hooks",
            format_args!("remove \"{NAME}\" from that list in {file}"),
        );
    }
    if let Some((file, allowed)) = values("/security/allowedExtensions").next()
        && strings(allowed).next().is_some()
    {
        switches.off(
            "`security.allowedExtensions` keeps Echo's extension from loading",
            format_args!("remove it from {file}, or ask whoever manages that file"),
        );
    }
    let enablement = switches.read(&folder.join("extensions/extension-enablement.json"));
    if is_disabled(strings(&enablement[NAME]["overrides"]), &here) {
        switches.off(
            "Echo's extension is disabled in this folder",
            format_args!("run `gemini extensions enable {NAME}`"),
        );
    }
    switches.findings()
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// A rule is a folder, with `!` in front to disable and `*` behind to cover what lies below it. The
/// last that matches wins.
fn is_disabled<'a>(rules: impl Iterator<Item = &'a str>, here: &Path) -> bool {
    let matches = |rule: &&str| {
        let folder = rule.trim_start_matches('!');
        folder.strip_suffix('*').map_or(here == Path::new(folder), |top| here.starts_with(top))
    };
    rules.filter(matches).last().is_some_and(|rule| rule.starts_with('!'))
}
