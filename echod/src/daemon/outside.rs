//! What leaves the machine: the links to hosts, and the exporter. Each runs only while the
//! configuration asks for it.

use std::sync::Arc;

use anyhow::Result;
use echo_common::config::{Config, Export};
use echo_proto::Home;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::exporter;
use super::runtimes::TaskThread;
use crate::engine::Engine;
use crate::hosts::Hosts;

pub(super) struct Outside {
    engine: Arc<Engine>,
    hosts: Arc<Hosts>,
    home: Home,
    /// From the first host on.
    thread: Option<TaskThread>,
    export: Export,
    /// Has the exporter's task, if there is one.
    exporter: JoinSet<()>,
}

impl Outside {
    pub(super) fn new(engine: &Arc<Engine>, hosts: &Arc<Hosts>, home: &Home) -> Self {
        Self {
            engine: Arc::clone(engine),
            hosts: Arc::clone(hosts),
            home: home.clone(),
            thread: None,
            export: Export::default(),
            exporter: JoinSet::new(),
        }
    }

    /// Never returns.
    pub(super) async fn follow(mut self, mut config: watch::Receiver<Arc<Config>>) {
        while config.changed().await.is_ok() {
            let config = Arc::clone(&config.borrow_and_update());
            self.configure(&config).await;
        }
        std::future::pending().await
    }

    pub(super) async fn configure(&mut self, config: &Config) {
        let failure = self.configure_hosts(config).await.err();
        let warning = failure.map(|error| format!("Cannot change the hosts: {error:#}"));
        self.engine.set_warning("hosts", warning);
        if config.export != self.export {
            self.export.clone_from(&config.export);
            self.exporter.shutdown().await;
            exporter::start(&self.export, &self.engine, &self.home, &mut self.exporter);
        }
    }

    async fn configure_hosts(&mut self, config: &Config) -> Result<()> {
        if self.thread.is_none() && !config.hosts.is_empty() {
            self.thread = Some(TaskThread::start("hosts")?);
        }
        self.hosts.configure(&config.hosts, self.thread.as_ref().map(|it| &it.handle)).await
    }
}
