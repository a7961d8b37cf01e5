//! A message to every client of the agent's own tmux server, and a count on its window.

mod message;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use echo_proto::TmuxPane;
use tokio::task::JoinSet;

use super::{ChannelError, Outcome, SERVER_TIMEOUT, program};
use crate::alerts::notification::Notification;

/// The window option. It holds a number, so a status line never expands an agent's text.
const OPTION: &str = "@echo_waiting";

/// What tmux must know beyond the notification itself.
#[derive(Debug, Default)]
pub(super) struct Context {
    /// The pane of each block that has an alert. `None` leaves the windows alone.
    waiting: Option<Arc<[TmuxPane]>>,
    /// The messages sent just before. This one replaces them on the screen, so it repeats them.
    covered: Vec<Message>,
}

#[derive(Debug, Clone)]
struct Message {
    socket: String,
    text: String,
}

/// How many of a window's blocks have an alert.
#[derive(Default)]
struct Count {
    shown: usize,
    wanted: usize,
}

impl Context {
    /// One for each of the notifications that are sent together.
    pub(super) fn of(notifications: &[Notification], waiting: Vec<TmuxPane>) -> Vec<Self> {
        let waiting = Arc::<[_]>::from(waiting);
        let mut sent = Vec::new();
        let context = |notification: &Notification| {
            let covered = sent.iter().rev().take(2).rev().cloned().collect();
            if notification.interrupts() {
                let message =
                    |socket: &str| Message { socket: socket.into(), text: notification.text() };
                sent.extend(sockets(&notification.panes).map(message));
            }
            Self { waiting: Some(Arc::clone(&waiting)), covered }
        };
        notifications.iter().map(context).collect()
    }
}

pub(super) async fn probe(panes: &[TmuxPane]) -> Outcome {
    let count = |server| async move { message::clients(&server).await.map(|all| all.len()) };
    on_each_server(panes, count).await
}

/// Shows `text` to every client of the servers that have these panes.
pub(super) async fn show(panes: &[TmuxPane], text: &'static str) -> Outcome {
    on_each_server(panes, |server| async move { message::show(&server, text).await }).await
}

/// Takes the count off every window of the servers that have these panes.
pub(super) async fn unmark(panes: &[TmuxPane]) -> Outcome {
    on_each_server(panes, |server| async move { server.mark_windows(&[]).await.map(|()| 0) }).await
}

pub(super) async fn deliver(notification: &Notification, context: &Context) -> Outcome {
    on_each_server(&notification.panes, |server| {
        let covered = context.covered.iter().filter(|message| message.socket == server.socket);
        let texts: Vec<_> =
            covered.map(|message| message.text.clone()).chain([notification.text()]).collect();
        let message = notification.interrupts().then(|| texts.join(" | "));
        let waiting = context.waiting.clone();
        async move {
            // A window or a client may close under us, which is no reason to skip the other step.
            let marked = match waiting {
                Some(waiting) => server.mark_windows(&waiting).await,
                None => Ok(()),
            };
            let shown = match message {
                Some(message) => message::show(&server, &message).await,
                None => Ok(0),
            };
            marked.and(shown)
        }
    })
    .await
}

/// Runs `step`, which counts clients, on all servers at once.
async fn on_each_server<F>(panes: &[TmuxPane], step: impl Fn(Server) -> F) -> Outcome
where
    F: Future<Output = Result<usize, ChannelError>> + Send + 'static,
{
    if !program::exists("tmux") {
        return Err(program::missing("tmux"));
    }
    let steps: JoinSet<_> = sockets(panes)
        .filter(|socket| echo_platform::connect(Path::new(socket)).is_ok())
        .map(|socket| step(Server { socket: socket.into() }))
        .collect();
    if steps.is_empty() {
        return Err(ChannelError::Absent("no agent runs in tmux now; start one there".into()));
    }
    match steps.join_all().await.into_iter().sum::<Result<usize, _>>()? {
        0 => Err(ChannelError::Absent(
            "no client is attached; run `tmux attach` to see alerts".into(),
        )),
        1 => Ok("1 attached client".into()),
        clients => Ok(format!("{clients} attached clients")),
    }
}

fn sockets(panes: &[TmuxPane]) -> impl Iterator<Item = &str> {
    panes.iter().map(|pane| pane.socket.as_str()).collect::<BTreeSet<_>>().into_iter()
}

struct Server {
    socket: String,
}

impl Server {
    /// Recounts every window, so that a pane which has moved or died leaves no mark behind.
    async fn mark_windows(&self, waiting: &[TmuxPane]) -> Result<(), ChannelError> {
        let format = format!("#{{pane_id}} #{{window_id}} #{{{OPTION}}}");
        let listing = self.run(&["list-panes", "-a", "-F", &format]).await?;
        let mut windows = BTreeMap::<&str, Count>::new();
        // A window is listed once for each session that links it.
        for line in listing.lines().collect::<BTreeSet<_>>() {
            let mut fields = line.split(' ');
            let (Some(pane), Some(window)) = (fields.next(), fields.next()) else { continue };
            let Count { shown, wanted } = windows.entry(window).or_default();
            *shown = fields.next().and_then(|count| count.parse().ok()).unwrap_or(0);
            *wanted +=
                waiting.iter().filter(|at| at.socket == self.socket && at.pane == pane).count();
        }
        let mut outcome = Ok(());
        windows.retain(|_, count| count.shown != count.wanted);
        for (window, Count { wanted, .. }) in &windows {
            let count = wanted.to_string();
            let change = if *wanted == 0 { ["-u", OPTION] } else { [OPTION, &count] };
            let set = self.run(&[&["set-option", "-w", "-t", window], &change[..]].concat()).await;
            outcome = outcome.and(set.map(drop));
        }
        outcome
    }

    async fn run(&self, command: &[&str]) -> Outcome {
        self.run_with(&[], command).await
    }

    async fn run_with(&self, variables: &[(&str, &str)], command: &[&str]) -> Outcome {
        let args = [&["-S", &self.socket], command].concat();
        program::run_with(variables, "tmux", &args, b"", SERVER_TIMEOUT).await
    }
}
