//! A running `echod`.

use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use echo_proto::{Client, Home, Status};

use crate::journal::Journal;
use crate::options::Options;
use crate::process::Process;
use crate::sandbox::Sandbox;
use crate::session::Session;
use crate::wait::TIMEOUT;

pub(crate) struct Daemon {
    pub(crate) process: Process,
    /// From before the spawn to the first answer.
    pub(crate) start_up: Duration,
    home: Home,
    spool_changed_at: Option<SystemTime>,
}

impl Daemon {
    pub(crate) fn start(options: &Options, sandbox: &Sandbox) -> Result<Self> {
        let home = sandbox.echo();
        let log = sandbox.dir().join("echod.stderr");
        let client = Client::new(home.clone());
        let mut command = sandbox.command(options.program("echod")?);
        command.stderr(File::create(&log)?);

        let began = Instant::now();
        let mut process = Process::spawn(&mut command)?;
        process
            .wait_until_ready("echod", || client.status().is_ok())
            .with_context(|| fs::read_to_string(&log).unwrap_or_default())?;
        let start_up = began.elapsed();
        Ok(Self { process, start_up, spool_changed_at: spool_changed_at(&home), home })
    }

    pub(crate) fn status(&self) -> Result<Status> {
        Ok(Client::new(self.home.clone()).timeout(TIMEOUT).status()?)
    }

    pub(crate) fn journal(&self) -> Journal {
        Journal::of(&self.home)
    }

    pub(crate) fn connect(&self) -> Result<UnixStream> {
        let stream = UnixStream::connect(self.home.socket())?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        Ok(stream)
    }

    /// The spool is drained at once, so only its folder's time shows that a hook gave up on us.
    pub(crate) fn was_bypassed(&self) -> bool {
        spool_changed_at(&self.home) != self.spool_changed_at
    }

    /// Fails unless each of the session's hooks had its call stored, and waited for that.
    pub(crate) fn confirm(&self, session: &Session) -> Result<()> {
        ensure!(!self.was_bypassed(), "a hook ran out of time and spooled; is the machine busy?");
        let stored = self.journal().calls(&session.id, 0)?;
        ensure!(stored == session.calls, "{stored} of {} calls were stored", session.calls);
        Ok(())
    }
}

fn spool_changed_at(home: &Home) -> Option<SystemTime> {
    fs::metadata(home.dir().join("spool")).and_then(|spool| spool.modified()).ok()
}
