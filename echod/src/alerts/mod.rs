//! Reaches the developer when an agent waits, fails or finishes.
//!
//! The `watcher` is one more reader of the journal. It hands what it reads to the `planner`, which
//! decides what to say and when, and passes the result to the `channels`. Nothing here runs on a
//! hook's path, and no timer is set while nothing is pending.

mod channels;
mod notification;
mod planner;
mod unsent;
mod watcher;

use std::sync::Arc;

use echo_common::{Time, config};
use echo_proto::wire::Channels;
use echo_proto::{Event, EventType, Source, TmuxPane};
use tokio::sync::watch;

use self::notification::{Action, Notification, Subject};
use self::watcher::Watcher;
use crate::engine::Engine;
use crate::model::CatchUp;

pub use self::channels::{test_tmux, withdraw_alerts};

pub(crate) struct Alerts {
    engine: Arc<Engine>,
    config: config::Alerts,
}

impl Alerts {
    pub(crate) fn new(engine: &Arc<Engine>, config: &config::Alerts) -> Self {
        Self { engine: Arc::clone(engine), config: config.clone() }
    }

    /// Call it before the backlog is read, to tell that from what the last daemon stored.
    pub(crate) fn watch(
        &self,
        caught_up: watch::Receiver<CatchUp>,
    ) -> impl Future<Output = ()> + use<> {
        Watcher::new(&self.engine, &self.config).run(caught_up)
    }

    /// Says which channels are there, and shows the user nothing.
    pub(crate) async fn probe(&self) -> Channels {
        channels::probe(&self.config, self.panes()).await
    }

    /// Fires every channel, and says how each fared.
    pub(crate) async fn test(&self) -> Channels {
        let mut event = Event::default();
        event.kind = EventType::AgentMessage;
        event.source = Source::Daemon;
        event.agent = "echo".into();
        event.summary = "This is a test alert".into();
        event.timestamp = Time::now().unix();
        let subjects = vec![Subject { event: event.clone(), pane: None }];
        let notification =
            Notification { action: Action::Raise, id: 0, event, subjects, panes: self.panes() };
        channels::test(&self.config, notification).await
    }

    fn panes(&self) -> Vec<TmuxPane> {
        self.engine.status(None).1.into_iter().filter_map(|session| session.tmux).collect()
    }
}
