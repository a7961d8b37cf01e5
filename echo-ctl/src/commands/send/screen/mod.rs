//! What an agent's prompt holds, read from its pane. No agent reports that in any other way.
//!
//! An agent may say how it lays out its prompt. Otherwise a prompt is a marker such as `❯` with the
//! input after it, between two rules or on the cursor's line, and a hint that stands in an empty
//! prompt is told from typing by being dim or coloured.

mod laid_out;

use std::num::NonZero;

use vt100::{Cell, Color, Parser};

use crate::setup::{Cursor, PromptLayout};
use crate::tmux::Screen;

const MARKERS: [char; 4] = ['❯', '>', '›', '»'];
const RULES: [char; 4] = ['─', '━', '╭', '╰'];
const SIDES: [&str; 2] = ["│", "┃"];

#[derive(Debug, PartialEq)]
pub(super) enum Input {
    Empty,
    Typed(String),
    /// A menu, a pager, an editor or a shell mode has the keyboard.
    Hidden,
}

type Row<'a> = Vec<&'a Cell>;

pub(super) fn input(screen: &Screen, layout: Option<&PromptLayout>) -> Input {
    let &Screen { width, height, cursor_x, cursor_y, .. } = screen;
    let terminal = terminal_with(&screen.text, width, height);
    let cells = terminal.screen();
    let rows: Vec<Row<'_>> =
        (0..height).map(|y| (0..width).filter_map(|x| cells.cell(y, x)).collect()).collect();
    let cursor = (usize::from(cursor_x), usize::from(cursor_y).min(rows.len()));
    match layout {
        Some(layout) if layout.cursor == Cursor::Visible && !screen.shows_cursor => Input::Hidden,
        Some(layout) => laid_out::input(&rows, cursor, layout).unwrap_or(Input::Hidden),
        None => boxed(&rows, cursor).unwrap_or_else(|| at_cursor(&rows[cursor.1..], cursor.0)),
    }
}

fn terminal_with(text: &str, width: u16, height: u16) -> Parser {
    let [width, height] = [width, height].map(|it| NonZero::new(it).unwrap_or(NonZero::<u16>::MIN));
    let mut terminal = Parser::new(height, width, 0);
    terminal.process(text.trim_end_matches('\n').replace('\n', "\r\n").as_bytes());
    terminal
}

