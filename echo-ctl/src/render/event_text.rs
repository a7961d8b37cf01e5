//! What an event's summary leaves out: its message, its command or diff, and a call's result.

use anstyle::Style;
use echo_proto::Event;
use regex::Regex;
use serde_json::Value;

use super::style::{FAINT, PLAIN, STRONG};
use super::{Line, block};

/// Of the text around a match, in bytes.
const BEFORE_A_MATCH: usize = 16;
const FROM_A_MATCH: usize = 100;

/// All of it, to go below the event's line.
pub(super) fn whole(event: &Event, width: usize) -> Vec<Line> {
    let margin = Line::new(FAINT, "  │ ");
    let lines = texts(event).into_iter().flat_map(|(style, text)| block::paragraph(text, style));
    let lines = lines.flat_map(|line| line.wrap(width.saturating_sub(margin.width())));
    lines.map(|line| margin.clone().append(line)).collect()
}

/// The first match with a little around it, unless the summary has one.
pub(super) fn excerpt(event: &Event, pattern: &Regex) -> Option<Line> {
    let texts = texts(event).into_iter().map(|(_, text)| text).chain(strings(&event.tool_input));
    let mut matches = texts.filter_map(|text| Some((text, pattern.find(text)?.range())));
    let (text, found) = matches.next().filter(|_| !pattern.is_match(&event.summary))?;
    let start = text.floor_char_boundary(found.start.saturating_sub(BEFORE_A_MATCH));
    let end = text.floor_char_boundary(found.start + FROM_A_MATCH);
    let middle = found.end.min(end);
    let spaced = |part: &str| part.replace(['\n', '\t'], " ");
    let line = Line::new(FAINT, "…").then(FAINT, spaced(&text[start..found.start]));
    Some(
        line.then(STRONG, spaced(&text[found.start..middle]))
            .then(FAINT, spaced(&text[middle..end])),
    )
}

fn texts(event: &Event) -> Vec<(Style, &str)> {
    let Event { text, detail, message, target, .. } = event;
    let own = [text, detail, message, target].into_iter().flatten().next();
    let own = own.filter(|text| !event.summary.ends_with(*text)).map(|text| (PLAIN, text.as_str()));
    own.into_iter()
        .chain(strings(&event.tool_output).into_iter().map(|text| (FAINT, text)))
        .collect()
}

fn strings(value: &Option<Value>) -> Vec<&str> {
    let mut found = Vec::new();
    let mut pending = Vec::from_iter(value);
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => found.push(text.as_str()),
            Value::Array(items) => pending.extend(items.iter().rev()),
            Value::Object(fields) => pending.extend(fields.values().rev()),
            _ => {}
        }
    }
    found
}
