//! Putting Echo's hooks into agents' files, and taking them out again.
//!
//! An agent reads them either from an [`own_file`], or [`nested`] in the user's settings.

mod file;
mod line;
pub(super) mod nested;
mod options;
pub(super) mod own_file;
mod records;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use echo_proto::Home;

pub(super) use self::file::{HooksFile, invalid};
pub(super) use self::line::HookLine;
pub(super) use self::options::{Options, Scope, find_version};
pub(super) use self::records::{InstallRecords, Original};
use super::agents::{self, Agent};
use super::paths::{self, shown};
use crate::exit::Exit;
use crate::render::note;

/// Sets up each detected agent. Fails if none could be, and returns whether all were.
pub(super) fn install(home: &Home, options: &Options) -> anyhow::Result<bool> {
    for_each_agent(options.scope, |agent, path| {
        let line = HookLine::new(home, agent.name())?;
        agent.install(&HooksFile::new(home, agent, path), &line, options)
    })
}

/// Prints the hooks, for files that are managed elsewhere. Returns as [`install`] does.
pub(super) fn print(home: &Home, options: &Options) -> anyhow::Result<bool> {
    let mut texts = Vec::new();
    let all_rendered = for_each_agent(options.scope, |agent, path| {
        texts.push((path, agent.render(&HookLine::new(home, agent.name())?, options)?));
        Ok(())
    })?;
    for (path, text) in &texts {
        if texts.len() > 1 {
            note(format_args!("For {}:", shown(path)));
        }
        io::stdout().write_all(text.as_bytes())?;
    }
    note("Add these hooks to your settings, then run `echo-ctl start --no-hooks`.");
    Ok(all_rendered)
}

/// One agent's failure is reported, and does not stop the others.
fn for_each_agent(
    scope: Scope,
    mut action: impl FnMut(&'static dyn Agent, PathBuf) -> anyhow::Result<()>,
) -> anyhow::Result<bool> {
    let mut any_succeeded = false;
    let mut all_succeeded = true;
    for agent in agents::detected() {
        let Some(path) = agent.hooks_path(scope).transpose() else {
            note(format_args!("skipping {}, which has no {scope} scope", agent.name()));
            continue;
        };
        match path.and_then(|path| action(agent, path)) {
            Ok(()) => any_succeeded = true,
            Err(error) => {
                note(format_args!("{error:#}"));
                all_succeeded = false;
            }
        }
    }
    ensure!(any_succeeded, Exit::Failed);
    Ok(all_succeeded)
}

/// Brings the copy that the hook line runs up to date.
pub(super) fn refresh_copy(home: &Home) -> anyhow::Result<()> {
    let original = paths::echo_program("echo-hook")?;
    echo_common::hook_copy::refresh(home, &original)
        .with_context(|| format!("cannot copy {} to {}", shown(&original), shown(&home.hook())))
}
