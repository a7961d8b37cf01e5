//! The macOS Notification Center. What a script posts there can be neither replaced nor withdrawn.

use serde::{Deserialize, Serialize};

use super::{Outcome, SERVER_TIMEOUT, Setup, program};
use crate::alerts::notification::Notification;

const PROGRAM: &str = "osascript";

/// The text comes as arguments, and is never part of the script.
const SCRIPT: &str = "on run argv
display notification (item 2 of argv) with title (item 1 of argv)
end run";

/// It exits 0 whether or not anything was shown, so success cannot be reported without this.
const CAVEAT: &str = "osascript, whose notifications make no sound, and vanish silently until you \
    allow them: run `display notification \"Echo\"` once in Script Editor, then allow Script Editor \
    in System Settings > Notifications. For sound, set `speak` under [alerts]";

pub(super) struct Desktop {}

/// A notification has no buttons, so nothing is ever heard of it.
pub(super) enum Signal {}

/// A notification has no id, so there is nothing to store or to withdraw.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::alerts) struct Shown {}

impl Desktop {
    pub(super) fn new(_: &Setup, _: &Shown) -> Self {
        Self {}
    }

    pub(super) fn shown(&self) -> Shown {
        Shown {}
    }

    pub(super) async fn withdraw_all(_: Shown) -> Outcome {
        Ok(PROGRAM.into())
    }

    pub(super) async fn probe(&mut self) -> Outcome {
        program::exists(PROGRAM).then(|| CAVEAT.into()).ok_or_else(|| program::missing(PROGRAM))
    }

    pub(super) async fn next_signal(&mut self) -> Signal {
        std::future::pending().await
    }

    pub(super) async fn handle(&mut self, signal: Signal) {
        match signal {}
    }

    pub(super) async fn deliver(&mut self, notification: &Notification) -> Option<Outcome> {
        if !notification.interrupts() {
            return None;
        }
        let args = ["-e", SCRIPT, "--", &notification.title(), &notification.body()];
        Some(program::run(PROGRAM, &args, b"", SERVER_TIMEOUT).await.map(|_| CAVEAT.into()))
    }
}
