//! The names of event types and fields. Serde supplies them, so they cannot drift from the JSON.

use echo_proto::{Event, EventType};
use serde::de::value::{Error, StrDeserializer};
use serde::de::{Deserialize, DeserializeOwned, Deserializer, Error as _, Visitor};

pub(super) fn event_fields() -> &'static [&'static str] {
    names_in::<Event>()
}

pub(super) fn event_type(name: &str) -> Result<EventType, String> {
    let known = |name: &str| {
        let kind = EventType::deserialize(StrDeserializer::<Error>::new(name));
        kind.ok().filter(|kind| *kind != EventType::Unknown)
    };
    known(name.trim()).ok_or_else(|| {
        let names = names_in::<EventType>().iter().copied().filter(|name| known(name).is_some());
        format!("choose from {}", names.collect::<Vec<_>>().join(", "))
    })
}

fn names_in<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut names: Names = &[];
    let _ = T::deserialize(Listener(&mut names));
    names
}

type Names = &'static [&'static str];

/// Notes the names that a derived `Deserialize` announces, and supplies no value.
struct Listener<'a>(&'a mut Names);

impl<'de> Deserializer<'de> for Listener<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("only listening"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        names: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        *self.0 = names;
        self.deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        names: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_struct(name, names, visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_types_are_accepted_or_offered() {
        assert_eq!(event_type("agent_blocked"), Ok(EventType::AgentBlocked));
        let offer = event_type("unknown").unwrap_err();
        assert!(
            offer.starts_with("choose from session_start, ") && offer.ends_with(", block_updated")
        );
    }
}
