//! Hooks in a file that is Echo's alone, which it writes and deletes whole.

use anyhow::ensure;
use echo_common::hook_line::ANSWERS_FLAG;

use super::records::Content;
use super::{HooksFile, Options, Original};
use crate::render::say;
use crate::setup::agents::Diagnosis;
use crate::setup::doctor::Check;
use crate::setup::files;
use crate::setup::paths::shown;

/// `options`, with answers left on or off as `file` has them unless they say otherwise.
pub(crate) fn options_for(file: &HooksFile, options: &Options) -> anyhow::Result<Options> {
    let text = files::read(file.path())?;
    Ok(options.or_answers(text.is_some_and(|text| text.contains(ANSWERS_FLAG))))
}

pub(crate) fn install(file: &HooksFile, wanted: &str) -> anyhow::Result<()> {
    let path = shown(file.path());
    let changed = file.install(|text, original| {
        ensure!(
            text.is_none_or(|text| is_ours(file, text, original)),
            "Echo did not write {path}; move it away and try again"
        );
        Ok((wanted.to_owned(), Original { content: Content::NoFile, ..Original::default() }))
    })?;
    let state = if changed { "Installed hooks" } else { "Hooks are up to date" };
    say(format_args!("{state} in {path}."));
    Ok(())
}

pub(crate) fn remove(file: &HooksFile, text: &str, original: &Original) -> Option<String> {
    (!is_ours(file, text, original)).then(|| text.to_owned())
}

pub(crate) fn diagnose(file: &HooksFile, wanted: &str) -> anyhow::Result<Diagnosis> {
    let check = Check("hooks");
    let path = shown(file.path());
    let fix = "run `echo-ctl install-hooks`";
    let text = files::read(file.path())?;
    let runs_hook = text.as_deref() == Some(wanted);
    let finding = match text {
        _ if runs_hook => check.ok(format_args!("{path} is current")),
        Some(_) => check.fail(format_args!("{path} is outdated or altered"), fix),
        None => check.fail(format_args!("Echo's hooks are not installed in {path}"), fix),
    };
    Ok(Diagnosis { findings: vec![finding], runs_hook })
}

/// The user may have a file of the same name, even one that runs the hook. So if the install record
/// is lost, only a file that is just as Echo writes it counts.
fn is_ours(file: &HooksFile, text: &str, original: &Original) -> bool {
    let options = Options::default().or_answers(text.contains(ANSWERS_FLAG));
    original.content == Content::NoFile
        || file.render(&options).is_ok_and(|written| written.lines().eq(text.lines()))
}
