//! Gemini's prompt, as `send` finds it on the screen.

use std::time::Duration;

use crate::setup::PromptLayout;

/// The marker is `*` in YOLO mode and `!` in shell mode. Typing is coloured just as the hint is.
pub(super) const LAYOUT: PromptLayout = PromptLayout {
    pattern: r"(?m)^ [>*](?<input>(?: .*)?(?:\n(?:   .*)?)*)$",
    unless: Some("Press 'i' for INSERT mode"),
    hints: &["Type your message", "Press 'Esc' for NORMAL mode"],
    shows_cursor: false,
    completes: &[],
    pause: Duration::from_millis(150),
};
