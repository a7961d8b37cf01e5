//! Commands that show sessions and act on them.

pub(crate) mod agent;
mod complete;
mod decide;
mod jump;
#[cfg(target_os = "linux")]
mod jump_terminals;
mod mute;
mod names;
pub(crate) mod pane;
mod recap;
mod search;
mod send;
mod stats;
mod status;
mod tail;
pub(crate) mod tmux;
mod top;
mod usage;
mod wait;

use crate::support::{assert_fails, assert_has};

/// Clears the screen, sets the title, overwrites the line, and reverses what follows.
pub(crate) const HOSTILE: &str = "a\x1b[2J\x1b]0;x\x07\r\x7f\u{9b}\u{202e}\u{2028}z";

#[track_caller]
pub(crate) fn assert_harmless(output: &str) {
    let acts = |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{202e}' | '\u{2028}');
    assert!(!output.contains(acts), "{output:?}");
    assert!(output.contains(r"\u202e"), "the hostile text is missing from {output:?}");
}
