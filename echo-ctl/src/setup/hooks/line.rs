//! The shell line that runs Echo's hook, and how to recognise it among other people's.

use std::path::Path;

use echo_common::hook_line::{AGENT_FLAG, ANSWERS_FLAG, DEFAULT_AGENT, EVENT_FLAG};
use echo_proto::Home;

use crate::setup::paths;

/// Runs the hook for one agent.
///
/// Settings travel between machines, so the line uses `~`. Where Echo is absent it succeeds in
/// silence, since some agents deny the tool call when a hook fails.
pub(crate) struct HookLine {
    text: String,
    home: Home,
}

impl HookLine {
    pub(crate) fn new(home: &Home, agent: &str) -> anyhow::Result<Self> {
        let program = paths::shell_word(&home.hook())?;
        let variable = if paths::is_default(home) {
            String::new()
        } else {
            format!("ECHO_HOME={} ", paths::shell_word(home.dir())?)
        };
        let line = format!("test ! -x {program} || {variable}exec {program}");
        let text =
            if agent == DEFAULT_AGENT { line } else { format!("{line} {AGENT_FLAG} {agent}") };
        Ok(Self { text, home: home.clone() })
    }

    /// Echo's folder, for an agent that reaches the daemon without a shell.
    pub(crate) fn home(&self) -> &Home {
        &self.home
    }

    /// Give `event`, as one plain word, if the agent's payloads do not name theirs.
    pub(crate) fn command(&self, event: Option<&str>) -> String {
        match event {
            Some(event) => format!("{} {EVENT_FLAG} {event}", self.text),
            None => self.text.clone(),
        }
    }

    /// The same, for a hook that may wait for a decision.
    pub(crate) fn answering(&self, event: Option<&str>) -> String {
        format!("{} {ANSWERS_FLAG}", self.command(event))
    }
}

/// Whether `command` does nothing but run a copy of Echo's hook, in whichever folder.
pub(crate) fn is_ours(command: &str) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    match without_flags(&words) {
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

fn without_flags<'a>(words: &'a [&'a str]) -> &'a [&'a str] {
    let is_name = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let mut words = words.strip_suffix(&[ANSWERS_FLAG]).unwrap_or(words);
    while let [rest @ .., AGENT_FLAG | EVENT_FLAG, name] = words
        && is_name(name)
    {
        words = rest;
    }
    words
}

pub(super) fn answers(command: &str) -> bool {
    shlex::split(command).is_some_and(|words| words.iter().any(|word| word == ANSWERS_FLAG))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_agents_line_names_it_and_is_recognised() {
        let line = HookLine::new(&Home::at("/e"), "other").unwrap().command(Some("ask"));
        assert_eq!(
            line,
            "test ! -x /e/hooks/echo-hook || ECHO_HOME=/e exec /e/hooks/echo-hook \
             --agent other --event ask"
        );
        assert!(is_ours(&line));
        assert!(is_ours(&format!("{line} --answers")));
        assert!(!is_ours(&format!("{line};make")));
    }
}
