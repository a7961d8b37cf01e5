//! An agent's Markdown, laid out for a terminal.
//!
//! No word may be lost or changed, though the specification would have it so. A link shows its
//! address, and these stay as written: HTML, link definitions, a list's numbers, a table with
//! surplus cells, `__init__` and `2*3*4`.

use std::mem;
use std::ops::Range;

use anstyle::Style;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::Line;
use super::block::expand_tabs;
use super::style::{CODE, FAINT, PLAIN};

const OPTIONS: Options = Options::ENABLE_TABLES.union(Options::ENABLE_TASKLISTS);
const RULE_WIDTH: usize = 24;
const CELL_GAP: &str = " │ ";

pub(crate) fn lines(markdown: &str, width: usize) -> Vec<Line> {
    let mut page = Page { source: markdown, width, ..Page::default() };
    let mut events = Parser::new_ext(markdown, OPTIONS).into_offset_iter();
    let mut shown_to = 0;
    while let Some((event, span)) = events.next() {
        if page.styles.is_empty() {
            page.as_written(shown_to..span.start);
            shown_to = span.end;
        }
        if matches!(event, Event::Start(Tag::Table(_)))
            && has_surplus_cells(&markdown[span.clone()])
        {
            events.find(|(event, _)| *event == Event::End(TagEnd::Table));
            page.as_written(span);
        } else {
            page.add(event, span);
        }
    }
    page.as_written(shown_to..markdown.len());
    page.end_line();
    page.lines
}

fn has_surplus_cells(table: &str) -> bool {
    let bars = |row: &str| {
        // A table in a quote has the quote's marks before each row.
        let row = row.trim_start_matches(['>', ' ', '\t']).trim_end().replace("\\|", "");
        let row = row.strip_prefix('|').unwrap_or(&row);
        row.strip_suffix('|').unwrap_or(row).matches('|').count()
    };
    let heading = table.lines().next().map(bars);
    table.lines().any(|row| Some(bars(row)) > heading)
}

#[derive(Default)]
struct Page<'a> {
    source: &'a str,
    width: usize,
    lines: Vec<Line>,
    current: Line,
    styles: Vec<Style>,
    /// For each enclosing quote, item or code block: what begins its next line, and those after.
    margins: Vec<(String, String)>,
    list_depth: usize,
    links: Vec<String>,
    table: Vec<Vec<Line>>,
    wants_blank_line: bool,
}

