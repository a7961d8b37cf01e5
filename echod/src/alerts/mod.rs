//! Notifies the developer when an agent waits, fails or finishes.
//!
//! The `watcher` is one more reader of the journal. It hands what it reads to the `planner`, which
//! decides which alerts to raise and when, and passes the result to the `channels`. What must
//! survive a restart is in `state`. Nothing here runs on a hook's path, and no timer is set while
//! nothing is pending.

mod channels;
mod notification;
mod planner;
mod state;
mod subject;
mod unsent;
mod watcher;

use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;

use anyhow::Result;
use echo_common::config;
use echo_proto::wire::{Channels, Verdict};
use echo_proto::{Home, HostStatus, Review, SessionStatus, TmuxPane};
use tokio::sync::watch;

use self::channels::Setup;
use self::notification::Notification;
use self::state::{State, StateFile};
use self::watcher::Watcher;
use crate::journal::{Feed, parse_json};
use crate::model::CatchUp;

pub(crate) use self::channels::test_tmux;

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// What alerts need from the daemon, besides the journal's events.
pub(crate) trait Daemon: Send + Sync {
    fn snapshot(&self) -> Snapshot;

    /// Completes on a change that no event reports: of being idle, muted or answerable.
    fn sessions_changed(&self) -> BoxFuture<'_, ()>;

    /// Unlike a snapshot, it also knows the sessions that have ended.
    fn is_muted(&self, session_key: &str) -> bool;

    /// What `echo-ctl show` prints, unless the block has ended.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    fn review(&self, block_id: String) -> BoxFuture<'_, Option<Review>>;

    /// Succeeds once the agent has the decision. The error is for the user to read.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    fn decide(&self, verdict: Verdict) -> BoxFuture<'_, Result<(), String>>;

    /// Raises or withdraws the warning that `status` shows on this topic.
    fn set_warning(&self, topic: &'static str, warning: Option<String>);

    /// Logs it, and has the journal repaired if the error shows damage.
    fn report_journal_error(&self, error: anyhow::Error);

    /// Only for the upgrade from a release that kept the alerts' state in the journal.
    fn erase_notes(&self, names: &[&'static str]) -> Result<()>;
}

/// The live sessions, as of the event `head`.
pub(crate) struct Snapshot {
    pub(crate) head: u64,
    pub(crate) sessions: Vec<SessionStatus>,
    pub(crate) hosts: Vec<HostStatus>,
}

pub(crate) struct Alerts {
    setup: Setup,
}

impl Alerts {
    pub(crate) fn new(
        daemon: Arc<dyn Daemon>,
        config: watch::Receiver<config::Alerts>,
        home: &Home,
    ) -> Self {
        Self { setup: Setup { daemon, config, home: home.clone() } }
    }

    /// Returns the task that raises alerts. Call this before the backlog is read: what the journal
    /// holds now counts as stored by the previous daemon.
    pub(crate) fn watch(
        &self,
        feed: &Arc<Feed>,
        caught_up: watch::Receiver<CatchUp>,
    ) -> impl Future<Output = ()> + use<> {
        Watcher::new(&self.setup, feed).run(caught_up)
    }

    /// Says which channels are there, and shows the user nothing.
    pub(crate) async fn probe(&self) -> Channels {
        channels::probe(&self.setup, self.panes()).await
    }

    /// Sends a test alert to every channel, and says how each fared.
    pub(crate) async fn test(&self) -> Channels {
        channels::test(&self.setup, Notification::test(self.panes())).await
    }

    fn panes(&self) -> Vec<TmuxPane> {
        let sessions = self.setup.daemon.snapshot().sessions;
        sessions.into_iter().filter_map(|session| session.tmux).collect()
    }
}

/// Withdraws the notifications and tmux marks that the daemon of `home` left. It must have exited.
pub(crate) async fn withdraw(home: &Home) -> Result<()> {
    let state = State::left_in(home);
    channels::withdraw(&state.desktop, state.marked_servers()).await
}

/// Whether alerts create, rename or replace this file in the course of their work.
pub(crate) fn is_state_file(path: &Path) -> bool {
    StateFile::owns(path)
}

/// As `alerts.json`, and as a client that tmux lists.
#[cfg(feature = "fuzzing")]
pub(crate) fn fuzz(text: &str, now: echo_common::Time) {
    channels::parse_viewer(text, "socket");
    let Ok(State { raised, progress, .. }) = parse_json(text.as_bytes()) else { return };
    let config = config::Alerts::default();
    let one_shots = progress.one_shots.resume(&config, 100, now);
    let mut planner = planner::Planner::new(config, raised, one_shots, now);
    planner.finish_catch_up(&[], now);
    planner.plan(&[], &planner::Viewers::default(), now);
    planner.next_due();
}