/// The last prompt between two rules. Some agents leave the cursor below it.
fn boxed(rows: &[Row<'_>], (x, y): (usize, usize)) -> Option<Input> {
    let is_rule = |row: &Row<'_>| text(row).trim_start().starts_with(RULES);
    let end = rows.iter().rposition(is_rule)?;
    let start = rows[..end].iter().rposition(is_rule)? + 1;
    let after = after_marker(&rows[start..end].first()?[..]).filter(|_| y >= start)?;
    let is_inside = y < end;
    if !is_inside && x > 0 && rows.get(y).is_some_and(|row| after_marker(row).is_some()) {
        return None;
    }
    let first = typed(&rows[start][after..], if y == start { x.saturating_sub(after) } else { 0 });
    let rest = rows[start + 1..end].iter().map(|row| typed(row, 0));
    Some(input_of(Vec::from_iter([first].into_iter().chain(rest)).join(" ")))
}

/// `rows` begin with the cursor's.
fn at_cursor(rows: &[Row<'_>], x: usize) -> Input {
    let Some((row, below)) = rows.split_first() else { return Input::Hidden };
    match after_marker(row) {
        Some(after) => input_of(typed(&row[after..], x.saturating_sub(after))),
        // An agent that reads plain lines.
        None if below.iter().all(|row| text(row).is_empty())
            && text(&row[x.min(row.len())..]).is_empty() =>
        {
            input_of(text(row))
        }
        None => Input::Hidden,
    }
}

/// The column after the row's first word, if that ends in a marker.
fn after_marker(row: &[&Cell]) -> Option<usize> {
    let start = row.iter().position(|cell| !is_blank(cell))?;
    let end = start + row[start..].iter().take_while(|cell| !is_blank(cell)).count();
    row[end - 1].contents().ends_with(MARKERS).then_some(end)
}

/// The text in `cells`, unless it is a hint. All that is before the cursor has been typed.
fn typed(cells: &[&Cell], cursor: usize) -> String {
    let is_styled = |cell: &&Cell| cell.dim() || cell.fgcolor() != Color::Default;
    // An agent may draw its cursor on a hint's first letter, in inverse.
    let mut marks =
        cells.iter().copied().filter(|cell| !is_blank(cell) && !cell.inverse()).peekable();
    let is_hint = marks.peek().is_some() && marks.all(|cell| is_styled(&cell));
    let is_at_start = cells.iter().take(cursor).all(|cell| is_blank(cell));
    if is_hint && is_at_start { String::new() } else { text(cells) }
}

fn input_of(text: String) -> Input {
    match text.trim() {
        "" => Input::Empty,
        text => Input::Typed(text.into()),
    }
}

fn is_blank(cell: &Cell) -> bool {
    !cell.is_wide_continuation() && cell.contents().trim().is_empty()
        || SIDES.contains(&cell.contents())
}

fn text(cells: &[&Cell]) -> String {
    let shown = cells.iter().map(|cell| if is_blank(cell) { " " } else { cell.contents() });
    String::from_iter(shown).trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `¦` stands for the cursor, `†` for one that is hidden, and `=` for a rule.
    pub(super) fn screen(picture: &str) -> Screen {
        let (before, _) = picture.split_once(['¦', '†']).unwrap();
        let line = before.rsplit('\n').next().unwrap();
        Screen {
            text: picture.replace(['¦', '†'], "").replace('=', &"─".repeat(30)),
            width: 60,
            height: 10,
            cursor_x: terminal_with(line, 60, 1).screen().cursor_position().1,
            cursor_y: before.matches('\n').count() as u16,
            shows_cursor: picture.contains('¦'),
        }
    }

    fn read(picture: &str) -> Input {
        input(&screen(picture), None)
    }

    #[test]
    fn an_empty_prompt_may_hold_a_hint() {
        for picture in [
            "❯ earlier\n=\n❯\u{a0}¦\x1b[7m \x1b[0m\n=\n  ? for shortcuts",
            "=\n❯ ¦\x1b[7mT\x1b[0;2mry \"fix it\"\x1b[0m\n=",
            "=\n❯ ¦\x1b[38;5;248mRun the tests\x1b[39m\n=",
            "╭=╮\n│ >      │\n╰=╯\n  ready\n¦",
            "> earlier\nagent> ¦",
            "Hello.\n¦",
        ] {
            assert_eq!(read(picture), Input::Empty, "{picture}");
        }
    }

    #[test]
    fn typing_is_found_wherever_the_cursor_is() {
        for (picture, text) in [
            ("=\n❯ half¦\n=\n  footer", "half"),
            ("=\n❯ ¦\x1b[7mh\x1b[0malf\n=", "half"),
            ("=\n❯ ¦\x1b[7mh\x1b[0m\n=", "h"),
            ("=\n❯ \x1b[34m/clear¦\x1b[0m\n=", "/clear"),
            ("=\n❯ ¦\n  日本\n=", "日本"),
            ("╭=╮\n│ > half │\n╰=╯\n¦", "half"),
            ("> half¦", "half"),
            ("half¦", "half"),
        ] {
            assert_eq!(read(picture), Input::Typed(text.into()), "{picture}");
        }
    }

    #[test]
    fn other_screens_are_no_prompt() {
        for picture in [
            "=\n! ¦\n=\n  ! for shell mode",
            "  ❯ 5s ago  hello\n  ⌕ ¦Filter history…\n\n  enter to use",
            "Hello.\n=\n¦  Showing detailed transcript",
            "¦\n~\n~\n\"prompt.md\" 0L",
            "¦text in an editor\n=\n❯ \n=",
        ] {
            assert_eq!(read(picture), Input::Hidden, "{picture}");
        }
    }
}
