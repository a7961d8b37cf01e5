//! Checks on the agent's side: its version, its settings, and the hook that they name.

use std::path::{Path, PathBuf};

use echo_proto::Home;
use semver::Version;

use super::policy::Policy;
use super::profiles;
use super::settings::{self, Scope};
use super::version;
use crate::setup::doctor::finding::{Check, Finding};
use crate::setup::files;
use crate::setup::hooks::entries::{self, Entry};
use crate::setup::hooks::{self, Hook, InstallRecords};
use crate::setup::json::Document;
use crate::setup::paths::{self, shown};

/// Older clients were seen to run no hook from a file that begins with a byte order mark.
const READS_BOM: Version = Version::new(2, 1, 50);

/// A valid settings file that applies in the current folder.
struct Settings {
    scope: Scope,
    path: PathBuf,
    document: Document,
    entries: Vec<Entry>,
}

/// Returns the installed hook if it is what Echo would install now. No other line is safe to
/// run: a project's settings come from whoever wrote the project.
pub(crate) fn check(home: &Home, findings: &mut Vec<Finding>) -> anyhow::Result<Option<Hook>> {
    let (hook, client) = (Hook::of(home)?, version::detect());
    findings.push(client_version(&client));
    let client = client.ok();
    let files = read_settings(client.as_ref(), findings)?;
    let policy = Policy::read(findings);
    findings.extend(hooks_enabled(&files, &policy));

    let installed: Vec<_> = files.iter().filter(|file| !file.entries.is_empty()).collect();
    findings.extend(installed.iter().map(|file| events(file, &hook, client.as_ref())));
    if let Some(file) = policy.file_with_hooks() {
        findings.push(Check("hooks").ok(format_args!("managed in {}", shown(file))));
    } else {
        findings.extend(installed.is_empty().then(|| no_hooks(home)));
        findings.extend(profiles::check(&hook, client.as_ref()));
    }
    findings.push(hook_copy(home));
    let mut entries = installed.iter().flat_map(|file| &file.entries);
    Ok(entries.any(|entry| entry.runs(&hook)).then_some(hook))
}

fn client_version(client: &anyhow::Result<Version>) -> Finding {
    let check = Check("client");
    match client {
        Ok(version) if *version < version::OLDEST => {
            check.fail(format_args!("Claude Code {version} is too old"), "run `claude update`")
        }
        Ok(version) => check.ok(format_args!("Claude Code {version}")),
        Err(error) => check.info(format_args!("its version is unknown: {error:#}")).with_fix(
            "put `claude` on the PATH, or run `echo-ctl install-hooks --client-version VERSION`",
        ),
    }
}

fn read_settings(
    client: Option<&Version>,
    findings: &mut Vec<Finding>,
) -> anyhow::Result<Vec<Settings>> {
    let (check, mut files) = (Check("settings"), Vec::new());
    let user = Scope::User.path()?;
    for scope in [Scope::User, Scope::Project, Scope::Local] {
        let Ok(path) = scope.path() else { continue };
        // In the home folder, the project's file is the user's.
        if scope != Scope::User && (!path.exists() || path == user) {
            continue;
        }
        match read(&path) {
            Ok(document) => {
                findings.push(if document.has_bom() && client.is_some_and(|it| *it < READS_BOM) {
                    let message = format!("{} begins with a byte order mark", shown(&path));
                    check.fail(message, "save it without one, or run `claude update`")
                } else if path.exists() {
                    check.ok(format_args!("{} is valid", shown(&path)))
                } else {
                    check.info(format_args!("{} does not exist yet", shown(&path)))
                });
                files.push(Settings { scope, path, entries: entries::find(&document), document });
            }
            Err(error) => {
                findings
                    .push(check.fail(error, "correct the file; until then none of its hooks run"));
            }
        }
    }
    Ok(files)
}

fn read(path: &Path) -> anyhow::Result<Document> {
    let text = files::read(path)?.unwrap_or_default();
    let document = settings::parse(&text).and_then(entries::check_shape);
    document.map_err(|error| error.context(format!("{} is invalid", shown(path))))
}

fn hooks_enabled(files: &[Settings], policy: &Policy) -> Vec<Finding> {
    let check = Check("hooks_enabled");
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

fn events(file: &Settings, hook: &Hook, client: Option<&Version>) -> Finding {
    let (check, path) = (Check("hooks"), shown(&file.path));
    let plan = hooks::plan(hook, client, None, &file.entries);
    let (mut unknown, mut altered) = (Vec::new(), Vec::new());
    for entry in entries::surplus(&file.entries, &plan) {
        let is_known = plan.iter().any(|(event, _)| *event == entry.event);
        if is_known { &mut altered } else { &mut unknown }.push(entry.event.as_str());
    }
    let missing = entries::missing(&file.entries, &plan).into_iter().map(|(event, _)| *event);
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
        Scope::User => "",
        Scope::Project => " --scope project",
        Scope::Local => " --scope local",
    };
    let message = format!("in {path}, {}", faults.join("; "));
    check.fail(message, format_args!("run `echo-ctl install-hooks{flag}`"))
}

fn no_hooks(home: &Home) -> Finding {
    let has_hooks = |file: &PathBuf| hooks::found_in(file).is_ok_and(|found| !found.is_empty());
    let elsewhere = InstallRecords::load(home).files().into_iter().find(has_hooks);
    let hint = elsewhere.map(|file| format!(", only in {}", shown(&file))).unwrap_or_default();
    let message = format!("Echo's hooks are not installed here{hint}");
    Check("hooks").fail(message, "run `echo-ctl install-hooks`")
}

fn hook_copy(home: &Home) -> Finding {
    let (check, copy) = (Check("hook_copy"), shown(&home.hook()));
    let original = paths::echo_program("echo-hook");
    match original.and_then(|original| Ok(echo_common::hook_copy::is_current(home, &original)?)) {
        Ok(true) => check.ok(format_args!("{copy} is current")),
        Ok(false) => check.fail(
            format_args!("{copy} is missing, outdated or not executable"),
            "run `echo-ctl start`",
        ),
        Err(error) => check.fail(error, "install all three of Echo's programs in one folder"),
    }
}
