//! Copilot's prompt, as `send` finds it on the screen.

use std::time::Duration;

use crate::setup::PromptLayout;

/// It has a marker between two rules, or a box with no marker where the terminal reports its colours.
/// In the box, only the footer tells of shell mode once something is typed.
pub(super) const LAYOUT: PromptLayout = PromptLayout {
    pattern: r"(?m)^(?:─+\n❯|╻▄+\n┃)(?<input>.*(?:\n.*)*?)\n(?:─+|╹▀+)$",
    unless: Some(r"(?m)^┃ (?:Execute shell command|\(reverse-i-search\))|^╹▀+\n.*\bShell\b"),
    hints: &[],
    shows_cursor: true,
    completes: &['#'],
    pause: Duration::ZERO,
};
