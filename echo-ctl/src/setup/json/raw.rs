//! The members of an object or an array, as slices of its text.

use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// A key, unless in an array, and its value.
pub(super) type Member<'a> = (Option<&'a RawValue>, &'a RawValue);

pub(super) fn members(json: &str) -> Vec<Member<'_>> {
    serde_json::Deserializer::from_str(json).deserialize_any(Members).unwrap_or_default()
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<Member<'de>>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.map(|entry| entry.map(|(key, value)| (Some(key), value))).collect()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let elements = std::iter::from_fn(|| seq.next_element().transpose());
        elements.map(|element| element.map(|value| (None, value))).collect()
    }
}
