//! Choosing the hooks that suit the installed release, and adding them to a settings file.

use std::time::Duration;

use anyhow::ensure;
use echo_common::hook_line::ANSWER_WAIT;
use semver::Version;

use super::settings;
use super::version::{self, PERMISSION_REQUEST};
use crate::render::{note, say};
use crate::setup::hooks::nested::{self, Entry, Hook, Plan};
use crate::setup::hooks::{HookLine, HooksFile, Options, Original, invalid};
use crate::setup::paths::shown;

/// Lets a waiting hook give up by itself before Claude Code ends it.
const ANSWER_TIMEOUT: Duration = ANSWER_WAIT.saturating_add(Duration::from_secs(60));

pub(super) fn install(file: &HooksFile, line: &HookLine, options: &Options) -> anyhow::Result<()> {
    let version = usable_version(options)?;
    let mut planned = Plan::new();
    let changed = file.install(|text, original| {
        let document =
            settings::parse_for_hooks(text.unwrap_or_default()).map_err(invalid(file.path()))?;
        planned = plan(line, version.as_ref(), options.answers(), &nested::find(&document));
        nested::add(text, &planned, original)
    })?;
    let state = if changed { "Installed hooks" } else { "Hooks are up to date" };
    let answering = planned.iter().any(|(_, hook)| hook.command != line.command(None));
    let answers = if answering { ", answers on" } else { "" };
    say(format_args!("{state} in {} ({} events{answers}).", shown(file.path()), planned.len()));
    Ok(())
}

pub(super) fn render(line: &HookLine, options: &Options) -> anyhow::Result<String> {
    let found = settings::entries_in(&settings::path(options.scope)?);
    let plan = plan(line, usable_version(options)?.as_ref(), options.answers(), &found);
    let (text, _) = nested::add(None, &plan, &Original::default())?;
    Ok(text)
}

/// What a file that holds `found` should hold. Without `answers`, they stay on or off.
pub(super) fn plan(
    line: &HookLine,
    version: Option<&Version>,
    answers: Option<bool>,
    found: &[Entry],
) -> Plan {
    let answers = answers.unwrap_or_else(|| found.iter().any(Entry::answers));
    let mut registered: Vec<_> = found.iter().map(|entry| entry.event.as_str()).collect();
    registered.extend(answers.then_some(PERMISSION_REQUEST));
    let hook_for = |event| match event {
        PERMISSION_REQUEST if answers => {
            Hook::new(line.answering(None)).with_timeout(ANSWER_TIMEOUT)
        }
        _ => Hook::new(line.command(None)),
    };
    let events = version::events(version, &registered);
    events.into_iter().map(|event| (event.to_owned(), hook_for(event))).collect()
}

/// The installed release, if it can be learned. Fails if it is too old for what is asked.
fn usable_version(options: &Options) -> anyhow::Result<Option<Version>> {
    let version = match options.agent_version.clone().map_or_else(version::detect, Ok) {
        Ok(version) => version,
        Err(error) => {
            note(format_args!(
                "{error:#}, so Echo adds only the safe set of events that every Claude Code 2 \
                 knows. For the rest, run `echo-ctl install-hooks --client-version VERSION`."
            ));
            return Ok(None);
        }
    };
    ensure!(version >= version::OLDEST, "Claude Code {version} is too old; run `claude update`");
    ensure!(
        options.answers() != Some(true)
            || version::events(Some(&version), &[]).contains(&PERMISSION_REQUEST),
        "Claude Code {version} is too old for --answers; run `claude update`"
    );
    Ok(Some(version))
}
