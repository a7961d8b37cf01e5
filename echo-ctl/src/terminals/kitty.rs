//! Focuses a window of kitty, through its remote control.

use std::process::Command;

use anyhow::{Result, anyhow, bail};

use super::TIMEOUT;
use crate::process;

const SET_UP: &str = "put `allow_remote_control socket-only` and `listen_on unix:kitty` in \
                      kitty.conf, and restart kitty";

/// `first_pid` is the process that kitty started in the window.
pub(super) fn focus(address: Option<&str>, id: u32, first_pid: u32) -> Result<()> {
    let Some(address) = address else { bail!("the agent's kitty listens on no socket; {SET_UP}") };
    if !address.starts_with("unix:/") && !address.starts_with("unix:@") {
        bail!("the agent's KITTY_LISTEN_ON is `{address}`, which is not a Unix socket; {SET_UP}");
    }
    let mut kitty = Command::new("kitty");
    // Every kitty counts its windows from 1, and another may have taken over the address.
    let window = format!("--match=id:{id} and pid:{first_pid}");
    kitty.args(["@", &format!("--to={address}"), "focus-window", &window]);
    process::run(&mut kitty, "", TIMEOUT).map(drop).map_err(|error| {
        let error = format!("{error:#}");
        if error.contains("No matching windows") {
            anyhow!(
                "the agent is not in kitty's window {id}; `echo-ctl status` shows whether \
                 it still runs"
            )
        } else if error.starts_with("cannot run") {
            anyhow!("{error}; add kitty to the PATH")
        } else {
            anyhow!("{error}; if kitty is not stuck, {SET_UP}")
        }
    })
}
