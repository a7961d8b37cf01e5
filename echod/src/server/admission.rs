//! Bounds the number of connections, and keeps descriptors in hand for the daemon's own files.
//!
//! An agent may connect long before it speaks, so silence has no time limit. It only means being
//! the first to go when room is short.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::sync::oneshot;

use crate::locked;

const MAX_CONNECTIONS: u64 = 4096;
/// For the journal, transcripts, the spool and process watches.
const MAX_RESERVED_DESCRIPTORS: u64 = 1024;
/// Kept for connections that end at once, so that hooks and `status` work when the rest are taken.
const SPARE_CONNECTIONS: usize = 8;
const EVICTED_AT_ONCE: usize = 32;

pub(super) struct Admission {
    capacity: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: usize,
    admitted: u64,
    /// Those that have yet to send a line, oldest first. Dropping the sender evicts one.
    silent: BTreeMap<u64, oneshot::Sender<()>>,
}

/// A connection's place, given up when dropped.
pub(super) struct Ticket {
    admission: Arc<Admission>,
    number: u64,
    evicted: oneshot::Receiver<()>,
}

impl Admission {
    pub(super) fn new() -> Arc<Self> {
        let descriptors = raise_descriptor_limit(MAX_CONNECTIONS + MAX_RESERVED_DESCRIPTORS);
        let capacity =
            descriptors.saturating_sub((descriptors / 4).clamp(32, MAX_RESERVED_DESCRIPTORS));
        Arc::new(Self {
            capacity: capacity.saturating_sub(SPARE_CONNECTIONS as u64).clamp(4, MAX_CONNECTIONS)
                as usize,
            state: Mutex::default(),
        })
    }

    pub(super) fn is_full(&self) -> bool {
        locked(&self.state).open >= self.capacity + SPARE_CONNECTIONS
    }

    /// Whether a connection that has just spoken is one too many to stay.
    pub(super) fn is_crowded(&self) -> bool {
        let state = locked(&self.state);
        state.open - state.silent.len() > self.capacity
    }

    pub(super) fn complaint(&self) -> String {
        format!(
            "The table of connections is full, at {}, so new readers and protocol agents are turned away. Close some, or raise echod's limit on open files",
            self.capacity
        )
    }

    pub(super) fn admit(self: &Arc<Self>) -> Ticket {
        let mut state = locked(&self.state);
        let (evict, evicted) = oneshot::channel();
        state.open += 1;
        state.admitted += 1;
        let number = state.admitted;
        state.silent.insert(number, evict);
        Ticket { admission: Arc::clone(self), number, evicted }
    }

    pub(super) fn evict_the_silent(&self) {
        let mut state = locked(&self.state);
        (0..EVICTED_AT_ONCE).for_each(|_| drop(state.silent.pop_first()));
    }
}

impl Ticket {
    /// Waits for the connection's first line. `None` if it was evicted before that came.
    pub(super) async fn unless_evicted<T>(
        &mut self,
        first_line: impl Future<Output = T>,
    ) -> Option<T> {
        tokio::pin!(first_line);
        let line = tokio::select! {
            biased;
            line = &mut first_line => Some(line),
            _ = &mut self.evicted => {
                // A line may have arrived that the runtime has not yet noticed.
                tokio::time::timeout(std::time::Duration::from_millis(1), first_line).await.ok()
            }
        };
        locked(&self.admission.state).silent.remove(&self.number);
        line
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut state = locked(&self.admission.state);
        state.open -= 1;
        state.silent.remove(&self.number);
    }
}

/// Returns the limit now in force.
fn raise_descriptor_limit(wanted: u64) -> u64 {
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else { return 256 };
    let raised = wanted.min(hard).max(soft);
    if setrlimit(Resource::RLIMIT_NOFILE, raised, hard).is_ok() { raised } else { soft }
}
