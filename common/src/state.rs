//! A session's state as people see it: an idle session that they have not seen is done, or failed.

use std::time::Duration;

use echo_proto::{HostStatus, SessionState, SessionStatus, StopReason};

/// A host counts as lost once it has been out of reach for this long. A restart is over sooner.
pub const SHORTEST_OUTAGE: Duration = Duration::from_secs(3);

/// Whether the session was at work on `host` when that went out of reach, and so may be waiting.
pub fn is_cut_off(session: &SessionStatus, host: &HostStatus) -> bool {
    session.host.as_ref() == Some(&host.name)
        && session.stale
        && session.state != SessionState::Idle
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum State {
    Blocked,
    Failed,
    Done,
    Working,
    Idle,
    /// Its host cannot be reached.
    Stale,
    Ended,
    /// Of a later release.
    Unknown,
}

impl State {
    pub fn of(session: &SessionStatus) -> Self {
        if session.stale { Self::Stale } else { Self::last_known(session) }
    }

    pub fn last_known(session: &SessionStatus) -> Self {
        match session.state {
            SessionState::Blocked => Self::Blocked,
            SessionState::Working => Self::Working,
            SessionState::Idle if !session.unseen => Self::Idle,
            SessionState::Idle if session.stop_reason == Some(StopReason::Error) => Self::Failed,
            SessionState::Idle => Self::Done,
            SessionState::Ended => Self::Ended,
            _ => Self::Unknown,
        }
    }

    pub fn is_unseen(self) -> bool {
        matches!(self, Self::Failed | Self::Done)
    }

    pub fn needs_the_user(self) -> bool {
        self == Self::Blocked || self.is_unseen()
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Blocked => "blocked",
            Self::Failed => "failed",
            Self::Done => "done",
            Self::Working => "working",
            Self::Idle => "idle",
            Self::Stale => "stale",
            Self::Ended => "ended",
            Self::Unknown => "unknown",
        }
    }
}
