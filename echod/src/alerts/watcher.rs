//! The loop that reads the journal into the planner, and sends what that decides to the channels.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use echo_common::{Time, config};
use echo_proto::{Event, EventType, Home, Source};
use tokio::sync::watch;

use super::channels::{ChannelName, Queues, Report, Shown};
use super::notification::Action;
use super::planner::{self, MAX_AGE_AFTER_RESTART, Planner};
use super::state::{Progress, State, StateFile};
use super::unsent::Unsent;
use super::{Daemon, Snapshot, parse_json};
use crate::journal::{Feed, Page, Selection};
use crate::model::CatchUp;

/// How long to wait before reading again, if the journal could not be read.
const RETRY: Duration = Duration::from_secs(1);

/// Events are read this long after the first, so that a run of hooks need not wake us for each.
const BATCH_DELAY: Duration = Duration::from_millis(25);

/// Of the events that the previous daemon stored and did not read, only this many are read.
const MAX_UNREAD: u64 = 10_000;

pub(super) struct Watcher {
    daemon: Arc<dyn Daemon>,
    config: config::Alerts,
    feed: Arc<Feed>,
    cursor: u64,
    planner: Planner,
    unsent: Vec<Unsent>,
    /// As the desktop channel last reported it.
    desktop: Shown,
    file: StateFile,
}

impl Watcher {
    /// Starts where the previous daemon stopped, or else at the head.
    pub(super) fn new(
        daemon: &Arc<dyn Daemon>,
        config: &config::Alerts,
        home: &Home,
        feed: &Arc<Feed>,
    ) -> Self {
        let (file, State { raised, progress, desktop, .. }) = StateFile::open(home, feed);
        let Progress { cursor, one_shots, unsent } = progress;
        let head = feed.head();
        let now = Time::now();
        let one_shots = one_shots.resume(&config.on, head, now);
        Self {
            daemon: Arc::clone(daemon),
            config: config.clone(),
            feed: Arc::clone(feed),
            cursor: cursor.map_or(head, |it| it.clamp(head.saturating_sub(MAX_UNREAD), head)),
            planner: Planner::new(config.clone(), raised, one_shots, now),
            unsent,
            desktop,
            file,
        }
    }

