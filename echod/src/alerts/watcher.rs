//! The loop that feeds the planner and passes on what it decides.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use echo_common::{Time, config};
use echo_proto::{Event, EventType, Source};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::watch;

use super::channels::{ChannelName, Queues, Report};
use super::notification::Action;
use super::planner::{self, MAX_AGE_AFTER_RESTART, OneShots, Planner};
use super::unsent::Unsent;
use crate::engine::{Batch, Engine};
use crate::journal::{Page, Selection};
use crate::model::{CatchUp, digest};

/// How long to wait before reading again, if the journal could not be read.
const RETRY: Duration = Duration::from_secs(1);

/// Events are read this long after the first, so that a run of hooks need not wake us for each.
const BATCH_DELAY: Duration = Duration::from_millis(25);

/// The notes that the watcher keeps.
const RAISED: &str = "alerts";
const PROGRESS: &str = "alerts.progress";

/// A daemon that crashed had read all but this many of its events, at most.
const MAX_UNREAD: u64 = 10_000;

pub(super) struct Watcher {
    engine: Arc<Engine>,
    config: config::Alerts,
    planner: Planner,
    unsent: Vec<Unsent>,
    cursor: u64,
    /// A digest of what the notes hold.
    saved: u64,
}

/// Where a later daemon carries on. It is stored as JSON: add fields, never rename.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Progress {
    cursor: Option<u64>,
    #[serde(rename = "news")]
    one_shots: OneShots,
    unsent: Vec<Unsent>,
}

impl Watcher {
    /// Starts where the last daemon stopped, or else at the head.
    pub(super) fn new(engine: &Arc<Engine>, config: &config::Alerts) -> Self {
        // A note that cannot be read counts as empty: a repeated alert is better than none.
        let raised = engine.feed().note(RAISED).ok().flatten().unwrap_or_default();
        let head = engine.feed().head();
        let progress = engine.feed().note(PROGRESS).ok().flatten();
        let Progress { cursor, one_shots, unsent } = progress.unwrap_or_default();
        let one_shots = one_shots.resume(&config.on, head, Time::now());
        Self {
            engine: Arc::clone(engine),
            config: config.clone(),
            planner: Planner::new(config.clone(), raised, one_shots, Time::now()),
            unsent,
            cursor: cursor.map_or(head, |it| it.clamp(head.saturating_sub(MAX_UNREAD), head)),
            saved: 0,
        }
    }

