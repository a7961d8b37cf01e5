//! Keeps the user's e-mail address out of what is stored without being understood.
//!
//! Agents send it along under many names, so every address goes, except from content.

use std::ops::Range;

use serde_json::Value;

use super::redact::replace;
use crate::model::{Fact, Marks, Observation, Start};

/// A field whose name ends in one of these holds a tool's arguments or results, of any type.
const TOOL_FIELDS: [&str; 9] =
    ["input", "args", "arguments", "output", "result", "result_json", "response", "edits", "diff"];

/// These are content only as strings: an object named `message` can be an envelope.
const TEXT_FIELDS: [&str; 7] =
    ["prompt", "text", "content", "message", "command", "stdout", "stderr"];

/// From the two things that are stored as the agent sent them.
pub(crate) fn remove_email_addresses(observation: &mut Observation) {
    for fact in &mut observation.facts {
        if let Fact::Unrecognized { payload: value, .. }
        | Fact::SessionStarted(Start { metadata: Some(value), .. }) = fact
        {
            *value = without_email_addresses(value.take(), &mut observation.origin.marks);
        }
    }
}

pub(crate) fn without_email_addresses(mut value: Value, marks: &mut Marks) -> Value {
    match &mut value {
        Value::String(text) => scrub(text, marks),
        Value::Array(items) => {
            for item in items {
                *item = without_email_addresses(item.take(), marks);
            }
        }
        Value::Object(fields) => {
            for (mut key, mut field) in std::mem::take(fields) {
                if !is_content(&key, &field) {
                    field = without_email_addresses(field, marks);
                }
                scrub(&mut key, marks);
                fields.insert(key, field);
            }
        }
        _ => {}
    }
    value
}

fn is_content(key: &str, value: &Value) -> bool {
    let key = key.to_ascii_lowercase();
    let is_among = |names: &[&str]| names.iter().any(|name| key.ends_with(name));
    is_among(&TOOL_FIELDS) || value.is_string() && is_among(&TEXT_FIELDS)
}

fn scrub(text: &mut String, marks: &mut Marks) {
    let addresses: Vec<_> =
        text.match_indices('@').filter_map(|(at, _)| address_around(text, at)).collect();
    if !addresses.is_empty() {
        (*text, marks.redacted) = replace(text, 0..text.len(), addresses);
    }
}

fn address_around(text: &str, at: usize) -> Option<Range<usize>> {
    let start = text[..at].trim_end_matches(|c: char| c.is_alphanumeric() || "._%+-".contains(c));
    let domain =
        text[at + 1..].split(|c: char| !c.is_alphanumeric() && !".-".contains(c)).next()?;
    let user = &text[start.len()..at];
    let domain = domain.trim_end_matches('.');
    let (_, top_level) = domain.rsplit_once('.')?;
    // Not a remote such as `git@host.org`, or a package such as `left-pad@1.3.0`.
    let is_address = !matches!(user, "" | "git") && top_level.chars().all(char::is_alphabetic);
    is_address.then_some(start.len()..at + 1 + domain.len())
}
