//! The hook's line. Nothing in it is an error: a failing hook would block the agent.

use std::env;

use echo_common::hook_line::{AGENT_FLAG, ANSWERS_FLAG, DEFAULT_AGENT, EVENT_FLAG};

/// No name is longer, and the greeting must stay small.
const MAX_NAME_CHARS: usize = 128;

#[derive(Default)]
pub(crate) struct Arguments {
    /// `None` for the default agent, named or not.
    pub(crate) agent: Option<String>,
    pub(crate) event: Option<String>,
    pub(crate) answers: bool,
}

impl Arguments {
    pub(crate) fn from_env() -> Self {
        let mut parsed = Self::default();
        let words = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
        let mut words = words.peekable();
        while let Some(word) = words.next() {
            let (flag, joined) = word.split_once('=').unzip();
            let mut value = || {
                let next = || words.next_if(|next| !next.starts_with("--"));
                let value = joined.map(str::to_owned).or_else(next).unwrap_or_default();
                String::from_iter(value.trim().chars().take(MAX_NAME_CHARS))
            };
            match flag.unwrap_or(&word) {
                AGENT_FLAG => parsed.agent = Some(value().to_ascii_lowercase()),
                EVENT_FLAG => parsed.event = Some(value()).filter(|name| !name.is_empty()),
                _ => parsed.answers |= word == ANSWERS_FLAG,
            }
        }
        parsed.agent.take_if(|name| name == DEFAULT_AGENT);
        parsed
    }
}
