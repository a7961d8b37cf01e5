//! When the planner must run again, and which panes must be checked before it does.

use std::time::Duration;

use echo_common::Time;
use echo_proto::{SessionStatus, TmuxPane};

use super::{BURST_WINDOW, BlockAlert, Planner};

/// Timers stand still in a suspend, so the end of a mute is looked for this often while a block
/// waits for it.
pub(super) const MUTE_CHECK: Duration = Duration::from_mins(1);

/// A mute that is longer than this has no end.
const CENTURY: Duration = Duration::from_hours(100 * 365 * 24);

impl Planner {
    /// When to plan again if nothing happens.
    pub(in crate::alerts) fn next_due(&self) -> Option<Time> {
        self.reminder_dues().chain(self.next_raise()).chain(self.mute_check).min()
    }

    /// The panes whose viewers [`Self::plan`] must be told of, if it is called with this `now`.
    pub(in crate::alerts) fn panes_to_check(
        &self,
        sessions: &[SessionStatus],
        now: Time,
    ) -> Vec<TmuxPane> {
        let is_any_due = self.raise_dues().chain(self.reminder_dues()).any(|due| due <= now);
        if self.config.when_watching || !is_any_due {
            return Vec::new();
        }
        let blocked =
            sessions.iter().filter(|it| it.muted_until.is_none() && self.has_block_of(it));
        let panes = blocked.filter_map(|session| session.tmux.as_ref());
        panes.chain(self.one_shots.panes()).cloned().collect()
    }

    /// After a suspend every reminder is overdue. One goes now, and the rest keep their spacing.
    pub(super) fn skip_time_asleep(&mut self, now: Time) {
        let dues = self.raised.iter().filter_map(|alert| alert.reminder_due(self.remind()));
        let late = dues.min().map_or(Duration::ZERO, |due| now.since(due));
        if late > BURST_WINDOW {
            self.raised.iter_mut().for_each(|alert| alert.postpone(late, now));
        }
    }

    pub(super) fn next_mute_check(&self, sessions: &[SessionStatus], now: Time) -> Option<Time> {
        let muted = sessions.iter().filter(|it| it.muted_until.is_some() && self.has_block_of(it));
        let end = muted.filter_map(|session| session.muted_until).map(Time::from_unix).min()?;
        (end < now + CENTURY).then(|| end.min(now + MUTE_CHECK))
    }

    /// The first thing due waits for those that are close behind it.
    pub(super) fn next_raise(&self) -> Option<Time> {
        let first = self.raise_dues().min()?;
        let last = self.raise_dues().filter(|&due| due <= first + BURST_WINDOW).max()?;
        Some(last.max(self.last_raise + BURST_WINDOW))
    }

    /// The interval between reminders, unless they are off or wait for the backlog.
    pub(super) fn remind(&self) -> Option<Duration> {
        Some(self.config.remind)
            .filter(|interval| !interval.is_zero() && self.catching_up_since.is_none())
    }

    fn has_block_of(&self, session: &SessionStatus) -> bool {
        let mut seqs = session.blocks.iter().map(|block| block.seq);
        seqs.any(|seq| self.pending.contains(seq) || self.alert_for(seq).is_some())
    }

    fn raise_dues(&self) -> impl Iterator<Item = Time> {
        self.pending.dues().chain(self.one_shots.dues())
    }

    fn reminder_dues(&self) -> impl Iterator<Item = Time> {
        let dues = |alert: &BlockAlert| [alert.reminder_due(self.remind()), alert.retry_due()];
        self.raised.iter().flat_map(dues).flatten()
    }
}
