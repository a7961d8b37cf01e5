//! A person's decision on a block.

use std::sync::Arc;

use super::request::{Grant, Request};

/// A decision that fits its block, on its way to the agent.
#[derive(Debug, Clone)]
pub(crate) struct UserDecision {
    pub(crate) decision: echo_proto::Decision,
    pub(crate) message: Option<String>,
    /// For each question, what was chosen.
    pub(crate) choices: Vec<Vec<Choice>>,
    pub(crate) grants: Vec<Grant>,
    pub(crate) mode: Option<&'static str>,
    /// What was decided on, unless it was too large to keep.
    pub(crate) request: Option<Arc<Request>>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Choice {
    /// By position, since the stored label may have been redacted or cut.
    Option(usize),
    Text(String),
}

impl Choice {
    pub(crate) fn words<'a>(&'a self, options: &'a [String]) -> &'a str {
        match self {
            Self::Option(index) => options.get(*index).map_or("", String::as_str),
            Self::Text(text) => text,
        }
    }
}
