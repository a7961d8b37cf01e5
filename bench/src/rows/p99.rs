//! The slowest hooks while the daemon does bulk work, against those of a daemon at rest.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::hosts;
use crate::agent::{self, Agent};
use crate::daemon::Daemon;
use crate::options::Options;
use crate::payload::{self, KB};
use crate::report::{Line, Target, grouped};
use crate::samples::Samples;
use crate::sandbox::Sandbox;
use crate::session::Session;
use crate::wait::{self, Deadline};

const SAMPLES: usize = 1000;
const MAX_EPISODES: usize = 500;
/// No episode begins after this long.
const TIME_ALLOWED: Duration = Duration::from_secs(15);
/// Ends an episode whose bulk work never does.
const MAX_EPISODE_SAMPLES: usize = 20_000;
const WARM_UP: usize = 10;
/// How many events one episode prunes, and how many lines of a transcript it catches up.
const BULK: usize = 30_000;
/// Any less would be pruned before the hooks have warmed up.
const LEAST_BULK: usize = 5000;
/// How many events at a time fill the log towards a checkpoint.
const BURST: usize = 64;

#[derive(Clone, Copy)]
pub(super) enum BulkWork {
    Pruning,
    Checkpoint,
    CatchUp,
    HostCatchUp,
}

pub(super) fn measure(options: &Options, work: BulkWork) -> Result<Vec<Line>> {
    let busy_home = Sandbox::new()?;
    let calm_home = Sandbox::new()?;
    let mut busy = Rig::new(options, &busy_home)?;
    let mut calm = Rig::new(options, &calm_home)?;
    let began = Instant::now();
    for _ in 0..MAX_EPISODES {
        match work {
            BulkWork::Pruning => busy.prune()?,
            BulkWork::Checkpoint => busy.checkpoint()?,
            BulkWork::CatchUp => busy.catch_up()?,
            BulkWork::HostCatchUp => busy.catch_up_with_a_host()?,
        }
        calm.rest(busy.samples.0.len())?;
        if busy.samples.0.len() >= options.scaled(SAMPLES) || began.elapsed() > TIME_ALLOWED {
            break;
        }
    }
    calm.daemon.confirm(&calm.session)?;
    let hooks = busy.samples.0.len();
    ensure!(hooks >= options.scaled(SAMPLES / 5), "only {hooks} hooks ran during the work");

    let (doing, limit) = match work {
        BulkWork::Pruning => ("pruning", 3.0),
        BulkWork::Checkpoint => ("checkpointing", 3.0),
        BulkWork::CatchUp => ("catching up a transcript", 3.0),
        BulkWork::HostCatchUp => ("catching up with a host", 2.0),
    };
    let measure = format!("Hook p99 while {doing} ({} hooks)", grouped(hooks));
    let during = busy.samples.percentile(99);
    let at_rest = calm.samples.percentile(99);
    let mut line = Line::within(limit, measure, during, ("at rest", at_rest));
    if busy.has_spooled {
        line.figure += ", and some spooled";
        line.target = line.target.map(|target| Target { is_met: false, ..target });
    }
    Ok(vec![line])
}

/// A daemon, and a session whose hooks are timed against it.
struct Rig<'a> {
    options: &'a Options,
    sandbox: &'a Sandbox,
    hook: PathBuf,
    daemon: Daemon,
    session: Session<'a>,
    samples: Samples,
    has_spooled: bool,
}

impl<'a> Rig<'a> {
    fn new(options: &'a Options, sandbox: &'a Sandbox) -> Result<Self> {
        let mut rig = Self {
            options,
            sandbox,
            hook: options.program("echo-hook")?,
            daemon: Daemon::start(options, sandbox)?,
            session: Session::new(sandbox)?,
            samples: Samples::default(),
            has_spooled: false,
        };
        rig.warm_up()?;
        Ok(rig)
    }

    fn hook(&mut self) -> Result<Duration> {
        self.session.report(&self.hook, KB)
    }

    fn warm_up(&mut self) -> Result<()> {
        (0..WARM_UP).try_for_each(|_| self.hook().map(drop))
    }

    /// Takes samples until there are `total`, and none during the checkpoints that they cause.
    fn rest(&mut self, total: usize) -> Result<()> {
        let journal = self.daemon.journal();
        for _ in self.samples.0.len()..total {
            wait::until("a checkpoint to end", || Ok(!journal.is_checkpointing()?))?;
            let time = self.hook()?;
            self.samples.0.push(time);
        }
        Ok(())
    }

