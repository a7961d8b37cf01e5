//! Forgiving access to an input's fields: one of the wrong type counts as absent.

use echo_common::Time;
use serde_json::{Map, Value};

use super::limits::{MAX_LABEL_BYTES, cut};

/// The fields of one format that redaction must treat specially.
#[derive(Debug, Clone, Copy)]
pub(crate) struct FieldNames {
    /// These tie inputs together, so the user's own patterns leave them alone.
    pub(crate) ids: &'static [&'static str],
    /// These hold a tool's arguments and results, in which nothing counts as an id.
    pub(crate) content: &'static [&'static str],
}

impl FieldNames {
    pub(crate) const NONE: Self = Self { ids: &[], content: &[] };
}

/// A JSON object to be taken apart.
#[derive(Debug, Clone, Default)]
pub(crate) struct Fields(Map<String, Value>);

impl Fields {
    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    /// Whether the field is there, as `null`. The other methods take that for absent.
    pub(crate) fn is_null(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(Value::is_null)
    }

    pub(crate) fn str(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    /// An id, name or path. A number will do; a blank will not.
    pub(crate) fn label(&self, key: &str) -> Option<String> {
        let mut label = match self.get(key)? {
            Value::String(text) if !text.trim().is_empty() => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => return None,
        };
        cut(&mut label, MAX_LABEL_BYTES);
        Some(label)
    }

    pub(crate) fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.as_bool()
    }

    pub(crate) fn number(&self, key: &str) -> Option<f64> {
        number(self.get(key)?)
    }

    pub(crate) fn count(&self, key: &str) -> Option<u64> {
        self.number(key).filter(|number| *number >= 0.0).map(|number| number.round() as u64)
    }

    /// An RFC 3339 time, or one with no zone, taken as UTC.
    pub(crate) fn time(&self, key: &str) -> Option<Time> {
        let text = self.str(key)?;
        let time: jiff::Timestamp = text.parse().or_else(|_| format!("{text}Z").parse()).ok()?;
        Some(time.into())
    }

    /// A time in milliseconds since the epoch.
    pub(crate) fn time_in_millis(&self, key: &str) -> Option<Time> {
        Some(Time::from_unix(self.number(key)? / 1000.0))
    }

    pub(crate) fn take(&mut self, key: &str) -> Option<Value> {
        self.0.remove(key).filter(|value| !value.is_null())
    }

    pub(crate) fn take_text(&mut self, key: &str) -> Option<String> {
        match self.take(key)? {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// An inner object, or an empty one.
    pub(crate) fn take_fields(&mut self, key: &str) -> Self {
        self.take(key).map(Self::from).unwrap_or_default()
    }

    /// The objects in an array.
    pub(crate) fn take_each(&mut self, key: &str) -> impl Iterator<Item = Self> + use<> {
        let items = match self.take(key) {
            Some(Value::Array(items)) => items,
            _ => Vec::new(),
        };
        items.into_iter().filter(Value::is_object).map(Self::from)
    }

    /// Adds the fields of `other` that this lacks.
    pub(crate) fn fill_from(&mut self, other: Self) {
        for (key, value) in other.0 {
            self.0.entry(key).or_insert(value);
        }
    }

    pub(crate) fn into_value(self) -> Value {
        self.0.into()
    }
}

impl From<Map<String, Value>> for Fields {
    fn from(object: Map<String, Value>) -> Self {
        Self(object)
    }
}

impl From<Value> for Fields {
    fn from(value: Value) -> Self {
        match value {
            Value::Object(object) => Self(object),
            _ => Self::default(),
        }
    }
}

/// A number, also if it was written in quotes.
fn number(value: &Value) -> Option<f64> {
    let quoted = || value.as_str()?.trim().parse().ok();
    value.as_f64().or_else(quoted).filter(|number: &f64| number.is_finite())
}

/// A whole number, also if it was written as `1.0` or `"1"`.
pub(crate) fn whole_number(value: &Value) -> Option<i64> {
    number(value).filter(|number| number.fract() == 0.0).map(|number| number as i64)
}
