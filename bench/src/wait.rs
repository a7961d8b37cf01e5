//! Every wait has an end.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// For one step: a reply, a start, an exit.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);

/// Fine enough to time a start-up by.
const POLL: Duration = Duration::from_micros(100);

pub(crate) struct Deadline<'a> {
    at: Instant,
    awaited: &'a str,
}

impl<'a> Deadline<'a> {
    /// For a loop of many steps.
    pub(crate) fn long(awaited: &'a str) -> Self {
        Self { at: Instant::now() + 10 * TIMEOUT, awaited }
    }

    pub(crate) fn check(&self) -> Result<()> {
        ensure!(Instant::now() < self.at, "gave up waiting for {}", self.awaited);
        Ok(())
    }
}

/// Polls less often as time passes, which keeps the error within 2% and the processor free.
pub(crate) fn until(awaited: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    let deadline = Deadline { at: began + TIMEOUT, awaited };
    while !holds()? {
        deadline.check()?;
        thread::sleep(POLL.max(began.elapsed() / 50));
    }
    Ok(())
}
