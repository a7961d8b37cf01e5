//! Uses of the channels that need no running daemon, and so no queue.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use echo_proto::{TmuxPane, wire};

use super::{ChannelError, ChannelName, Desktop, Shown, described, tmux};
use crate::alerts::notification::TEST_TEXT;

/// Shows a test alert in the tmux server at `socket`, which the daemon may not know.
pub(crate) async fn test_tmux(socket: &str) -> wire::Channel {
    let mut pane = TmuxPane::default();
    pane.socket = socket.into();
    described(ChannelName::Tmux, tmux::show(&[pane], TEST_TEXT).await)
}

/// Withdraws what is on the desktop, and unmarks the windows of the tmux servers at these sockets.
pub(in crate::alerts) async fn withdraw(shown: &Shown, sockets: BTreeSet<String>) -> Result<()> {
    match tokio::join!(Desktop::withdraw_all(shown.clone()), tmux::unmark(sockets)) {
        (Err(ChannelError::Failed(why)), _) => bail!("{why}; dismiss Echo's notifications by hand"),
        (_, Err(ChannelError::Failed(why))) => {
            bail!(
                "{why}; run `tmux set -wu @echo_waiting` in each window that is still marked, and \
                 the same for @echo_done and @echo_failed"
            )
        }
        _ => Ok(()),
    }
}
