//! One line of styled text that is safe to show, measured in terminal cells.

use std::fmt::{self, Display};
use std::iter;

use anstyle::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{escape, style};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Line {
    spans: Vec<(Style, String)>,
}

impl Line {
    pub(crate) fn new(style: Style, text: impl Display) -> Self {
        Self::default().then(style, text)
    }

    pub(crate) fn plain(text: impl Display) -> Self {
        Self::new(style::PLAIN, text)
    }

    /// Prose on one line: each run of white space becomes one space.
    pub(crate) fn flowing(style: Style, text: &str) -> Self {
        Self::new(style, Vec::from_iter(text.split_ascii_whitespace()).join(" "))
    }

    pub(crate) fn then(mut self, style: Style, text: impl Display) -> Self {
        self.push(style, &escape(&text.to_string()));
        self
    }

    /// Only for the user's own words, such as the tabs in a template. Never for an agent's.
    pub(crate) fn then_verbatim(mut self, text: &str) -> Self {
        self.push(style::PLAIN, text);
        self
    }

    pub(crate) fn append(mut self, other: Self) -> Self {
        self.spans.extend(other.spans);
        self
    }

    /// The parts that are not empty, with `separator` between them.
    pub(crate) fn join(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        let parts = parts.into_iter().filter(|part| !part.is_empty());
        parts.reduce(|all, part| all.then(style::FAINT, separator).append(part)).unwrap_or_default()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub(crate) fn width(&self) -> usize {
        self.graphemes().map(|(_, grapheme)| grapheme.width()).sum()
    }

    pub(crate) fn pad(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self.then(style::PLAIN, " ".repeat(missing))
    }

    pub(crate) fn align_right(self, width: usize) -> Self {
        Self::default().pad(width.saturating_sub(self.width())).append(self)
    }

    /// At most `width` cells, ending in an ellipsis if any are left out.
    pub(crate) fn cut(self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let Some(room) = width.checked_sub(1) else { return Self::default() };
        Self::from_graphemes(fitting(self.graphemes(), room)).then(style::FAINT, '…')
    }

    /// Like [`Self::cut`], but keeps both ends, since names often differ only in their last word.
    pub(crate) fn cut_middle(self, width: usize) -> Self {
        if self.width() <= width || width < 3 {
            return self.cut(width);
        }
        let start = self.clone().cut(width.div_ceil(2));
        let end: Vec<_> = fitting(self.graphemes().rev(), width - start.width()).collect();
        start.append(Self::from_graphemes(end.into_iter().rev()))
    }

    /// The whole text, in lines of at most `width` cells that break after a space if they can.
    pub(crate) fn wrap(&self, width: usize) -> Vec<Self> {
        let graphemes: Vec<_> = self.graphemes().collect();
        let mut rest = graphemes.as_slice();
        let mut lines = Vec::new();
        while !rest.is_empty() || lines.is_empty() {
            let fit = fitting(rest.iter().copied(), width).count().max(1).min(rest.len());
            let space = rest[..fit].iter().rposition(|(_, grapheme)| *grapheme == " ");
            let end =
                space.filter(|&at| fit < rest.len() && at >= fit / 2).map_or(fit, |at| at + 1);
            lines.push(Self::from_graphemes(rest[..end].iter().copied()));
            rest = &rest[end..];
        }
        lines
    }

    /// The same, after `lead`, and with the later lines in line with the first.
    pub(crate) fn wrap_after(&self, lead: &Self, width: usize) -> Vec<Self> {
        let margin = Self::default().pad(lead.width());
        let leads = [lead].into_iter().chain(iter::repeat(&margin));
        let lines = self.wrap(width.saturating_sub(lead.width())).into_iter();
        lines.zip(leads).map(|(line, lead)| lead.clone().append(line)).collect()
    }

    /// The same, but below `lead` if that leaves too little room beside it.
    pub(crate) fn wrap_beside(&self, lead: Self, width: usize) -> Vec<Self> {
        const MIN_ROOM: usize = 24;
        match width.saturating_sub(lead.width()) < MIN_ROOM.min(self.width()) {
            true => [lead].into_iter().chain(self.wrap(width)).collect(),
            false => self.wrap_after(&lead, width),
        }
    }

    pub(crate) fn spans(&self) -> impl DoubleEndedIterator<Item = (Style, &str)> {
        self.spans.iter().map(|(style, text)| (*style, text.as_str()))
    }

    /// The text with its styles as ANSI sequences.
    pub(crate) fn colored(&self) -> String {
        self.spans().map(|(style, text)| format!("{style}{text}{style:#}")).collect()
    }

    fn graphemes(&self) -> impl DoubleEndedIterator<Item = (Style, &str)> {
        self.spans().flat_map(|(style, text)| text.graphemes(true).map(move |one| (style, one)))
    }

    fn from_graphemes<'a>(graphemes: impl Iterator<Item = (Style, &'a str)>) -> Self {
        let mut line = Self::default();
        graphemes.for_each(|(style, grapheme)| line.push(style, grapheme));
        line
    }

    fn push(&mut self, style: Style, safe: &str) {
        match self.spans.last_mut() {
            _ if safe.is_empty() => {}
            Some((last, text)) if *last == style => text.push_str(safe),
            _ => self.spans.push((style, safe.to_owned())),
        }
    }
}

/// The text without its styles.
impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spans().try_for_each(|(_, text)| f.write_str(text))
    }
}

fn fitting<'a>(
    graphemes: impl Iterator<Item = (Style, &'a str)>,
    mut room: usize,
) -> impl Iterator<Item = (Style, &'a str)> {
    graphemes.map_while(move |(style, grapheme)| {
        room = room.checked_sub(grapheme.width())?;
        Some((style, grapheme))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_cut_never_splits_a_character() {
        assert_eq!(Line::plain("日本語です").cut(6).to_string(), "日本…");
        assert_eq!(Line::plain("a👩‍💻bc").cut(4).to_string(), "a👩‍💻…");
        assert_eq!(Line::plain("shop-web-frontend").cut_middle(12).to_string(), "shop-…ontend");
    }

    #[test]
    fn wrapping_prefers_spaces() {
        let lines = Line::plain("cargo test --workspace").wrap(12);
        assert_eq!(lines, [Line::plain("cargo test "), Line::plain("--workspace")]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn everything_fits_and_wrapping_loses_nothing(
            text in "[a-c 日é\u{301}👍\x1b\n]{0,60}",
            width in 2..30usize,
        ) {
            let line = Line::plain(text);
            prop_assert!(line.clone().cut(width).width() <= width);
            prop_assert!(line.clone().cut_middle(width).width() <= width);
            let wrapped = line.wrap(width);
            prop_assert!(wrapped.iter().all(|part| part.width() <= width));
            prop_assert_eq!(wrapped.iter().map(Line::to_string).collect::<String>(), line.to_string());
        }
    }
}
