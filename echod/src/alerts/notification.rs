//! What the planner sends to the channels, and its text.
//!
//! The text holds no control or bidi character. Each channel adds the escaping of its own syntax.

use echo_common::Time;
use echo_proto::{Event, EventType, Source, TmuxPane};
use serde::{Deserialize, Serialize};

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
    /// Some of its blocks have ended, or are better known. Not worth interrupting for.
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
    /// What it is still about. A clear has none.
    pub(super) subjects: Vec<Subject>,
    /// Where it was raised.
    pub(super) panes: Vec<TmuxPane>,
}

/// A block, an error, a crash or a finished turn.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Subject {
    pub(super) event: Event,
    pub(super) pane: Option<TmuxPane>,
}

impl Notification {
    /// The first notification of a new alert. There must be a subject.
    pub(super) fn raise(subjects: Vec<Subject>) -> Self {
        let event = subjects[0].event.clone();
        let panes = subjects.iter().filter_map(|subject| subject.pane.clone()).collect();
        Self { action: Action::Raise, id: event.seq, event, subjects, panes }
    }

    /// What `alert-test` sends.
    pub(super) fn test(panes: Vec<TmuxPane>) -> Self {
        let mut event = Event::default();
        event.kind = EventType::AgentMessage;
        event.source = Source::Daemon;
        event.timestamp = Time::now().unix();
        event.agent = "echo".into();
        event.summary = TEST_TEXT.into();
        Self { panes, ..Self::raise(vec![Subject { event, pane: None }]) }
    }

    /// Whether it asks for the user's attention, rather than tidies up.
    pub(super) fn interrupts(&self) -> bool {
        matches!(self.action, Action::Raise | Action::Remind)
    }

    /// Only an alert for blocks stays up until it is cleared.
    pub(super) fn is_for_blocks(&self) -> bool {
        self.event.kind == EventType::AgentBlocked
    }

    pub(super) fn title(&self) -> String {
        let still = if self.action == Action::Remind { "still " } else { "" };
        match (self.subjects.len(), self.is_for_blocks()) {
            (0 | 1, true) => format!("{} is {still}waiting", project(&self.event)),
            (0 | 1, false) => project(&self.event),
            (count, true) => format!("{count} requests are {still}waiting"),
            (count, false) => format!("{count} agents have news"),
        }
    }

    /// What goes under the title: one line for each subject.
    pub(super) fn body(&self) -> String {
        if self.subjects.len() > 1 { self.lines().join("\n") } else { summary(&self.event) }
    }

    /// All of it on one line.
    pub(super) fn text(&self) -> String {
        match (self.subjects.len(), self.action) {
            (0 | 1, Action::Remind) => format!("{}: {}", self.title(), summary(&self.event)),
            (0 | 1, _) => line(&self.event),
            _ => format!("{}: {}", self.title(), self.lines().join(" | ")),
        }
    }

    /// Short enough to listen to: of a burst, only the projects.
    pub(super) fn speech(&self) -> String {
        if self.subjects.len() <= 1 {
            return self.text();
        }
        let mut projects = self.listed(project);
        projects.dedup();
        format!("{}: {}", self.title(), projects.join(", "))
    }

    fn lines(&self) -> Vec<String> {
        self.listed(line)
    }

    fn listed(&self, describe: fn(&Event) -> String) -> Vec<String> {
        let (shown, rest) = self.subjects.split_at(self.subjects.len().min(MAX_LINES));
        let rest = (!rest.is_empty()).then(|| format!("and {} more", rest.len()));
        shown.iter().map(|subject| describe(&subject.event)).chain(rest).collect()
    }
}

fn line(event: &Event) -> String {
    format!("{}: {}", project(event), summary(event))
}

fn project(event: &Event) -> String {
    plain(&wording::quote(event.project.as_deref().unwrap_or(&event.agent)))
}

fn summary(event: &Event) -> String {
    plain(&match &event.options[..] {
        [] => wording::with_last_words(event),
        options => format!("{} ({})", event.summary, wording::quote(&options.join(" / "))),
    })
}

fn plain(text: &str) -> String {
    text.replace(echo_platform::acts_on_display, "\u{fffd}")
}
