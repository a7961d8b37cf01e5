//! What one hook costs, as a whole process.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::daemon::Daemon;
use crate::options::Options;
use crate::payload::{KB, MB};
use crate::reference::FLOOR;
use crate::reference::fastapi::FastApi;
use crate::reference::workmux::Workmux;
use crate::report::{Line, ms};
use crate::samples::race;
use crate::sandbox::Sandbox;
use crate::session::Session;
use crate::wait;

const ROUNDS: usize = 1000;
/// For references that take many milliseconds.
const SLOW_ROUNDS: usize = 100;

pub(super) fn plain(options: &Options) -> Result<Vec<Line>> {
    let measure = "Hook, 1 KB, median, plain `cargo install`";
    against_the_floor(options, &options.program("echo-hook")?, measure, 1.4)
}

pub(super) fn packaged(options: &Options) -> Result<Vec<Line>> {
    let measure = "Hook, 1 KB, median, packaged";
    match &options.static_hook {
        Some(hook) => against_the_floor(options, hook, measure, 1.25),
        None => Ok(vec![Line::unmeasured(measure, "skipped: no `--static-hook`")]),
    }
}

fn against_the_floor(
    options: &Options,
    hook: &Path,
    measure: &str,
    limit: f64,
) -> Result<Vec<Line>> {
    let sandbox = Sandbox::new()?;
    let daemon = Daemon::start(options, &sandbox)?;
    let mut session = Session::new(&sandbox)?;
    let [echo, floor] = race_the_floor(options, &sandbox, &mut session, hook)?;
    daemon.confirm(&session)?;
    Ok(vec![Line::within(limit, measure, echo, ("`/bin/true`", floor))])
}

pub(super) fn spooling(options: &Options) -> Result<Vec<Line>> {
    let sandbox = Sandbox::new()?;
    let hook = options.program("echo-hook")?;
    Daemon::start(options, &sandbox)?.process.terminate()?;
    let mut session = Session::new(&sandbox)?;
    let [echo, floor] = race_the_floor(options, &sandbox, &mut session, &hook)?;

    let daemon = Daemon::start(options, &sandbox)?;
    wait::until("every spooled call to be stored", || {
        Ok(daemon.journal().calls(&session.id, 0)? == session.calls)
    })?;
    Ok(vec![Line::within(2.0, "Hook, 1 KB, median, daemon down", echo, ("`/bin/true`", floor))])
}

fn race_the_floor(
    options: &Options,
    sandbox: &Sandbox,
    session: &mut Session,
    hook: &Path,
) -> Result<[Duration; 2]> {
    let mut other = Session::new(sandbox)?;
    let mut floor = || other.report(FLOOR.as_ref(), KB);
    race(options.scaled(ROUNDS), [&mut || session.report(hook, KB), &mut floor])
}

pub(super) fn large(options: &Options) -> Result<Vec<Line>> {
    let Medians { echo, peer, .. } = against_curl(options, MB)?;
    Ok(vec![Line::faster(3.0, "Hook, 1 MB, median", echo, ("bash + curl", peer))])
}

pub(super) fn peers(options: &Options) -> Result<Vec<Line>> {
    let curl = against_curl(options, KB)?.line("bash + curl");
    let Some(program) = &options.workmux else {
        let measure = "Hook, 1 KB, median, beside workmux";
        return Ok(vec![curl, Line::unmeasured(measure, "skipped: no `--workmux`")]);
    };
    let sandbox = Sandbox::new()?;
    let workmux = Workmux::start(program, &sandbox)?;
    let medians = Medians::race(options, &sandbox, KB, || workmux.hook())?;
    workmux.confirm()?;
    Ok(vec![curl, medians.line("workmux")])
}

fn against_curl(options: &Options, bytes: usize) -> Result<Medians> {
    let sandbox = Sandbox::new()?;
    let server = FastApi::start(options, &sandbox)?;
    let medians = Medians::race(options, &sandbox, bytes, || server.hook(&sandbox))?;
    server.confirm(medians.calls)?;
    Ok(medians)
}

/// The medians of Echo's hook, a peer's and the floor.
struct Medians {
    echo: Duration,
    peer: Duration,
    floor: Duration,
    /// How many each of them was given.
    calls: usize,
}

impl Medians {
    fn race(
        options: &Options,
        sandbox: &Sandbox,
        bytes: usize,
        peer_hook: impl Fn() -> Command,
    ) -> Result<Self> {
        let daemon = Daemon::start(options, sandbox)?;
        let hook = options.program("echo-hook")?;
        let mut ours = Session::new(sandbox)?;
        let mut theirs = Session::new(sandbox)?;
        let mut floors = Session::new(sandbox)?;
        let mut echo = || ours.report(&hook, bytes);
        let mut peer = || theirs.report_with(peer_hook(), bytes);
        let mut floor = || floors.report(FLOOR.as_ref(), KB);
        let [echo, peer, floor] =
            race(options.scaled(SLOW_ROUNDS), [&mut echo, &mut peer, &mut floor])?;
        daemon.confirm(&ours)?;
        Ok(Self { echo, peer, floor, calls: theirs.calls })
    }

    fn line(&self, peer: &str) -> Line {
        let cost = |time: Duration| {
            format!("{}, {:.1}× the floor", ms(time), time.div_duration_f64(self.floor))
        };
        Line {
            measure: format!("Hook, 1 KB, median, beside {peer}"),
            figure: cost(self.echo),
            reference: format!("{peer}: {}", cost(self.peer)),
            target: None,
        }
    }
}
