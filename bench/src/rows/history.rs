//! Whether a long journal slows anything down or stays in memory.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::agent::{self, Agent};
use crate::daemon::Daemon;
use crate::options::Options;
use crate::report::{Line, Target, grouped};
use crate::samples::race;
use crate::sandbox::Sandbox;
use crate::{payload, process};

const SESSIONS: usize = 10_000;
const FEW_SESSIONS: usize = 100;
const SESSION_EVENTS: usize = 100;
/// A million of these fit in the default 1 GiB, so none is pruned.
const MESSAGE_BYTES: usize = 350;
/// So that `status` has something to show.
const LIVE_SESSIONS: usize = 5;
const ROUNDS: usize = 40;

pub(super) fn measure(options: &Options) -> Result<Vec<Line>> {
    let mut long = History::write(options, options.scaled(SESSIONS))?;
    let mut short = History::write(options, options.scaled(FEW_SESSIONS))?;
    let many = long.describe();
    let few = short.describe();
    let Memory { resident, peak } = long.memory;
    let memory = Line {
        measure: format!("Resident after {many} and {} ended sessions", grouped(long.ended)),
        figure: format!("{resident:.1} MB (peak {peak:.1} MB)"),
        reference: format!("{few}: {:.1} MB", short.memory.resident),
        target: Target::at_most(30.0, " MB", resident),
    };

    let rounds = options.scaled(ROUNDS);
    let start_up = race(rounds, [&mut || long.restart(), &mut || short.restart()])?;
    let status = race(rounds, [&mut || long.status(), &mut || short.status()])?;
    let tail = race(rounds, [&mut || long.tail(), &mut || short.tail()])?;
    let line = |what, [long, short]: [Duration; 2]| {
        Line::within(2.0, format!("{what} with {many}"), long, (&few, short))
    };
    Ok(vec![
        line("Start-up", start_up),
        line("`status`", status),
        line("`tail -n 100 --session S`", tail),
        memory,
    ])
}

struct History<'a> {
    options: &'a Options,
    daemon: Daemon,
    sandbox: Sandbox,
    ended: usize,
    /// Halfway through the journal, so that a scan from either end would show.
    middle_session: String,
    /// Of the daemon that took all the events.
    memory: Memory,
}

/// In megabytes.
struct Memory {
    resident: f64,
    peak: f64,
}

impl<'a> History<'a> {
    fn write(options: &'a Options, ended: usize) -> Result<Self> {
        let sandbox = Sandbox::new()?;
        let daemon = Daemon::start(options, &sandbox)?;
        let mut ids: Vec<_> = (0..ended).map(|_| payload::uuid()).collect();
        let past =
            ids.iter().flat_map(|id| agent::whole_session(id, SESSION_EVENTS, MESSAGE_BYTES));
        let live = (0..LIVE_SESSIONS).map(|_| payload::session_start(&payload::uuid()));
        Agent::connect(&daemon)?.store(&daemon, past.chain(live))?;

        let journal = daemon.journal();
        let kept = (journal.events()?, journal.ended_sessions()?);
        let sent = (ended * SESSION_EVENTS + LIVE_SESSIONS, ended);
        ensure!(kept == sent, "of {sent:?} events and ended sessions, the journal has {kept:?}");
        let memory = Memory {
            resident: daemon.process.resident_mb()?,
            peak: daemon.process.peak_resident_mb()?,
        };
        let middle_session = ids.swap_remove(ended / 2);
        Ok(Self { options, daemon, sandbox, ended, middle_session, memory })
    }

    fn describe(&self) -> String {
        format!("{} events", grouped(self.ended * SESSION_EVENTS))
    }

    fn restart(&mut self) -> Result<Duration> {
        self.daemon.process.terminate()?;
        self.daemon = Daemon::start(self.options, &self.sandbox)?;
        Ok(self.daemon.start_up)
    }

    fn status(&self) -> Result<Duration> {
        let finished = self.ctl(&["status", "--json"])?;
        let status: echo_proto::Status = serde_json::from_str(&finished.output)?;
        ensure!(status.sessions.len() == LIVE_SESSIONS, "status lacks the live sessions");
        Ok(finished.time)
    }

    fn tail(&self) -> Result<Duration> {
        let session = &self.middle_session;
        let finished =
            self.ctl(&["tail", "-n", "100", "--session", session, "--no-follow", "--json"])?;
        let shown = finished.output.lines().filter(|line| line.contains(session)).count();
        ensure!(shown == SESSION_EVENTS, "tail showed {shown} of the session's events");
        Ok(finished.time)
    }

    fn ctl(&self, arguments: &[&str]) -> Result<process::Finished> {
        let mut command = self.sandbox.command(self.options.program("echo-ctl")?);
        command.args(arguments);
        process::run(command, b"")
    }
}
