//! How fast the daemon takes events while ten subscribers follow them.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::agent::Agent;
use crate::daemon::Daemon;
use crate::options::Options;
use crate::payload::{self, KB};
use crate::reference::sqlite;
use crate::report::{Line, Target, grouped};
use crate::samples::race;
use crate::sandbox::Sandbox;
use crate::subscriber::Subscriber;

/// Enough to fill the write-ahead log, so that checkpoints are paid for.
const EVENTS: usize = 40_000;
const ROUNDS: usize = 5;
const SUBSCRIBERS: usize = 10;
/// The most messages that the daemon commits at once: `WINDOW` in `echod/src/server/agent/mod.rs`.
const BATCH: usize = 64;

pub(super) fn measure(options: &Options) -> Result<Vec<Line>> {
    let count = options.scaled(EVENTS);
    // The bare loop inserts what the daemon would have.
    let (_, event) = ingest(options, 1)?;
    let mut echo = || Ok(ingest(options, count)?.0);
    let mut bare = || sqlite::insert(&event, count, BATCH);
    let [echo, bare] = race(ROUNDS, [&mut echo, &mut bare])?;

    let rate = |time: Duration| grouped((count as f64 / time.as_secs_f64()) as usize);
    let share = 100.0 * bare.div_duration_f64(echo);
    Ok(vec![Line {
        measure: format!("Ingest by the Live Tool Protocol, 1 KB, {SUBSCRIBERS} subscribers"),
        figure: format!("{}/s, {share:.0}%", rate(echo)),
        reference: format!("bare SQLite, {BATCH} events per commit: {}/s", rate(bare)),
        target: Target::at_least(50.0, "%", share),
    }])
}

/// The time until every subscriber has had every event, in order, and the last event as stored.
fn ingest(options: &Options, count: usize) -> Result<(Duration, String)> {
    let sandbox = Sandbox::new()?;
    let session = payload::uuid();
    let daemon = Daemon::start(options, &sandbox)?;
    let mut agent = Agent::connect(&daemon)?;
    agent.store(&daemon, [payload::session_start(&session)])?;
    let subscribers: Vec<_> =
        (0..SUBSCRIBERS).map(|_| Subscriber::of(&daemon)).collect::<Result<_>>()?;
    let ids: Vec<_> = (0..count).map(|_| payload::call_id()).collect();
    let messages: String = ids.iter().map(|id| payload::finished_call(&session, id, KB)).collect();

    let began = Instant::now();
    thread::scope(|scope| {
        let ids = &ids;
        let readers: Vec<_> = subscribers
            .into_iter()
            .map(|mut reader| scope.spawn(move || ids.iter().try_for_each(|id| reader.receive(id))))
            .collect();
        agent.send(&messages)?;
        readers.into_iter().try_for_each(|reader| reader.join().expect("a reader does not panic"))
    })?;
    let time = began.elapsed();

    let stored = daemon.journal().calls(&session, 0)?;
    ensure!(stored == count, "{stored} of {count} calls were stored");
    Ok((time, daemon.journal().newest_event()?))
}
