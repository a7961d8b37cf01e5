//! What several commands take from the user: values on the command line, and replies at a terminal.

pub(crate) mod target;
pub(crate) mod terminal;
pub(crate) mod times;

/// An empty selector, as from an unset variable, would be a prefix of every session's id.
pub(crate) fn selector(text: &str) -> Result<String, &'static str> {
    let accepted = "give a session's id, the start of one, or a project's name";
    if text.is_empty() { Err(accepted) } else { Ok(text.to_owned()) }
}
