//! What several commands take from the user: values on the command line, and replies at a terminal.

pub(crate) mod target;
pub(crate) mod terminal;
pub(crate) mod times;

pub(crate) const SESSION_HELP: &str =
    "A session's label, id or project, or the start of its label or id";

/// An empty selector, as from an unset variable, would be the start of every session's id.
pub(crate) fn selector(text: &str) -> Result<String, &'static str> {
    let accepted = "give a session's label, id or project, or the start of its label or id";
    if text.is_empty() { Err(accepted) } else { Ok(text.to_owned()) }
}
