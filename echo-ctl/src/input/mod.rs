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

/// Makes the commands that an error suggests name the session, or they could go to another. The
/// daemon cannot: on a host, it does not know what the session is called here.
pub(crate) fn naming(session: &str, error: anyhow::Error) -> anyhow::Error {
    let message = format!("{error:#}");
    let named =
        ["jump`", "show`", "wait --for idle`"].iter().fold(message.clone(), |text, hint| {
            let command = format!("`echo-ctl {hint}");
            text.replace(
                &command,
                &format!("{} {}`", command.trim_end_matches('`'), shell_word(session)),
            )
        });
    if named == message { error } else { anyhow::anyhow!(named) }
}

/// A label as it can be typed.
pub(crate) fn shell_word(label: &str) -> String {
    let is_plain = label.chars().all(|it| it.is_alphanumeric() || "@:/._-".contains(it));
    let quoted = shlex::try_quote(label).ok().filter(|_| !is_plain);
    quoted.map_or_else(|| label.into(), Into::into)
}
