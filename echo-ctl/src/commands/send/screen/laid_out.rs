//! Reading a prompt by the layout that its agent gives.

use std::ops::Range;

use regex::Regex;
use vt100::Cell;

use super::{Input, Row, input_of, is_blank, text};
use crate::setup::{Cursor, PromptLayout};

/// What the line below a prompt is drawn with.
const LOWER_EDGE: [&str; 3] = ["─", "▀", "╹"];

/// `None` unless the prompt has the keyboard.
pub(super) fn input(
    rows: &[Row<'_>],
    (x, y): (usize, usize),
    layout: &PromptLayout,
) -> Option<Input> {
    let columns = columns(rows.get(y..)?, x)?;
    let x = x - columns.start;
    let rows = Vec::from_iter(rows.iter().map(|row| &row[columns.clone()]));
    let plain = String::from_iter(rows.iter().map(|row| plain(row) + "\n"));

    let pattern = Regex::new(layout.pattern).ok()?;
    let prompts = pattern.captures_iter(&plain).filter_map(|found| {
        let input = found.name("input")?;
        let ((left, top), (_, bottom)) = (place(&plain, input.start()), place(&plain, input.end()));
        let has_cursor = (top..=bottom).contains(&y) && x >= left;
        let counts = has_cursor || layout.cursor == Cursor::Anywhere;
        counts.then_some((found.get_match().start(), (left, top), bottom, has_cursor))
    });
    let (frame, (left, top), bottom, has_cursor) = prompts.last()?;
    if layout
        .unless
        .map(Regex::new)
        .transpose()
        .ok()?
        .is_some_and(|it| it.is_match(&plain[frame..]))
    {
        return None;
    }

    let lines = Vec::from_iter(rows.iter().take(bottom + 1).skip(top).map(|row| &row[left..]));
    let texts = lines.iter().map(|line| text(line)).filter(|text| !text.is_empty());
    let typed = Vec::from_iter(texts).join(" ");
    let is_at_start =
        !has_cursor || y == top && lines[0].iter().take(x - left).all(|cell| is_blank(cell));
    let is_hint = lines.concat().iter().all(|cell| is_blank(cell) || cell.dim())
        || layout.hints.iter().any(|hint| typed.starts_with(hint));
    Some(if is_at_start && is_hint { Input::Empty } else { input_of(typed) })
}

/// Those of the first line below the cursor, which leaves out a side bar. With no such line, all.
fn columns(rows_from_cursor: &[Row<'_>], x: usize) -> Option<Range<usize>> {
    let (row, below) = rows_from_cursor.split_first().filter(|(row, _)| x < row.len())?;
    let is_edge = |cell: &&&Cell| LOWER_EDGE.contains(&cell.contents());
    let Some(edge) = below.iter().find(|row| is_edge(&&row[x])) else { return Some(0..row.len()) };
    let before = edge[..x].iter().rev().take_while(is_edge).count();
    Some(x - before..x + edge[x..].iter().take_while(is_edge).count())
}

/// One character for each cell, so that a place in the text is a place on the screen.
fn plain(row: &[&Cell]) -> String {
    let first = |cell: &&Cell| cell.contents().chars().next().filter(|it| !it.is_whitespace());
    String::from_iter(row.iter().map(|cell| first(cell).unwrap_or(' '))).trim_end().to_owned()
}

/// The column and row of a byte in `plain`.
fn place(plain: &str, offset: usize) -> (usize, usize) {
    let before = &plain[..offset];
    (before.chars().rev().take_while(|it| *it != '\n').count(), before.matches('\n').count())
}

#[cfg(test)]
mod tests {
    use super::super::tests::screen;
    use super::*;
    use crate::setup::prompt_layout;

    /// `^` stands for the top of a box, and `_` for its bottom.
    fn read(agent: &str, picture: &str) -> Input {
        let picture = picture.replace('^', &"▄".repeat(29)).replace('_', &"▀".repeat(29));
        super::super::input(&screen(&picture), Some(prompt_layout(agent).unwrap()))
    }

    #[test]
    fn each_agents_empty_prompt_is_found_in_each_style() {
        for (agent, picture) in [
            ("codex", "\n› earlier\n\n• Done.\n=\n› ¦\x1b[2mAsk Codex\x1b[0m\n=\n  model\n  keys"),
            ("codex", "\n› earlier\n\n  Worked\n\n› ¦\x1b[2mAsk Codex\x1b[0m\n\n  model\n  keys"),
            ("copilot", " ❯ earlier\n=\n❯ ¦\n=\n Interactive"),
            ("copilot", "╻^\n┃ ¦\n╹_\n Interactive"),
            ("copilot", "one  ╻^\n日本 ┃ ¦\n     ╹_\n      Interactive"),
            ("gemini", " > earlier\n\n✦ Done.\n=\n\n > †\x1b[90m Type your message\n\n workspace"),
            ("copilot", "╻^\n┃ †\n╹_\n Interactive"),
            ("gemini", " > earlier\n\n✦ Done.\n^\n >   Type your message\n_\n workspace\n†"),
            ("gemini", "^\n * † Type your message\n_\n workspace"),
            ("gemini", "=\n > † Type your message\n=\n workspace"),
            (
                "opencode",
                "  ┃\n  ┃  ¦                              side bar\n  ┃\n  ┃  Build · M\n  ╹_",
            ),
            ("opencode", "  ┃\n  ┃  earlier\n  ┃\n\n  ┃\n  ┃  ¦\n  ┃\n  ┃  Plan · M\n\n   keys"),
        ] {
            assert_eq!(read(agent, picture), Input::Empty, "{agent}:\n{picture}");
        }
    }

    #[test]
    fn typing_is_found_in_any_colour_and_on_any_row() {
        for (agent, picture, text) in [
            ("codex", "=\n› ¦\x1b[36m$skill\x1b[0m\n=\n  model", "$skill"),
            ("codex", "\n› ¦\n\n  日本\n\n  model\n  keys", "日本"),
            ("codex", "=\n› one\n  two¦\n=", "one two"),
            ("copilot", "=\n❯\n  half¦\n=", "half"),
            ("copilot", "╻^\n┃ ¦\n┃ half\n╹_", "half"),
            ("gemini", " > †\x1b[97mhalf\n\n workspace", "half"),
            ("gemini", " > half\n_\n workspace\n†", "half"),
            ("gemini", " > †\n\n   half\n_", "half"),
            ("gemini", " > Type your message†\n\n workspace", "Type your message"),
            ("opencode", "  ┃ /exit ┃\n  ┃\n  ┃  \x1b[97m/¦\n  ┃\n  ┃  Build · M\n  ╹_", "/"),
            ("opencode", "  ┃\n  ┃  ¦\n  ┃  half\n  ┃\n  ┃  Build · M\n  ╹_", "half"),
        ] {
            assert_eq!(read(agent, picture), Input::Typed(text.into()), "{agent}:\n{picture}");
        }
    }

    #[test]
    fn menus_searches_and_shell_modes_are_no_prompt() {
        for (agent, picture) in [
            ("codex", "  Implement this plan?\n\n› 1. Yes†\n  2. No\n\n  enter select"),
            ("codex", "=\n! ¦\n=\n  model"),
            ("codex", "\n›\n\n  model\n  reverse-i-search: ¦"),
            ("copilot", "=\n ❯ model\n =\n ❯ Search\n =\n enter to select†"),
            ("copilot", "=\n! ¦Execute shell command\n="),
            ("copilot", "╻^\n┃ ls¦\n╹_\n Shell · Manual Approval"),
            ("copilot", "╻^\n┃ ¦Execute shell command\n╹_"),
            ("copilot", "╻^\n┃ †\n╹_\n → focus timeline"),
            ("gemini", " > earlier\n\n╭=╮\n│ > To use a model │\n╰=╯\n†"),
            ("gemini", " > earlier\n=\n ! † Type your shell command\n"),
            ("gemini", " (r:)  † Type your message\n"),
            ("opencode", "  ┃\n  ┃  ¦\n  ┃\n  ┃  Shell\n  ╹_"),
            ("opencode", "     ¦Search\n  ┃\n  ┃\n  ┃\n  ┃  Build · M\n  ╹_"),
            ("opencode", "  ┃\n  ┃  ¦Ask anything…\n  ┃\n  ┃  Build · M\n  ╹_"),
        ] {
            assert_eq!(read(agent, picture), Input::Hidden, "{agent}:\n{picture}");
        }
    }

    #[test]
    fn a_cursor_off_the_screen_is_in_no_prompt() {
        for (x, y) in [(60, 1), (2, 10), (u16::MAX, u16::MAX)] {
            let mut screen = screen("=\n❯ ¦\n=");
            (screen.cursor_x, screen.cursor_y) = (x, y);
            assert_eq!(super::super::input(&screen, prompt_layout("copilot")), Input::Hidden);
        }
    }
}
