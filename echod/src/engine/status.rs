//! The present state, as `echo-ctl status` shows it.

use std::cmp::Ordering;

use anyhow::Result;
use echo_common::Time;
use echo_common::prices::Prices;
use echo_proto::{SessionState, SessionStatus, Status};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{Engine, State};
use crate::journal::Feed;
use crate::locked;
use crate::tracker::Session;

/// What has gone wrong in this journal's lifetime.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Counters {
    pub(super) rejected: u64,
    pub(super) rejected_replies: u64,
    gaps: u64,
    last_gap: Option<String>,
}

/// The servers that the configuration sends to, each without what could be a secret.
#[derive(Debug, Clone, Default)]
pub(crate) struct Destinations {
    pub(crate) traces: Option<String>,
    pub(crate) pushes: Option<String>,
}

impl Counters {
    pub(super) const NOTE: &str = "tally";

    pub(super) fn read(feed: &Feed) -> Result<Self> {
        Ok(feed.note(Self::NOTE)?.unwrap_or_default())
    }

    pub(super) fn note_gap(&mut self, message: &str) {
        self.gaps += 1;
        self.last_gap = Some(message.to_owned());
    }
}

impl Engine {
    /// The daemon's health, but for the spool, and the live sessions as of its `head`.
    pub(crate) fn status(&self, only: Option<&str>) -> Status {
        let mut status = Status::default();
        let daemon = &mut status.daemon;
        daemon.running = true;
        daemon.pid = Some(std::process::id());
        daemon.version = Some(crate::VERSION.into());
        daemon.build.clone_from(&crate::BUILD);
        daemon.journal = Some(self.feed.id().into());
        daemon.warnings = locked(&self.warnings).values().cloned().collect();
        Destinations { traces: daemon.exports_to, pushes: daemon.pushes_to } =
            locked(&self.destinations).clone();

        let prices = self.prices();
        let now = Time::now();
        let state = locked(&self.state);
        daemon.muted_until = state.muted_until.filter(|&until| until > now).map(Time::unix);
        daemon.rejected = state.counters.rejected;
        daemon.rejected_replies = state.counters.rejected_replies;
        daemon.gaps = state.counters.gaps;
        daemon.last_gap.clone_from(&state.counters.last_gap);
        daemon.head = Some(self.feed.head());
        daemon.probe.clone_from(&state.probe);
        let sessions =
            state.live.values().filter(|session| only.is_none_or(|id| id == session.id()));
        status.sessions.extend(sessions.map(|session| state.describe(session, &prices, now)));
        for (mut far, muted_until) in state.hosts.describe(only) {
            far.muted_until = state.end_of_mute(muted_until, now);
            status.sessions.push(far);
        }
        status.hosts = state.hosts.statuses();
        status
    }

    /// The head, and this machine's live sessions as of then.
    pub(crate) fn own_sessions(&self) -> (u64, Vec<SessionStatus>) {
        let prices = self.prices();
        let now = Time::now();
        let state = locked(&self.state);
        let sessions = state.live.values().map(|session| state.describe(session, &prices, now));
        (self.feed.head(), sessions.collect())
    }

    pub(crate) fn set_destinations(&self, destinations: Destinations) {
        *locked(&self.destinations) = destinations;
        self.changed.send_replace(());
    }

    /// Changes whenever the status may have.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Raises or withdraws the one warning on this topic.
    pub(crate) fn set_warning(&self, topic: &'static str, warning: Option<String>) {
        let mut warnings = locked(&self.warnings);
        if warnings.get(topic) == warning.as_ref() {
            return;
        }
        match warning {
            Some(warning) => {
                tracing::warn!("{}", warning.escape_debug());
                warnings.insert(topic, warning);
            }
            None => {
                tracing::info!("the trouble with the {topic} is over");
                warnings.remove(topic);
            }
        }
        self.changed.send_replace(());
    }
}

impl State {
    fn describe(&self, session: &Session, prices: &Prices, now: Time) -> SessionStatus {
        let mut status = session.status(prices);
        status.muted_until = self.end_of_mute(session.muted_until(), now);
        let ids = status.blocks.iter().filter_map(|block| block.block_id.clone());
        status.answerable = ids.filter(|id| self.requests.waiting_on(id).is_some()).collect();
        status
    }

    /// Of a session's own mute, or that of all.
    fn end_of_mute(&self, own: Option<Time>, now: Time) -> Option<f64> {
        own.max(self.muted_until).filter(|&until| until > now).map(Time::unix)
    }
}

/// Blocked ones, then those that are done and unseen, each by longest wait; then the rest, by
/// latest change.
pub(crate) fn by_urgency(a: &SessionStatus, b: &SessionStatus) -> Ordering {
    let rank = |session: &SessionStatus| match session.state {
        _ if session.stale => (4, -session.since),
        SessionState::Blocked => (0, session.since),
        SessionState::Idle if session.unseen => (1, session.since),
        SessionState::Working => (2, -session.since),
        SessionState::Idle => (3, -session.since),
        _ => (5, -session.since),
    };
    let (a_group, a_time) = rank(a);
    let (b_group, b_time) = rank(b);
    a_group
        .cmp(&b_group)
        .then(a_time.total_cmp(&b_time))
        .then_with(|| (&a.host, &a.session_id).cmp(&(&b.host, &b.session_id)))
}
