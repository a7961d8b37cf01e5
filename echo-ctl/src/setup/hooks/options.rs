//! The options of `start` and `install-hooks` that say which hooks go where.

use std::fmt;

use clap::ValueEnum;
use echo_common::hook_line::DEFAULT_AGENT;
use semver::Version;

#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "hook_options")]
pub(crate) struct Options {
    /// Let `approve`, `deny` and `answer` resolve blocks; stays on until --no-answers
    #[arg(long, overrides_with = "no_answers")]
    answers: bool,
    /// Undo an earlier --answers
    #[arg(long)]
    no_answers: bool,
    /// Which settings file gets the hooks
    #[arg(long, value_enum, default_value_t)]
    pub(crate) scope: Scope,
    #[arg(long = "client-version", value_name = "VERSION", value_parser = find_version)]
    #[arg(help = format!(
        "Register the events of this release of {DEFAULT_AGENT}, without asking it for its version"
    ))]
    pub(crate) agent_version: Option<Version>,
}

impl Options {
    /// `None` leaves answers as they are.
    pub(crate) fn answers(&self) -> Option<bool> {
        (self.answers || self.no_answers).then_some(self.answers)
    }

    /// Without the version, unless `agent` is the one that it is meant for.
    pub(super) fn for_agent(&self, agent: &str) -> Self {
        let agent_version = self.agent_version.clone().filter(|_| agent == DEFAULT_AGENT);
        Self { agent_version, ..self.clone() }
    }

    /// With `installed` where neither flag was given.
    pub(super) fn or_answers(&self, installed: bool) -> Self {
        let answers = self.answers().unwrap_or(installed);
        Self { answers, no_answers: !answers, ..self.clone() }
    }
}

/// Which of an agent's settings files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Scope {
    /// Your own settings, for every project
    #[default]
    User,
    /// The settings of the project in the current folder, shared with your team
    Project,
    /// The settings of the project in the current folder, for you alone
    Local,
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

/// The first word that is a version. A pre-release counts as its release.
pub(crate) fn find_version(text: &str) -> Result<Version, &'static str> {
    let release = |word: &str| {
        let full = Version::parse(word.trim_start_matches('v')).ok()?;
        Some(Version::new(full.major, full.minor, full.patch))
    };
    text.split_whitespace().find_map(release).ok_or("expected a version such as 2.1.50")
}
