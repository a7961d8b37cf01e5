//! The one owner of sessions and of the journal's writer.
//!
//! Callers bring inputs that are already parsed. The engine runs them through the tracker and
//! commits the result under one lock, so whoever brought an input knows when it is safe.

mod attention;
mod checkouts;
mod choices;
mod decide;
mod files;
mod guard;
mod handoff;
pub(crate) mod hook_payload;
mod hosts;
mod input;
pub(crate) mod processes;
mod pruner;
mod recovery;
mod requests;
mod review;
mod selector;
mod session_sources;
mod status;
mod stored_sessions;
#[cfg(test)]
mod tests;
mod timers;
mod transaction;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use echo_common::Time;
use echo_common::prices::Prices;
use echo_proto::Event;
use echo_proto::wire::{AgentProcess, Refusal};
use tokio::sync::{Notify, watch};

#[cfg(feature = "fuzzing")]
pub(crate) use checkouts::fuzz as fuzz_checkout;
pub(crate) use handoff::Handoff;
pub(crate) use hosts::{Arrival, FarBatch};
pub(crate) use input::{Batch, Content, Input, Requester, WholeRequest, oversized, unique_id};
pub(crate) use pruner::Pruner;
pub(crate) use review::{review_of_stored, why_withheld};
pub(crate) use session_sources::SessionSources;
pub(crate) use status::{Destinations, by_urgency};
pub(crate) use transaction::gap;

use self::checkouts::Checkouts;
use self::files::Disk;
use self::hosts::Hosts;
use self::requests::OpenRequests;
use self::status::Counters;
use self::transaction::Transaction;
use crate::intake::Redactor;
use crate::journal::{self, Feed, Journal};
use crate::locked;
use crate::model::wording;
use crate::tracker::Session;

/// Between two steps of bulk work.
const PAUSE: Duration = Duration::from_micros(200);
/// Between two reads from a host. With less, the slowest hooks take over twice as long as at rest.
const PAUSE_FOR_HOST: Duration = Duration::from_micros(550);
/// While a checkpoint runs, bulk work would only give it more to do.
const PAUSE_FOR_CHECKPOINT: Duration = Duration::from_millis(10);

pub(crate) struct Engine {
    state: Mutex<State>,
    feed: Arc<Feed>,
    redactor: Mutex<Arc<Redactor>>,
    prices: Mutex<Arc<Prices>>,
    checkouts: Mutex<Checkouts>,
    /// Called when a session is new, or turns out to have a process or a transcript.
    follow: Box<dyn Fn(SessionSources) + Send + Sync>,
    warnings: Mutex<BTreeMap<&'static str, String>>,
    destinations: Mutex<Destinations>,
    changed: watch::Sender<()>,
    deadline_moved: Notify,
    alerts_outdated: Notify,
    journal_grew: pruner::Growth,
    corrupt: Notify,
    displaced: Notify,
}

struct State {
    journal: Journal,
    /// Ended sessions live in the journal alone, and are loaded if anything more is heard of them.
    live: HashMap<String, Session>,
    hosts: Hosts,
    requests: OpenRequests,
    counters: Counters,
    probe: Option<String>,
    /// Of all sessions. It may have passed.
    muted_until: Option<Time>,
    /// No session has a deadline before this.
    next_deadline: Option<Time>,
}

impl Engine {
    pub(crate) fn new(
        journal: Journal,
        redactor: Redactor,
        follow: impl Fn(SessionSources) + Send + Sync + 'static,
    ) -> Result<Self> {
        let feed = Arc::clone(journal.feed());
        let (live, unreadable) = stored_sessions::load_live(journal.sessions())?;
        let mut hosts = Hosts::default();
        hosts.load_sessions(journal.sessions())?;
        let counters = Counters::read(&feed)?;
        live.values().for_each(|session| follow(SessionSources::of(session)));
        let engine = Self {
            state: Mutex::new(State {
                journal,
                live,
                hosts,
                requests: OpenRequests::default(),
                counters,
                probe: None,
                muted_until: feed.note(attention::MUTED_NOTE)?.flatten(),
                next_deadline: Some(Time::EPOCH),
            }),
            feed,
            redactor: Mutex::new(redactor.into()),
            prices: Mutex::default(),
            checkouts: Mutex::default(),
            follow: Box::new(follow),
            warnings: Mutex::default(),
            destinations: Mutex::default(),
            changed: watch::Sender::new(()),
            deadline_moved: Notify::new(),
            alerts_outdated: Notify::new(),
            journal_grew: pruner::Growth::default(),
            corrupt: Notify::new(),
            displaced: Notify::new(),
        };
        if !unreadable.is_empty() {
            // If the disk is full, the session's next input or the next start does it.
            let _ = engine.transact(|transaction| {
                unreadable.iter().try_for_each(|id| transaction.discard(id))
            });
        }
        Ok(engine)
    }

    pub(crate) fn feed(&self) -> &Arc<Feed> {
        &self.feed
    }

    pub(crate) fn redactor(&self) -> Arc<Redactor> {
        Arc::clone(&locked(&self.redactor))
    }

    /// It applies to what is read from now on.
    pub(crate) fn set_redactor(&self, redactor: Redactor) {
        *locked(&self.redactor) = redactor.into();
    }