    pub(super) async fn run(mut self, mut caught_up: watch::Receiver<CatchUp>) {
        let mut queues = Queues::start(&self.daemon, &self.config, &self.desktop);
        if let Err(error) = self.find_missed_endings().await {
            self.daemon.report_journal_error(error);
        }
        let mut left_unsent = Some(self.unsent.clone());
        loop {
            let CatchUp { is_done, sessions } = caught_up.borrow_and_update().clone();
            self.planner.note_caught_up(&sessions);
            if is_done && let Some(unsent) = left_unsent.take() {
                self.planner.finish_catch_up(&self.daemon.snapshot().sessions, Time::now());
                if let Err(error) = self.send_again(&unsent, &queues).await {
                    self.daemon.report_journal_error(error);
                }
            }
            let round = async {
                self.send_due(&queues).await?;
                self.wait(&mut queues, &mut caught_up).await
            };
            if let Err(error) = round.await {
                self.daemon.report_journal_error(error);
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    /// Sends every raise, reminder, redraw and clear that the present state calls for.
    async fn send_due(&mut self, queues: &Queues) -> Result<()> {
        let Snapshot { head, sessions } = self.daemon.snapshot();
        self.read_through(head).await?;
        let notifications = self.planner.plan(&sessions, Time::now());
        let channels = queues.channels();
        if !channels.is_empty() {
            let raises = notifications.iter().filter(|it| it.action == Action::Raise);
            self.unsent.extend(raises.map(|raise| Unsent::new(raise, channels.clone())));
        }
        // First, so that the next daemon knows of whatever a channel has shown.
        self.save();
        queues.send(notifications, self.planner.waiting_panes(&sessions), &channels);
        Ok(())
    }

    /// Returns when there is reason to plan again.
    async fn wait(
        &mut self,
        queues: &mut Queues,
        caught_up: &mut watch::Receiver<CatchUp>,
    ) -> Result<()> {
        let alarm = sleep_until(self.planner.next_due());
        tokio::pin!(alarm);
        loop {
            tokio::select! {
                () = &mut alarm => return Ok(()),
                () = self.daemon.sessions_changed() => return Ok(()),
                Ok(()) = caught_up.changed() => return Ok(()),
                report = queues.next_report() => self.record(report),
                () = self.new_events() => {
                    if self.read_through(self.feed.head()).await? {
                        return Ok(());
                    }
                }
            }
        }
    }

    fn record(&mut self, report: Report) {
        match report {
            Report::Delivered { id, channel } => self.note_delivered(id, channel),
            Report::Cleared { id } => self.planner.forget(id),
            Report::Desktop(shown) => self.desktop = shown,
        }
        self.save();
    }

    fn note_delivered(&mut self, id: u64, channel: ChannelName) {
        self.unsent.retain_mut(|unsent| {
            unsent.channels.retain(|&name| unsent.id != id || name != channel);
            !unsent.channels.is_empty()
        });
    }

    fn save(&mut self) {
        let state = State {
            journal: self.feed.id().into(),
            raised: self.planner.raised().to_vec(),
            progress: Progress {
                cursor: Some(self.cursor),
                one_shots: self.planner.one_shots().clone(),
                unsent: self.unsent.clone(),
            },
            desktop: self.desktop.clone(),
        };
        self.file.save(state, &*self.daemon);
    }

    /// Sends what the previous daemon raised but did not deliver, unless it is out of date.
    async fn send_again(&mut self, left: &[Unsent], queues: &Queues) -> Result<()> {
        let sessions = self.daemon.snapshot().sessions;
        let mut current: Vec<_> =
            sessions.iter().flat_map(|session| session.blocks.clone()).collect();
        for seq in left.iter().flat_map(Unsent::seqs) {
            let page = self.feed.page(seq.saturating_sub(1), seq, &Selection::default()).await?;
            current.extend(events(&page).filter(is_recent_one_shot));
        }
        let channels = queues.channels();
        for unsent in left {
            let raise = unsent.notification(|seq| current.iter().find(|it| it.seq == seq).cloned());
            let (wanted, dropped): (Vec<_>, Vec<_>) =
                unsent.channels.iter().partition(|name| raise.is_some() && channels.contains(name));
            dropped.into_iter().for_each(|channel| self.note_delivered(unsent.id, channel));
            queues.send(Vec::from_iter(raise), self.planner.waiting_panes(&sessions), &wanted);
        }
        Ok(())
    }

    async fn new_events(&self) {
        self.feed.beyond(self.cursor).await;
        tokio::time::sleep(BATCH_DELAY).await;
    }

    /// Returns whether anything was read that may change the plan.
    async fn read_through(&mut self, end: u64) -> Result<bool> {
        let selection = Selection { types: planner::TYPES.into(), ..Selection::default() };
        let mut matters = false;
        while self.cursor < end {
            let page = self.feed.page(self.cursor, end, &selection).await?;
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

    /// Looks before the cursor for the `agent_unblocked` of each alert that has yet to see its own.
    async fn find_missed_endings(&mut self) -> Result<()> {
        for (mut cursor, session_id) in self.planner.unended() {
            let types = vec![EventType::AgentUnblocked];
            let selection = Selection { session_id, types, ..Selection::default() };
            while cursor < self.cursor {
                let page = self.feed.page(cursor, self.cursor, &selection).await?;
                events(&page).for_each(|event| self.planner.note_ending(&event));
                cursor = page.next;
            }
        }
        Ok(())
    }
}

fn events(page: &Page) -> impl Iterator<Item = Event> {
    page.lines.split_inclusive(|&byte| byte == b'\n').filter_map(|line| {
        let event = parse_json(line);
        event.inspect_err(|error| tracing::warn!("alerts skipped a damaged event: {error}")).ok()
    })
}

fn is_recent_one_shot(event: &Event) -> bool {
    // A protocol agent's clock may be wrong.
    let is_recent = event.source == Source::Protocol
        || planner::time_of(event) >= Time::now() - MAX_AGE_AFTER_RESTART;
    is_recent && event.kind != EventType::AgentBlocked
}

async fn sleep_until(time: Option<Time>) {
    let Some(time) = time else { return std::future::pending().await };
    tokio::time::sleep(time.since(Time::now())).await;
}
