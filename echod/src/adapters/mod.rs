//! Each agent's own formats, turned into [observations](crate::observation).
//!
//! Adapters do no I/O and are handed the clock. No other module knows an agent's field names.

pub(crate) mod claude_code;
pub(crate) mod live_protocol;

/// A person's decision on a block, on its way back to the agent.
#[derive(Debug, Clone)]
pub(crate) struct Ruling {
    pub(crate) decision: echo_proto::Decision,
    pub(crate) message: Option<String>,
    /// For each question, what was chosen.
    pub(crate) choices: Vec<Vec<Choice>>,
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
