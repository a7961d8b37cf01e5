//! Errors and finished turns that the user has not seen: for each session, the latest.

use std::collections::BTreeMap;
use std::time::Duration;

use echo_common::Time;
use echo_common::config::Occasion;
use echo_common::phone::Settings;
use echo_proto::{Event, EventType, SessionStatus, Source, Status, StopReason};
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
/// How long the phone keeps news that is never seen.
const KEPT_FOR: Duration = Duration::from_hours(24);

/// Both by session.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct News {
    pub(super) items: BTreeMap<String, Item>,
    /// When the user last prompted it.
    prompted_at: BTreeMap<String, Time>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Item {
    pub(super) event: Event,
    pub(super) at: Time,
    pub(super) is_error: bool,
    /// The turn ended within `finished_after` of the user's prompt.
    pub(super) is_short: bool,
}

impl News {
    pub(super) fn observe(&mut self, event: &Event, settings: &Settings, now: Time) {
        let Some(session) = event.session_key().map(String::from) else { return };
        // A protocol agent's clock may be wrong. But what a host brings may really be hours old.
        let is_untimed = event.source == Source::Protocol && event.host.is_none();
        let at = if is_untimed { now } else { Time::from_unix(event.timestamp) };
        let earlier_error = self.items.get(&session).filter(|it| it.is_error).map(|it| &it.event);
        let occasion = match (event.kind, event.stop_reason) {
            // A scheduled prompt does not show that the user has seen the last turn end.
            (EventType::PromptSubmitted, _) if event.automated => return,
            (EventType::PromptSubmitted, _) => {
                self.prompted_at.insert(session.clone(), at);
                None
            }
            (EventType::SessionSeen, _)
            | (EventType::AgentStopped, Some(StopReason::Interrupted)) => None,
            (EventType::SessionEnd, Some(StopReason::Error)) => Some(Occasion::Error),
            (EventType::AgentError, _) if event.severity.as_deref() == Some("warning") => return,
            // A session that keeps failing in one way is pushed once.
            (EventType::AgentError, _)
                if earlier_error.is_some_and(|it| is_same_error(it, event)) =>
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
            let is_short = self
                .prompted_at
                .get(&session)
                .is_some_and(|&it| at.since(it) < settings.finished_after);
            let is_error = occasion == Occasion::Error;
            self.items.insert(session, Item { event: event.clone(), at, is_error, is_short });
        }
    }

    /// `session` is as the event `end` has left it.
    pub(super) fn observe_end(&mut self, end: &Event, session: &SessionStatus) {
        // A process that dies or a protocol agent can leave an error, and no unseen end of a turn.
        let has_been_left =
            end.source == Source::Hook && end.stop_reason.is_none() && !session.unseen;
        if has_been_left || session.muted_until.is_some() {
            self.forget(&session.key());
        }
        self.prompted_at.remove(&*session.key());
    }

    fn forget(&mut self, session: &str) {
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
        self.prompted_at.retain(|_, at| *at > now - KEPT_FOR);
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
