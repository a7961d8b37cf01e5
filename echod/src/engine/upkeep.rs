//! The engine's own timers: the tracker's deadlines, and retention. Neither wakes without cause.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use echo_common::config::Retention;
use echo_proto::Source;
use tokio::sync::watch;

use super::Engine;
use crate::journal::Pruning;
use crate::locked;
use crate::model::CatchUp;
use crate::tracker::{EXPIRED, Session};

/// Beyond this, the sessions that have been silent longest are given up early.
pub(super) const MAX_LIVE_SESSIONS: usize = 10_000;

const RETRY: Duration = Duration::from_secs(1);

const BREATH: Duration = Duration::from_micros(200);
/// While a checkpoint runs, bulk work would only give it more to do.
const LONG_BREATH: Duration = Duration::from_millis(10);

impl Engine {
    /// Call between two steps of bulk work, so that a waiting hook gets the lock and a processor.
    pub(crate) fn breathe(&self) {
        let is_checkpointing = locked(&self.state).journal.is_checkpointing();
        thread::sleep(if is_checkpointing { LONG_BREATH } else { BREATH });
    }

    /// A session's timers wait for its backlog, in which their deadlines may have been met.
    pub(crate) async fn keep_time(&self, mut catch_up: watch::Receiver<CatchUp>) {
        loop {
            let next_deadline = locked(&self.state).next_deadline;
            let wait = Duration::try_from_secs_f64((next_deadline - echo_platform::now()).max(0.0));
            tokio::select! {
                () = self.deadline_moved.notified() => continue,
                () = tokio::time::sleep(wait.unwrap_or_default()), if wait.is_ok() => {}
                Ok(()) = catch_up.changed() => {}
            }
            let read = catch_up.borrow_and_update().clone();
            if self.tick(|session| read.is_done || read.sessions.contains(session.id())).is_err() {
                locked(&self.state).next_deadline = 0.0;
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    fn tick(&self, is_read: impl Fn(&Session) -> bool) -> Result<()> {
        self.transact(|work| {
            let now = work.now;
            for id in work.ids_of(|session| is_read(session) && session.is_due(now)) {
                // Left as it was, one that panics would be due again at once.
                if work.step(&id, Session::tick)?.is_none() {
                    work.discard(&id)?;
                }
            }
            if let Some(excess) = work.live.len().checked_sub(MAX_LIVE_SESSIONS + 1) {
                let mut heard: Vec<_> = work.live.values().map(Session::last_heard_at).collect();
                let newest_to_go = *heard.select_nth_unstable_by(excess, f64::total_cmp).1;
                let is_stale = |session: &Session| {
                    session.last_heard_at() <= newest_to_go
                        && session.open_blocks().next().is_none()
                };
                work.end_sessions(is_stale, Source::Daemon, now, EXPIRED)?;
            }
            let deadlines =
                work.live.values().filter(|it| is_read(it)).filter_map(Session::deadline);
            *work.next_deadline = deadlines.fold(f64::INFINITY, f64::min);
            Ok(())
        })
    }
}

/// How much has been written since the journal's size was last looked at.
#[derive(Default)]
pub(super) struct Growth {
    state: Mutex<GrowthState>,
    changed: Condvar,
}

#[derive(Default)]
struct GrowthState {
    /// How much more is worth a look.
    allowance: usize,
    stop: bool,
}

impl Growth {
    pub(super) fn add(&self, bytes: usize) {
        let mut state = locked(&self.state);
        if (1..=bytes).contains(&state.allowance) {
            self.changed.notify_one();
        }
        state.allowance = state.allowance.saturating_sub(bytes);
    }

    /// Returns whether to go on.
    fn wait(&self, timeout: Duration) -> bool {
        let is_quiet = |state: &mut GrowthState| state.allowance > 0 && !state.stop;
        let waited = self.changed.wait_timeout_while(locked(&self.state), timeout, is_quiet);
        !waited.unwrap_or_else(PoisonError::into_inner).0.stop
    }
}

/// The thread that enforces retention. It stops when dropped.
pub(crate) struct Pruner {
    engine: Arc<Engine>,
    thread: Option<JoinHandle<()>>,
}

impl Pruner {
    pub(crate) fn start(engine: &Arc<Engine>, limits: Retention) -> Result<Self> {
        let worker = Arc::clone(engine);
        let thread = thread::Builder::new()
            .name("prune".into())
            .spawn(move || prune_forever(&worker, limits))?;
        Ok(Self { engine: Arc::clone(engine), thread: Some(thread) })
    }
}

impl Drop for Pruner {
    fn drop(&mut self) {
        locked(&self.engine.journal_grew.state).stop = true;
        self.engine.journal_grew.changed.notify_one();
        self.thread.take().map(JoinHandle::join);
    }
}

fn prune_forever(engine: &Engine, limits: Retention) {
    // A wall clock that jumps ahead must not age the journal.
    let booted_at = echo_platform::now() - echo_platform::uptime().as_secs_f64();
    let steady_now = || echo_platform::now().min(booted_at + echo_platform::uptime().as_secs_f64());
    let growth = &engine.journal_grew;
    loop {
        locked(&growth.state).allowance = (limits.max_size / 32) as usize;
        let pause = prune_once(engine, limits, steady_now()).unwrap_or_else(|error| {
            tracing::warn!("cannot prune the journal: {:#}", engine.vet(error));
            60 * RETRY
        });
        echo_platform::release_freed_memory();
        if !growth.wait(pause) {
            return;
        }
    }
}

/// Returns how long to wait before the next round.
fn prune_once(engine: &Engine, limits: Retention, now: f64) -> Result<Duration> {
    let mut stage = Pruning::Start;
    loop {
        let was_freeing = matches!(stage, Pruning::FreePages);
        stage = locked(&engine.state).journal.prune(stage, limits, now)?;
        match stage {
            Pruning::Done(pause) => {
                if was_freeing {
                    locked(&engine.state).journal.release_space();
                }
                return Ok(pause);
            }
            _ if locked(&engine.journal_grew.state).stop => return Ok(RETRY),
            _ => engine.breathe(),
        }
    }
}
