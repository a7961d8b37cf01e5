//! The thread that enforces retention. It wakes only when the journal has grown or aged.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use echo_common::Time;
use echo_common::config::Retention;

use super::Engine;
use crate::journal::Pruning;
use crate::locked;

const RETRY: Duration = Duration::from_mins(1);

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
    limits: Retention,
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

    /// Returns the limits to prune to.
    fn begin_round(&self) -> Retention {
        let mut state = locked(&self.state);
        state.allowance = (state.limits.max_size / 32) as usize;
        state.limits
    }

    /// Whether a round that began with these limits must be given up.
    fn cancels(&self, limits: Retention) -> bool {
        let state = locked(&self.state);
        state.stop || state.limits != limits
    }

    /// Returns whether to go on.
    fn wait(&self, timeout: Duration) -> bool {
        let is_quiet = |state: &mut GrowthState| state.allowance > 0 && !state.stop;
        let waited = self.changed.wait_timeout_while(locked(&self.state), timeout, is_quiet);
        !waited.unwrap_or_else(PoisonError::into_inner).0.stop
    }
}

impl Engine {
    /// New limits are applied at once.
    pub(crate) fn set_retention(&self, limits: Retention) -> Result<()> {
        let mut growth = locked(&self.journal_grew.state);
        if std::mem::replace(&mut growth.limits, limits) == limits {
            return Ok(());
        }
        growth.allowance = 0;
        drop(growth);
        self.journal_grew.changed.notify_one();
        locked(&self.state).journal.fit_log_to(limits)
    }
}

/// The thread stops when dropped.
pub(crate) struct Pruner {
    engine: Arc<Engine>,
    thread: Option<JoinHandle<()>>,
}

impl Pruner {
    pub(crate) fn start(engine: &Arc<Engine>, limits: Retention) -> Result<Self> {
        locked(&engine.journal_grew.state).limits = limits;
        let worker = Arc::clone(engine);
        let thread =
            thread::Builder::new().name("prune".into()).spawn(move || prune_forever(&worker))?;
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

fn prune_forever(engine: &Engine) {
    // A wall clock that jumps ahead must not age the journal.
    let booted_at = Time::now() - echo_platform::uptime();
    let steady_now = || Time::now().min(booted_at + echo_platform::uptime());
    let growth = &engine.journal_grew;
    loop {
        let limits = growth.begin_round();
        let pause = prune_once(engine, limits, steady_now()).unwrap_or_else(|error| {
            tracing::warn!("cannot prune the journal: {:#}", engine.check_for_corruption(error));
            RETRY
        });
        echo_platform::release_freed_memory();
        if !growth.wait(pause) {
            return;
        }
    }
}

/// Returns how long to wait before the next round.
fn prune_once(engine: &Engine, limits: Retention, now: Time) -> Result<Duration> {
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
            _ if engine.journal_grew.cancels(limits) => return Ok(RETRY),
            _ => engine.yield_to_hooks(),
        }
    }
}