    pub(super) async fn run(mut self, mut caught_up: watch::Receiver<CatchUp>) {
        let mut queues = Queues::start(&self.engine, &self.config);
        if let Err(error) = self.find_missed_endings().await {
            self.report_error(error);
        }
        let mut left_unsent = Some(self.unsent.clone());
        loop {
            let CatchUp { is_done, sessions } = caught_up.borrow_and_update().clone();
            self.planner.note_caught_up(&sessions);
            if is_done && let Some(unsent) = left_unsent.take() {
                self.planner.finish_catch_up(&self.engine.status(None).1, Time::now());
                if let Err(error) = self.send_again(&unsent, &queues).await {
                    self.report_error(error);
                }
            }
            if let Err(error) = self.round(&mut queues, &mut caught_up).await {
                self.report_error(error);
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    /// Acts on the present state, then returns when there is reason to act again.
    async fn round(
        &mut self,
        queues: &mut Queues,
        caught_up: &mut watch::Receiver<CatchUp>,
    ) -> Result<()> {
        let (daemon, sessions) = self.engine.status(None);
        self.read_through(daemon.head.unwrap_or_default()).await?;
        let notifications = self.planner.plan(&sessions, Time::now());
        let channels = queues.channels();
        let raises =
            notifications.iter().filter(|it| it.action == Action::Raise && !channels.is_empty());
        self.unsent.extend(raises.map(|raise| Unsent::new(raise, channels.clone())));
        self.save();
        queues.send(notifications, self.planner.waiting_panes(&sessions), &channels);
        drop(sessions);

        let alarm = sleep_until(self.planner.next_due());
        tokio::pin!(alarm);
        loop {
            tokio::select! {
                () = &mut alarm => return Ok(()),
                () = self.engine.session_stopped() => return Ok(()),
                Ok(()) = caught_up.changed() => return Ok(()),
                report = queues.report() => self.take(report),
                () = self.new_events() => {
                    if self.read_through(self.engine.feed().head()).await? {
                        return Ok(());
                    }
                }
            }
        }
    }

    fn take(&mut self, report: Report) {
        match report {
            Report::Cleared(id) => self.planner.forget(id),
            Report::Delivered(id, channel) => self.note_delivered(id, channel),
        }
        self.save();
    }

    fn note_delivered(&mut self, id: u64, channel: ChannelName) {
        self.unsent.retain_mut(|unsent| {
            unsent.channels.retain(|&name| unsent.id != id || name != channel);
            !unsent.channels.is_empty()
        });
    }

    /// A full disk stops no alert. The engine reports it, and the next call tries again.
    fn save(&mut self) {
        let raised = json!(self.planner.raised());
        let mut progress = json!({"news": self.planner.one_shots(), "unsent": self.unsent});
        // Events that changed nothing may as well be read again.
        let state = digest::of([raised.to_string(), progress.to_string()]);
        progress["cursor"] = self.cursor.into();
        let batch =
            Batch { notes: vec![(RAISED, raised), (PROGRESS, progress)], ..Batch::default() };
        if state != self.saved && self.engine.commit(batch).is_ok() {
            self.saved = state;
        }
    }

    /// Delivers what the last daemon raised and did not, but for blocks that have ended since.
    async fn send_again(&mut self, left: &[Unsent], queues: &Queues) -> Result<()> {
        let sessions = self.engine.status(None).1;
        let channels = queues.channels();
        let mut known: Vec<_> =
            sessions.iter().flat_map(|session| session.blocks.clone()).collect();
        for seq in left.iter().flat_map(Unsent::seqs) {
            let page =
                self.engine.feed().page(seq.saturating_sub(1), seq, &Selection::default()).await?;
            let is_fresh_one_shot = |event: &Event| {
                event.kind != EventType::AgentBlocked
                    && (event.source == Source::Protocol
                        || planner::time_of(event) >= Time::now() - MAX_AGE_AFTER_RESTART)
            };
            known.extend(events(&page).filter(is_fresh_one_shot));
        }
        for unsent in left {
            let notification =
                unsent.notification(|seq| known.iter().find(|event| event.seq == seq).cloned());
            let is_owed = |name: &&ChannelName| notification.is_some() && channels.contains(name);
            let owed: Vec<_> = unsent.channels.iter().filter(is_owed).copied().collect();
            for &channel in unsent.channels.iter().filter(|name| !owed.contains(name)) {
                self.note_delivered(unsent.id, channel);
            }
            queues.send(Vec::from_iter(notification), self.planner.waiting_panes(&sessions), &owed);
        }
        Ok(())
    }

    async fn new_events(&self) {
        self.engine.feed().beyond(self.cursor).await;
        tokio::time::sleep(BATCH_DELAY).await;
    }

    /// Returns whether anything was read that may change the plan.
    async fn read_through(&mut self, end: u64) -> Result<bool> {
        let selection = Selection { types: planner::TYPES.into(), ..Selection::default() };
        let mut matters = false;
        while self.cursor < end {
            let page = self.engine.feed().page(self.cursor, end, &selection).await?;
            matters |= page.missed_through.is_some();
            for event in events(&page) {
                matters |= !matches!(event.kind, EventType::ToolStarted | EventType::AgentMessage);
                self.planner.observe(event, Time::now());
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

    fn report_error(&self, error: anyhow::Error) {
        tracing::warn!("alerts cannot read the journal: {:#}", self.engine.check_for_corruption(error));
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

async fn sleep_until(time: Option<Time>) {
    let Some(time) = time else { return std::future::pending().await };
    tokio::time::sleep(time.since(Time::now())).await;
}
