//! Turns events into spans. It does no I/O, and is handed the clock.
//!
//! This file keeps the open spans and says when each is let go, which happens once. `rules` says
//! what an event does to them, and `describe` what it adds to their attributes.

mod describe;
mod id;
mod rules;
mod span;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::Duration;

use echo_common::Time;
use echo_proto::Event;
use serde::{Deserialize, Serialize};

pub(super) use self::id::Id;
use self::rules::Step;
pub(super) use self::span::{Span, Value};

/// A turn's or a subagent's span is held this long after its stop: its tokens and its last
/// message come later, and it may go on after all.
const HOLD: Duration = Duration::from_secs(2);
/// After a silence this long, a span's end must have been lost.
const MAX_SILENCE: Duration = Duration::from_hours(7 * 24);
/// Past this many, one is let go: the oldest that is held, or else the one longest silent.
const MAX_OPEN: usize = 1024;
/// A late event of one of the latest so many turns does not open it again.
const REMEMBERED_TURNS: usize = 256;

/// The attribute of a span whose end was never reported.
const UNFINISHED: &str = "echo.unfinished";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Traces {
    journal: String,
    /// Oldest first.
    open: Vec<Open>,
    sent_turns: VecDeque<Id>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Open {
    span: Span,
    kind: Kind,
    session: Id,
    /// What later events know it by. Unlike the span's id, this does not depend on the turn, which
    /// it may outlast.
    key: Id,
    is_held: bool,
    /// By our own clock, when its latest event was read.
    heard_at: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Kind {
    Turn,
    Subagent,
    /// `likeness` pairs a call's events where one of them has no id.
    Call {
        likeness: Id,
        has_id: bool,
    },
    Wait,
}

impl Traces {
    /// Returns the spans that have ended. Without `content`, those that stay open keep none.
    pub(super) fn apply(
        &mut self,
        journal: &str,
        event: &Event,
        content: bool,
        now: Time,
    ) -> Vec<Span> {
        let mut ended = Vec::new();
        if self.journal != journal {
            self.journal = journal.into();
            ended = self.take(|_| true);
        }
        let step = Step::new(journal, event, now);
        // In a backlog, only the session's own times show that the hold has passed.
        ended.extend(self.take(|open| {
            open.is_held && open.session == step.session && step.at > open.span.end + HOLD
        }));
        ended.extend(step.apply(self));
        while self.open.len() > MAX_OPEN {
            let first = self.open.iter().min_by_key(|open| (!open.is_held, open.heard_at));
            let key = first.map(|open| open.key);
            ended.extend(self.take(|open| Some(open.key) == key));
        }
        if !content {
            self.open.iter_mut().for_each(|open| open.span.content.clear());
        }
        ended
    }

    /// How long it is until [`Self::release`] has something, unless nothing is held.
    pub(super) fn until_release(&self, now: Time) -> Option<Duration> {
        self.open.iter().filter(|open| open.is_held).map(|open| open.time_left(now)).min()
    }

    /// The spans whose time is up. For when every stored event has been applied.
    pub(super) fn release(&mut self, now: Time) -> Vec<Span> {
        self.take(|open| match open.is_held {
            true => open.time_left(now).is_zero(),
            false => now.since(open.heard_at) > MAX_SILENCE,
        })
    }

    /// Every span that is held. For when no more events will be read.
    pub(super) fn release_all(&mut self) -> Vec<Span> {
        self.take(|open| open.is_held)
    }

    fn position(&self, key: Id) -> Option<usize> {
        self.open.iter().position(|open| open.key == key)
    }

    fn take(&mut self, is_chosen: impl Fn(&Open) -> bool) -> Vec<Span> {
        let mut spans = Vec::new();
        for mut open in self.open.extract_if(.., |open| is_chosen(open)) {
            if open.kind == Kind::Turn {
                self.sent_turns.push_front(open.key);
                self.sent_turns.truncate(REMEMBERED_TURNS);
            }
            open.abandon();
            spans.push(open.span);
        }
        spans
    }
}

impl Open {
    /// Ends it at its latest event, unless it has had its own end.
    fn abandon(&mut self) {
        if !self.is_held {
            self.span.set(UNFINISHED, Value::Flag(true));
            self.is_held = true;
        }
    }

    fn time_left(&self, now: Time) -> Duration {
        let is_clock_set_back = now + HOLD < self.heard_at;
        if is_clock_set_back { Duration::ZERO } else { (self.heard_at + HOLD).since(now) }
    }
}
