//! How far each transcript has been read, and where to begin in one that is new to us.

use std::collections::HashMap;
use std::fs::Metadata;
use std::time::Duration;

use echo_common::Time;

use super::outbox::Outbox;
use super::tail;
use super::transcript_lines::EXACT;
use crate::journal::Position;

/// In a file that was being written as its history ended, new lines can only be in this much of its end.
const OVERLAP_BYTES: u64 = 1 << 20;
/// A file that was written later than this after that may have grown by more.
const OVERLAP_TIME: Duration = Duration::from_mins(1);
/// A file's time can lag the clock by a tick.
const MTIME_SLACK: Duration = Duration::from_millis(50);

/// By the file's key.
#[derive(Default)]
pub(super) struct Positions(pub(super) HashMap<u64, Position>);

impl Positions {
    pub(super) fn get(&self, key: u64) -> Option<Position> {
        self.0.get(&key).copied()
    }

    /// The change is committed with the lines that led to it.
    pub(super) fn set(&mut self, key: u64, position: Option<Position>, out: &mut Outbox) {
        let before = match position {
            Some(position) => self.0.insert(key, position),
            None => self.0.remove(&key),
        };
        if before != position {
            out.batch.positions.push((key, position));
        }
    }
}

/// Past the file's history, as far as that can be found without opening it.
pub(super) fn first_position(metadata: &Metadata, history_end: Time, started_at: Time) -> Position {
    let modified_at = modified_at(metadata);
    let has_history =
        metadata.created().map_or(history_end >= started_at, |at| Time::from(at) < history_end);
    let position = if modified_at < history_end - MTIME_SLACK {
        let skipped = tail::skip_to(metadata.len(), metadata);
        Position { flags: skipped.flags | EXACT, ..skipped }
    } else if has_history && modified_at < history_end + OVERLAP_TIME {
        tail::skip_to(metadata.len().saturating_sub(OVERLAP_BYTES), metadata)
    } else {
        Position::default()
    };
    Position { history_end: Some(history_end), ..position }
}

pub(super) fn modified_at(metadata: &Metadata) -> Time {
    metadata.modified().map_or(Time::EPOCH, Time::from)
}
