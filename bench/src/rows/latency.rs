//! From a write on an open connection to the event's arrival at a subscriber.

use std::io::{Read, Write};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::agent::Agent;
use crate::daemon::Daemon;
use crate::options::Options;
use crate::payload::{self, KB};
use crate::reference::fastapi::{self, FastApi};
use crate::report::Line;
use crate::samples::race;
use crate::sandbox::Sandbox;
use crate::subscriber::Subscriber;

const ROUNDS: usize = 2000;

pub(super) fn measure(options: &Options) -> Result<Vec<Line>> {
    let sandbox = Sandbox::new()?;
    let session = payload::uuid();
    let daemon = Daemon::start(options, &sandbox)?;
    let server = FastApi::start(options, &sandbox)?;
    let mut agent = Agent::connect(&daemon)?;
    let mut subscriber = Subscriber::of(&daemon)?;
    let mut poster = server.connect()?;
    let mut sse = server.subscribe()?;
    let mut responses = Subscriber::new(poster.try_clone()?);
    let mut sent = 0;
    let new_call = || {
        let id = payload::call_id();
        (payload::finished_call(&session, &id, KB), id)
    };

    let mut echo = || {
        let (message, id) = new_call();
        sent += 1;
        time_delivery(|| agent.send(&message), &mut subscriber, &id)
    };
    let mut usual = || {
        let (message, id) = new_call();
        let request = fastapi::post(&message);
        let time = time_delivery(|| Ok(poster.write_all(request.as_bytes())?), &mut sse, &id)?;
        responses.receive("204 No Content")?;
        Ok(time)
    };
    let [echo, usual] = race(options.scaled(ROUNDS), [&mut echo, &mut usual])?;

    let stored = daemon.journal().calls(&session, 0)?;
    ensure!(stored == sent, "{stored} of {sent} calls were stored");
    let measure = "Socket write to subscriber, 1 KB, median";
    let line = Line::faster(1.0, measure, echo, ("FastAPI with SSE", usual));
    Ok(vec![Line { target: None, ..line }])
}

fn time_delivery(
    send: impl FnOnce() -> Result<()>,
    subscriber: &mut Subscriber<impl Read>,
    call_id: &str,
) -> Result<Duration> {
    let began = Instant::now();
    send()?;
    subscriber.receive(call_id)?;
    Ok(began.elapsed())
}
