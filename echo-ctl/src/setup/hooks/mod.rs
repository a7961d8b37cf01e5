//! Putting Echo's hooks into Claude Code's settings, and taking them out again.

pub(super) mod entries;
mod line;
mod records;
#[cfg(test)]
mod round_trip;

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use echo_proto::Home;
use semver::Version;

use self::entries::{Entry, Plan};
pub(super) use self::line::Hook;
use self::records::InstallRecord;
pub(super) use self::records::InstallRecords;
use super::agents::claude_code::settings::{self, Scope};
use super::agents::claude_code::version::{self, PERMISSION_REQUEST};
use super::files::{self, Backups};
use super::json::Document;
use super::paths::{self, shown};
use super::say;
use crate::render::note;

#[derive(Debug, clap::Args)]
#[group(id = "hook_options")]
pub(crate) struct Options {
    /// Let `approve`, `deny` and `answer` resolve blocks; stays on until --no-answers
    #[arg(long, overrides_with = "no_answers")]
    answers: bool,
    /// Undo an earlier --answers
    #[arg(long)]
    no_answers: bool,
    /// Which settings file gets the hooks
    #[arg(long, value_enum, default_value_t = Scope::User)]
    scope: Scope,
    /// Register the events of this Claude Code release, without asking `claude --version`
    #[arg(long, value_name = "VERSION", value_parser = version::parse_version)]
    client_version: Option<Version>,
}

impl Options {
    fn answers(&self) -> Option<bool> {
        (self.answers || self.no_answers).then_some(self.answers)
    }

    /// The client's release, where it can be learned. Fails if that cannot do what is asked.
    fn client(&self) -> anyhow::Result<Option<Version>> {
        let version = match self.client_version.clone().map_or_else(version::detect, Ok) {
            Ok(version) => version,
            Err(error) => {
                note(format_args!(
                    "{error:#}, so Echo adds only the safe set of events that every Claude Code \
                     2 knows. For the rest, run `echo-ctl install-hooks --client-version VERSION`."
                ));
                return Ok(None);
            }
        };
        ensure!(
            version >= version::OLDEST,
            "Claude Code {version} is too old; run `claude update`"
        );
        ensure!(
            !self.answers || version::events(Some(&version), &[]).contains(&PERMISSION_REQUEST),
            "Claude Code {version} is too old for --answers; run `claude update`"
        );
        Ok(Some(version))
    }
}

/// What a file that holds `found` should hold. Unless `answers` says, that stays as it is.
pub(super) fn plan(
    hook: &Hook,
    client: Option<&Version>,
    answers: Option<bool>,
    found: &[Entry],
) -> Plan {
    let answers = answers.unwrap_or_else(|| found.iter().any(Entry::answers));
    let mut registered: Vec<_> = found.iter().map(|entry| entry.event.as_str()).collect();
    registered.extend(answers.then_some(PERMISSION_REQUEST));
    let hook_for = |event| match event {
        PERMISSION_REQUEST if answers => (event, hook.answering()),
        _ => (event, hook.clone()),
    };
    version::events(client, &registered).into_iter().map(hook_for).collect()
}

pub(super) fn install(home: &Home, options: &Options) -> anyhow::Result<()> {
    let (path, hook, client) = (options.scope.path()?, Hook::of(home)?, options.client()?);
    let mut records = InstallRecords::load(home);
    let mut earlier = records.get(&path);
    earlier.made_folder |= path.parent().is_some_and(|folder| !folder.exists());
    let mut planned = Plan::new();
    let changed = files::update(&path, &Backups::of(home), |text| {
        let found = entries::find(&parse(&path, text)?);
        planned = plan(&hook, client.as_ref(), options.answers(), &found);
        let (text, record) = earlier.add(text, &planned).map_err(invalid(&path))?;
        records.set(&path, Some(record))?;
        Ok(Some(text))
    })?;
    let state = if changed { "Installed hooks" } else { "Hooks are up to date" };
    let answering = planned.iter().any(|(_, planned)| *planned != hook);
    let answers = if answering { ", answers on" } else { "" };
    say(format_args!("{state} in {} ({} events{answers}).", shown(&path), planned.len()));
    Ok(())
}

/// Prints settings that hold nothing but Echo's hooks, for a file that is managed elsewhere.
pub(super) fn print(home: &Home, options: &Options) -> anyhow::Result<()> {
    let found = found_in(&options.scope.path()?).unwrap_or_default();
    let plan = plan(&Hook::of(home)?, options.client()?.as_ref(), options.answers(), &found);
    let (text, _) = InstallRecord::default().add(None, &plan)?;
    io::stdout().write_all(text.as_bytes())?;
    note("Add these hooks to your settings, then run `echo-ctl start --no-hooks`.");
    Ok(())
}

/// Returns whether the file held any.
pub(super) fn remove(home: &Home, path: &Path) -> anyhow::Result<bool> {
    let mut records = InstallRecords::load(home);
    let record = records.get(path);
    let edit = |text: Option<&str>| {
        parse(path, text)?;
        record.remove(text).map_err(invalid(path))
    };
    let changed = files::update(path, &Backups::of(home), edit)?;
    if let Some(folder) = path.parent().filter(|_| record.made_folder) {
        // Fails, as it should, once anything else has moved in.
        let _ = fs::remove_dir(folder);
    }
    records.set(path, None)?;
    Ok(changed)
}

pub(super) fn found_in(path: &Path) -> anyhow::Result<Vec<Entry>> {
    Ok(entries::find(&parse(path, files::read(path)?.as_deref())?))
}

/// Brings the copy that the hook line runs up to date.
pub(super) fn refresh_copy(home: &Home) -> anyhow::Result<()> {
    let original = paths::echo_program("echo-hook")?;
    echo_common::hook_copy::refresh(home, &original)
        .with_context(|| format!("cannot copy {} to {}", shown(&original), shown(&home.hook())))
}

fn parse(path: &Path, text: Option<&str>) -> anyhow::Result<Document> {
    settings::parse(text.unwrap_or_default()).map_err(invalid(path))
}

fn invalid(path: &Path) -> impl Fn(anyhow::Error) -> anyhow::Error {
    move |cause| {
        anyhow!("{} is invalid: {cause}; Echo left it alone, so fix it and try again", shown(path))
    }
}

/// For the fuzzer: a file that takes the hooks takes them once, and gives back its own bytes.
#[cfg(feature = "fuzzing")]
pub(crate) fn check_round_trip(original: &str) {
    let hook = Hook::of(&Home::at("/echo")).expect("the path is plain");
    let plan = plan(&hook, Some(&Version::new(1, 0, 60)), None, &[]);
    let Ok((installed, record)) = InstallRecord::default().add(Some(original), &plan) else {
        return;
    };
    assert_eq!(record.add(Some(&installed), &plan).expect("it was valid").0, installed);
    if !original.contains("echo-hook") {
        assert_eq!(
            record.remove(Some(&installed)).expect("it was valid").as_deref(),
            Some(original)
        );
    }
}
