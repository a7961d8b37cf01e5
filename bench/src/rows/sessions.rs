//! Whether an event costs the daemon more when many sessions are live.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::daemon::Daemon;
use crate::options::Options;
use crate::payload::KB;
use crate::report::Line;
use crate::samples::race;
use crate::sandbox::Sandbox;
use crate::session::Session;

const MANY: usize = 200;
const FEW: usize = 20;
const ROUNDS: usize = 15;

pub(super) fn measure(options: &Options) -> Result<Vec<Line>> {
    let homes = [Sandbox::new()?, Sandbox::new()?];
    let hook = options.program("echo-hook")?;
    let mut many = LiveSessions::start(options, &homes[0], MANY)?;
    let mut few = LiveSessions::start(options, &homes[1], FEW)?;
    let [crowded, roomy] =
        race(options.scaled(ROUNDS), [&mut || many.cost(&hook), &mut || few.cost(&hook)])?;
    many.confirm()?;
    few.confirm()?;
    let measure = format!("Daemon's processor time per hook event, {MANY} live sessions");
    Ok(vec![Line::within(1.5, measure, crowded, (&format!("{FEW} sessions"), roomy))])
}

struct LiveSessions<'a> {
    daemon: Daemon,
    sessions: Vec<Session<'a>>,
}

impl<'a> LiveSessions<'a> {
    fn start(options: &Options, sandbox: &'a Sandbox, size: usize) -> Result<Self> {
        let daemon = Daemon::start(options, sandbox)?;
        let sessions = (0..size).map(|_| Session::new(sandbox)).collect::<Result<_>>()?;
        Ok(Self { daemon, sessions })
    }

    /// The daemon's processor time alone, which a hook's own would hide. The sessions take turns.
    fn cost(&mut self, hook: &Path) -> Result<Duration> {
        let before = self.daemon.process.processor_nanos()?;
        for index in (0..self.sessions.len()).cycle().take(MANY) {
            self.sessions[index].report(hook, KB)?;
        }
        let spent = self.daemon.process.processor_nanos()?.since(&before);
        Ok(Duration::from_nanos(spent / MANY as u64))
    }

    fn confirm(&self) -> Result<()> {
        let live = self.daemon.status()?.sessions.len();
        ensure!(live == self.sessions.len(), "{live} of {} sessions are live", self.sessions.len());
        self.sessions.iter().try_for_each(|session| self.daemon.confirm(session))
    }
}
