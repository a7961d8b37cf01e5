//! The one owner of sessions and of the journal's writer.
//!
//! Callers bring inputs that are already parsed. The engine runs them through the tracker and
//! commits the result under one lock, so whoever brought an input knows when it is safe.

mod choices;
mod decide;
pub(crate) mod delivery;
mod files;
mod guard;
mod handoff;
mod input;
mod requests;
mod review;
mod status;
#[cfg(test)]
mod tests;
mod upkeep;
mod work;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use echo_proto::Event;
use echo_proto::wire::{AgentProcess, Refusal};
use tokio::sync::{Notify, watch};

use self::files::Disk;
use self::requests::OpenRequests;
use self::status::Tally;
use self::work::Work;
use crate::intake::Redactor;
use crate::journal::{self, Feed, Journal};
use crate::locked;
use crate::model::{Origin, wording};
use crate::tracker::Session;

pub(crate) use handoff::Handoff;
pub(crate) use input::{Asker, Asking, Batch, Content, Input};
pub(crate) use upkeep::Pruner;
pub(crate) use work::gap;

pub(crate) struct Engine {
    state: Mutex<State>,
    feed: Arc<Feed>,
    redactor: Redactor,
    /// Told when a session turns out to have a process or a transcript.
    follow: Box<dyn Fn(Whereabouts) + Send + Sync>,
    warnings: Mutex<BTreeMap<&'static str, String>>,
    changed: watch::Sender<()>,
    deadline_moved: Notify,
    came_to_rest: Notify,
    journal_grew: upkeep::Growth,
    corrupt: Notify,
    displaced: Notify,
}

struct State {
    journal: Journal,
    /// Ended sessions live in the journal alone, and are loaded if anything more is heard of them.
    live: HashMap<String, Session>,
    requests: OpenRequests,
    tally: Tally,
    probe: Option<String>,
    /// No session has a deadline before this.
    next_deadline: f64,
}

/// Where else to look for news of a session.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Whereabouts {
    pub(crate) session_id: String,
    pub(crate) processes: Vec<AgentProcess>,
    pub(crate) transcript: Option<PathBuf>,
    /// The ids of those that run.
    pub(crate) subagents: Vec<String>,
}

impl Whereabouts {
    /// As far as one observation shows them.
    pub(crate) fn told_by(origin: &Origin) -> Self {
        Self {
            session_id: origin.session_id.clone(),
            processes: Vec::new(),
            transcript: origin.transcript.clone(),
            subagents: origin.agent_id.iter().cloned().collect(),
        }
    }

    fn of(session: &Session) -> Self {
        Self {
            session_id: session.id().to_owned(),
            processes: session.watchable_processes().collect(),
            transcript: session.transcript().map(Into::into),
            subagents: session.subagent_ids().map(Into::into).collect(),
        }
    }
}

impl Engine {
    pub(crate) fn new(
        journal: Journal,
        redactor: Redactor,
        follow: impl Fn(Whereabouts) + Send + Sync + 'static,
    ) -> Result<Self> {
        let feed = Arc::clone(journal.feed());
        let (live, unreadable) = journal.live_sessions()?;
        let (live, tally) = (by_id(live), Tally::read(&feed)?);
        live.values().for_each(|session| follow(Whereabouts::of(session)));
        let engine = Self {
            state: Mutex::new(State {
                journal,
                live,
                requests: OpenRequests::default(),
                tally,
                probe: None,
                next_deadline: 0.0,
            }),
            feed,
            redactor,
            follow: Box::new(follow),
            warnings: Mutex::default(),
            changed: watch::Sender::new(()),
            deadline_moved: Notify::new(),
            came_to_rest: Notify::new(),
            journal_grew: upkeep::Growth::default(),
            corrupt: Notify::new(),
            displaced: Notify::new(),
        };
        if !unreadable.is_empty() {
            // If the disk is full, the session's next input or the next start does it.
            let _ = engine.transact(|work| unreadable.iter().try_for_each(|id| work.discard(id)));
        }
        Ok(engine)
    }

    pub(crate) fn feed(&self) -> &Arc<Feed> {
        &self.feed
    }

    pub(crate) fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// Commits all of the batch, or none of it.
    pub(crate) fn commit(&self, batch: Batch) -> Result<()> {
        self.transact(|work| work.take(batch))
    }

    /// Ends the sessions of a process that has exited.
    pub(crate) fn bury(&self, process: AgentProcess) -> Result<()> {
        self.transact(|work| work.bury(process))
    }

    /// The whereabouts of the live sessions that `wanted` picks.
    pub(crate) fn whereabouts(&self, wanted: impl Fn(&Session) -> bool) -> Vec<Whereabouts> {
        locked(&self.state)
            .live
            .values()
            .filter(|session| wanted(session))
            .map(Whereabouts::of)
            .collect()
    }

    pub(crate) fn whereabouts_of(&self, session_id: &str) -> Option<Whereabouts> {
        locked(&self.state).live.get(session_id).map(Whereabouts::of)
    }

    /// Returns when a session has come to be stopped or idle, which no event tells.
    pub(crate) async fn session_stopped(&self) {
        self.came_to_rest.notified().await;
    }

    /// Passes on an error from reading or writing the journal, after noting if it is damaged.
    pub(crate) fn vet(&self, error: anyhow::Error) -> anyhow::Error {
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

    fn transact<T>(&self, job: impl FnOnce(&mut Work) -> Result<T>) -> Result<T> {
        let mut state = locked(&self.state);
        // SQLite would write on into a deleted file, and the only other copy would be let go.
        if !state.journal.is_in_place() {
            self.displaced.notify_one();
            bail!("the journal was deleted, and a new one is being made; try again");
        }
        let disk = Disk(&self.redactor);
        let result = Work::begin(&mut state, &disk, echo_platform::now()).and_then(|mut work| {
            let value = job(&mut work)?;
            Ok((value, work.finish()?))
        });
        match result {
            Ok((value, outcome)) => {
                drop(state);
                if outcome.deadline_moved {
                    self.deadline_moved.notify_one();
                }
                if outcome.came_to_rest {
                    self.came_to_rest.notify_one();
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
                Err(self.vet(error))
            }
        }
    }

    /// The tracker has moved on, and the journal has not: the journal is right.
    fn roll_back(&self, state: &mut State) {
        match state.journal.live_sessions() {
            Ok((sessions, _)) => state.live = by_id(sessions),
            Err(error) => tracing::error!("cannot reload the sessions: {:#}", self.vet(error)),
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

fn by_id(sessions: Vec<Session>) -> HashMap<String, Session> {
    sessions.into_iter().map(|session| (session.id().to_owned(), session)).collect()
}
