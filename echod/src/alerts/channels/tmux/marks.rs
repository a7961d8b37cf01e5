//! The window options that count what waits, is done and has failed. They hold numbers, so a status
//! line never expands an agent's text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::JoinSet;

use super::{Server, sockets};
use crate::alerts::Daemon;
use crate::alerts::channels::{ChannelError, Report};
use crate::alerts::notification::Notification;
use crate::alerts::planner::{Counts, Marks, PaneMarks};
use crate::locked;

const OPTIONS: [&str; 3] = ["@echo_waiting", "@echo_done", "@echo_failed"];

/// A window may close between its listing and its marking, and a server may be busy.
const ATTEMPTS: usize = 3;
const RETRY: Duration = Duration::from_millis(500);

/// Keeps the windows' marks as they should be, and runs tmux only when they change.
pub(in crate::alerts) struct Marker {
    /// `None` until the first plan. What the previous daemon left on the windows is not known.
    wanted: Option<Marks>,
    /// The sockets of the servers that may have marks.
    servers: BTreeSet<String>,
    outdated: Arc<Outdated>,
}

/// The servers that are yet to be brought up to date. Later marks replace earlier ones.
#[derive(Default)]
struct Outdated {
    servers: Mutex<Marks>,
    filled: Notify,
}

impl Marker {
    /// `servers` are those that the previous daemon may have marked.
    pub(in crate::alerts) fn new(servers: BTreeSet<String>) -> Self {
        Self { wanted: None, servers, outdated: Arc::default() }
    }

    pub(in crate::alerts) fn servers(&self) -> &BTreeSet<String> {
        &self.servers
    }

    /// Never waits. A server that gets one of the `notifications` is recounted in any case, since a
    /// pane may have moved to another window.
    pub(in crate::alerts) fn set(&mut self, marks: Marks, notifications: &[Notification]) {
        self.servers.extend(marks.keys().cloned());
        let interrupting = notifications.iter().filter(|it| it.interrupts());
        let messaged = BTreeSet::from_iter(interrupting.flat_map(|it| sockets(&it.panes)));
        for socket in &self.servers {
            let panes = marks.get(socket);
            let has_changed = self.wanted.as_ref().is_none_or(|old| old.get(socket) != panes);
            if has_changed || messaged.contains(socket.as_str()) {
                let panes = panes.cloned().unwrap_or_default();
                locked(&self.outdated.servers).insert(socket.clone(), panes);
                self.outdated.filled.notify_one();
            }
        }
        self.wanted = Some(marks);
    }

    pub(in crate::alerts) fn note_unmarked(&mut self, socket: &str) {
        if self.wanted.as_ref().is_some_and(|wanted| !wanted.contains_key(socket)) {
            self.servers.remove(socket);
        }
    }

    /// The task that runs tmux.
    pub(in crate::alerts::channels) fn serve(
        &self,
        daemon: Arc<dyn Daemon>,
        reporter: UnboundedSender<Report>,
    ) -> impl Future<Output = ()> + use<> {
        let outdated = Arc::clone(&self.outdated);
        async move {
            loop {
                outdated.filled.notified().await;
                let marks = std::mem::take(&mut *locked(&outdated.servers));
                let note_unmarked = |socket| drop(reporter.send(Report::Unmarked { socket }));
                let warning = mark_all(marks, ATTEMPTS, note_unmarked).await.err().map(|why| {
                    format!("Cannot mark tmux windows: {why}. Check that `tmux ls` answers")
                });
                daemon.set_warning("tmux marks", warning);
            }
        }
    }
}

/// Takes every mark off the windows of the servers at these sockets.
pub(in crate::alerts::channels) async fn unmark(
    sockets: BTreeSet<String>,
) -> Result<(), ChannelError> {
    let none = sockets.into_iter().map(|socket| (socket, PaneMarks::new())).collect();
    mark_all(none, 1, drop).await.map_err(ChannelError::Failed)
}

/// Works on all servers at once, and calls `note_unmarked` for each that is left with no mark.
async fn mark_all(
    marks: Marks,
    attempts: usize,
    note_unmarked: impl Fn(String),
) -> Result<(), String> {
    let mark_one = |(socket, panes): (String, PaneMarks)| async move {
        let mut outcome = mark(&socket, &panes).await;
        for _ in 1..attempts {
            if outcome.is_err() {
                tokio::time::sleep(RETRY).await;
                outcome = mark(&socket, &panes).await;
            }
        }
        outcome.map(|()| panes.is_empty().then_some(socket))
    };
    let mut result = Ok(());
    for outcome in JoinSet::from_iter(marks.into_iter().map(mark_one)).join_all().await {
        result = result.and(outcome.map(|unmarked| unmarked.into_iter().for_each(&note_unmarked)));
    }
    result
}

/// A server that is gone, like a tmux that is not installed, is no fault.
async fn mark(socket: &str, panes: &PaneMarks) -> Result<(), String> {
    let Some(server) = Server::at(socket) else { return Ok(()) };
    match recount(&server, panes).await {
        Ok(()) | Err(ChannelError::Absent(_)) => Ok(()),
        Err(ChannelError::Failed(why)) => Err(why),
    }
}

/// Goes over every window, so that a pane which has moved or died leaves no mark behind.
async fn recount(server: &Server, panes: &PaneMarks) -> Result<(), ChannelError> {
    let options = OPTIONS.map(|option| format!(" #{{{option}}}")).concat();
    let format = format!("#{{pane_id}} #{{window_id}}{options}");
    let listing = server.run(&["list-panes", "-a", "-F", &format]).await?;
    let mut windows = BTreeMap::<&str, ([usize; 3], Counts)>::new();
    // A window is listed once for each session that links it.
    for line in listing.lines().collect::<BTreeSet<_>>() {
        let mut fields = line.split(' ');
        let (Some(pane), Some(window)) = (fields.next(), fields.next()) else { continue };
        let (shown, wanted) = windows.entry(window).or_default();
        *shown = OPTIONS.map(|_| fields.next().and_then(|count| count.parse().ok()).unwrap_or(0));
        *wanted += panes.get(pane).copied().unwrap_or_default();
    }
    let mut outcome = Ok(());
    for (window, (shown, Counts { waiting, done, failed })) in windows {
        for ((option, shown), wanted) in OPTIONS.into_iter().zip(shown).zip([waiting, done, failed])
        {
            if shown != wanted {
                let count = wanted.to_string();
                let change = if wanted == 0 { ["-u", option] } else { [option, &count] };
                let command = [&["set-option", "-w", "-t", window], &change[..]].concat();
                outcome = outcome.and(server.run(&command).await.map(drop));
            }
        }
    }
    outcome
}
