//! Decides which alerts to raise, and when. No I/O: it is handed events, sessions and the time.
//!
//! Blocks are judged by the sessions' present state rather than by events, so one that has ended is
//! never raised and one that is open is never missed, whatever was read before.

mod block_alert;
mod one_shot;
#[cfg(test)]
mod tests;
mod unattended;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use echo_common::Time;
use echo_common::config::{self, Occasion};
use echo_proto::{BlockReason, Event, EventType, SessionStatus, Source, TmuxPane};

pub(super) use self::block_alert::BlockAlert;
pub(super) use self::one_shot::{MAX_AGE_AFTER_RESTART, OneShots};
use super::notification::{Notification, Subject};

/// The events that [`Planner::observe`] needs.
pub(super) const TYPES: [EventType; 10] = [
    EventType::SessionStart,
    EventType::PromptSubmitted,
    EventType::ToolStarted,
    EventType::AgentBlocked,
    EventType::BlockUpdated,
    EventType::AgentUnblocked,
    EventType::AgentMessage,
    EventType::AgentError,
    EventType::AgentStopped,
    EventType::SessionEnd,
];

/// Nothing is raised sooner than this after it is read, in case more follows.
const MIN_DELAY: Duration = Duration::from_millis(250);

/// What falls due within this long is raised together.
const BURST_WINDOW: Duration = Duration::from_secs(1);

/// This many at once are merged into one alert. Fewer are clearer apart.
const BURST_SIZE: usize = 3;

pub(super) struct Planner {
    config: config::Alerts,
    /// By `seq`: when each open block that has no alert yet is due one.
    pending: BTreeMap<u64, Time>,
    /// From their raise until every channel has dealt with their clear.
    raised: Vec<BlockAlert>,
    one_shots: OneShots,
    last_raise: Time,
    /// While the backlog is read, a block from before this time may have ended further on in it.
    catching_up_since: Option<Time>,
    /// The sessions whose own backlog has been read.
    caught_up: BTreeSet<String>,
}

impl Planner {
    pub(super) fn new(
        config: config::Alerts,
        raised: Vec<BlockAlert>,
        one_shots: OneShots,
        now: Time,
    ) -> Self {
        Self {
            config,
            pending: BTreeMap::new(),
            raised,
            one_shots,
            last_raise: Time::EPOCH,
            catching_up_since: Some(now),
            caught_up: BTreeSet::new(),
        }
    }

    pub(super) fn note_caught_up(&mut self, sessions: &BTreeSet<String>) {
        self.caught_up.clone_from(sessions);
    }

    /// Call it once the whole backlog has been read.
    pub(super) fn finish_catch_up(&mut self, sessions: &[SessionStatus], now: Time) {
        self.catching_up_since = None;
        self.one_shots.track_running(sessions, now);
    }

    pub(super) fn observe(&mut self, event: Event, now: Time) {
        self.note_ending(&event);
        self.one_shots.observe(event, now);
    }

    pub(super) fn note_ending(&mut self, event: &Event) {
        self.raised.iter_mut().for_each(|alert| alert.note_ending(event));
    }

    /// What to send now. Every event that led to `sessions` must have been observed.
    pub(super) fn plan(&mut self, sessions: &[SessionStatus], now: Time) -> Vec<Notification> {
        let mut open = open_blocks(sessions);
        let mut notifications = Vec::new();
        let remind = self.remind();
        self.skip_time_asleep(now);
        let mut successors = Vec::new();
        for alert in &mut self.raised {
            successors.extend(alert.follow_up(&mut open, remind, now, &mut notifications));
        }
        notifications.extend(successors.into_iter().map(|blocks| self.raise_blocks(blocks, now)));

        open.retain(|_, block| self.wants(&block.event));
        self.schedule(&open, now);
        self.one_shots.follow(sessions, now);
        if self.next_raise().is_some_and(|due| due <= now) {
            notifications.extend(self.raise_due(open, now));
        }
        notifications
    }

    /// When to plan again if nothing happens.
    pub(super) fn next_due(&self) -> Option<Time> {
        let reminders = self.raised.iter().filter_map(|alert| alert.reminder_due(self.remind()));
        reminders.chain(self.next_raise()).min()
    }

    /// The pane of each open block that has an alert.
    pub(super) fn waiting_panes(&self, sessions: &[SessionStatus]) -> Vec<TmuxPane> {
        let has_alert = |block: &&Event| self.raised.iter().any(|alert| alert.covers(block.seq));
        let panes = sessions.iter().flat_map(|session| {
            session.blocks.iter().filter(has_alert).filter_map(|_| session.tmux.clone())
        });
        panes.collect()
    }