    /// Takes samples back to back, each begun while the bulk work was seen to be under way.
    fn sample_while(&mut self, is_under_way: impl Fn() -> Result<bool>) -> Result<()> {
        let journal = self.daemon.journal();
        let deadline = Deadline::long("the bulk work to end");
        let head = journal.head()?;
        let mut hooks = 0;
        while is_under_way()? {
            deadline.check()?;
            ensure!(hooks < MAX_EPISODE_SAMPLES, "the bulk work does not end");
            let time = self.hook()?;
            self.samples.0.push(time);
            hooks += 1;
        }
        self.has_spooled |= self.daemon.was_bypassed();
        wait::until("every call to be stored", || {
            Ok(journal.calls(&self.session.id, head)? >= hooks)
        })
    }

    /// The daemon comes back to a journal in which everything has expired.
    fn prune(&mut self) -> Result<()> {
        let journal = self.daemon.journal();
        let id = payload::uuid();
        let events = agent::whole_session(&id, self.options.scaled(BULK).max(LEAST_BULK), KB);
        Agent::connect(&self.daemon)?.store(&self.daemon, events)?;
        let first = journal.oldest()?;
        let last = journal.head()?;
        self.daemon.process.terminate()?;
        journal.expire()?;
        self.daemon = Daemon::start(self.options, self.sandbox)?;
        self.warm_up()?;
        wait::until("pruning to start", || Ok(journal.oldest()? > first))?;
        self.sample_while(|| journal.has_remains_through(last))
    }

    /// Fills the log until a checkpoint starts. From then on, only the hooks write.
    fn checkpoint(&mut self) -> Result<()> {
        let journal = self.daemon.journal();
        let deadline = Deadline::long("a checkpoint to start");
        let mut agent = Agent::connect(&self.daemon)?;
        while !journal.is_checkpointing()? {
            deadline.check()?;
            agent.store(&self.daemon, agent::whole_session(&payload::uuid(), BURST, KB))?;
        }
        let generation = journal.log_generation()?;
        self.sample_while(|| Ok(journal.log_generation()? == generation))
    }

    /// A host is added that has a backlog, and is removed again.
    fn catch_up_with_a_host(&mut self) -> Result<()> {
        let journal = self.daemon.journal();
        let far = Sandbox::new()?;
        let daemon = Daemon::start(self.options, &far)?;
        let id = payload::uuid();
        let events = self.options.scaled(BULK).max(LEAST_BULK);
        Agent::connect(&daemon)?.store(&daemon, agent::whole_session(&id, events, KB))?;
        wait::until("its checkpoint to end", || Ok(!daemon.journal().is_checkpointing()?))?;

        let key = format!("h0:{id}");
        let start = journal.head()?;
        hosts::follow(self.options, self.sandbox, &[&far])?;
        wait::until("the catch-up to start", || Ok(journal.head()? > start + 1))?;
        self.sample_while(|| Ok(!journal.has_session(&key)?))?;
        let stored = journal.events_of(&key)?;
        ensure!(stored == events, "{stored} of the host's {events} events were stored");
        hosts::follow(self.options, self.sandbox, &[])?;
        wait::until("the host to go", || Ok(self.daemon.status()?.hosts.is_empty()))
    }

    /// A large transcript appears, and all of it is new.
    fn catch_up(&mut self) -> Result<()> {
        let journal = self.daemon.journal();
        let id = payload::uuid();
        let lines = self.options.scaled(BULK);
        let text: String =
            (0..lines).map(|_| payload::transcript_line(&id, Timestamp::now())).collect();
        let temporary = self.sandbox.dir().join("temporary");
        let mut file = File::create(&temporary)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;

        let start = journal.transcript_bytes_read()?;
        let messages = journal.messages()?;
        fs::rename(temporary, self.sandbox.transcripts().join(format!("{id}.jsonl")))?;
        wait::until("the catch-up to start", || Ok(journal.transcript_bytes_read()? > start))?;
        self.sample_while(|| Ok(journal.transcript_bytes_read()? < start + text.len() as u64))?;
        let stored = journal.messages()? - messages;
        ensure!(stored == lines, "{stored} of the transcript's {lines} messages were stored");
        Ok(())
    }
}
