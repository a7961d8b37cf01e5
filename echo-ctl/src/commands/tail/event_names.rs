//! The names of event types and fields. Serde supplies them, so they cannot drift from the JSON.

use echo_common::event_word::{self, WORDS};
use echo_proto::{Event, EventType};
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};
use serde_aux::serde_introspection::serde_introspect;

/// One value of `--type`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Type(EventType),
    /// As the log prints it.
    Word(&'static str),
}

pub(super) fn event_fields() -> &'static [&'static str] {
    serde_introspect::<Event>()
}

/// Every type that this release knows.
pub(super) fn event_types() -> impl Iterator<Item = EventType> {
    let names = serde_introspect::<EventType>().iter();
    let types = names.flat_map(|name| EventType::deserialize(StrDeserializer::<Error>::new(name)));
    types.filter(|kind| *kind != EventType::Unknown)
}

pub(super) fn parse_kind(name: &str) -> Result<Kind, String> {
    let name = name.trim();
    let as_type = event_types().find(|kind| kind.to_string().eq_ignore_ascii_case(name));
    let as_word = || event_word::find(name).map(|(word, _)| Kind::Word(word));
    as_type.map(Kind::Type).or_else(as_word).ok_or_else(|| {
        let types = Vec::from_iter(event_types().map(|kind| kind.to_string())).join(", ");
        let words = WORDS.map(|(word, _)| word).join(", ").to_lowercase();
        format!("choose from {types}; or from the words that tail prints: {words}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_types_and_words_are_accepted_or_offered() {
        assert_eq!(parse_kind("agent_blocked"), Ok(Kind::Type(EventType::AgentBlocked)));
        assert_eq!(parse_kind("blocked"), Ok(Kind::Word("BLOCKED")));
        let offer = parse_kind("unknown").unwrap_err();
        assert!(offer.starts_with("choose from session_start, ") && !offer.contains("unknown"));
    }

    #[test]
    fn every_type_has_a_word() {
        for kind in event_types() {
            assert!(WORDS.iter().any(|(_, types)| types.contains(&kind)), "{kind}");
        }
    }
}
