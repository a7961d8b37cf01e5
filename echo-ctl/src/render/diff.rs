//! A unified diff in colour, with the words that changed picked out.

use std::collections::HashMap;
use std::time::Duration;

use anstyle::Style;
use similar::{ChangeTag, TextDiff};

use super::Line;
use super::block::expand_tabs;
use super::style::{BAD, FAINT, GOOD, PLAIN};

/// Longer lines are not compared word by word, and nor is any in a longer diff.
const MAX_LINE_BYTES: usize = 1 << 10;
const MAX_DIFF_BYTES: usize = 256 << 10;
/// For comparing one pair of lines.
const COMPARE_TIMEOUT: Duration = Duration::from_millis(5);
/// Lines that have less in common are different lines.
const MIN_SIMILARITY: f32 = 0.5;

pub(super) fn lines(diff: &str) -> Vec<Line> {
    let diff = if swaps_tabs_and_spaces(diff) { diff.to_owned() } else { expand_tabs(diff) };
    let texts: Vec<_> = diff.split_terminator('\n').collect();
    let mut lines: Vec<_> = texts.iter().map(|text| Line::new(style(text), text)).collect();
    let run =
        |from: usize, sign| texts[from..].iter().take_while(|it| it.starts_with(sign)).count();
    let mut at = 0;
    while at < texts.len() && diff.len() <= MAX_DIFF_BYTES {
        let removed = run(at, '-');
        let added = run(at + removed, '+');
        for old in (at..at + removed).filter(|_| removed == added) {
            if let Some(pair) = compare(&texts[old][1..], &texts[old + removed][1..]) {
                [lines[old], lines[old + removed]] = pair;
            }
        }
        at += (removed + added).max(1);
    }
    lines
}

/// Whether a change would vanish if tabs were shown as spaces.
fn swaps_tabs_and_spaces(diff: &str) -> bool {
    let signed = |sign| diff.lines().filter_map(move |line| line.strip_prefix(sign));
    let removed: HashMap<_, _> = signed('-').map(|line| (expand_tabs(line), line)).collect();
    signed('+').any(|added| removed.get(&expand_tabs(added)).is_some_and(|old| *old != added))
}

fn style(line: &str) -> Style {
    match line.chars().next() {
        Some('+') => GOOD,
        Some('-') => BAD,
        Some('@' | '\\') => FAINT,
        _ => PLAIN,
    }
}

/// A line and its replacement. `None` if they are not alike.
fn compare(old: &str, new: &str) -> Option<[Line; 2]> {
    let is_short = old.len().max(new.len()) <= MAX_LINE_BYTES;
    let words =
        is_short.then(|| TextDiff::configure().timeout(COMPARE_TIMEOUT).diff_words(old, new));
    let words = words.filter(|words| words.ratio() >= MIN_SIMILARITY)?;
    let side = |own: ChangeTag, style: Style| {
        words.iter_all_changes().fold(Line::new(style, own), |line, word| match word.tag() {
            ChangeTag::Equal => line.then(style, word.value()),
            tag if tag == own => line.then(style.invert(), word.value()),
            _ => line,
        })
    };
    Some([side(ChangeTag::Delete, BAD), side(ChangeTag::Insert, GOOD)])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::examples::text;

    #[test]
    fn only_changed_words_stand_out_and_no_text_changes() {
        let diff =
            "@@\n keep\n-retries = 1 # low\n+retries = 3 # low\n-gone\n+nothing like it\n+\n";
        let lines = lines(diff);
        let spans = lines.iter().flat_map(Line::spans);
        let inverted = spans.filter(|(style, _)| [BAD.invert(), GOOD.invert()].contains(style));
        assert_eq!(Vec::from_iter(inverted.map(|(_, words)| words)), ["1", "3"]);
        assert_eq!(text(lines), diff);
    }
}
