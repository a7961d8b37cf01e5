//! Leaves `usage` and `session_seen` events out of what people read.
//!
//! The daemon filters only by a list of types to keep. Such a list would also drop the types of a
//! later release, and the count on a `gap` of pruned events. So `tail` reads everything and skips
//! these itself, and uses a list only to count the last N events.

use echo_proto::{Client, Error, EventType, Filter, Subscription};
use serde::Deserialize;

use super::event_names::event_types;

const BOOKKEEPING: [EventType; 2] = [EventType::Usage, EventType::SessionSeen];

/// Subscribes so that these do not count towards `filter.last`.
pub(super) fn subscribe_without_counting(
    client: &Client,
    filter: Filter,
) -> Result<Subscription, Error> {
    if filter.last.is_none_or(|last| last == u64::MAX) {
        return client.subscribe(filter);
    }
    let shown = event_types().filter(|kind| !BOOKKEEPING.contains(kind));
    let last_shown = client.subscribe(filter.clone().types(shown).no_follow())?;
    if filter.no_follow {
        // A second subscription could find newer events, and print more than N.
        return Ok(last_shown);
    }
    client.subscribe(filter.resume(last_shown.cursor().clone()))
}

pub(super) fn is_bookkeeping(json: &str) -> bool {
    #[derive(Deserialize)]
    struct Typed {
        r#type: EventType,
    }
    serde_json::from_str::<Typed>(json).is_ok_and(|event| BOOKKEEPING.contains(&event.r#type))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_events_own_type_hides_it() {
        assert!(is_bookkeeping(r#"{"seq":1,"type":"usage","input_tokens":1200}"#));
        assert!(!is_bookkeeping(r#"{"seq":2,"type":"gap","lost":3}"#));
        assert!(!is_bookkeeping(
            r#"{"seq":3,"type":"of_a_later_release","payload":{"type":"usage"}}"#
        ));
    }
}
