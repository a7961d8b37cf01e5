//! A message to every client of the agent's own tmux server, and a count on its window.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::path::Path;
use std::sync::Arc;

use echo_proto::TmuxPane;
use tokio::task::JoinSet;

use super::{Outcome, SERVER_LIMIT, Trouble, program};
use crate::alerts::signal::Signal;

/// The window option. It holds a number, so a status line never expands an agent's text.
const OPTION: &str = "@echo_waiting";

const PREFIX: &str = "Echo: ";

/// How long a message stays unless a key is pressed, in milliseconds.
const DISPLAY_MS: &str = "5000";

/// What tmux must know beyond the signal itself.
#[derive(Debug, Default)]
pub(super) struct Scene {
    /// The pane of each block that has an alert. `None` leaves the windows alone.
    waiting: Option<Arc<[TmuxPane]>>,
    /// The socket and text of each message sent just before, which this one will cover.
    covered: Vec<(String, String)>,
}

impl Scene {
    /// One for each of the signals that are sent together.
    pub(super) fn of(signals: &[Signal], waiting: Vec<TmuxPane>) -> Vec<Self> {
        let (waiting, mut sent) = (Arc::<[_]>::from(waiting), Vec::new());
        let scene = |signal: &Signal| {
            let covered = sent.iter().rev().take(2).rev().cloned().collect();
            if signal.interrupts() {
                sent.extend(sockets(&signal.panes).map(|socket| (socket.into(), signal.text())));
            }
            Self { waiting: Some(Arc::clone(&waiting)), covered }
        };
        signals.iter().map(scene).collect()
    }
}

pub(super) async fn probe(panes: &[TmuxPane]) -> Outcome {
    on_each_server(panes, |server| async move { server.clients().await.map(|names| names.len()) })
        .await
}

pub(super) async fn deliver(signal: &Signal, scene: &Scene) -> Outcome {
    on_each_server(&signal.panes, |server| {
        let covered = scene.covered.iter().filter(|(socket, _)| *socket == server.socket);
        let texts: Vec<_> = covered.map(|(_, text)| text.clone()).chain([signal.text()]).collect();
        let message = signal.interrupts().then(|| texts.join(" | "));
        let waiting = scene.waiting.clone();
        async move {
            // A window or a client may close under us, which is no reason to skip the other step.
            let marked = match waiting {
                Some(waiting) => server.mark_windows(&waiting).await,
                None => Ok(()),
            };
            let told = match message {
                Some(message) => server.tell_clients(&message).await,
                None => Ok(0),
            };
            marked.and(told)
        }
    })
    .await
}

/// Runs `step`, which counts clients, on all servers at once.
async fn on_each_server<F>(panes: &[TmuxPane], step: impl Fn(Server) -> F) -> Outcome
where
    F: Future<Output = Result<usize, Trouble>> + Send + 'static,
{
    if !program::exists("tmux") {
        return Err(program::missing("tmux"));
    }
    let steps: JoinSet<_> = sockets(panes)
        .filter(|socket| echo_platform::connect(Path::new(socket)).is_ok())
        .map(|socket| step(Server { socket: socket.into() }))
        .collect();
    if steps.is_empty() {
        return Err(Trouble::Absent("no agent runs in tmux now; start one there".into()));
    }
    match steps.join_all().await.into_iter().sum::<Result<usize, _>>()? {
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
    /// Each client's name and width.
    async fn clients(&self) -> Result<Vec<(String, usize)>, Trouble> {
        let listing = self.run(&["list-clients", "-F", "#{client_name} #{client_width}"]).await?;
        let client = |line: &str| {
            let (name, width) = line.rsplit_once(' ').unwrap_or((line, ""));
            (name.to_owned(), width.parse().unwrap_or(usize::MAX))
        };
        Ok(listing.lines().map(client).collect())
    }

    async fn tell_clients(&self, text: &str) -> Result<usize, Trouble> {
        let (mut told, mut failure) = (0, None);
        for (client, width) in self.clients().await? {
            let message = literal(&fitted(text, width.saturating_sub(PREFIX.len())));
            let mut shown =
                self.run(&["display-message", "-d", DISPLAY_MS, "-c", &client, &message]).await;
            if shown.is_err() {
                // There is no `-d` before tmux 3.2.
                shown = self.run(&["display-message", "-c", &client, &message]).await;
            }
            match shown {
                Ok(_) => told += 1,
                Err(trouble) => failure = Some(trouble),
            }
        }
        failure.filter(|_| told == 0).map_or(Ok(told), Err)
    }

    /// Sets every window right, so that a pane which has moved or died leaves no mark behind.
    async fn mark_windows(&self, waiting: &[TmuxPane]) -> Result<(), Trouble> {
        let format = format!("#{{pane_id}} #{{window_id}} #{{{OPTION}}}");
        let listing = self.run(&["list-panes", "-a", "-F", &format]).await?;
        let mut windows = BTreeMap::<&str, (usize, usize)>::new();
        // A window is listed once for each session that links it.
        for line in listing.lines().collect::<BTreeSet<_>>() {
            let mut fields = line.split(' ');
            let (Some(pane), Some(window)) = (fields.next(), fields.next()) else { continue };
            let (shown, wanted) = windows.entry(window).or_default();
            *shown = fields.next().and_then(|count| count.parse().ok()).unwrap_or(0);
            *wanted +=
                waiting.iter().filter(|at| at.socket == self.socket && at.pane == pane).count();
        }
        let mut outcome = Ok(());
        for (window, (_, wanted)) in windows.iter().filter(|(_, (shown, wanted))| shown != wanted) {
            let count = wanted.to_string();
            let change = if *wanted == 0 { ["-u", OPTION] } else { [OPTION, &count] };
            let set = self.run(&[&["set-option", "-w", "-t", window], &change[..]].concat()).await;
            outcome = outcome.and(set.map(drop));
        }
        outcome
    }

    async fn run(&self, command: &[&str]) -> Outcome {
        program::run("tmux", &[&["-S", &self.socket], command].concat(), b"", SERVER_LIMIT).await
    }
}

/// tmux would drop the end of a long message, and leave no sign of it.
fn fitted(text: &str, width: usize) -> String {
    let characters: Vec<_> = text.chars().collect();
    if characters.len() <= width {
        return text.to_owned();
    }
    let (head, tail) = (width * 2 / 3, (width / 3).saturating_sub(1));
    characters[..head].iter().chain(&['…']).chain(&characters[characters.len() - tail..]).collect()
}

/// The argument that makes `display-message` show `text` as it is.
///
/// It passes through the argument parser, `strftime`, format expansion and style drawing in turn.
fn literal(text: &str) -> String {
    // The prefix keeps it from being a flag, and the space at the end from ending in a `;`.
    let mut escaped = String::from(PREFIX);
    let mut hashes: usize = 0;
    for character in text.chars().chain([' ']) {
        if character == '#' {
            hashes += 1;
            continue;
        }
        // Expansion halves a run of `#` unless `[` follows. Drawing halves it again, rounding up.
        let run = if character == '[' { 2 * hashes } else { (4 * hashes).saturating_sub(2) };
        escaped.extend(iter::repeat_n('#', run));
        escaped.extend(iter::repeat_n(character, if character == '%' { 2 } else { 1 }));
        hashes = 0;
    }
    escaped
}
