//! Gemini's prompt, as `send` finds it on the screen.

use std::time::Duration;

use crate::setup::{Cursor, PromptLayout};

/// The marker is `*` in YOLO mode and `!` in shell mode. Typing is coloured just as the hint is. An
/// earlier prompt looks the same, but has a reply, a dialog or another kind of prompt below it.
pub(super) const LAYOUT: PromptLayout = PromptLayout {
    pattern: r"(?m)^ [>*](?<input>(?: .*)?(?:\n(?:   .*)?)*)$",
    unless: Some(r"(?m)^(?: ?╭|✦| !| \(r:\))|Press 'i' for INSERT mode"),
    hints: &["Type your message", "Press 'Esc' for NORMAL mode"],
    cursor: Cursor::Anywhere,
    completes: &[],
    pause: Duration::from_millis(150),
};
