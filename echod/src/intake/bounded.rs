//! A JSON parse whose result stays small, whatever the input's size, width or depth.
//!
//! Once the budget is spent, bulk is skipped but short fields are still kept: the id that makes
//! sense of a huge value often comes after it.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::redact::PLACEHOLDER;
use super::{COMMAND_FIELDS, Redactor, repair};
use crate::model::limits::{ELLIPSIS, MAX_DEPTH, MAX_STRING_BYTES, MAX_WHOLE_BYTES, cut};
use crate::model::{FieldNames, Marks};

#[derive(Clone, Copy)]
pub(super) struct Limits {
    string_bytes: usize,
    /// After this many bytes kept, arrays take no more and objects only a few short fields. After
    /// twice as many, no container is entered.
    budget_bytes: usize,
}

impl Limits {
    pub(super) const STORED: Self = Self { string_bytes: MAX_STRING_BYTES, budget_bytes: 2 << 20 };
    pub(super) const WHOLE: Self =
        Self { string_bytes: MAX_WHOLE_BYTES, budget_bytes: MAX_WHOLE_BYTES };
}

const BYTES_PER_VALUE: usize = 32;
const FEW_FIELDS: usize = 64;
const SHORT_STRING_BYTES: usize = 1 << 10;

/// serde_json gives such keys a meaning of its own, and would fail to read ours back.
const RESERVED_KEY_PREFIX: &str = "$serde_json::private::";

/// The fields that say what the `value` beside them is, as in a list of variables or of headers.
const NAME_FIELDS: [&str; 4] = ["name", "Name", "key", "Key"];
const VALUE_FIELDS: [&str; 2] = ["value", "Value"];

pub(super) fn parse(
    text: &str,
    redactor: &Redactor,
    names: FieldNames,
    limits: Limits,
) -> serde_json::Result<(Value, Marks)> {
    // serde_json refuses a number that is out of range. Few inputs have one, so look only then.
    parse_strictly(text, redactor, names, limits).or_else(|error| {
        parse_strictly(&repair::quote_huge_numbers(text).ok_or(error)?, redactor, names, limits)
    })
}

fn parse_strictly(
    text: &str,
    redactor: &Redactor,
    names: FieldNames,
    limits: Limits,
) -> serde_json::Result<(Value, Marks)> {
    let mut parser = serde_json::Deserializer::from_str(text);
    // We count levels ourselves, and `IgnoredAny` skips the deeper ones without recursing.
    parser.disable_recursion_limit();
    let mut intake = Intake {
        redactor,
        names,
        limits,
        kept: 0,
        marks: Marks::default(),
        is_in_private_key: false,
    };
    let value = Slot { intake: &mut intake, level: 1, key: "", is_content: false }
        .deserialize(&mut parser)?;
    parser.end()?;
    Ok((value, intake.marks))
}

struct Intake<'a> {
    redactor: &'a Redactor,
    names: FieldNames,
    limits: Limits,
    kept: usize,
    marks: Marks,
    /// The strings of an array have begun a private key, and not ended it.
    is_in_private_key: bool,
}

impl Intake<'_> {
    fn is_spent(&self) -> bool {
        self.kept > self.limits.budget_bytes
    }

    fn keep(&mut self, key: &str, is_id: bool, text: &str, limit: usize) -> String {
        let (mut kept, marks) = self.redactor.scrub_field(key, is_id, text, limit);
        self.marks = self.marks | marks;
        self.marks.truncated |= cut(&mut kept, limit);
        self.kept += kept.len();
        kept
    }

    /// Redacts what only its neighbours show to be a secret.
    fn finish_array(&mut self, key: &str, mut items: Vec<Value>) -> Value {
        for index in (1..items.len()).rev() {
            if let [Value::String(previous), Value::String(item)] = &mut items[index - 1..=index]
                && let Some(scrubbed) = self.redactor.scrub_item(previous, item)
            {
                *item = scrubbed;
                self.marks.redacted = true;
                self.marks.hides_code |= COMMAND_FIELDS.contains(&key);
            }
        }
        items.into()
    }

    /// The same for an object.
    fn finish_object(&mut self, mut fields: Map<String, Value>) -> Value {
        let text = |key: &str| fields.get(key)?.as_str();
        let secret = VALUE_FIELDS.into_iter().find(|key| {
            let named =
                text(key).and_then(|value| Some((NAME_FIELDS.into_iter().find_map(text)?, value)));
            named.is_some_and(|(name, value)| self.redactor.is_secret_field(name, value))
        });
        if let Some(key) = secret {
            fields.insert(key.into(), PLACEHOLDER.into());
            self.marks.redacted = true;
        }
        fields.into()
    }
}

/// The place of one value.
struct Slot<'a, 'r> {
    intake: &'a mut Intake<'r>,
    level: usize,
    key: &'a str,
    is_content: bool,
}

impl Slot<'_, '_> {
    fn may_hold_container(&self) -> bool {
        self.level < MAX_DEPTH && self.intake.kept < 2 * self.intake.limits.budget_bytes
    }
}

impl<'de> DeserializeSeed<'de> for Slot<'_, '_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        self.intake.kept += BYTES_PER_VALUE;
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Slot<'_, '_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        if self.intake.redactor.is_secret_number(self.key, value) {
            self.intake.marks.redacted = true;
            return Ok(PLACEHOLDER.into());
        }
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        let limit = if self.intake.is_spent() {
            SHORT_STRING_BYTES
        } else {
            self.intake.limits.string_bytes
        };
        let was_in_key = self.intake.is_in_private_key;
        self.intake.is_in_private_key = self.intake.redactor.key_continues(text, was_in_key);
        if was_in_key {
            self.intake.marks.hides_code |= COMMAND_FIELDS.contains(&self.key);
            return Ok(PLACEHOLDER.into());
        }
        let is_id = !self.is_content && self.intake.names.ids.contains(&self.key);
        Ok(self.intake.keep(self.key, is_id, text, limit).into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let entered = self.may_hold_container();
        let mut items = Vec::new();
        while entered && (items.is_empty() || !self.intake.is_spent()) {
            let slot = Slot {
                intake: self.intake,
                level: self.level + 1,
                key: self.key,
                is_content: self.is_content,
            };
            match input.next_element_seed(slot)? {
                Some(item) => items.push(item),
                None => return Ok(self.intake.finish_array(self.key, items)),
            }
        }
        self.intake.marks.truncated |= !entered;
        while input.next_element::<IgnoredAny>()?.is_some() {
            self.intake.marks.truncated = true;
        }
        Ok(if entered { self.intake.finish_array(self.key, items) } else { ELLIPSIS.into() })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let entered = self.may_hold_container();
        let mut fields = Map::new();
        while entered && (fields.len() < FEW_FIELDS || !self.intake.is_spent()) {
            let Some(key) = input.next_key::<String>()? else {
                return Ok(self.intake.finish_object(fields));
            };
            let mut key = self.intake.keep("", false, &key, SHORT_STRING_BYTES);
            if key.starts_with(RESERVED_KEY_PREFIX) {
                key.insert(0, '_');
            }
            let is_content = self.is_content || self.intake.names.content.contains(&key.as_str());
            let slot = Slot { intake: self.intake, level: self.level + 1, key: &key, is_content };
            let value = input.next_value_seed(slot)?;
            self.intake.is_in_private_key = false;
            fields.insert(key, value);
        }
        self.intake.marks.truncated |= !entered;
        while input.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {
            self.intake.marks.truncated = true;
        }
        Ok(if entered { self.intake.finish_object(fields) } else { ELLIPSIS.into() })
    }
}
