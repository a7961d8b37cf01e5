//! OpenCode's prompt, as `send` finds it on the screen.

use std::time::Duration;

use crate::setup::{Cursor, PromptLayout};

/// It has a bar and no marker. Its last row names the mode and the model, or says only "Shell". The
/// prompt with a hint is the home screen's, which would begin another session.
pub(super) const LAYOUT: PromptLayout = PromptLayout {
    pattern: r"(?m)^ *┃(?:  .*)?\n *┃(?<input>(?:  .*)?(?:\n *┃(?:  .*)?)*)\n *┃(?:  .*)?\n *┃  \S.* · .*\n[^┃\n]*$",
    unless: Some("┃  Ask anything"),
    hints: &[],
    cursor: Cursor::Visible,
    completes: &[],
    pause: Duration::ZERO,
};
