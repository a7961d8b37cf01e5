//! Commands that show sessions and act on them.

mod agent;
mod decide;
mod jump;
mod status;
mod tail;
mod tmux;
mod top;
mod usage;
mod wait;

use crate::support::Finished;

/// Clears the screen, sets the title, overwrites the line, and reverses what follows.
const HOSTILE: &str = "a\x1b[2J\x1b]0;x\x07\r\x7f\u{9b}\u{202e}\u{2028}z";

#[track_caller]
fn assert_harmless(output: &str) {
    let acts = |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{202e}' | '\u{2028}');
    assert!(!output.contains(acts), "{output:?}");
    assert!(output.contains(r"\u202e"), "the hostile text is missing from {output:?}");
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[track_caller]
fn assert_fails(done: &Finished, code: i32, says: &[&str]) {
    assert_eq!((done.code, done.stdout.as_str()), (Some(code), ""), "{done:#?}");
    assert_has(&done.stderr, says);
}
