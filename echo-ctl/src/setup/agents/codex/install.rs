//! Appending the hooks, and recording the choice of answers outside them.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;

use anyhow::Context;
use echo_common::server_answers::consent_file;

use super::config::{self, Config};
use super::hooks_file::{self, EVENTS, Placed};
use crate::render::say;
use crate::setup::hooks::nested::{self, Hook};
use crate::setup::hooks::{HookLine, HooksFile, Options, Original, invalid, is_hook_line};
use crate::setup::paths::{self, shown};

pub(super) const HOW_TO_APPROVE: &str =
    "start `codex`, and trust them where it says \"Hooks need review\"";

pub(super) fn install(file: &HooksFile, line: &HookLine, options: &Options) -> anyhow::Result<()> {
    let consent = consent_file(file.home(), file.agent().name());
    // Taking consent back must work even if the hooks cannot be written.
    if options.answers() == Some(false) {
        paths::remove_if_present(&consent)?;
    }
    let (mut before, mut after) = (String::new(), String::new());
    let changed = file.install(|text, original| {
        let added = with_hooks(text, line, original).map_err(invalid(file.path()))?;
        (before, after) = (text.unwrap_or_default().to_owned(), added.0.clone());
        Ok(added)
    })?;
    if options.answers() == Some(true) {
        let created = OpenOptions::new().append(true).create(true).mode(0o600).open(&consent);
        created.with_context(|| format!("cannot write {}", shown(&consent)))?;
    }

    let state = if changed { "Installed hooks" } else { "Hooks are up to date" };
    let answers = if consent.exists() { ", answers on" } else { "" };
    say(format_args!("{state} in {} ({} events{answers}).", shown(file.path()), EVENTS.len()));
    let config = Config::beside(file.path()).unwrap_or_default();
    let withheld = config.withheld(file.path(), &hooks_file::parse(&after)?, &line.command(None));
    if !withheld.unapproved.is_empty() {
        say(format_args!("Codex runs them only once you approve: {HOW_TO_APPROVE}."));
    }
    if changed && config.defines_hooks() {
        let other = shown(&config::path(file.path()));
        say(format_args!("Codex will warn that {other} has hooks too, and run both sets."));
    }
    report_moves(&before, &after);
    Ok(())
}

/// No entry has a time-out: Codex warns of one above its limit for the event.
pub(super) fn with_hooks(
    text: Option<&str>,
    line: &HookLine,
    original: &Original,
) -> anyhow::Result<(String, Original)> {
    hooks_file::parse(text.unwrap_or_default())?;
    let plan = EVENTS.map(|(event, ..)| (event.to_owned(), Hook::new(line.command(None))));
    nested::add_in_place(text, &plan.into(), original)
}

/// Removing an entry moves those behind it, which voids their approval.
pub(super) fn report_moves(before: &str, after: &str) {
    let theirs = |text| {
        let is_theirs = |hook: &Placed| !hook.command.as_deref().is_some_and(is_hook_line);
        hooks_file::parse(text).map(|hooks| Vec::from_iter(hooks.into_iter().filter(is_theirs)))
    };
    if let (Ok(before), Ok(after)) = (theirs(before), theirs(after))
        && before != after
    {
        say(format_args!(
            "Your own hooks that came after Echo's have moved up, so Codex skips them until you \
             approve them again: {HOW_TO_APPROVE}."
        ));
    }
}
