//! Listens to an agent's own server, for as long as that agent has a live session, and takes
//! decisions there.

mod answer;
mod follower;
mod link;

use std::sync::Arc;

use echo_proto::Home;
use tokio::runtime::Handle;

use self::follower::Follower;
use super::Inbox;
use super::config_dirs::ConfigDir;
use super::status_files::unknown_status;
use crate::adapters::{self, Adapter};
use crate::engine::{Batch, Engine, SessionSources};

pub(super) struct Sockets {
    engine: Arc<Engine>,
    inbox: Arc<Inbox>,
    home: Home,
    /// One for each config folder of an agent that has had a session.
    followers: Vec<Arc<Follower>>,
}

impl Sockets {
    /// What servers told the last daemon no longer holds, and must not hide the spool's requests.
    pub(super) fn new(engine: &Arc<Engine>, inbox: &Arc<Inbox>, home: &Home) -> Self {
        withdraw_statuses(engine, |_| true);
        let (engine, inbox) = (Arc::clone(engine), Arc::clone(inbox));
        Self { engine, inbox, home: home.clone(), followers: Vec::new() }
    }

    /// One of this agent's sessions is new, or has changed.
    pub(super) fn follow(
        &mut self,
        adapter: &dyn Adapter,
        mut dirs: Vec<ConfigDir>,
        runtime: &Handle,
    ) {
        dirs.retain(|dir| dir.adapter.name() == adapter.name());
        for (index, dir) in dirs.into_iter().enumerate() {
            if let Some(follower) = self.followers.iter().find(|follower| follower.dir == dir) {
                follower.wake();
            } else if let Some(follower) = Follower::new(self, dir, index == 0) {
                runtime.spawn(Arc::clone(&follower).run());
                self.followers.push(follower);
            }
        }
    }
}

/// If this cannot be stored, the next attempt to connect does it.
fn withdraw_statuses(engine: &Engine, chosen: impl Fn(&SessionSources) -> bool) {
    let is_from_server = |agent: &str| {
        adapters::named(agent)
            .is_some_and(|it| it.socket().is_some() && it.status_files().is_none())
    };
    let sessions = engine.sources(|it| it.has_status() && is_from_server(it.agent()));
    let inputs = Vec::from_iter(sessions.into_iter().filter(chosen).map(unknown_status));
    if !inputs.is_empty() {
        let _ = engine.commit(Batch { inputs, ..Batch::default() });
    }
}
