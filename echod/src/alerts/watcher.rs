//! The loop that feeds the planner and passes on what it decides.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use echo_platform::now;
use echo_proto::{Event, EventType};
use serde::Deserialize;

use super::channels::Queues;
use super::note::Note;
use super::planner::{self, Planner};
use crate::config;
use crate::engine::Engine;
use crate::journal::{Page, Selection};

/// How long to wait before reading again, if the journal could not be read.
const RETRY: Duration = Duration::from_secs(1);

/// Events are read this long after the first, so that a run of hooks need not wake us for each.
const GATHER: Duration = Duration::from_millis(25);

pub(super) struct Watcher {
    engine: Arc<Engine>,
    config: config::Alerts,
    planner: Planner,
    note: Note,
    cursor: u64,
}

impl Watcher {
    /// Starts at the head. Of what came before only open blocks matter, and the engine knows those.
    pub(super) fn new(engine: &Arc<Engine>, config: &config::Alerts) -> Self {
        let (note, raised) = Note::open(engine, "alerts");
        Self {
            engine: Arc::clone(engine),
            config: config.clone(),
            planner: Planner::new(config.clone(), raised, now()),
            note,
            cursor: engine.feed().head(),
        }
    }

    pub(super) async fn run(mut self) {
        let mut queues = Queues::start(&self.engine, &self.config);
        self.planner.meet(&self.engine.status(None).1, now());
        if let Err(error) = self.find_missed_endings().await {
            self.complain(error);
        }
        loop {
            if let Err(error) = self.round(&mut queues).await {
                self.complain(error);
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    /// Acts on the present state, then returns when there is reason to act again.
    async fn round(&mut self, queues: &mut Queues) -> Result<()> {
        let (daemon, sessions) = self.engine.status(None);
        self.read_through(daemon.head.unwrap_or_default()).await?;
        let signals = self.planner.plan(&sessions, now());
        // Stored before it is sent, so that no crash repeats an alert.
        self.note.save(&self.planner.raised());
        queues.send(signals, self.planner.waiting_panes(&sessions));
        drop(sessions);

        let alarm = sleep_until(self.planner.next_due());
        tokio::pin!(alarm);
        loop {
            tokio::select! {
                () = &mut alarm => return Ok(()),
                id = queues.cleared() => {
                    self.planner.forget(id);
                    self.note.save(&self.planner.raised());
                }
                () = self.news() => {
                    if self.read_through(self.engine.feed().head()).await? {
                        return Ok(());
                    }
                }
            }
        }
    }

    async fn news(&self) {
        self.engine.feed().beyond(self.cursor).await;
        tokio::time::sleep(GATHER).await;
    }

    /// Returns whether anything was read that may change the plan.
    async fn read_through(&mut self, end: u64) -> Result<bool> {
        let selection = Selection { types: planner::TYPES.into(), ..Selection::default() };
        let mut matters = false;
        while self.cursor < end {
            let page = self.engine.feed().page(self.cursor, end, &selection).await?;
            matters |= page.missed_through.is_some();
            for event in events(&page) {
                matters |= event.kind != EventType::ToolStarted;
                self.planner.observe(event, now());
            }
            self.cursor = page.next;
            tokio::task::coop::consume_budget().await;
        }
        Ok(matters)
    }

    /// Looks up how the alerted blocks ended that did so while nobody watched.
    async fn find_missed_endings(&mut self) -> Result<()> {
        for (mut cursor, session_id) in self.planner.unended() {
            let types = vec![EventType::AgentUnblocked];
            let selection = Selection { session_id, types, since: None };
            while cursor < self.cursor {
                let page = self.engine.feed().page(cursor, self.cursor, &selection).await?;
                events(&page).for_each(|event| self.planner.note_ending(&event));
                cursor = page.next;
            }
        }
        Ok(())
    }

    fn complain(&self, error: anyhow::Error) {
        tracing::warn!("alerts cannot read the journal: {:#}", self.engine.vet(error));
    }
}

fn events(page: &Page) -> impl Iterator<Item = Event> {
    page.lines.split_inclusive(|&byte| byte == b'\n').filter_map(|line| {
        let mut parser = serde_json::Deserializer::from_slice(line);
        // A call's input may be nested to the limit, and the event wraps it further.
        parser.disable_recursion_limit();
        let event = Event::deserialize(&mut parser);
        event.inspect_err(|error| tracing::warn!("alerts skipped a damaged event: {error}")).ok()
    })
}

async fn sleep_until(time: Option<f64>) {
    let Some(time) = time else { return std::future::pending().await };
    tokio::time::sleep(Duration::try_from_secs_f64(time - now()).unwrap_or_default()).await;
}
