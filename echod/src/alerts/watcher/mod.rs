//! The loop that reads the journal into the planner, and sends what that decides to the channels.

mod resend;

use std::env;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use echo_common::config::Occasion;
use echo_common::{Time, panes};
use echo_proto::{Event, EventType, SessionStatus, TmuxPane};
use tokio::sync::watch;

use super::channels::{self, ChannelName, Marker, Queues, Report, Setup, Shown};
use super::notification::Action;
use super::notification::Notification;
use super::planner::{self, LostHosts, Planner, Viewers};
use super::state::{Progress, State, StateFile};
use super::unsent::Unsent;
use super::{Snapshot, parse_json};
use crate::journal::{Feed, Page, Selection};
use crate::model::CatchUp;

/// How long to wait before reading again, if the journal could not be read.
const RETRY: Duration = Duration::from_secs(1);

/// Events are read this long after the first, so that a run of hooks need not wake us for each.
const BATCH_DELAY: Duration = Duration::from_millis(25);

/// Of the events that the previous daemon stored and did not read, only this many are read.
const MAX_UNREAD: u64 = 10_000;

pub(super) struct Watcher {
    setup: Setup,
    feed: Arc<Feed>,
    cursor: u64,
    planner: Planner,
    lost_hosts: LostHosts,
    unsent: Vec<Unsent>,
    /// Those of them that the previous daemon left, and that have not been sent again yet.
    left_unsent: Vec<Unsent>,
    is_caught_up: bool,
    marker: Marker,
    /// Those of the sessions here, when there last were any. The user is likely to be in their tmux.
    recent_panes: Vec<TmuxPane>,
    /// As the desktop channel last reported it.
    desktop: Shown,
    file: StateFile,
}

impl Watcher {
    /// Starts where the previous daemon stopped, or else at the head.
    pub(super) fn new(setup: &Setup, feed: &Arc<Feed>) -> Self {
        let (file, state) = StateFile::open(&setup.home, feed);
        let marker = Marker::new(state.marked_servers());
        let State {
            raised,
            progress: Progress { cursor, one_shots, unsent },
            desktop,
            lost_hosts,
            ..
        } = state;
        let config = setup.config();
        let head = feed.head();
        let now = Time::now();
        let one_shots = one_shots.resume(&config, head, now);
        Self {
            setup: setup.clone(),
            feed: Arc::clone(feed),
            cursor: cursor.map_or(head, |it| it.clamp(head.saturating_sub(MAX_UNREAD), head)),
            planner: Planner::new(config, raised, one_shots, now),
            lost_hosts: LostHosts::new(lost_hosts),
            left_unsent: unsent.clone(),
            unsent,
            is_caught_up: false,
            marker,
            recent_panes: Vec::new(),
            desktop,
            file,
        }
    }

