//! Copilot's prompt, as `send` finds it on the screen.

use std::time::Duration;

use crate::setup::{Cursor, PromptLayout};

/// It has a marker between two rules, or a box with no marker where the terminal reports its colours.
/// Only the footer tells that the side bar has the keyboard, or that text in the box is for the shell.
pub(super) const LAYOUT: PromptLayout = PromptLayout {
    pattern: r"(?m)^(?:─+\n❯|╻▄+\n┃)(?<input>.*(?:\n.*)*?)\n(?:─+|╹▀+)$",
    unless: Some(concat!(
        r"(?m)^┃ (?:Execute shell command|\(reverse-i-search\))",
        r"|^(?:─+|╹▀+)\n.*(?:\bShell\b|focus timeline)",
    )),
    hints: &[],
    cursor: Cursor::InPrompt,
    completes: &['#'],
    pause: Duration::ZERO,
};
