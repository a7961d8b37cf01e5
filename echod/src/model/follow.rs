//! What passes between a daemon and one that follows it, besides events.

use echo_common::Time;
use echo_proto::wire::{Bookmark, Refusal};
use echo_proto::{Event, SessionStatus};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "reply", rename_all = "snake_case")]
pub(crate) enum FollowLine {
    Heartbeat {
        now: Time,
    },
    /// One of the next session's. With a line for each, no line is much longer than an event.
    OpenBlock {
        block: Box<Event>,
    },
    /// One that is new, has changed or has ended.
    Session {
        status: Box<SessionStatus>,
        work_began: Time,
    },
    /// With `caught_up`: all events and sessions up to here have been sent.
    Bookmark(Bookmark),
    Error(Refusal),
    #[serde(other)]
    Unknown,
}
