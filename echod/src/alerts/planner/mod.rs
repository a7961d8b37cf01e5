//! Decides which alerts to raise, and when. No I/O: it is handed events, sessions, who is
//! looking at which pane, and the time.
//!
//! Blocks are judged by the sessions' present state rather than by events, so one that has ended is
//! never raised and one that is open is never missed, whatever was read before.

mod block_alert;
mod lost_hosts;
mod marks;
mod one_shot;
mod pending_blocks;
#[cfg(test)]
mod tests;
mod timers;
mod viewers;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use echo_common::Time;
use echo_common::config::{self, Occasion};
use echo_proto::{Event, EventType, SessionStatus, Source};

pub(super) use self::block_alert::BlockAlert;
use self::block_alert::Round;
pub(super) use self::lost_hosts::LostHosts;
pub(super) use self::marks::{Counts, Marks, PaneMarks};
pub(super) use self::one_shot::{MAX_AGE_AFTER_RESTART, OneShots};
use self::pending_blocks::PendingBlocks;
pub(super) use self::viewers::{Viewer, Viewers};
use super::notification::Notification;
use super::subject::{LiveSessions, Subject};

/// The events that [`Planner::observe`] needs.
pub(super) const TYPES: [EventType; 11] = [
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
    EventType::SessionSeen,
];

/// Nothing is raised sooner than this after it is read, in case more follows.
const MIN_DELAY: Duration = Duration::from_millis(250);

/// What falls due within this long is raised together.
const BURST_WINDOW: Duration = Duration::from_secs(1);

/// This many at once are merged into one alert. Fewer are clearer apart.
const BURST_SIZE: usize = 3;

pub(super) struct Planner {
    config: config::Alerts,
    pending: PendingBlocks,
    /// By `seq`: when each open block of a protocol agent was first seen. Its own clock may be wrong.
    first_seen: BTreeMap<u64, Time>,
    /// When to look whether the mute of a session with a block has ended.
    mute_check: Option<Time>,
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
            pending: PendingBlocks::default(),
            first_seen: BTreeMap::new(),
            mute_check: None,
            raised,
            one_shots,
            last_raise: Time::EPOCH,
            catching_up_since: Some(now),
            caught_up: BTreeSet::new(),
        }
    }

    pub(super) fn reconfigure(&mut self, config: config::Alerts) {
        if config.after != self.config.after {
            self.pending = PendingBlocks::default();
        }
        self.one_shots.configure(&config);
        self.config = config;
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
    pub(super) fn plan(
        &mut self,
        sessions: &[SessionStatus],
        viewers: &Viewers,
        now: Time,
    ) -> Vec<Notification> {
        let live = LiveSessions::new(sessions);
        let mut open = self.open_blocks(sessions, &live, now);
        let mut notifications = Vec::new();
        self.skip_time_asleep(now);
        let round = Round {
            live: &live,
            viewers,
            remind: self.remind(),
            is_caught_up: self.catching_up_since.is_none(),
            now,
        };
        let mut successors = Vec::new();
        for alert in &mut self.raised {
            successors.extend(alert.follow_up(&mut open, &round, &mut notifications));
        }
        notifications.extend(successors.into_iter().map(|blocks| self.raise_blocks(blocks, now)));

        open.retain(|_, block| self.wants(&block.event) && self.is_surely_open(&block.event));
        self.pending.schedule(&open, self.config.after, now);
        // The clock may have been set back.
        self.last_raise = self.last_raise.min(now);
        self.one_shots.follow(sessions, now);
        if self.next_raise().is_some_and(|due| due <= now) {
            notifications.extend(self.raise_due(open, &round));
        }
        self.mute_check = self.next_mute_check(sessions, now);
        notifications
    }

    /// What the windows should show. A block counts once it has an alert, or would but for a mute
    /// or a viewer.
    pub(super) fn marks(&self, sessions: &[SessionStatus]) -> Marks {
        let is_waiting = |seq| self.pending.is_overdue(seq) || self.alert_for(seq).is_some();
        if self.config.tmux { marks::of(sessions, is_waiting) } else { Marks::new() }
    }

    /// The id of the alert that an open block has.
    pub(super) fn alert_for(&self, block: u64) -> Option<u64> {
        self.raised.iter().find(|alert| alert.covers(block)).map(BlockAlert::id)
    }

    /// Call it when an alert is raised again after a restart, without these blocks of it.
    pub(super) fn note_left_out(&mut self, id: u64, blocks: &[u64]) {
        let alerts = self.raised.iter_mut().filter(|alert| alert.id() == id);
        alerts.for_each(|alert| alert.note_left_out(blocks));
    }

    /// Call it before each plan, which knows only of the mutes of live sessions.
    pub(super) fn drop_one_shots_of(&mut self, is_muted: impl Fn(&str) -> bool) {
        self.one_shots.drop_those_of(is_muted);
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
        self.raised.retain(|alert| alert.id() != id || !alert.is_cleared());
    }

    /// Raises an alert for each block, error and finished turn that is due, or one for a burst.
    fn raise_due(
        &mut self,
        open: BTreeMap<u64, Subject>,
        &Round { live, viewers, now, .. }: &Round,
    ) -> Vec<Notification> {
        let blocks = merged(self.pending.take_due(open, viewers, now));
        let one_shots = self.one_shots.take_due(viewers, now).into_iter();
        let one_shots = merged(one_shots.map(|subject| live.describe(subject)).collect());
        if !blocks.is_empty() || !one_shots.is_empty() {
            self.last_raise = now;
        }
        let for_blocks = blocks.into_iter().map(|blocks| self.raise_blocks(blocks, now));
        for_blocks.chain(one_shots.into_iter().map(Notification::raise)).collect()
    }

    fn raise_blocks(&mut self, blocks: Vec<Subject>, now: Time) -> Notification {
        let notification = Notification::raise(blocks);
        self.raised.push(BlockAlert::new(&notification, now));
        notification
    }

    fn open_blocks(
        &mut self,
        sessions: &[SessionStatus],
        live: &LiveSessions,
        now: Time,
    ) -> BTreeMap<u64, Subject> {
        let mut open = BTreeMap::new();
        for event in sessions.iter().flat_map(|session| &session.blocks) {
            let opened_at = match event.source {
                Source::Protocol => *self.first_seen.entry(event.seq).or_insert(now),
                _ => time_of(event),
            };
            let mut block = live.describe(Subject::new(event.clone()));
            block.waited = now.since(opened_at);
            // Its occasion may have been taken out of `on` since it was raised.
            block.is_muted |= !self.wants(event);
            open.insert(event.seq, block);
        }
        self.first_seen.retain(|seq, _| open.contains_key(seq));
        open
    }

    fn is_surely_open(&self, block: &Event) -> bool {
        block.source == Source::Protocol
            || block.host.is_some()
            || self.catching_up_since.is_none_or(|since| time_of(block) >= since)
            || block.session_id.as_ref().is_some_and(|id| self.caught_up.contains(id))
    }

    fn wants(&self, block: &Event) -> bool {
        self.config.on.contains(&Occasion::of_block(block.block_reason))
    }
}

pub(super) fn time_of(event: &Event) -> Time {
    Time::from_unix(event.timestamp)
}

/// The subjects of each alert. None is empty.
fn merged(subjects: Vec<Subject>) -> Vec<Vec<Subject>> {
    if subjects.len() >= BURST_SIZE {
        vec![subjects]
    } else {
        subjects.into_iter().map(|subject| vec![subject]).collect()
    }
}
