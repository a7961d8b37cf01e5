//! Errors and finished turns that the user has not seen: for each session, the latest.

use std::collections::BTreeMap;
use std::time::Duration;

use echo_common::Time;
use echo_common::config::Occasion;
use echo_common::phone::Settings;
use echo_proto::{Event, EventType, Source, Status, StopReason};
use serde::{Deserialize, Serialize};

/// The events that [`News::observe`] needs.
pub(super) const TYPES: [EventType; 5] = [
    EventType::PromptSubmitted,
    EventType::AgentError,
    EventType::AgentStopped,
    EventType::SessionEnd,
    EventType::SessionSeen,
];

/// What is older than this when it is read, as after a long stop, is no news.
const MAX_AGE: Duration = Duration::from_hours(1);
/// Nobody can mark an ended session as seen, so this is how long the phone keeps its news.
const KEPT_FOR: Duration = Duration::from_hours(24);

/// Both by session.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct News {
    pub(super) items: BTreeMap<String, Item>,
    prompts: BTreeMap<String, Prompt>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Item {
    pub(super) event: Event,
    pub(super) at: Time,
    pub(super) is_error: bool,
    /// The turn ended within `finished_after` of the user's prompt.
    pub(super) is_short: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Prompt {
    at: Time,
    is_automated: bool,
}

impl News {
    pub(super) fn observe(&mut self, event: Event, settings: &Settings, now: Time) {
        let Some(session) = event.session_key().map(String::from) else { return };
        // A protocol agent's clock may be wrong.
        let at =
            if event.source == Source::Protocol { now } else { Time::from_unix(event.timestamp) };
        let prompt = match event.kind {
            EventType::SessionEnd => self.prompts.remove(&session),
            _ => self.prompts.get(&session).copied(),
        };
        let earlier_error = self.items.get(&session).filter(|it| it.is_error).map(|it| &it.event);
        let occasion = match (event.kind, event.stop_reason) {
            (EventType::PromptSubmitted, _) => {
                self.prompts.insert(session.clone(), Prompt { at, is_automated: event.automated });
                if event.automated {
                    return;
                }
                None
            }
            (EventType::SessionEnd, Some(StopReason::Error)) => Some(Occasion::Error),
            // Whoever tells an agent to exit has seen it. A script has not, and a process may have
            // been killed.
            (EventType::SessionEnd, _)
                if event.source != Source::Hook || prompt.is_some_and(|it| it.is_automated) =>
            {
                return;
            }
            (EventType::SessionEnd | EventType::SessionSeen, _)
            | (EventType::AgentStopped, Some(StopReason::Interrupted)) => None,
            (EventType::AgentError, _) if event.severity.as_deref() == Some("warning") => return,
            // A session that keeps failing in one way is pushed once.
            (EventType::AgentError, _)
                if earlier_error.is_some_and(|it| is_same_error(it, &event)) =>
            {
                return;
            }
            // An error says more than the stop that it caused.
            (_, Some(StopReason::Error)) if earlier_error.is_some() => return,
            (EventType::AgentError, _) | (_, Some(StopReason::Error)) => Some(Occasion::Error),
            (EventType::AgentStopped, _) if event.automated => Some(Occasion::FinishedAutomated),
            (EventType::AgentStopped, _) => Some(Occasion::Finished),
            _ => return,
        };
        let Some(occasion) = occasion else { return self.forget(&session) };
        if at >= now - MAX_AGE && settings.on.contains(&occasion) {
            let is_short = prompt.is_some_and(|it| at.since(it.at) < settings.finished_after);
            let is_error = occasion == Occasion::Error;
            self.items.insert(session, Item { event, at, is_error, is_short });
        }
    }

    pub(super) fn forget(&mut self, session: &str) {
        self.items.remove(session);
    }

    /// Drops what is muted, or has been seen with no event to say so.
    pub(super) fn follow(&mut self, status: &Status, now: Time) {
        if status.daemon.muted_until.is_some() {
            self.items.clear();
        }
        for session in &status.sessions {
            let seen_at = session.seen_at.map(Time::from_unix);
            let is_seen = |item: &Item| seen_at > Some(item.at) && item.is_error;
            if session.muted_until.is_some() || self.items.get(&*session.key()).is_some_and(is_seen)
            {
                self.forget(&session.key());
            }
        }
        self.prompts.retain(|_, prompt| prompt.at > now - KEPT_FOR);
        self.items.retain(|_, item| item.at > now - KEPT_FOR);
        // The clock may have been set back.
        self.items.values_mut().for_each(|item| item.at = item.at.min(now));
    }
}

/// Their words can differ by a request's id.
fn is_same_error(one: &Event, other: &Event) -> bool {
    (&one.error_code, &one.severity, one.retriable)
        == (&other.error_code, &other.severity, other.retriable)
}
