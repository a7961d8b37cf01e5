//! How other threads ask the collector for things. Requests merge, so they take bounded room.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use echo_proto::wire::AgentProcess;
use tokio::sync::oneshot;

use crate::engine::SessionSources;
use crate::{adapters, locked};

/// Beyond this many changed paths, looking at everything is no more work.
const MAX_CHANGED: usize = 4096;

#[derive(Default)]
pub(crate) struct Inbox {
    jobs: Mutex<Jobs>,
    arrived: Condvar,
}

#[derive(Default)]
pub(super) struct Jobs {
    is_unread: bool,
    pub(super) stop: bool,
    pub(super) rescan: bool,
    pub(super) watch_error: Option<String>,
    pub(super) changed: HashSet<PathBuf>,
    pub(super) follow: Vec<SessionSources>,
    pub(super) exited: Vec<AgentProcess>,
    pub(super) spool_changed: bool,
    /// Who waits for a session's spooled hooks, and perhaps its transcript, to be committed.
    pub(super) waiting: Vec<(SessionSources, oneshot::Sender<()>)>,
}

impl Jobs {
    pub(super) fn note_change(&mut self, path: PathBuf) {
        if self.changed.len() < MAX_CHANGED {
            self.changed.insert(path);
        } else {
            self.rescan = true;
        }
    }
}

impl Inbox {
    pub(crate) fn follow(&self, session: SessionSources) {
        let has_socket = adapters::named(&session.agent).is_some_and(|it| it.socket().is_some());
        if !session.processes.is_empty() || session.transcript.is_some() || has_socket {
            self.post(|jobs| jobs.follow.push(session));
        }
    }

    pub(crate) fn check_spool(&self) {
        self.post(|jobs| jobs.spool_changed = true);
    }

    /// Returns true once the session has no hook in the spool, and its transcript, if given, is read.
    pub(crate) async fn flush(&self, session: SessionSources) -> bool {
        let (done, finished) = oneshot::channel();
        self.post(|jobs| {
            jobs.waiting.retain(|(_, done)| !done.is_closed());
            jobs.waiting.push((session, done));
        });
        finished.await.is_ok()
    }

    pub(super) fn post(&self, write: impl FnOnce(&mut Jobs)) {
        let mut jobs = locked(&self.jobs);
        write(&mut jobs);
        jobs.is_unread = true;
        drop(jobs);
        self.arrived.notify_one();
    }

    /// Waits for a job, but not past `deadline`. `None` means stop.
    pub(super) fn collect(&self, deadline: Option<Instant>) -> Option<Jobs> {
        let jobs = locked(&self.jobs);
        let is_empty = |jobs: &mut Jobs| !jobs.is_unread;
        let mut jobs = match deadline {
            Some(at) => {
                let timeout = at.saturating_duration_since(Instant::now());
                self.arrived
                    .wait_timeout_while(jobs, timeout, is_empty)
                    .unwrap_or_else(PoisonError::into_inner)
                    .0
            }
            None => self.arrived.wait_while(jobs, is_empty).unwrap_or_else(PoisonError::into_inner),
        };
        (!jobs.stop).then(|| std::mem::take(&mut *jobs))
    }

    /// Sleeps through any job but a stop.
    pub(super) fn pause(&self, length: Duration) {
        drop(self.arrived.wait_timeout_while(locked(&self.jobs), length, |jobs| !jobs.stop));
    }
}
