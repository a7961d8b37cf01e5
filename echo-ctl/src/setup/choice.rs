//! Which agents to act on: the `--agent` option, and the memory of it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Context;
use clap::builder::PossibleValuesParser;
use echo_proto::Home;

use super::agents::{AGENTS, Agent};
use super::files::{self, TemporaryFile};
use super::paths::{self, shown};

const ALL: &str = "all";

#[derive(Debug, Clone, Default, clap::Args)]
pub(crate) struct AgentOption {
    /// Only these agents, separated by commas; the choice is remembered
    #[arg(long, value_name = "AGENT", value_delimiter = ',', value_parser = names())]
    agent: Vec<String>,
}

fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(AGENTS.iter().map(|agent| agent.name()).chain([ALL]))
}

impl AgentOption {
    pub(super) fn is_all(&self) -> bool {
        self.agent.iter().any(|name| name == ALL)
    }

    /// `None` unless the option narrows the command.
    pub(super) fn named(&self) -> Option<Vec<&'static dyn Agent>> {
        let is_named = |agent: &&dyn Agent| self.agent.iter().any(|name| name == agent.name());
        let narrows = !self.agent.is_empty() && !self.is_all();
        narrows.then(|| AGENTS.iter().copied().filter(is_named).collect())
    }
}

/// The names of the agents that Echo may set up. `None` stands for all.
pub(super) struct Choice(Option<BTreeSet<String>>);

impl Choice {
    pub(super) const ALL: Self = Self(None);

    pub(super) fn path(home: &Home) -> PathBuf {
        home.dir().join("chosen-agents.json")
    }

    pub(super) fn of(agents: impl IntoIterator<Item = &'static dyn Agent>) -> Self {
        Self(Some(agents.into_iter().map(|agent| agent.name().to_owned()).collect()))
    }

    /// A damaged file is an error: to take it for "all" would put back what was removed.
    pub(super) fn load(home: &Home) -> anyhow::Result<Self> {
        let path = Self::path(home);
        if !path.exists() {
            return Ok(Self::ALL);
        }
        let names = files::read(&path)?.map(|text| serde_json::from_str(&text)).transpose();
        names.map(Self).with_context(|| {
            let fix = "choose again with `echo-ctl start --agent all`, or with the agents' names";
            format!("{} is damaged; {fix}", shown(&path))
        })
    }

    pub(super) fn save(&self, home: &Home) -> anyhow::Result<()> {
        let path = Self::path(home);
        let Some(names) = &self.0 else { return paths::remove_if_present(&path) };
        TemporaryFile::beside(&path, format!("{}\n", serde_json::to_string(names)?))
            .and_then(TemporaryFile::commit)
            .with_context(|| format!("cannot write {}", shown(&path)))
    }

    pub(super) fn includes(&self, agent: &dyn Agent) -> bool {
        self.0.as_ref().is_none_or(|names| names.contains(agent.name()))
    }

    pub(super) fn without(&self, removed: &[&dyn Agent]) -> Self {
        let stays = |agent: &&dyn Agent| removed.iter().all(|it| it.name() != agent.name());
        Self::of(AGENTS.iter().copied().filter(stays).filter(|agent| self.includes(*agent)))
    }
}

/// What to tell the user of an agent that is installed, but not chosen.
pub(super) fn how_to_add(agent: &dyn Agent) -> String {
    format!("left out, as you chose; `echo-ctl start --agent {}` adds it", agent.name())
}
