//! Codex's prompt, as `send` finds it on the screen.

use std::time::Duration;

use crate::setup::{Cursor, PromptLayout};

/// It is between two rules, or between blank rows where the terminal reports its colours. A footer of
/// one or two rows ends the screen, unless the text is tall. Shell mode has `!` for its marker.
pub(super) const LAYOUT: PromptLayout = PromptLayout {
    pattern: r"(?m)^─*\n[›»](?<input>.*(?:\n(?:  .*)?)*?)\n─*\n(?:  .*\n){0,2}\n*\z",
    unless: None,
    hints: &[],
    cursor: Cursor::Visible,
    completes: &['$'],
    pause: Duration::ZERO,
};
