//! One thing to say about a session.

use echo_proto::{Event, EventType, StopReason};

use super::Message;
use super::request::{self, quoted};
use super::words::{list, sentence};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Report {
    pub(crate) topic: Topic,
    /// What follows the session's name, as in "edited three files."
    predicate: String,
    /// The agent's own words, which never come without the name of who said them.
    pub(crate) message: Option<Message>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Topic {
    Block,
    Error,
    /// A call that failed or was denied, or a warning in a message.
    Setback,
    /// A message that ends in one.
    Question,
    Finished,
    Progress,
}

impl Report {
    pub(crate) fn new(topic: Topic, predicate: impl Into<String>) -> Self {
        Self { topic, predicate: predicate.into(), message: None }
    }

    pub(crate) fn lost_host() -> Self {
        Self::new(Topic::Error, "cannot be reached, with agents at work.")
    }

    /// `None` for an event that is not worth saying by itself.
    pub(crate) fn of(event: &Event) -> Option<Self> {
        let message = event.message.as_deref().unwrap_or_default();
        let quoting =
            |topic, lead| Self::new(topic, sentence(&format!("{lead}: {}", quoted(message))));
        Some(match (event.kind, event.stop_reason) {
            (EventType::AgentBlocked | EventType::BlockUpdated, _) => {
                Self::new(Topic::Block, request::of(event))
            }
            (EventType::AgentError, _) if event.severity.as_deref() == Some("warning") => {
                quoting(Topic::Progress, "has a warning")
            }
            (EventType::AgentError, _)
                if event.error_code.as_deref() == Some("host_unreachable") =>
            {
                Self::lost_host()
            }
            (EventType::AgentError, _) => quoting(Topic::Error, "hit an error"),
            (EventType::AgentStopped, Some(StopReason::Error)) => {
                quoting(Topic::Error, "stopped on an error")
            }
            (EventType::AgentStopped, Some(StopReason::Interrupted)) => {
                Self::new(Topic::Progress, "was interrupted.")
            }
            (EventType::AgentStopped, _) => {
                let runs_on = event.background_tasks.is_some_and(|count| count > 0);
                let lead = if runs_on { "finished, with work still running" } else { "finished" };
                Self::new(Topic::Finished, lead).with(Message::parse(message))
            }
            (EventType::AgentMessage, _) => {
                let message = Message::parse(event.text.as_ref().unwrap_or(&event.summary));
                message.is_news().then(|| Self::new(Topic::Progress, "says").with(message))?
            }
            (EventType::SessionEnd, Some(StopReason::Error)) => {
                Self::new(Topic::Error, "died in the middle of a turn.")
            }
            (EventType::Gap, _) => Self::new(Topic::Setback, "lost some events."),
            _ => return None,
        })
    }

    pub(crate) fn with(self, message: Message) -> Self {
        let topic = match self.topic {
            _ if message.asks() => Topic::Question,
            _ if message.warns() => Topic::Setback,
            topic => topic,
        };
        Self { topic, message: Some(message), ..self }
    }

    /// `subject` is the session's name, or "It".
    pub(crate) fn told_of(&self, subject: &str) -> String {
        match self.message.as_ref().map(Message::spoken).filter(|words| !words.is_empty()) {
            Some(words) => format!("{subject} {}: {words}", self.predicate.trim_end_matches('.')),
            None => sentence(&format!("{subject} {}", self.predicate)),
        }
    }
}

impl Topic {
    /// All that there is time to say of several reports: whose they are.
    pub(crate) fn folded<'a>(self, names: impl IntoIterator<Item = &'a str>) -> String {
        let mut distinct = Vec::new();
        for name in names.into_iter().map(str::to_owned) {
            distinct.extend((!distinct.contains(&name)).then_some(name));
        }
        let [one, several] = match self {
            Self::Block => ["is waiting for you", "are waiting for you"],
            Self::Error => ["hit errors"; 2],
            Self::Setback => ["needs a look", "need a look"],
            Self::Question => ["has a question", "have questions"],
            Self::Finished => ["finished"; 2],
            Self::Progress => ["has news", "have news"],
        };
        format!("{} {}.", list(&distinct, "and"), if distinct.len() == 1 { one } else { several })
    }
}
