//! A span, in a form that can be saved while it is open.

use std::collections::BTreeMap;
use std::fmt::Display;

use echo_common::Time;
use serde::{Deserialize, Serialize};

use super::Id;

/// Longer names, ids and the like are cut, and end in `…`.
const MAX_NAME_BYTES: usize = 256;
/// The same for a prompt, a message, or a call's arguments or result.
pub(super) const MAX_CONTENT_BYTES: usize = 16 << 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) id: Id,
    pub(crate) place: Place,
    /// Absent for this machine.
    pub(crate) host: Option<String>,
    pub(crate) name: String,
    pub(crate) start: Time,
    /// While it is open, the time of its latest event.
    pub(crate) end: Time,
    pub(crate) attributes: BTreeMap<String, Value>,
    /// The attributes that leave the machine only if the user has asked for content.
    pub(crate) content: BTreeMap<String, String>,
    /// The kind of error that it ended in. Never the error's text.
    pub(crate) error: Option<String>,
}

/// Where a span belongs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) trace: Id,
    pub(crate) parent: Option<Id>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Value {
    Flag(bool),
    Integer(i64),
    Fraction(f64),
    Text(String),
}

impl Span {
    /// The place of its children.
    pub(super) fn inside(&self) -> Place {
        Place { trace: self.place.trace, parent: Some(self.id) }
    }

    pub(super) fn set(&mut self, key: &str, value: Value) {
        self.attributes.insert(key.into(), value);
    }

    /// For a name, an id or a word. Whatever a person, a model or a tool wrote is content.
    pub(super) fn set_name(&mut self, key: &str, name: Option<impl Display>) {
        if let Some(name) = name {
            self.set(key, Value::Text(short(&name.to_string())));
        }
    }

    pub(super) fn set_content(&mut self, key: &str, text: Option<&str>) {
        self.content.extend(text.map(|text| (key.into(), cut(text, MAX_CONTENT_BYTES))));
    }

    pub(super) fn add(&mut self, key: &str, count: Option<u64>) {
        let Some(count) = count else { return };
        let before = match self.attributes.get(key) {
            Some(&Value::Integer(before)) => before,
            _ => 0,
        };
        self.set(key, Value::Integer(before.saturating_add_unsigned(count)));
    }

    pub(super) fn add_fraction(&mut self, key: &str, amount: Option<f64>) {
        let before = match self.attributes.get(key) {
            Some(&Value::Fraction(before)) => before,
            _ => 0.0,
        };
        // JSON has no infinity, so the state could not be read again.
        if let Some(sum) = amount.map(|amount| before + amount).filter(|sum| sum.is_finite()) {
            self.set(key, Value::Fraction(sum));
        }
    }
}

pub(super) fn short(name: &str) -> String {
    cut(name, MAX_NAME_BYTES)
}

pub(super) fn cut(text: &str, bytes: usize) -> String {
    match text.len() > bytes {
        true => format!("{}…", &text[..text.floor_char_boundary(bytes)]),
        false => text.into(),
    }
}
