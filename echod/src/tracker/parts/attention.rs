//! Whether the user has seen how the last turn ended, and whether they want to be alerted.

use echo_common::Time;
use echo_proto::StopReason;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::tracker) struct Attention {
    #[serde(skip_serializing_if = "Option::is_none")]
    stop_reason: Option<StopReason>,
    /// The `seq` of the last event before a turn's end that the user has not seen, or of that end.
    #[serde(skip_serializing_if = "Option::is_none")]
    unseen: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seen_at: Option<Time>,
    /// The `seq` of the prompt with which the user last set the idle agent to work.
    work_began: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    muted_until: Option<Time>,
}

impl Attention {
    pub(in crate::tracker) fn stop_reason(&self) -> Option<StopReason> {
        self.stop_reason
    }

    pub(in crate::tracker) fn is_unseen(&self) -> bool {
        self.unseen.is_some()
    }

    pub(in crate::tracker) fn seen_at(&self) -> Option<Time> {
        self.seen_at
    }

    pub(in crate::tracker) fn work_began(&self) -> u64 {
        self.work_began
    }

    pub(in crate::tracker) fn muted_until(&self) -> Option<Time> {
        self.muted_until
    }

    /// Whoever interrupts a turn has seen it end.
    pub(in crate::tracker) fn note_end(&mut self, reason: Option<StopReason>, seq: u64) {
        self.stop_reason = reason;
        self.unseen = Some(seq).filter(|_| reason != Some(StopReason::Interrupted));
    }

    pub(in crate::tracker) fn note_presence(&mut self) {
        self.unseen = None;
    }

    pub(in crate::tracker) fn begin_work(&mut self, seq: u64) {
        self.work_began = seq;
    }

    /// The user has looked at all up to the event `through`. Returns whether an end was among it.
    pub(in crate::tracker) fn mark_seen(&mut self, through: u64, now: Time) -> bool {
        self.seen_at = Some(now);
        self.unseen.take_if(|seq| *seq <= through).is_some()
    }

    pub(in crate::tracker) fn mute(&mut self, until: Option<Time>) {
        self.muted_until = until;
    }
}
