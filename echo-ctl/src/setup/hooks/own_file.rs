//! Hooks in a file that is Echo's alone, which it writes and deletes whole.

use anyhow::ensure;

use super::file::mentions_hook;
use super::records::Content;
use super::{HooksFile, Options, Original};
use crate::render::say;
use crate::setup::agents::Diagnosis;
use crate::setup::doctor::{Check, Finding};
use crate::setup::files;
use crate::setup::paths::shown;

/// `options`, with answers left on or off as `file` has them unless they say otherwise.
pub(crate) fn options_for(file: &HooksFile, options: &Options) -> anyhow::Result<Options> {
    let text = files::read(file.path())?;
    Ok(options.or_answers(text.is_some_and(|text| file.agent().has_answers(&text))))
}

pub(crate) fn install(file: &HooksFile, wanted: &str) -> anyhow::Result<()> {
    let companions = file.companions();
    let all = || companions.iter().map(|(file, text)| (file, &**text)).chain([(file, wanted)]);
    // One file of somebody else's is reason to write none.
    for (file, _) in all() {
        ensure_ours(file, files::read(file.path())?.as_deref(), &file.original())?;
    }
    let mut changed = false;
    for (file, wanted) in all() {
        changed |= file.install(|text, original| {
            ensure_ours(file, text, original)?;
            Ok((wanted.to_owned(), Original { content: Content::NoFile, ..Original::default() }))
        })?;
    }
    let state = if changed { "Installed hooks" } else { "Hooks are up to date" };
    let answers = if file.agent().has_answers(wanted) { " (answers on)" } else { "" };
    say(format_args!("{state} in {}{answers}.", shown(file.path())));
    if let Some(advice) = file.agent().advice().filter(|_| changed) {
        say(advice);
    }
    Ok(())
}

pub(crate) fn remove(file: &HooksFile, text: &str, original: &Original) -> Option<String> {
    (!is_ours(file, text, original)).then(|| text.to_owned())
}

pub(crate) fn diagnose(file: &HooksFile, wanted: &str) -> anyhow::Result<Diagnosis> {
    let mut findings = Vec::from_iter(fault(file, wanted)?);
    for (companion, wanted) in file.companions() {
        findings.extend(fault(&companion, &wanted)?);
    }
    let runs_hook = findings.is_empty();
    if runs_hook {
        findings.push(Check("hooks").ok(format_args!("{} is current", shown(file.path()))));
    }
    Ok(Diagnosis { findings, runs_hook })
}

fn fault(file: &HooksFile, wanted: &str) -> anyhow::Result<Option<Finding>> {
    let check = Check("hooks");
    let path = shown(file.path());
    let fix = "run `echo-ctl install-hooks`";
    Ok(Some(match files::read(file.path())? {
        Some(text) if text == wanted => return Ok(None),
        Some(text) if is_ours(file, &text, &file.original()) => {
            check.fail(format_args!("{path} is outdated or altered"), fix)
        }
        Some(_) => check.fail(
            format_args!("Echo did not write {path}"),
            format_args!("move it away, and {fix}"),
        ),
        None => check.fail(format_args!("Echo's hooks are not installed in {path}"), fix),
    }))
}

fn ensure_ours(file: &HooksFile, text: Option<&str>, original: &Original) -> anyhow::Result<()> {
    ensure!(
        text.is_none_or(|text| is_ours(file, text, original)),
        "Echo did not write {}; move it away and try again",
        shown(file.path())
    );
    Ok(())
}

/// The user may have a file of the same name, even one that runs the hook, or put one in the place
/// of Echo's. So if the install record is lost, only a file that is signed or just as Echo writes
/// it counts.
fn is_ours(file: &HooksFile, text: &str, original: &Original) -> bool {
    let options = Options::default().or_answers(file.agent().has_answers(text));
    original.content == Content::NoFile && (mentions_hook(text) || text.is_empty())
        || file.agent().is_signed(text)
        || file.render(&options).is_ok_and(|written| written.lines().eq(text.lines()))
}
