//! How long a session has worked without its user, and so whether its finish deserves an alert.

use std::time::Duration;

use echo_common::{Time, closing_question};
use echo_proto::{Event, Source, TmuxPane};
use serde::{Deserialize, Serialize};

use crate::alerts::planner::time_of;
use crate::alerts::subject::Subject;

/// Work that takes this long is more than a reaction to a background task's output.
const MORE_THAN_A_REACTION: Duration = Duration::from_secs(30);

/// A session's work since the user's last prompt or answer. It runs on across stops until the
/// session is idle.
///
/// It is stored as JSON: add fields, and keep the stored names.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Unattended {
    #[serde(rename = "began_by_its_clock")]
    began_by_agent_clock: Time,
    #[serde(rename = "began_by_ours")]
    began_by_our_clock: Time,
    /// When its latest error was, or will be, reported.
    pub(super) error_due: Option<Time>,
    /// The latest stop. The agent may yet go on.
    pub(super) stop: Option<Stop>,
    /// When the main agent first made a call after that.
    pub(super) resumed_at: Option<Time>,
    /// The latest message if it asks something, for an agent whose stops do not repeat it.
    pub(super) question: Option<String>,
    /// How many background tasks ran on when the session last fell idle.
    pub(super) tasks_left: Option<u64>,
    /// For the alert, should the agent die.
    #[serde(skip)]
    pub(super) pane: Option<TmuxPane>,
}

/// An `agent_stopped`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Stop {
    pub(super) subject: Subject,
    pub(super) read_at: Time,
}

impl Unattended {
    pub(super) fn new(began_by_agent_clock: Time, now: Time) -> Self {
        Self { began_by_agent_clock, began_by_our_clock: now, ..Self::default() }
    }

    pub(super) fn record_stop(&mut self, event: Event, now: Time) {
        let worked_for = self.resumed_at.take().map(|at| time_of(&event).since(at));
        if worked_for >= Some(MORE_THAN_A_REACTION) {
            self.tasks_left = None;
        }
        self.stop = Some(Stop { subject: Subject::new(event), read_at: now });
    }

    /// Whether it has stopped with no background task, and made no call since.
    pub(super) fn has_finished(&self) -> bool {
        let is_last = |stop: &Stop| stop.subject.event.background_tasks <= Some(0);
        self.resumed_at.is_none() && self.stop.as_ref().is_some_and(is_last)
    }

    /// Whether the end of a turn, or of a background task, may still have to be reported.
    pub(super) fn has_unreported_end(&self) -> bool {
        self.stop.is_some() || self.tasks_left.is_some()
    }

    pub(super) fn is_worth_reporting(
        &self,
        stop: &Stop,
        idle_since: Option<Time>,
        shortest: Duration,
    ) -> bool {
        let event = &stop.subject.event;
        // The user's own hooks may run for long after a stop. A protocol agent's clock may be wrong.
        let ended_by_our_clock =
            idle_since.filter(|_| event.source != Source::Protocol).unwrap_or(stop.read_at);
        let length = Duration::max(
            time_of(event).since(self.began_by_agent_clock),
            ended_by_our_clock.since(self.began_by_our_clock),
        );
        // A task that wakes the agent and runs on, as a monitor does, has not finished anything.
        let no_task_ended =
            self.tasks_left.is_some_and(|left| event.background_tasks >= Some(left));
        length >= shortest && !no_task_ended || stop.ends_in_question()
    }
}

impl Stop {
    pub(super) fn ends_in_question(&self) -> bool {
        self.subject.event.message.as_deref().and_then(closing_question).is_some()
    }
}
