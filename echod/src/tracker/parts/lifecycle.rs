//! Whether a session has begun or ended, and when it was last heard from.

use echo_common::Time;
use echo_common::spool::CLOCK_SLACK;
use echo_proto::Source;
use echo_proto::wire::AgentProcess;
use serde::{Deserialize, Serialize};

use crate::model::AgentStatus;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::tracker) struct Lifecycle {
    phase: Phase,
    started_at: Time,
    /// When the newest signal was made.
    last_signal_at: Time,
    /// When the last one reached us.
    last_heard_at: Time,
    /// As its latest hook had it.
    #[serde(skip_serializing_if = "Option::is_none")]
    boot_time: Option<Time>,
    /// The latest time that we had to make up, because the clock had been set back.
    #[serde(skip_serializing_if = "Option::is_none")]
    guessed_time: Option<Time>,
    /// A fork's transcript opens with a copy of everything before this.
    forked_at: Option<Time>,
    /// The process that spoke before the present one did, and its status then. It may still be
    /// running: a session can be resumed in a second terminal.
    #[serde(rename = "standby")]
    other_process: Option<(AgentProcess, AgentStatus)>,
    /// Why the session would have ended, had there been no other process.
    deferred_end: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::tracker) enum Phase {
    #[default]
    #[serde(rename = "unborn")]
    NotBegun,
    /// Live, and its `session_start` comes before its first event or after a short wait.
    #[serde(rename = "unannounced")]
    Starting {
        reason: String,
        source: Source,
        at: Time,
    },
    Live {
        reason: String,
    },
    Ended {
        at: Time,
        expired: bool,
    },
}

impl Lifecycle {
    pub(in crate::tracker) fn phase(&self) -> &Phase {
        &self.phase
    }

    pub(in crate::tracker) fn has_begun(&self) -> bool {
        !matches!(self.phase, Phase::NotBegun)
    }

    pub(in crate::tracker) fn is_live(&self) -> bool {
        matches!(self.phase, Phase::Starting { .. } | Phase::Live { .. })
    }

    pub(in crate::tracker) fn started_at(&self) -> Time {
        self.started_at
    }

    pub(in crate::tracker) fn last_signal_at(&self) -> Time {
        self.last_signal_at
    }

    pub(in crate::tracker) fn last_heard_at(&self) -> Time {
        self.last_heard_at
    }

    pub(in crate::tracker) fn forked_at(&self) -> Option<Time> {
        self.forked_at
    }

    pub(in crate::tracker) fn other_process(&self) -> Option<AgentProcess> {
        self.other_process.as_ref().map(|(process, _)| *process)
    }

    pub(in crate::tracker) fn begin(&mut self, reason: &str, source: Source, at: Time) {
        self.phase = Phase::Starting { reason: reason.into(), source, at };
    }

    pub(in crate::tracker) fn mark_started(&mut self, reason: String, at: Time) {
        self.phase = Phase::Live { reason };
        self.started_at = at;
    }

    pub(in crate::tracker) fn mark_ended(&mut self, at: Time, expired: bool) {
        self.phase = Phase::Ended { at, expired };
    }

    pub(in crate::tracker) fn note_fork(&mut self, at: Time) {
        self.forked_at.get_or_insert(at);
    }

    pub(in crate::tracker) fn note_signal(&mut self, made_at: Time, now: Time) {
        self.last_signal_at = self.last_signal_at.max(made_at).min(now);
        self.last_heard_at = now;
    }

    pub(in crate::tracker) fn set_other_process(
        &mut self,
        process: AgentProcess,
        status: AgentStatus,
    ) {
        self.other_process = Some((process, status));
    }

    pub(in crate::tracker) fn take_other_process(&mut self) -> Option<(AgentProcess, AgentStatus)> {
        self.other_process.take()
    }

    pub(in crate::tracker) fn defer_end(&mut self, reason: String) {
        self.deferred_end = Some(reason);
    }

    pub(in crate::tracker) fn take_deferred_end(&mut self) -> Option<String> {
        self.deferred_end.take()
    }

    /// Returns whether the clock has been set back since the last hook.
    pub(in crate::tracker) fn note_boot_time(&mut self, boot_time: Time) -> bool {
        self.boot_time.replace(boot_time).is_some_and(|before| before > boot_time + CLOCK_SLACK)
    }

    pub(in crate::tracker) fn note_clock_set_back(&mut self, now: Time) {
        self.last_heard_at = now;
        self.note_guessed_time(now);
    }

    pub(in crate::tracker) fn note_guessed_time(&mut self, time: Time) {
        self.guessed_time = Some(time);
    }

    pub(in crate::tracker) fn guessed_time(&self) -> Option<Time> {
        self.guessed_time
    }
}
