//! `doctor`'s checks on Claude Code: its version, its settings, and the hooks in them.

use std::path::{Path, PathBuf};

use semver::Version;

use super::policy::Policy;
use super::{install, profiles, settings, version};
use crate::setup::agents::Diagnosis;
use crate::setup::doctor::{Check, Finding, HOOKS_ENABLED};
use crate::setup::files;
use crate::setup::hooks::nested::{self, Entry};
use crate::setup::hooks::{HookLine, HooksFile, Scope};
use crate::setup::json::Document;
use crate::setup::paths::shown;

/// Older releases were seen to run no hook from a file that begins with a byte order mark.
const READS_BOM: Version = Version::new(2, 1, 50);

/// A valid settings file that applies in the current folder.
struct Settings {
    scope: Scope,
    path: PathBuf,
    document: Document,
    entries: Vec<Entry>,
}

pub(super) fn diagnose(user_file: &HooksFile, line: &HookLine) -> Diagnosis {
    let version = version::detect();
    let mut findings = vec![check_version(&version)];
    let version = version.as_ref().ok();
    let files = read_settings(user_file.path(), version, &mut findings);
    let policy = Policy::read(&mut findings);
    findings.extend(hooks_enabled(&files, &policy));

    let installed: Vec<_> = files.iter().filter(|file| !file.entries.is_empty()).collect();
    findings.extend(installed.iter().map(|file| events(file, line, version)));
    if let Some(file) = policy.file_with_hooks() {
        findings.push(Check("hooks").ok(format_args!("managed in {}", shown(file))));
    } else {
        findings.extend(installed.is_empty().then(|| no_hooks(user_file)));
        findings.extend(profiles::check(line, version));
    }
    let mut entries = installed.iter().flat_map(|file| &file.entries);
    Diagnosis { findings, runs_hook: entries.any(|entry| entry.runs(&line.command(None))) }
}

fn check_version(version: &anyhow::Result<Version>) -> Finding {
    let check = Check("client");
    match version {
        Ok(version) if *version < version::OLDEST => {
            check.fail(format_args!("Claude Code {version} is too old"), "run `claude update`")
        }
        Ok(version) => check.ok(format_args!("Claude Code {version}")),
        Err(error) => check.info(format_args!("its version is unknown: {error:#}")).with_fix(
            "put `claude` on the PATH, or run `echo-ctl install-hooks --client-version VERSION`",
        ),
    }
}

/// Where two disagree, the later one wins.
fn read_settings(
    user: &Path,
    version: Option<&Version>,
    findings: &mut Vec<Finding>,
) -> Vec<Settings> {
    let check = Check("settings");
    let mut files = Vec::new();
    for scope in [Scope::User, Scope::Project, Scope::Local] {
        let Ok(path) = settings::path(scope) else { continue };
        // In the home folder, the project's file is the user's.
        if scope != Scope::User && (!path.exists() || path == user) {
            continue;
        }
        match read(&path) {
            Ok(document) => {
                findings.push(if document.has_bom() && version.is_some_and(|it| *it < READS_BOM) {
                    let message = format!("{} begins with a byte order mark", shown(&path));
                    check.fail(message, "save it without one, or run `claude update`")
                } else if path.exists() {
                    check.ok(format_args!("{} is valid", shown(&path)))
                } else {
                    check.info(format_args!("{} does not exist yet", shown(&path)))
                });
                files.push(Settings { scope, path, entries: nested::find(&document), document });
            }
            Err(error) => {
                findings
                    .push(check.fail(error, "correct the file; until then none of its hooks run"));
            }
        }
    }
    files
}

fn read(path: &Path) -> anyhow::Result<Document> {
    let text = files::read(path)?.unwrap_or_default();
    let document = settings::parse_for_hooks(&text);
    document.map_err(|error| error.context(format!("{} is invalid", shown(path))))
}

fn hooks_enabled(files: &[Settings], policy: &Policy) -> Vec<Finding> {
    let check = HOOKS_ENABLED;
    let setting = |Settings { path, document, .. }: &Settings| {
        let disabled = document.value(&document.get(&document.root(), "disableAllHooks")?)?;
        Some((shown(path), disabled))
    };
    let mut findings = policy.faults();
    if let Some((file, true)) = files.iter().rev().find_map(setting)
        && !policy.overrides_disabling()
    {
        findings.push(check.fail(
            "`disableAllHooks` switches off every hook",
            format_args!("remove `disableAllHooks` from {file}"),
        ));
    }
    if findings.is_empty() {
        findings.push(check.ok("no setting switches them off"));
    }
    findings
}

fn events(file: &Settings, line: &HookLine, version: Option<&Version>) -> Finding {
    let check = Check("hooks");
    let path = shown(&file.path);
    let plan = install::plan(line, version, None, &file.entries);
    let mut unknown = Vec::new();
    let mut altered = Vec::new();
    for entry in nested::surplus(&file.entries, &plan) {
        let is_known = plan.iter().any(|(event, _)| *event == entry.event);
        if is_known { &mut altered } else { &mut unknown }.push(entry.event.as_str());
    }
    let missing =
        nested::missing(&file.entries, &plan).into_iter().map(|(event, _)| event.as_str());
    let missing = missing.filter(|event| !altered.contains(event)).collect();
    let faults: Vec<_> = [
        ("not for this client", unknown),
        ("missing", missing),
        ("outdated, altered or repeated", altered),
    ]
    .into_iter()
    .filter(|(_, events)| !events.is_empty())
    .map(|(fault, events)| format!("{fault}: {}", events.join(", ")))
    .collect();
    if faults.is_empty() {
        return check.ok(format_args!("{} events in {path}", plan.len()));
    }
    let flag = match file.scope {
        Scope::User => String::new(),
        other => format!(" --scope {other}"),
    };
    let message = format!("in {path}, {}", faults.join("; "));
    check.fail(message, format_args!("run `echo-ctl install-hooks{flag}`"))
}

fn no_hooks(user_file: &HooksFile) -> Finding {
    let elsewhere = user_file.any_with_hooks();
    let hint =
        elsewhere.map(|file| format!(", only in {}", shown(file.path()))).unwrap_or_default();
    let message = format!("Echo's hooks are not installed here{hint}");
    Check("hooks").fail(message, "run `echo-ctl install-hooks`")
}
