//! Installing or printing the hooks of each chosen agent. One's failure does not stop the others.

use std::io::{self, Write};

use anyhow::ensure;
use echo_common::hook_line::DEFAULT_AGENT;
use echo_proto::Home;

use super::{HookLine, HooksFile, Options};
use crate::exit::Exit;
use crate::render::{note, say};
use crate::setup::agents::{self, AGENTS, Agent};
use crate::setup::choice::{self, AgentOption, Choice};
use crate::setup::paths::shown;

/// Fails if no agent could be set up, and returns whether all were.
pub(crate) fn install(home: &Home, which: &AgentOption, options: &Options) -> anyhow::Result<bool> {
    let choice = choose(home, which)?;
    choice.save(home)?;
    let all_installed =
        for_each(home, &targets(which, &choice), options, |file, line, options| {
            let agent = file.agent();
            agent.install(file, line, options)?;
            if options.answers() == Some(true) && !agent.takes_answers() {
                say(format_args!("{} takes no answers; use `echo-ctl jump`.", agent.name()));
            }
            Ok(())
        })?;
    for agent in agents::detected().into_iter().filter(|agent| !choice.includes(*agent)) {
        say(format_args!("{} is {}.", agent.name(), choice::how_to_add(agent)));
    }
    Ok(all_installed)
}

/// Prints the hooks, for files that are managed elsewhere. Returns as [`install`] does.
pub(crate) fn print(home: &Home, which: &AgentOption, options: &Options) -> anyhow::Result<bool> {
    let mut texts = Vec::new();
    let targets = targets(which, &choose(home, which)?);
    ensure!(!targets.is_empty(), "every agent is left out; name one with --agent");
    let all_rendered = for_each(home, &targets, options, |file, line, options| {
        texts.push((file.path().to_owned(), file.agent().render(line, options)?));
        texts.extend(file.agent().companions(file.path()));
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

/// An agent that has the hooks stays chosen: only `uninstall` takes them out.
fn choose(home: &Home, which: &AgentOption) -> anyhow::Result<Choice> {
    let has_hooks = |agent: &&'static dyn Agent| {
        HooksFile::known(home, *agent).iter().any(HooksFile::has_hooks)
    };
    match which.named() {
        Some(named) => Ok(Choice::of(AGENTS.iter().copied().filter(has_hooks).chain(named))),
        None if which.is_all() => Ok(Choice::ALL),
        None => Choice::load(home),
    }
}

fn targets(which: &AgentOption, choice: &Choice) -> Vec<&'static dyn Agent> {
    let chosen = || agents::detected().into_iter().filter(|it| choice.includes(*it)).collect();
    which.named().unwrap_or_else(chosen)
}

fn for_each(
    home: &Home,
    targets: &[&'static dyn Agent],
    options: &Options,
    mut action: impl FnMut(&HooksFile, &HookLine, &Options) -> anyhow::Result<()>,
) -> anyhow::Result<bool> {
    if options.agent_version.is_some() && targets.iter().all(|it| it.name() != DEFAULT_AGENT) {
        note(format_args!("ignoring --client-version, which is for {DEFAULT_AGENT} alone"));
    }
    let detected = agents::detected();
    let mut attempt = |agent: &'static dyn Agent| {
        let (name, scope) = (agent.name(), options.scope);
        ensure!(
            detected.iter().any(|it| it.name() == name),
            "cannot find {name}: it is not on the PATH and has no folder; install it first"
        );
        let Some(path) = agent.hooks_path(scope)? else {
            note(format_args!("skipping {name}, for which Echo has no {scope} scope"));
            return Ok(false);
        };
        let line = HookLine::new(home, name)?;
        action(&HooksFile::new(home, agent, path), &line, &options.for_agent(name)).map(|()| true)
    };
    let mut any_succeeded = false;
    let mut all_succeeded = true;
    for &agent in targets {
        match attempt(agent) {
            Ok(is_done) => any_succeeded |= is_done,
            Err(error) => {
                note(format_args!("{error:#}"));
                all_succeeded = false;
            }
        }
    }
    ensure!(any_succeeded || targets.is_empty(), Exit::Failed);
    Ok(all_succeeded)
}
