//! `doctor`'s checks on Codex: its hooks, their approval, and its background server.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use super::config::{self, Config};
use super::hooks_file::{self, EVENTS, Placed};
use super::install::{self, HOW_TO_APPROVE};
use crate::setup::agents::Diagnosis;
use crate::setup::doctor::{Check, Finding, Switches};
use crate::setup::files;
use crate::setup::hooks::{HookLine, HooksFile, Original};
use crate::setup::paths::shown;

const SOCKET: &str = "app-server-control/app-server-control.sock";

pub(super) fn diagnose(file: &HooksFile, line: &HookLine) -> anyhow::Result<Diagnosis> {
    let path = file.path();
    let text = files::read(path)?.unwrap_or_default();
    let command = line.command(None);
    let mut findings = Vec::new();
    let mut runs_hook = false;
    match hooks_file::parse(&text) {
        Ok(hooks) => {
            runs_hook = hooks.iter().any(|hook| hook.command.as_ref() == Some(&command));
            let (wanted, _) = install::with_hooks(Some(&text), line, &Original::default())?;
            findings.push(entries(file, wanted == text));
            if runs_hook {
                findings.extend(consent(path, &hooks, &command));
            }
        }
        Err(error) => findings.push(Check("settings").fail(
            format_args!("{} is invalid: {error}", shown(path)),
            "correct the file; until then none of its hooks run",
        )),
    }
    findings.push(server(&path.with_file_name(SOCKET)));
    Ok(Diagnosis { findings, runs_hook })
}

fn entries(file: &HooksFile, are_current: bool) -> Finding {
    let check = Check("hooks");
    let path = shown(file.path());
    let fix = "run `echo-ctl install-hooks`";
    if are_current {
        check.ok(format_args!("{} events in {path}", EVENTS.len()))
    } else if file.has_hooks() {
        check.fail(format_args!("in {path}, some are missing, outdated, altered or repeated"), fix)
    } else {
        check.fail(format_args!("Echo's hooks are not installed in {path}"), fix)
    }
}

/// Whether the user has approved the hooks, and left them on.
fn consent(path: &Path, hooks: &[Placed], command: &str) -> Vec<Finding> {
    let config = match Config::beside(path) {
        Ok(config) => config,
        Err(error) => return vec![Check("settings").fail(error, "correct the file")],
    };
    let withheld = config.withheld(path, hooks, command);
    let mut switches = Switches::default();
    if let Some(key) = config.disabling_feature() {
        switches.off(
            format_args!("`features.{key}` switches off every hook"),
            format_args!("remove it from {}", shown(&config::path(path))),
        );
    }
    if !withheld.switched_off.is_empty() {
        switches.off(
            format_args!("Echo's hook is switched off for {}", withheld.switched_off.join(", ")),
            "switch it on under `/hooks` in Codex",
        );
    }
    let check = Check("hooks_approved");
    let mut findings = switches.findings();
    findings.push(match withheld.unapproved.as_slice() {
        [] => check.ok("you have approved them"),
        all if all.len() == EVENTS.len() => check.fail("not approved yet", HOW_TO_APPROVE),
        some => check.fail(format_args!("not approved yet: {}", some.join(", ")), HOW_TO_APPROVE),
    });
    findings
}

/// Only looks. The daemon connects, and warns if it does not understand the server.
fn server(socket: &Path) -> Finding {
    let check = Check("server");
    if fs::metadata(socket).is_ok_and(|found| found.file_type().is_socket()) {
        return check.ok(format_args!("its background server has a socket at {}", shown(socket)));
    }
    check.info(format_args!(
        "there is no socket at {}, which is normal until Codex runs. Without its background \
         server, Echo has no answers and no session names, a block lasts until its command is seen \
         to start or its call ends, and a request that your own hook answers shows as a block",
        shown(socket)
    ))
}
