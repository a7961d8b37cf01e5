//! Writing new JSON in the style of the file that it goes into.

use std::ops::Range;

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};

/// What JSON counts as white space.
pub(super) const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

/// What agents write themselves.
const DEFAULT_INDENT: &str = "  ";

pub(super) struct Layout<'a> {
    line_end: &'static str,
    /// One level of indentation. A one-line file has none.
    step: Option<&'a str>,
    /// Whether a space follows colons and commas.
    spaced: bool,
}

impl<'a> Layout<'a> {
    /// Learns from the first property of `text`, whose key and colon are at `sample`.
    pub(super) fn of(text: &'a str, sample: Option<Range<usize>>) -> Self {
        let (step, spaced) = match sample {
            Some(key) => (own_line_indent(&text[..key.start]), text[key].ends_with(SPACE)),
            None => (Some(DEFAULT_INDENT), true),
        };
        Self { line_end: line_end(text), step, spaced }
    }

    /// A member to follow the comma of the one that starts after `before`.
    pub(super) fn next_member(
        &self,
        before: &str,
        key: Option<&str>,
        value: &impl Serialize,
    ) -> serde_json::Result<String> {
        let indent = own_line_indent(before);
        let gap = indent.map_or(self.space().to_owned(), |indent| self.new_line(indent));
        Ok(format!("{gap}{}", self.member(indent, key, value)?))
    }

    /// The interior for an empty container that comes after `before`.
    pub(super) fn only_member(
        &self,
        before: &str,
        key: Option<&str>,
        value: &impl Serialize,
    ) -> serde_json::Result<String> {
        let Some(step) = self.step else { return self.member(None, key, value) };
        let line = before.rsplit('\n').next().unwrap_or_default();
        let outer = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
        let inner = format!("{outer}{step}");
        let member = self.member(Some(&inner), key, value)?;
        Ok(format!("{}{member}{}", self.new_line(&inner), self.new_line(outer)))
    }

    fn member(
        &self,
        indent: Option<&str>,
        key: Option<&str>,
        value: &impl Serialize,
    ) -> serde_json::Result<String> {
        let value = match indent {
            Some(indent) => {
                let lines = pretty(value, self.step.unwrap_or(DEFAULT_INDENT))?;
                lines.replace('\n', &self.new_line(indent))
            }
            None if self.spaced => pretty(value, "")?.replace(",\n", ", ").replace('\n', ""),
            None => serde_json::to_string(value)?,
        };
        match key {
            Some(key) => Ok(format!("{}:{}{value}", serde_json::to_string(key)?, self.space())),
            None => Ok(value),
        }
    }

    fn new_line(&self, indent: &str) -> String {
        format!("{}{indent}", self.line_end)
    }

    fn space(&self) -> &'static str {
        if self.spaced { " " } else { "" }
    }
}

pub(super) fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// The indentation of what follows `before`, if that begins a line.
fn own_line_indent(before: &str) -> Option<&str> {
    let (_, line) = before.rsplit_once('\n')?;
    line.trim_matches(SPACE).is_empty().then_some(line)
}

fn pretty(value: &impl Serialize, step: &str) -> serde_json::Result<String> {
    let formatter = PrettyFormatter::with_indent(step.as_bytes());
    let mut serializer = Serializer::with_formatter(Vec::new(), formatter);
    value.serialize(&mut serializer)?;
    Ok(String::from_utf8_lossy(&serializer.into_inner()).into_owned())
}
