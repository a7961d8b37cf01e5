//! Connects the alerts to the engine, and runs the two jobs of theirs that need no daemon.

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::Result;
use echo_proto::wire::{BlockQuery, Verdict};
use echo_proto::{Home, Review, Status};
use serde_json::Value;
use tokio::sync::RwLock;

use super::runtimes::new_runtime;
use crate::alerts::{self, BoxFuture, Snapshot};
use crate::engine::{Batch, Engine};
use crate::hosts::Hosts;

pub(super) struct EngineForAlerts {
    engine: Arc<Engine>,
    hosts: Arc<Hosts>,
    /// Each decision under way holds it for reading, so that a stop can wait for them all.
    is_stopping: RwLock<bool>,
}

impl EngineForAlerts {
    pub(super) fn new(engine: &Arc<Engine>, hosts: &Arc<Hosts>) -> Arc<Self> {
        Arc::new(Self {
            engine: Arc::clone(engine),
            hosts: Arc::clone(hosts),
            is_stopping: RwLock::new(false),
        })
    }

    /// Returns once every decision under way has its outcome. No more are taken.
    pub(super) async fn finish_decisions(&self) {
        *self.is_stopping.write().await = true;
    }
}

/// To the guard, a click comes from the daemon itself. One that runs inside an agent decides nothing.
fn caller() -> Option<u32> {
    Some(std::process::id())
}

impl alerts::Daemon for EngineForAlerts {
    fn snapshot(&self) -> Snapshot {
        let Status { daemon, sessions, hosts, .. } = self.engine.status(None);
        Snapshot { head: daemon.head.unwrap_or_default(), sessions, hosts }
    }

    fn sessions_changed(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.engine.alerts_outdated())
    }

    fn is_muted(&self, session_key: &str) -> bool {
        self.engine.is_muted(session_key)
    }

    fn review(&self, block_id: String) -> BoxFuture<'_, Option<Review>> {
        let mut query = BlockQuery::default();
        query.block_id = block_id;
        Box::pin(async { self.hosts.review(query, caller()).await.ok() })
    }

    fn decide(&self, verdict: Verdict) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async {
            let is_stopping = self.is_stopping.read().await;
            if *is_stopping {
                return Err("echod is stopping; answer in the agent's terminal".into());
            }
            self.hosts.decide(verdict, caller()).await.map(drop).map_err(|it| it.message)
        })
    }

    fn set_warning(&self, topic: &'static str, warning: Option<String>) {
        self.engine.set_warning(topic, warning);
    }

    fn report_journal_error(&self, error: anyhow::Error) {
        let error = self.engine.check_for_corruption(error);
        tracing::warn!("alerts cannot read the journal: {error:#}");
    }

    fn erase_notes(&self, names: &[&'static str]) -> Result<()> {
        let notes = names.iter().map(|&name| (name, Value::Null)).collect();
        self.engine.commit(Batch { notes, ..Batch::default() })
    }
}

/// `echod --test-tmux`. It reads no configuration and takes no lock.
pub(super) fn print_tmux_test(socket: &str) -> Result<()> {
    let channel = new_runtime()?.block_on(alerts::test_tmux(socket));
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&channel)?)?)
}

/// `echod --withdraw-alerts`. It reads no configuration and takes no lock.
pub(super) fn withdraw() -> Result<()> {
    new_runtime()?.block_on(alerts::withdraw(&Home::from_env()?))
}
