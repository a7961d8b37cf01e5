//! What the planner sends to the channels, and its text.
//!
//! The text holds no control or bidi character. Each channel adds the escaping of its own syntax.

use echo_common::both_ends;
use echo_common::{Time, spoken};
use echo_proto::{Event, EventType, Source, StopReason, TmuxPane};
use serde::Serialize;

use super::subject::Subject;
use crate::model::wording;

/// How many of a burst's events are spelled out.
const MAX_LINES: usize = 8;

pub(super) const TEST_TEXT: &str = "This is a test alert";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Action {
    /// See `Planner::raise_due` for when.
    Raise,
    Remind,
    /// Some of its blocks have ended or changed, or its buttons must. Not worth interrupting for.
    Redraw,
    Clear,
}

/// One step in the life of one alert: its raise, a reminder, a redraw or its clear.
#[derive(Debug, Clone)]
pub(super) struct Notification {
    pub(super) action: Action,
    /// The same from raise to clear: the `seq` of the first subject.
    pub(super) id: u64,
    /// The first subject, or for a clear its `agent_unblocked`.
    pub(super) event: Event,
    /// The label of that event's session.
    pub(super) label: String,
    /// What it is still about. A clear has none.
    pub(super) subjects: Vec<Subject>,
    /// Its tmux message goes to the servers of these: those of its subjects, or for a host the user's own.
    pub(super) panes: Vec<TmuxPane>,
}

impl Notification {
    /// The first notification of a new alert. There must be a subject.
    pub(super) fn raise(subjects: Vec<Subject>) -> Self {
        Self::about(Action::Raise, subjects[0].event.seq, subjects)
    }

    /// There must be a subject.
    pub(super) fn about(action: Action, id: u64, subjects: Vec<Subject>) -> Self {
        let event = subjects[0].event.clone();
        let label = subjects[0].label.clone();
        let panes = subjects.iter().filter_map(|subject| subject.pane.clone()).collect();
        Self { action, id, event, label, subjects, panes }
    }

    pub(super) fn clear(id: u64, ending: Event, label: String) -> Self {
        let action = Action::Clear;
        Self { action, id, event: ending, label, subjects: Vec::new(), panes: Vec::new() }
    }

    /// What `alert-test` sends.
    pub(super) fn test(panes: Vec<TmuxPane>) -> Self {
        let mut event = Event::default();
        event.kind = EventType::AgentMessage;
        event.source = Source::Daemon;
        event.timestamp = Time::now().unix();
        event.agent = "echo".into();
        event.summary = TEST_TEXT.into();
        let subject = Subject { label: event.agent.clone(), ..Subject::new(event) };
        Self { panes, ..Self::raise(vec![subject]) }
    }

    /// Whether it asks for the user's attention, rather than tidies up.
    pub(super) fn interrupts(&self) -> bool {
        matches!(self.action, Action::Raise | Action::Remind)
    }

    /// Only an alert for blocks stays up until it is cleared.
    pub(super) fn is_for_blocks(&self) -> bool {
        self.event.kind == EventType::AgentBlocked
    }

    pub(super) fn label(&self) -> String {
        plain(&self.label)
    }

    pub(super) fn title(&self) -> String {
        let still = if self.action == Action::Remind { "still " } else { "" };
        match (self.subjects.len(), self.is_for_blocks()) {
            (0 | 1, true) => format!("{} is {still}waiting", self.label()),
            (0 | 1, false) => self.label(),
            (count, true) => format!("{count} requests are {still}waiting"),
            (count, false) => format!("{count} agents have news"),
        }
    }

    /// What goes under the title: one line for each subject.
    pub(super) fn body(&self) -> String {
        if self.subjects.len() > 1 {
            return self.lines().join("\n");
        }
        let words = last_message(&self.event);
        self.body_with(&words.map_or_else(|| summary(&self.event), |words| plain(&words)))
    }

    /// The body for one subject, of which `text` says what it is.
    pub(super) fn body_with(&self, text: &str) -> String {
        match self.subjects.first().and_then(|subject| self.waited(subject)) {
            // It comes first, where it cannot be taken for the end of a command.
            Some(waited) => format!("Waiting for {waited}. {text}"),
            None => text.into(),
        }
    }

    /// All of it on one line.
    pub(super) fn text(&self) -> String {
        let [only] = &self.subjects[..] else {
            return format!("{}: {}", self.title(), self.lines().join(" | "));
        };
        match self.waited(only) {
            Some(waited) => format!("{} after {waited}: {}", self.title(), summary(&only.event)),
            None => self.line(only),
        }
    }

    /// Whom it is about, and no more.
    pub(super) fn brief(&self) -> String {
        match &self.subjects[..] {
            [_, _, ..] => {
                format!("{}: {}", self.title(), self.listed(|it| plain(&it.label)).join(", "))
            }
            _ if self.is_for_blocks() => self.title(),
            _ => format!("{} has news", self.label()),
        }
    }

    /// For `echo-ctl` to put into words.
    pub(super) fn spoken(&self) -> spoken::Alert {
        let subjects = self.subjects.iter().map(|subject| spoken::Subject {
            label: subject.label.clone(),
            event: subject.event.clone(),
            waited: (self.action == Action::Remind).then_some(subject.waited),
        });
        spoken::Alert { subjects: subjects.collect() }
    }

    /// Only a reminder says how long a block has waited.
    fn waited(&self, subject: &Subject) -> Option<String> {
        (self.action == Action::Remind).then(|| wording::duration(subject.waited))
    }

    fn line(&self, subject: &Subject) -> String {
        let waited = self.waited(subject).map(|waited| format!(", for {waited}"));
        let label = plain(&subject.label);
        format!("{label}{}: {}", waited.unwrap_or_default(), summary(&subject.event))
    }

    fn lines(&self) -> Vec<String> {
        self.listed(|subject| self.line(subject))
    }

    fn listed(&self, describe: impl Fn(&Subject) -> String) -> Vec<String> {
        let (shown, rest) = self.subjects.split_at(self.subjects.len().min(MAX_LINES));
        let rest = (!rest.is_empty()).then(|| format!("and {} more", rest.len()));
        shown.iter().map(describe).chain(rest).collect()
    }
}

fn summary(event: &Event) -> String {
    plain(&match &event.options[..] {
        [] => wording::with_last_words(event),
        options => format!("{} ({})", event.summary, wording::quote(&options.join(" / "))),
    })
}

pub(super) fn plain(text: &str) -> String {
    text.replace(echo_platform::acts_on_display, "\u{fffd}")
}

/// `None` unless the event is the end of a turn in which something was said.
fn last_message(event: &Event) -> Option<String> {
    let message = event.message.as_deref().filter(|_| event.kind == EventType::AgentStopped)?;
    let lead = wording::turn_ended(event.stop_reason.unwrap_or(StopReason::EndTurn), 0);
    let line = Vec::from_iter(wording::words(message)).join(" ");
    (!line.is_empty()).then(|| format!("{lead}: {}", both_ends(&line)))
}
