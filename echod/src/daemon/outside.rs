//! What leaves the machine: the links to hosts, the exporter, and pushes to the phone. Each runs
//! only while the configuration asks for it.

use std::future;
use std::sync::Arc;

use anyhow::Result;
use echo_common::config::Config;
use echo_common::{phone, server_of};
use echo_proto::Home;
use tokio::sync::watch;

use super::runtimes::TaskThread;
use super::supervisor::{Job, Supervisor};
use crate::engine::{Destinations, Engine};
use crate::hosts::Hosts;
use crate::model::CatchUp;

pub(super) struct Outside {
    engine: Arc<Engine>,
    hosts: Arc<Hosts>,
    home: Home,
    caught_up: watch::Receiver<CatchUp>,
    /// From the first host on.
    thread: Option<TaskThread>,
    exporter: Supervisor,
    phone: Supervisor,
}

impl Outside {
    pub(super) fn new(
        engine: &Arc<Engine>,
        hosts: &Arc<Hosts>,
        home: &Home,
        caught_up: watch::Receiver<CatchUp>,
    ) -> Self {
        let supervisor = |name, command, failure| {
            Supervisor::new(Job {
                command,
                name,
                failure,
                engine: Arc::clone(engine),
                home: home.clone(),
            })
        };
        Self {
            engine: Arc::clone(engine),
            hosts: Arc::clone(hosts),
            home: home.clone(),
            caught_up,
            thread: None,
            exporter: supervisor(
                "exporter",
                &["export", "otlp", "--supervised"],
                "Cannot export traces",
            ),
            phone: supervisor("phone", &["phone", "supervised"], "Trouble with the phone"),
        }
    }

    /// Never returns.
    pub(super) async fn follow(mut self, mut config: watch::Receiver<Arc<Config>>) {
        while config.changed().await.is_ok() {
            let config = Arc::clone(&config.borrow_and_update());
            self.configure(&config).await;
        }
        future::pending().await
    }

    pub(super) async fn configure(&mut self, config: &Config) {
        let failure = self.configure_hosts(config).await.err();
        let warning = failure.map(|error| format!("Cannot change the hosts: {error:#}"));
        self.engine.set_warning("hosts", warning);

        let export = Some(&config.export).filter(|export| !export.otlp.is_empty());
        let phone = phone::Settings::of(config, &self.home);
        self.engine.set_destinations(Destinations {
            traces: export.map(|export| server_of(&export.otlp)),
            pushes: phone.as_ref().map(|phone| server_of(&phone.topic.server)),
        });
        self.exporter.configure(export, future::ready(())).await;
        // Until the backlog is read, a block that looks open may have ended.
        let mut progress = self.caught_up.clone();
        let caught_up = async move { drop(progress.wait_for(|it| it.is_done).await) };
        self.phone.configure(phone, caught_up).await;
    }

    async fn configure_hosts(&mut self, config: &Config) -> Result<()> {
        if self.thread.is_none() && !config.hosts.is_empty() {
            self.thread = Some(TaskThread::start("hosts")?);
        }
        self.hosts.configure(&config.hosts, self.thread.as_ref().map(|it| &it.handle)).await
    }
}