    pub(super) async fn run(mut self, mut caught_up: watch::Receiver<CatchUp>) {
        let mut queues = Queues::start(&self.setup, &self.desktop, &self.marker);
        if let Err(error) = self.find_missed_endings().await {
            self.setup.daemon.report_journal_error(error);
        }
        loop {
            let CatchUp { is_done, sessions } = caught_up.borrow_and_update().clone();
            self.planner.note_caught_up(&sessions);
            if is_done && !self.is_caught_up {
                self.is_caught_up = true;
                self.planner.finish_catch_up(&self.setup.daemon.snapshot().sessions, Time::now());
            }
            let round = async {
                self.send_due(&queues).await?;
                self.wait(&mut queues, &mut caught_up).await
            };
            if let Err(error) = round.await {
                self.setup.daemon.report_journal_error(error);
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    /// Sends every raise, reminder, redraw, clear and mark that the present state calls for.
    async fn send_due(&mut self, queues: &Queues) -> Result<()> {
        // Taken first, so that nothing falls due whose pane has not been checked.
        let now = Time::now();
        let (Snapshot { head, sessions, hosts }, viewers) = self.look_around(now).await;
        self.read_through(head).await?;
        if self.is_caught_up {
            self.send_again(&sessions, queues).await?;
        }
        self.planner.drop_one_shots_of(|session| self.setup.daemon.is_muted(session));
        let mut notifications = self.planner.plan(&sessions, &viewers, now);
        let channels = queues.channels();
        if !channels.is_empty() {
            let raises = notifications.iter().filter(|it| it.action == Action::Raise);
            self.unsent.extend(raises.map(|raise| Unsent::new(raise, channels.clone())));
        }
        if self.setup.config.borrow().on.contains(&Occasion::Error) {
            notifications.extend(self.lost_hosts.plan(&hosts, &sessions, now));
        } else {
            self.lost_hosts = LostHosts::default();
        }
        self.marker.set(self.planner.marks(&sessions), &notifications);
        self.address_those_of_hosts(&mut notifications, &sessions);
        // No channel runs before this is done, so the next daemon knows of whatever one has shown.
        self.save();
        queues.send(notifications, &channels);
        Ok(())
    }

    /// What happens on a host has no pane here, so tmux shows it wherever the user may be.
    fn address_those_of_hosts(
        &mut self,
        notifications: &mut [Notification],
        sessions: &[SessionStatus],
    ) {
        let panes = Vec::from_iter(sessions.iter().filter_map(|session| session.tmux.clone()));
        if !panes.is_empty() {
            self.recent_panes = panes;
        }
        for notification in notifications {
            if notification.subjects.iter().any(|subject| subject.event.host.is_some()) {
                let around_us = panes::tmux(|name| env::var(name).ok());
                notification.panes.extend(self.recent_panes.iter().cloned().chain(around_us));
            }
        }
    }

    /// The sessions, and who is looking at those for which something is due.
    async fn look_around(&self, now: Time) -> (Snapshot, Viewers) {
        let snapshot = self.setup.daemon.snapshot();
        let panes = self.planner.panes_to_check(&snapshot.sessions, now);
        if panes.is_empty() {
            return (snapshot, Viewers::default());
        }
        let viewers = channels::viewers(&panes).await;
        // A block may have ended while tmux answered.
        (self.setup.daemon.snapshot(), viewers)
    }

    /// Returns when there is reason to plan again.
    async fn wait(
        &mut self,
        queues: &mut Queues,
        caught_up: &mut watch::Receiver<CatchUp>,
    ) -> Result<()> {
        let alarm = sleep_until(
            self.planner.next_due().into_iter().chain(self.lost_hosts.next_due()).min(),
        );
        tokio::pin!(alarm);
        let mut config = self.setup.config.clone();
        loop {
            tokio::select! {
                () = &mut alarm => return Ok(()),
                () = self.setup.daemon.sessions_changed() => return Ok(()),
                Ok(()) = caught_up.changed() => return Ok(()),
                Ok(()) = config.changed() => {
                    self.reconfigure(queues);
                    return Ok(());
                }
                report = queues.next_report() => self.record(report),
                () = self.new_events() => {
                    if self.read_through(self.feed.head()).await? {
                        return Ok(());
                    }
                }
            }
        }
    }

    fn reconfigure(&mut self, queues: &mut Queues) {
        let config = self.setup.config.borrow_and_update().clone();
        queues.reconfigure(&config);
        self.planner.reconfigure(config);
    }

    fn record(&mut self, report: Report) {
        match report {
            Report::Delivered { id, channel } => self.note_delivered(id, channel),
            Report::Cleared { id } => self.planner.forget(id),
            Report::Desktop(shown) => self.desktop = shown,
            Report::Unmarked { socket } => self.marker.note_unmarked(&socket),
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
            lost_hosts: self.lost_hosts.reported().clone(),
            marked: self.marker.servers().clone(),
        };
        self.file.save(state, &*self.setup.daemon);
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

async fn sleep_until(time: Option<Time>) {
    let Some(time) = time else { return std::future::pending().await };
    tokio::time::sleep(time.since(Time::now())).await;
}