impl Page<'_> {
    fn as_written(&mut self, span: Range<usize>) {
        let written = self.source.get(span).unwrap_or_default().trim();
        if !written.is_empty() {
            self.end_line();
            self.text(&written.replace("\r\n", "\n"));
            self.end_block();
        }
    }

    fn add(&mut self, event: Event<'_>, span: Range<usize>) {
        let (before, written) = (&self.source[..span.start], &self.source[span]);
        let is_part_of_a_word = written.starts_with('_') || before.ends_with(char::is_alphanumeric);
        match event {
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) if is_part_of_a_word => {
                self.text(written.get(..1).unwrap_or_default());
            }
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if written.starts_with('_') => {
                self.text("__");
            }
            Event::Start(tag) => self.start(tag, written),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.text(&text),
            Event::Code(code) => self.write(CODE, &code),
            // Agents write as in a chat, where a new line is one.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(is_done) => self.text(if is_done { "[x] " } else { "[ ] " }),
            Event::Rule => {
                self.end_block();
                self.write(FAINT, &"─".repeat(RULE_WIDTH));
                self.end_block();
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>, written: &str) {
        let style = self.style();
        self.styles.push(match tag {
            Tag::Heading { .. } | Tag::Strong | Tag::TableHead => style.bold(),
            Tag::Emphasis => style.italic(),
            Tag::CodeBlock(_) => CODE,
            _ => style,
        });
        match tag {
            Tag::Heading { .. } | Tag::HtmlBlock | Tag::Table(_) => self.end_line(),
            Tag::BlockQuote(_) => self.indent("│ ".into(), "│ ".into()),
            Tag::CodeBlock(_) => self.indent("  ".into(), "  ".into()),
            Tag::List(_) => self.list_depth += 1,
            Tag::Item => {
                let number = written.split_whitespace().next();
                let number =
                    number.filter(|it| it.starts_with(|first: char| first.is_ascii_digit()));
                let bullet = format!("{} ", number.unwrap_or("•"));
                let under = " ".repeat(bullet.chars().count());
                self.indent(bullet, under);
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string())
            }
            Tag::TableHead | Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock => self.end_block(),
            TagEnd::BlockQuote(_) | TagEnd::CodeBlock | TagEnd::Item => {
                self.end_line();
                self.margins.pop();
                self.wants_blank_line |= tag != TagEnd::Item;
            }
            TagEnd::List(_) => {
                self.list_depth -= 1;
                self.wants_blank_line |= self.list_depth == 0;
            }
            TagEnd::Link | TagEnd::Image => {
                let address = self.links.pop().unwrap_or_default();
                if self.current.spans().next_back().is_none_or(|(_, it)| !it.ends_with(&address)) {
                    self.write(FAINT, &format!(" ({address})"));
                }
            }
            TagEnd::TableCell => {
                let cell = mem::take(&mut self.current);
                self.table.last_mut().into_iter().for_each(|row| row.push(cell.clone()));
            }
            TagEnd::Table => self.end_table(),
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or(PLAIN)
    }

    fn indent(&mut self, first: String, later: String) {
        self.end_line();
        self.margins.push((first, later));
    }

    fn text(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            self.write(self.style(), piece.strip_suffix('\n').unwrap_or(piece));
            if piece.ends_with('\n') {
                self.break_line();
            }
        }
    }

    fn write(&mut self, style: Style, text: &str) {
        self.current = mem::take(&mut self.current).then(style, expand_tabs(text));
    }

    fn end_block(&mut self) {
        self.end_line();
        self.wants_blank_line = true;
    }

    fn end_line(&mut self) {
        if !self.current.is_empty() {
            self.break_line();
        }
    }

    fn break_line(&mut self) {
        if mem::take(&mut self.wants_blank_line) && !self.lines.is_empty() {
            self.lines.push(Line::default());
        }
        // Nesting without end must leave room for the text.
        let depth = self.margins.len().min(self.width / 8);
        let margins = self.margins.iter_mut().take(depth);
        let (first, later): (String, String) =
            margins.map(|(first, later)| (mem::replace(first, later.clone()), &**later)).collect();
        let [first, later] = [first, later].map(|it| Line::new(FAINT, it).cut(self.width / 2));
        let wrapped = mem::take(&mut self.current).wrap(self.width - first.width());
        let margins = [first].into_iter().chain(std::iter::repeat(later));
        self.lines.extend(margins.zip(wrapped).map(|(margin, line)| margin.append(line)));
    }

    /// In columns if they fit.
    fn end_table(&mut self) {
        let rows = mem::take(&mut self.table);
        let widest = |column| rows.iter().filter_map(|row| row.get(column)).map(Line::width).max();
        let widths = Vec::from_iter((0..).map_while(widest));
        let gaps = CELL_GAP.chars().count() * widths.len().saturating_sub(1);
        let fits = widths.iter().sum::<usize>() + gaps <= self.width;
        for row in &rows {
            let cells = row.iter().zip(&widths);
            let cells = cells.map(|(cell, &width)| cell.clone().pad(if fits { width } else { 1 }));
            self.current = Line::join(cells, CELL_GAP);
            self.end_line();
        }
        self.end_block();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::render::examples::text;

    #[test]
    fn every_kind_of_block() {
        let markdown = "## Done\n\nI **dropped** 20 keys from `config.yml`; see [the list](https://example.com/keys) \
            or <https://example.com>.\nUse Vec<String>.\n\n1. One item that is long enough to be wrapped\n   - [x] inner\n2. Two\n\n\
            > Quoted\n> twice\n\n```sh\nmake\n\n\ttest\n```\n\n| File | Lines |\n|---|---|\n| a.rs | 12 |\n\n---\n<!-- unseen -->\nMerge?";
        let page = text(lines(markdown, 40));
        insta::assert_snapshot!(Vec::from_iter(page.lines().map(str::trim_end)).join("\n"));
    }

    #[test]
    fn what_the_specification_would_drop_or_change_stays_as_written() {
        for markdown in [
            "| Command | Note |\n|---|---|\n| `a || b` | DO NOT RUN |\n",
            "Before\n\n[Warning]: data-loss\n\nAfter\n",
            "|a|\n|-|\n||lost|\n",
            "[Warning]: data-loss\n",
            "3. foo\n7. bar\n",
            "__init__.py, _private_ and 2*3*4\n",
        ] {
            assert_eq!(text(lines(markdown, 80)), markdown);
        }
    }

    #[test]
    fn an_entity_cannot_smuggle_a_control() {
        assert_eq!(text(lines("a&#27;[2J&#x202e;", 80)), "a\\u001b[2J\\u202e\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_fits_and_keeps_its_words(
            markdown in r"(> |- |123456789\. |# |\*\*|\*|_|\|w\|\n\|-\|\n|\||`|\n|\r\n|    |<b>|日本|word | ){0,40}",
            width in 4..60usize,
        ) {
            let lines = lines(&markdown, width);
            prop_assert!(lines.iter().all(|line| line.width() <= width));
            // A fence's first line names its language, and is not shown.
            if !markdown.contains("```") {
                prop_assert_eq!(text(lines).matches('w').count(), markdown.matches('w').count());
            }
        }
    }
}
