//! How an agent draws its prompt and takes a paste, for `send`.

use std::time::Duration;

/// The patterns match the pane's plain text. No row has trailing spaces, and where a line runs below
/// the cursor, the rows are cut to that line's columns.
pub(crate) struct PromptLayout {
    /// The prompt with its frame. The group `input` is where the text goes, and must hold the cursor.
    pub(crate) pattern: &'static str,
    /// Matches, from the frame on, if what looks like the prompt is something else.
    pub(crate) unless: Option<&'static str>,
    /// How the hints in an empty prompt begin, if they are not dim.
    pub(crate) hints: &'static [&'static str],
    /// Whether the terminal's cursor is visible whenever the prompt has the keyboard.
    pub(crate) shows_cursor: bool,
    /// Enter completes a last word that begins with one of these, instead of sending it.
    pub(crate) completes: &'static [char],
    /// For how long after a paste Enter only starts a new line.
    pub(crate) pause: Duration,
}