    pub(crate) fn prices(&self) -> Arc<Prices> {
        Arc::clone(&locked(&self.prices))
    }

    pub(crate) fn set_prices(&self, prices: Prices) {
        *locked(&self.prices) = prices.into();
        self.changed.send_replace(());
    }

    /// Commits all of the batch, or none of it.
    pub(crate) fn commit(&self, batch: Batch) -> Result<()> {
        self.transact(|transaction| transaction.take(batch))
    }

    /// Ends the sessions of a process that has exited.
    pub(crate) fn process_exited(&self, process: AgentProcess) -> Result<()> {
        self.transact(|transaction| transaction.process_exited(process))
    }

    /// Runs a job where waiting for the disk, or for the lock, holds up no other task.
    pub(crate) async fn off_thread<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let engine = Arc::clone(self);
        tokio::task::spawn_blocking(move || job(&engine)).await?
    }

    /// Call between two steps of bulk work, so that a waiting hook gets the lock and a processor.
    pub(crate) fn yield_to_hooks(&self) {
        let is_checkpointing = locked(&self.state).journal.is_checkpointing();
        thread::sleep(if is_checkpointing { PAUSE_FOR_CHECKPOINT } else { PAUSE });
    }

    /// The same for the follower of a host, which shares its thread with the others.
    pub(crate) async fn yield_to_hooks_and_hosts(&self) {
        if locked(&self.state).journal.is_checkpointing() {
            return tokio::time::sleep(PAUSE_FOR_CHECKPOINT).await;
        }
        // Tokio's timers count whole milliseconds.
        thread::sleep(PAUSE_FOR_HOST);
        tokio::task::yield_now().await;
    }

    /// Returns on changes that no event reports: a session has stopped, resumed, or been muted or
    /// unmuted, a block has become answerable or ceased to be, or a host has come or gone.
    pub(crate) async fn alerts_outdated(&self) {
        self.alerts_outdated.notified().await;
    }

    /// Passes on an error from reading or writing the journal, after noting if it is damaged.
    pub(crate) fn check_for_corruption(&self, error: anyhow::Error) -> anyhow::Error {
        if journal::is_corruption(&error) {
            self.corrupt.notify_one();
        }
        error
    }

    pub(crate) async fn found_corruption(&self) {
        self.corrupt.notified().await;
    }

    pub(crate) fn has_its_journal(&self) -> bool {
        locked(&self.state).journal.is_in_place()
    }

    /// Returns when a commit was refused because the journal is gone.
    pub(crate) async fn missed_its_journal(&self) {
        self.displaced.notified().await;
    }

    pub(crate) fn close(&self) -> Result<()> {
        locked(&self.state).journal.close()
    }

    fn transact<T>(&self, job: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        let mut state = locked(&self.state);
        // SQLite would write on into a deleted file, and the only other copy would be let go.
        if !state.journal.is_in_place() {
            self.displaced.notify_one();
            bail!("the journal was deleted, and a new one is being made; try again");
        }
        let redactor = self.redactor();
        let disk = Disk::new(&redactor, &self.checkouts);
        let result =
            Transaction::begin(&mut state, &disk, Time::now()).and_then(|mut transaction| {
                let value = job(&mut transaction)?;
                Ok((value, transaction.finish()?))
            });
        match result {
            Ok((value, outcome)) => {
                drop(state);
                if outcome.deadline_moved {
                    self.deadline_moved.notify_one();
                }
                if outcome.outdates_alerts {
                    self.alerts_outdated.notify_one();
                }
                outcome.to_follow.into_iter().for_each(&self.follow);
                self.journal_grew.add(outcome.bytes);
                if outcome.bytes > 0 {
                    self.set_warning("journal", None);
                }
                self.changed.send_replace(());
                Ok(value)
            }
            Err(error) => {
                self.roll_back(&mut state);
                let warning = format!(
                    "Cannot write the journal: {error:#}. Free some disk space; hooks are spooled meanwhile"
                );
                self.set_warning("journal", Some(warning));
                Err(self.check_for_corruption(error))
            }
        }
    }

    /// The tracker has moved on, and the journal has not: the journal is right.
    fn roll_back(&self, state: &mut State) {
        let table = state.journal.sessions();
        match state.hosts.load_sessions(table).and_then(|()| stored_sessions::load_live(table)) {
            Ok((sessions, _)) => state.live = sessions,
            Err(error) => tracing::error!(
                "cannot reload the sessions: {:#}",
                self.check_for_corruption(error)
            ),
        }
        state.journal.empty_log();
    }
}

impl State {
    fn open_block(&self, id: &str) -> Result<(&Session, &Event), Refusal> {
        let found = self.live.values().find_map(|session| {
            let block =
                session.open_blocks().find(|block| block.block_id.as_deref() == Some(id))?;
            Some((session, block))
        });
        found.ok_or_else(|| no_such_block(id))
    }
}

fn no_such_block(id: &str) -> Refusal {
    let id = wording::quote(id);
    Refusal::new(
        "no_such_block",
        format!("block {id} is not open; `echo-ctl status` shows those that are"),
    )
}
