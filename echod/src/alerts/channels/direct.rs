//! What `echo-ctl` does to the channels itself, where no daemon can.

use anyhow::{Result, bail};
use echo_proto::{Home, TmuxPane, wire};
use serde::Deserialize;

use super::{ChannelError, ChannelName, Desktop, described, tmux};
use crate::daemon::runtimes::new_runtime;
use crate::journal;

/// Shows a test alert in the tmux server at `socket`, which the daemon may not know.
pub fn test_tmux(socket: &str) -> Result<wire::Channel> {
    let mut pane = TmuxPane::default();
    pane.socket = socket.into();
    let outcome = new_runtime()?.block_on(tmux::show(&[pane], "This is a test alert"));
    Ok(described(ChannelName::Tmux, outcome))
}

/// Withdraws the notifications and tmux marks that the daemon of `home` left. It must have gone.
pub fn withdraw_alerts(home: &Home) -> Result<()> {
    /// The part of a stored alert that says where it was raised.
    #[derive(Deserialize)]
    struct BlockAlert {
        panes: Vec<TmuxPane>,
    }

    let raised: Vec<BlockAlert> = journal::stored_note(home, "alerts").unwrap_or_default();
    let panes: Vec<_> = raised.into_iter().flat_map(|alert| alert.panes).collect();
    let both = async { tokio::join!(Desktop::withdraw_remembered(home), tmux::unmark(&panes)) };
    match new_runtime()?.block_on(both) {
        (Err(ChannelError::Failed(why)), _) => bail!("{why}; dismiss Echo's notifications by hand"),
        (_, Err(ChannelError::Failed(why))) => {
            bail!("{why}; run `tmux set -wu @echo_waiting` in each window that is still marked")
        }
        _ => Ok(()),
    }
}
