//! A message in the status line of each client, under which its panes go on being drawn.
//!
//! `display-message` stops drawing them for as long as the message shows, unless it gets the `-C`
//! of tmux 3.6. Earlier releases draw again once an overlay closes, and keep the message, so there
//! `display-panes` opens one for a millisecond. See <https://github.com/tmux/tmux/issues/4362>.

use std::iter;

use super::{ChannelError, Server};
use crate::alerts::notification::Notification;

const PREFIX: &str = "Echo: ";

/// How long a message stays unless a key is pressed, in milliseconds.
const DISPLAY_MS: &str = "5000";

#[derive(Debug, Clone)]
pub(super) struct Message {
    text: String,
    /// Only the labels. A cut in a text about several could put one's request behind another's label.
    brief: String,
    is_about_several: bool,
}

impl Message {
    pub(super) fn of(notification: &Notification) -> Self {
        let is_about_several = notification.subjects.len() > 1;
        Self { text: notification.text(), brief: notification.brief(), is_about_several }
    }

    pub(super) fn before(&self, later: &Self) -> Self {
        Self {
            text: format!("{} | {}", self.text, later.text),
            brief: format!("{} | {}", self.brief, later.brief),
            is_about_several: true,
        }
    }

    fn fitted(&self, width: usize) -> String {
        let is_too_long = self.is_about_several && self.text.chars().count() > width;
        fitted(if is_too_long { &self.brief } else { &self.text }, width)
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self { text: text.into(), brief: text.into(), is_about_several: false }
    }
}

pub(super) struct Client {
    name: String,
    width: usize,
    /// The active one.
    pane: String,
}

/// The way to show a message since some release of tmux. Each refuses the flags of later ones.
#[derive(Clone, Copy)]
enum Since {
    V3_6,
    V3_3,
    V3_2,
    Earlier,
}

pub(super) async fn clients(server: &Server) -> Result<Vec<Client>, ChannelError> {
    let format = "#{pane_id} #{client_width} #{client_name}";
    let listing = server.run(&["list-clients", "-F", format]).await?;
    let client = |line: &str| {
        let (pane, rest) = line.split_once(' ')?;
        let (width, name) = rest.split_once(' ')?;
        Some(Client {
            name: name.into(),
            width: width.parse().unwrap_or(usize::MAX),
            pane: pane.into(),
        })
    };
    Ok(listing.lines().filter_map(client).collect())
}

/// Returns how many clients took it.
pub(super) async fn show(server: &Server, message: &Message) -> Result<usize, ChannelError> {
    let mut shown = Vec::new();
    let mut failure = None;
    for client in clients(server).await? {
        match display(server, &client, message).await {
            Ok(since) => shown.push((client, since)),
            Err(error) => failure = Some(error),
        }
    }
    // Only now, since tmux 3.2 may have given one client's message to another.
    for (client, since) in &shown {
        resume_drawing(server, client, *since).await;
    }
    failure.filter(|_| shown.is_empty()).map_or(Ok(shown.len()), Err)
}

async fn display(
    server: &Server,
    client: &Client,
    message: &Message,
) -> Result<Since, ChannelError> {
    let text = message.fitted(client.width.saturating_sub(PREFIX.len()));
    let attempt = async |since| {
        let flags: &[&str] = match since {
            Since::V3_6 => &["-C", "-d", DISPLAY_MS, "-c", &client.name],
            Since::V3_3 => &["-d", DISPLAY_MS, "-c", &client.name],
            // Its `-c` is broken. It picks the client last used in the session of `TMUX_PANE`.
            Since::V3_2 => &["-d", DISPLAY_MS, "-t", &client.pane],
            Since::Earlier => &["-c", &client.name],
        };
        let message = literal(&text, since);
        let command = [&["display-message"], flags, &[&message]].concat();
        server.run_with(&[("TMUX_PANE", &client.pane)], &command).await.map(|_| since)
    };
    for since in [Since::V3_6, Since::V3_3, Since::V3_2] {
        if attempt(since).await.is_ok() {
            return Ok(since);
        }
    }
    attempt(Since::Earlier).await
}

async fn resume_drawing(server: &Server, client: &Client, since: Since) {
    // `-N` lets a digit that is typed meanwhile through to the pane.
    let flags = match since {
        Since::V3_6 => return,
        Since::V3_3 | Since::V3_2 => "-bN",
        Since::Earlier => "-b",
    };
    // It fails if the client has just left.
    let _ = server.run(&["display-panes", flags, "-d", "1", "-t", &client.name]).await;
}

/// tmux would drop the end of a long message, and leave no sign of it.
fn fitted(text: &str, width: usize) -> String {
    let characters: Vec<_> = text.chars().collect();
    if characters.len() <= width {
        return text.to_owned();
    }
    let head = width * 2 / 3;
    let tail = (width / 3).saturating_sub(1);
    characters[..head].iter().chain(&['…']).chain(&characters[characters.len() - tail..]).collect()
}

/// The argument that makes `display-message` show `text` as it is.
///
/// It passes through the argument parser, `strftime`, format expansion and style drawing in turn.
fn literal(text: &str, since: Since) -> String {
    // The prefix keeps it from being a flag, and the space at the end from ending in a `;`.
    let mut escaped = String::from(PREFIX);
    let mut hashes: usize = 0;
    for character in text.chars().chain([' ']) {
        if character == '#' {
            hashes += 1;
            continue;
        }
        // Expansion halves a run of `#` unless `[` follows. Drawing halves it again, rounding up.
        // Before 3.2, expansion halves every run and a message has no styles.
        let is_halved_once = character == '[' || matches!(since, Since::Earlier);
        let run = if is_halved_once { 2 * hashes } else { (4 * hashes).saturating_sub(2) };
        escaped.extend(iter::repeat_n('#', run));
        escaped.extend(iter::repeat_n(character, if character == '%' { 2 } else { 1 }));
        hashes = 0;
    }
    escaped
}
