//! How an agent draws its prompt and takes a paste, for `send`.

use std::time::Duration;

/// The patterns match the pane's plain text. No row has trailing spaces, and where a line runs below
/// the cursor, the rows are cut to that line's columns.
pub(crate) struct PromptLayout {
    /// The prompt with its frame. The group `input` is where the text goes.
    pub(crate) pattern: &'static str,
    /// Matches, from the frame on, if what looks like the prompt is something else.
    pub(crate) unless: Option<&'static str>,
    /// How the hints in an empty prompt begin, if they are not dim.
    pub(crate) hints: &'static [&'static str],
    pub(crate) cursor: Cursor,
    /// Enter completes a last word that begins with one of these, instead of sending it.
    pub(crate) completes: &'static [char],
    /// For how long after a paste Enter only starts a new line.
    pub(crate) pause: Duration,
}

/// Where the terminal's cursor is while the prompt has the keyboard.
#[derive(PartialEq)]
pub(crate) enum Cursor {
    Visible,
    /// In the prompt, but hidden while the pane is not in focus.
    InPrompt,
    /// Anywhere, while the pane is not in focus. The prompt is then the pattern's last match.
    Anywhere,
}
