//! The shell line that runs Echo's hook, and how to tell it from anybody else's.

use std::path::Path;

use echo_common::hook_line::{ANSWER_WAIT, ANSWERS_FLAG};
use echo_proto::Home;
use serde::{Deserialize, Serialize};

use crate::setup::paths;

/// Lets a waiting hook give up by itself before the client ends it.
const TIMEOUT_MARGIN_SECS: u64 = 60;

/// One hook, as the settings spell it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hook {
    r#type: String,
    pub(crate) command: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    timeout: Option<u64>,
}

impl Hook {
    /// Settings travel between machines, so the line uses `~` and is silent where Echo is absent.
    pub(crate) fn of(home: &Home) -> anyhow::Result<Self> {
        let program = paths::shell_word(&home.hook())?;
        let variable = if paths::is_default(home) {
            String::new()
        } else {
            format!("ECHO_HOME={} ", paths::shell_word(home.dir())?)
        };
        let command = format!("test ! -x {program} || {variable}exec {program}");
        Ok(Self { r#type: "command".to_owned(), command, timeout: None })
    }

    /// The same hook, allowed to wait for a decision.
    pub(crate) fn answering(&self) -> Self {
        Self {
            command: format!("{} {ANSWERS_FLAG}", self.command),
            timeout: Some(ANSWER_WAIT.as_secs() + TIMEOUT_MARGIN_SECS),
            ..self.clone()
        }
    }
}

/// Whether `command` does nothing but run a copy of Echo's hook, in whichever folder.
pub(super) fn is_ours(command: &str) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    match words.strip_suffix(&[ANSWERS_FLAG]).unwrap_or(&words) {
        ["test", "!", "-x", tested, "||", between @ .., "exec", program] => {
            between.iter().all(|word| word.starts_with("ECHO_HOME="))
                && tested == program
                && Path::new(program).ends_with("echo-hook")
        }
        // Written by hand from the manual.
        [program] => {
            !command.contains([';', '&', '|', '<', '>', '`', '('])
                && Path::new(program).ends_with(".echo-copilot/hooks/echo-hook")
        }
        _ => false,
    }
}

pub(super) fn answers(command: &str) -> bool {
    shlex::split(command).is_some_and(|words| words.iter().any(|word| word == ANSWERS_FLAG))
}