    pub(super) fn raised(&self) -> &[BlockAlert] {
        &self.raised
    }

    pub(super) fn one_shots(&self) -> &OneShots {
        &self.one_shots
    }

    /// The `seq` and session of each alert's first block, unless its end has been seen.
    pub(super) fn unended(&self) -> Vec<(u64, Option<String>)> {
        self.raised.iter().filter_map(BlockAlert::unended).collect()
    }

    /// Call it once every channel has dealt with this alert's clear.
    pub(super) fn forget(&mut self, id: u64) {
        self.raised.retain(|alert| alert.id() != id);
    }

    /// Raises an alert for each block, error and finished turn that is due, or one for a burst.
    fn raise_due(&mut self, mut open: BTreeMap<u64, Subject>, now: Time) -> Vec<Notification> {
        self.last_raise = now;
        let due = self.pending.extract_if(.., |_, due| *due <= now);
        let blocks = merged(due.filter_map(|(seq, _)| open.remove(&seq)).collect());
        let one_shots = merged(self.one_shots.take_due(now));
        let for_blocks = blocks.into_iter().map(|blocks| self.raise_blocks(blocks, now));
        for_blocks.chain(one_shots.into_iter().map(Notification::raise)).collect()
    }

    fn raise_blocks(&mut self, blocks: Vec<Subject>, now: Time) -> Notification {
        let notification = Notification::raise(blocks);
        self.raised.push(BlockAlert::new(&notification, now));
        notification
    }

    /// After a suspend every reminder is overdue. One goes now, and the rest keep their spacing.
    fn skip_time_asleep(&mut self, now: Time) {
        let dues = self.raised.iter().filter_map(|alert| alert.reminder_due(self.remind()));
        let late = dues.min().map_or(Duration::ZERO, |due| now.since(due));
        if late > BURST_WINDOW {
            self.raised.iter_mut().for_each(|alert| alert.postpone(late, now));
        }
    }

    fn schedule(&mut self, blocks: &BTreeMap<u64, Subject>, now: Time) {
        let after = self.config.after;
        let soonest = now + MIN_DELAY;
        let latest = now + after.max(MIN_DELAY);
        self.pending.retain(|seq, _| blocks.contains_key(seq));
        for (&seq, Subject { event, .. }) in blocks {
            // A protocol agent's clock may be wrong.
            let opened = if event.source == Source::Protocol { now } else { time_of(event) };
            let due = self.pending.entry(seq).or_insert((opened + after).max(soonest));
            // Ours may have been set back.
            *due = latest.min(*due);
        }
        self.last_raise = self.last_raise.min(now);
    }

    /// The first thing due waits for those that are close behind it.
    fn next_raise(&self) -> Option<Time> {
        let dues = || self.pending.values().copied().chain(self.one_shots.dues());
        let first = dues().min()?;
        let last = dues().filter(|&due| due <= first + BURST_WINDOW).max()?;
        Some(last.max(self.last_raise + BURST_WINDOW))
    }

    /// The interval between reminders, unless they are off or wait for the backlog.
    fn remind(&self) -> Option<Duration> {
        Some(self.config.remind)
            .filter(|interval| !interval.is_zero() && self.catching_up_since.is_none())
    }

    fn wants(&self, block: &Event) -> bool {
        let is_surely_open = block.source == Source::Protocol
            || self.catching_up_since.is_none_or(|since| time_of(block) >= since)
            || block.session_id.as_ref().is_some_and(|id| self.caught_up.contains(id));
        is_surely_open
            && self.config.on.contains(&match block.block_reason {
                Some(BlockReason::Question) => Occasion::Question,
                Some(BlockReason::PlanApproval) => Occasion::PlanApproval,
                Some(BlockReason::IdlePrompt) => Occasion::IdlePrompt,
                _ => Occasion::PermissionPrompt,
            })
    }
}

pub(super) fn time_of(event: &Event) -> Time {
    Time::from_unix(event.timestamp)
}

fn open_blocks(sessions: &[SessionStatus]) -> BTreeMap<u64, Subject> {
    let blocks = sessions.iter().flat_map(|session| {
        let subject = |block: &Event| Subject { event: block.clone(), pane: session.tmux.clone() };
        session.blocks.iter().map(subject)
    });
    blocks.map(|block| (block.event.seq, block)).collect()
}

/// The subjects of each alert. None is empty.
fn merged(subjects: Vec<Subject>) -> Vec<Vec<Subject>> {
    if subjects.len() >= BURST_SIZE {
        vec![subjects]
    } else {
        subjects.into_iter().map(|subject| vec![subject]).collect()
    }
}
