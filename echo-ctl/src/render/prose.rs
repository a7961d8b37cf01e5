//! Sentences, wrapped between words. A path or a command stays whole, so that it can be copied.

use anstyle::Style;

use super::{Line, escape};

/// With less room than this beside its label, text goes below it.
const MIN_ROOM: usize = 24;
const INDENT_BELOW: usize = 2;

/// Lines of at most `width` cells, unless a word is longer. No width means one line.
pub(crate) fn wrap(style: Style, text: &str, width: Option<usize>) -> Vec<Line> {
    let text = escape(text);
    let width = width.unwrap_or(usize::MAX);
    if cells(&text) <= width {
        return vec![Line::new(style, text)];
    }
    let mut lines: Vec<String> = Vec::new();
    for word in words(&text, width) {
        match lines.last_mut() {
            Some(line) if cells(line) + cells(word.trim_end()) <= width => line.push_str(word),
            _ => lines.push(word.to_owned()),
        }
    }
    lines.iter().map(|line| Line::new(style, line.trim_end())).collect()
}

/// The paragraphs in a column beside `label`, or below it if that would be too narrow for them.
pub(crate) fn labelled(
    label: Line,
    paragraphs: &[(Style, &str)],
    width: Option<usize>,
) -> Vec<Line> {
    let room = |margin: usize| width.map(|width| width.saturating_sub(margin));
    let column = |margin: usize| {
        let lines =
            paragraphs.iter().flat_map(move |(style, text)| wrap(*style, text, room(margin)));
        lines.map(move |line| (Line::default().pad(margin), line))
    };
    let needs = |(_, text): &(Style, &str)| {
        let text = escape(text);
        let words = words(&text, room(INDENT_BELOW).unwrap_or(usize::MAX));
        let longest = words.iter().map(|word| cells(word.trim_end())).max();
        longest.unwrap_or(0).max(cells(&text).min(MIN_ROOM))
    };
    if room(label.width()).is_some_and(|room| paragraphs.iter().map(needs).any(|it| it > room)) {
        let below = column(INDENT_BELOW).map(|(margin, line)| margin.append(line));
        return [label].into_iter().chain(below).collect();
    }
    let beside = column(label.width());
    let mut label = Some(label);
    beside.map(|(margin, line)| label.take().unwrap_or(margin).append(line)).collect()
}

/// Each with the space after it. What stands in backticks is one word, if it fits in `width`.
fn words(text: &str, width: usize) -> Vec<&str> {
    let mut is_quoted = false;
    let phrases = text.split_inclusive(move |character| {
        is_quoted ^= character == '`';
        character == ' ' && !is_quoted
    });
    let split = |phrase| {
        let fits = cells(str::trim_end(phrase)) <= width;
        phrase.split_inclusive(move |character| character == ' ' && !fits)
    };
    phrases.flat_map(split).collect()
}

fn cells(text: &str) -> usize {
    Line::plain(text).width()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::style::PLAIN;

    fn shown(text: &str, width: Option<usize>) -> Vec<String> {
        let lines = labelled(Line::plain("label   "), &[(PLAIN, text)], width);
        lines.iter().map(|line| line.to_string().trim_end().to_owned()).collect()
    }

    #[test]
    fn a_command_stays_whole_where_it_can() {
        let text = "日本語 is missing, so run `echo-ctl install-hooks`.";
        assert_eq!(shown(text, None), [format!("label   {text}")]);
        let beside = ["label   日本語 is missing, so run", "        `echo-ctl install-hooks`."];
        assert_eq!(shown(text, Some(44)), beside);
        let below = ["label", "  日本語 is missing, so run", "  `echo-ctl install-hooks`."];
        assert_eq!(shown(text, Some(30)), below);
        let split = ["label", "  日本語 is missing,", "  so run `echo-ctl", "  install-hooks`."];
        assert_eq!(shown(text, Some(20)), split);
    }

    #[test]
    fn a_word_is_never_split() {
        assert_eq!(
            shown("see /a/long/path now", Some(1)),
            ["label", "  see", "  /a/long/path", "  now"]
        );
    }
}
