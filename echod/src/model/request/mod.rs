//! What an agent asks permission for: the whole of it, what is risky about it, and how to say so briefly.
//!
//! A [`Request`] holds secrets, and lives only in memory while its block is open. Nothing here
//! does I/O.

mod binding;
pub(crate) mod diff;
mod risk;
mod summary;

use std::fmt;

use echo_proto::DetailKind;
use echo_proto::wire::Scope;
use serde_json::{Map, Value};

use crate::model::Dialog;

pub(crate) use binding::{Binding, Digest, Identity};
pub(crate) use risk::{Risk, Workspace};
pub(crate) use summary::summary;

/// A request as the agent made it, in terms that belong to no particular agent.
#[derive(Default)]
pub(crate) struct Request {
    pub(crate) input: Option<Value>,
    pub(crate) dialog: Dialog,
    /// What the dialog's `detail` holds.
    pub(crate) detail_kind: DetailKind,
    pub(crate) stated_reason: Option<String>,
    pub(crate) change: Option<Change>,
    /// The arguments that none of the above shows.
    pub(crate) other_arguments: Map<String, Value>,
    /// What the agent offers to allow from now on.
    pub(crate) grants: Vec<Grant>,
    /// The permission modes that it can go on in.
    pub(crate) modes: &'static [Mode],
}

/// What is to become of the file that the dialog names.
pub(crate) enum Change {
    Edit(Vec<Replacement>),
    Write(String),
}

pub(crate) struct Replacement {
    pub(crate) old: String,
    pub(crate) new: String,
    pub(crate) everywhere: bool,
}

/// A permission that an approval can add. Its description and its payload are made together, so that
/// what is sent is what was shown.
#[derive(Debug, Clone)]
pub(crate) struct Grant {
    pub(crate) scope: Scope,
    pub(crate) description: String,
    /// The pieces of commands that the description quotes. A secret shows only in a piece by itself.
    pub(crate) quotes: Vec<String>,
    /// As the agent reads it.
    pub(crate) payload: Value,
}

#[derive(Debug)]
pub(crate) struct Mode {
    pub(crate) name: &'static str,
    /// What the agent's own screen calls it, if that differs.
    pub(crate) alias: Option<&'static str>,
}

impl Request {
    pub(crate) fn grants(&self, scope: Scope) -> impl Iterator<Item = &Grant> {
        self.grants.iter().filter(move |grant| grant.scope == scope)
    }

    /// The mode that a person means, however they case or hyphenate it.
    pub(crate) fn mode(&self, typed: &str) -> Option<&'static str> {
        let typed = typed.replace(['-', '_', ' ', '\''], "");
        let is_meant = |name: &str| name.eq_ignore_ascii_case(&typed);
        let mut modes = self.modes.iter();
        Some(modes.find(|mode| is_meant(mode.name) || mode.alias.is_some_and(is_meant))?.name)
    }

    pub(crate) fn mode_names(&self) -> Vec<String> {
        self.modes.iter().map(|mode| mode.name.to_owned()).collect()
    }
}

/// Keeps it out of any log.
impl fmt::Debug for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Request")
    }
}

/// The arguments other than `shown`. An input that is no object is one nameless argument.
pub(crate) fn arguments_except(input: Option<&Value>, shown: &[&str]) -> Map<String, Value> {
    match input {
        Some(Value::Object(arguments)) => {
            let others = arguments.iter().filter(|(name, _)| !shown.contains(&name.as_str()));
            others.map(|(name, value)| (name.clone(), value.clone())).collect()
        }
        other => other.map(|input| ("input".to_owned(), input.clone())).into_iter().collect(),
    }
}
