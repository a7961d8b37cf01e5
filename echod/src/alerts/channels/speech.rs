//! Reads alerts aloud. `echo-ctl` does that, so that they have the words and the voice of `narrate`,
//! and so that the daemon holds no code for Markdown or for speech.

use std::time::Duration;

use echo_common::spoken::Alert;
use echo_proto::Home;
use echo_proto::wire::{Channel, ChannelState};

use super::{ChannelError, Outcome, program};
use crate::alerts::notification::Notification;
use crate::child;

/// Long enough to load a voice and say the longest alert.
const TIMEOUT: Duration = Duration::from_secs(50);

pub(super) async fn probe(home: &Home) -> Outcome {
    say(&Alert::default(), home).await
}

pub(super) async fn deliver(notification: &Notification, home: &Home) -> Option<Outcome> {
    if notification.interrupts() { Some(say(&notification.spoken(), home).await) } else { None }
}

async fn say(alert: &Alert, home: &Home) -> Outcome {
    let ctl = child::ctl().map_err(failed)?;
    let input = serde_json::to_vec(alert).map_err(failed)?;
    let home = [("ECHO_HOME", &*home.dir().to_string_lossy())];
    let output =
        program::run_with(&home, &ctl.to_string_lossy(), &["speak-alert"], &input, TIMEOUT).await?;
    let Channel { state, detail, .. } = serde_json::from_str(&output).map_err(failed)?;
    match state {
        ChannelState::Ok => Ok(detail),
        ChannelState::Absent => Err(ChannelError::Absent(detail)),
        _ => Err(ChannelError::Failed(detail)),
    }
}

fn failed(why: impl std::error::Error) -> ChannelError {
    ChannelError::Failed(format!("cannot have echo-ctl speak: {why}; reinstall Echo"))
}
