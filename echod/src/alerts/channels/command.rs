//! The user's own program. It gets one line of JSON on standard input, and nothing in its arguments.

use std::time::Duration;

use echo_proto::Event;
use serde::Serialize;

use super::{ChannelError, Outcome, program};
use crate::alerts::notification::{Action, Notification};

const TIMEOUT: Duration = Duration::from_secs(10);

/// A public format: only add to it.
#[derive(Serialize)]
struct Input<'a> {
    action: Action,
    id: u64,
    /// Of the session of `event`.
    label: String,
    title: String,
    body: String,
    event: &'a Event,
    /// Only of a merged alert.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    others: Vec<&'a Event>,
}

pub(super) fn probe(argv: &[String]) -> Outcome {
    match argv.first() {
        Some(name) if program::exists(name) => Ok(name.clone()),
        name => Err(ChannelError::Failed(format!(
            "cannot find a program {:?}; give its full path, then each argument as its own string",
            name.map_or("", String::as_str)
        ))),
    }
}

pub(super) async fn deliver(argv: &[String], notification: &Notification) -> Option<Outcome> {
    if notification.action == Action::Redraw {
        return None;
    }
    Some(run(argv, notification).await)
}

async fn run(argv: &[String], notification: &Notification) -> Outcome {
    let name = probe(argv)?;
    let input = Input {
        action: notification.action,
        id: notification.id,
        label: notification.label(),
        title: notification.title(),
        body: notification.body(),
        event: &notification.event,
        others: notification.subjects.iter().skip(1).map(|subject| &subject.event).collect(),
    };
    let mut line =
        serde_json::to_vec(&input).map_err(|why| ChannelError::Failed(why.to_string()))?;
    line.push(b'\n');
    let args: Vec<_> = argv.iter().skip(1).map(String::as_str).collect();
    program::run(&name, &args, &line, TIMEOUT).await?;
    Ok(name)
}
