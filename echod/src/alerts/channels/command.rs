//! The user's own program. It gets one line of JSON on standard input, and nothing in its arguments.

use std::time::Duration;

use echo_proto::Event;
use serde::Serialize;

use super::{Outcome, Trouble, program};
use crate::alerts::signal::{Action, Signal};

const LIMIT: Duration = Duration::from_secs(10);

/// A public format: only add to it.
#[derive(Serialize)]
struct Input<'a> {
    action: Action,
    id: u64,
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
        name => Err(Trouble::Failed(format!(
            "cannot find a program {:?}; give its full path, then each argument as its own string",
            name.map_or("", String::as_str)
        ))),
    }
}

pub(super) async fn deliver(argv: &[String], signal: &Signal) -> Option<Outcome> {
    if signal.action == Action::Redraw {
        return None;
    }
    Some(run(argv, signal).await)
}

async fn run(argv: &[String], signal: &Signal) -> Outcome {
    let name = probe(argv)?;
    let input = Input {
        action: signal.action,
        id: signal.id,
        title: signal.title(),
        body: signal.body(),
        event: &signal.event,
        others: signal.subjects.iter().skip(1).map(|subject| &subject.event).collect(),
    };
    let mut line = serde_json::to_vec(&input).map_err(|why| Trouble::Failed(why.to_string()))?;
    line.push(b'\n');
    let args: Vec<_> = argv.iter().skip(1).map(String::as_str).collect();
    program::run(&name, &args, &line, LIMIT).await?;
    Ok(name)
}
