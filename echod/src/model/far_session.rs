//! Another machine's session: what its daemon last said of it, and what the user has done here.

use echo_common::Time;
use echo_proto::{SessionState, SessionStatus};
use serde::{Deserialize, Serialize};

/// It is stored as JSON: add fields, and keep the stored names.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FarSession {
    /// Its times are by our clock, and its blocks have our `seq`.
    pub(crate) status: SessionStatus,
    /// Its `since`, by its host's clock.
    pub(crate) their_since: Time,
    /// From when on its events are what the user has not been there for.
    pub(crate) work_began: Time,
    /// About how much memory it takes.
    pub(crate) bytes: usize,
    pub(crate) attention: FarAttention,
}

/// A mute is this machine's alone, and a host need not accept that a session has been seen.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FarAttention {
    pub(crate) muted_until: Option<Time>,
    /// Our `seq` of the end of its last turn.
    pub(crate) turn_ended: u64,
    pub(crate) is_seen: bool,
}

impl FarSession {
    pub(crate) fn is_live(&self) -> bool {
        self.status.state != SessionState::Ended
    }

    pub(crate) fn is_unseen(&self) -> bool {
        self.status.unseen && !self.attention.is_seen
    }

    pub(crate) fn to_status(&self) -> SessionStatus {
        let mut status = self.status.clone();
        status.unseen = self.is_unseen();
        status
    }
}
