//! The names of event types and fields. Serde supplies them, so they cannot drift from the JSON.

use echo_proto::{Event, EventType};
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};
use serde_aux::serde_introspection::serde_introspect;

pub(super) fn event_fields() -> &'static [&'static str] {
    serde_introspect::<Event>()
}

/// Every type that this release knows.
pub(super) fn event_types() -> impl Iterator<Item = EventType> {
    let names = serde_introspect::<EventType>().iter();
    let types = names.flat_map(|name| EventType::deserialize(StrDeserializer::<Error>::new(name)));
    types.filter(|kind| *kind != EventType::Unknown)
}

pub(super) fn parse_event_type(name: &str) -> Result<EventType, String> {
    event_types().find(|kind| kind.to_string() == name.trim()).ok_or_else(|| {
        let names: Vec<_> = event_types().map(|kind| kind.to_string()).collect();
        format!("choose from {}", names.join(", "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_types_are_accepted_or_offered() {
        assert_eq!(parse_event_type("agent_blocked"), Ok(EventType::AgentBlocked));
        let offer = parse_event_type("unknown").unwrap_err();
        assert!(
            offer.starts_with("choose from session_start, ")
                && offer.ends_with(", block_updated, usage")
        );
    }
}
