//! The threads that read from the daemon. Both outlast its restarts.

use std::sync::mpsc::SyncSender;
use std::thread;

use anyhow::Result;
use echo_common::Time;
use echo_proto::{Client, Error, Event, EventType, Filter, Status, Subscription, Update};

use super::model::Reply;
use crate::queries::{query, statuses};
use crate::render::{note, wait_until_nobody_reads};

/// Blocks come from the status instead, which knows those that are open already, or stale.
const TYPES: [EventType; 7] = [
    EventType::ToolExecuted,
    EventType::AgentMessage,
    EventType::AgentStopped,
    EventType::AgentError,
    EventType::PromptSubmitted,
    EventType::SessionEnd,
    EventType::Gap,
];

pub(super) enum Input {
    Event(Box<Event>),
    /// The stored events have all come.
    CaughtUp,
    Status(Box<Status>),
    Reply(Reply),
    NobodyReads,
    Failed(Error),
}

/// The first input is a status.
pub(super) fn start(
    client: &Client,
    session: Option<String>,
    since: Option<Time>,
    no_follow: bool,
    inputs: &SyncSender<Input>,
) -> Result<()> {
    let mut filter = Filter::new().types(TYPES);
    filter.session = session;
    filter.since = since.map(Time::unix);
    filter.no_follow = no_follow;
    let subscription = client.subscribe(filter)?;
    let _ = inputs.send(Input::Status(client.status()?.into()));

    let sender = inputs.clone();
    thread::spawn(move || {
        forward(subscription, &sender).or_else(|it| sender.send(Input::Failed(it)))
    });
    if !no_follow {
        let (client, sender) = (client.clone(), inputs.clone());
        thread::spawn(move || {
            let mut statuses = statuses(client, query(None, false)).flatten();
            statuses.try_for_each(|status| sender.send(Input::Status(status.into())))
        });
    }
    let sender = inputs.clone();
    thread::spawn(move || wait_until_nobody_reads().then(|| sender.send(Input::NobodyReads)));
    Ok(())
}

fn forward(mut subscription: Subscription, inputs: &SyncSender<Input>) -> Result<(), Error> {
    while let Some(update) = subscription.next_update()? {
        match update {
            Update::Event(json) if let Ok(event) = serde_json::from_str(json) => {
                _ = inputs.send(Input::Event(event));
            }
            Update::CaughtUp => _ = inputs.send(Input::CaughtUp),
            Update::Disconnected => note("lost the connection to echod; waiting to reconnect"),
            Update::Reconnected => note("reconnected to echod"),
            _ => {}
        }
    }
    Ok(())
}
