//! A message to every client of the agent's own tmux server, and marks on its window.

mod marks;
mod message;
mod viewers;

use std::collections::BTreeSet;
use std::path::Path;

use echo_proto::TmuxPane;
use tokio::task::JoinSet;

pub(in crate::alerts) use self::marks::Marker;
pub(super) use self::marks::unmark;
use self::message::Message;
#[cfg(feature = "fuzzing")]
pub(in crate::alerts) use self::viewers::parse as parse_viewer;
pub(in crate::alerts) use self::viewers::viewers;
use super::{ChannelError, Outcome, SERVER_TIMEOUT, program};
use crate::alerts::notification::Notification;

/// What tmux must know beyond the notification itself.
#[derive(Debug, Default)]
pub(super) struct Context {
    /// The messages sent just before. This one replaces them on the screen, so it repeats them.
    /// Each is with its server's socket.
    covered: Vec<(String, Message)>,
}

impl Context {
    /// One for each of the notifications that are sent together.
    pub(super) fn of(notifications: &[Notification]) -> Vec<Self> {
        let mut sent = Vec::new();
        let context = |notification: &Notification| {
            let covered = sent.iter().rev().take(2).rev().cloned().collect();
            if notification.interrupts() {
                let message = |socket: &str| (socket.into(), Message::of(notification));
                sent.extend(sockets(&notification.panes).map(message));
            }
            Self { covered }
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
    on_each_server(
        panes,
        |server| async move { message::show(&server, &Message::from(text)).await },
    )
    .await
}

pub(super) async fn deliver(notification: &Notification, context: &Context) -> Option<Outcome> {
    if !notification.interrupts() {
        return None;
    }
    let show = |server: Server| {
        let covered = context.covered.iter().filter(|(socket, _)| *socket == server.socket);
        let message = covered.rfold(Message::of(notification), |later, (_, it)| it.before(&later));
        async move { message::show(&server, &message).await }
    };
    Some(on_each_server(&notification.panes, show).await)
}

/// Runs `step`, which counts clients, on all servers at once.
async fn on_each_server<F>(panes: &[TmuxPane], step: impl Fn(Server) -> F) -> Outcome
where
    F: Future<Output = Result<usize, ChannelError>> + Send + 'static,
{
    if !program::exists("tmux") {
        return Err(program::missing("tmux"));
    }
    let steps: JoinSet<_> = sockets(panes).filter_map(Server::at).map(step).collect();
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
    /// `None` unless a server of our own user's listens there.
    fn at(socket: &str) -> Option<Self> {
        echo_platform::connect(Path::new(socket)).is_ok().then(|| Self { socket: socket.into() })
    }

    async fn run(&self, command: &[&str]) -> Outcome {
        self.run_with(&[], command).await
    }

    async fn run_with(&self, variables: &[(&str, &str)], command: &[&str]) -> Outcome {
        let args = [&["-S", &self.socket], command].concat();
        program::run_with(variables, "tmux", &args, b"", SERVER_TIMEOUT).await
    }
}
