//! Wakes for the tracker's deadlines, and for nothing else.

use std::time::Duration;

use anyhow::Result;
use echo_common::Time;
use echo_common::spool::{CLOCK_SLACK, EntryId};
use echo_proto::Source;
use tokio::sync::watch;

use super::{Engine, SessionSources};
use crate::locked;
use crate::model::CatchUp;
use crate::tracker::{EXPIRED, Session};

/// Beyond this, the sessions that have been silent longest are given up early.
pub(super) const MAX_LIVE_SESSIONS: usize = 10_000;

const RETRY: Duration = Duration::from_secs(1);

/// One session's backlog holds up the timers of all, but no longer than this.
const READ_WAIT: Duration = Duration::from_secs(2);

/// A clock that is set ahead would cut short every wait for a slower source.
const PAUSE_AFTER_JUMP: Duration = Duration::from_secs(3);

impl Engine {
    /// A session's timers wait for its backlog, in which their deadlines may have been met: that from
    /// before our start, and then whatever `read_on` takes in.
    pub(crate) async fn run_timers<F: Future>(
        &self,
        mut catch_up: watch::Receiver<CatchUp>,
        read_on: impl Fn(SessionSources) -> F,
    ) {
        loop {
            let boot_time = EntryId::now().boot_time();
            let wait = locked(&self.state).next_deadline.map(|it| it.since(Time::now()));
            let may_be_due = tokio::select! {
                () = self.deadline_moved.notified() => false,
                () = tokio::time::sleep(wait.unwrap_or_default()), if wait.is_some() => true,
                Ok(()) = catch_up.changed() => true,
            };
            if wait.is_some() && EntryId::now().boot_time().since(boot_time) > CLOCK_SLACK {
                tokio::time::sleep(PAUSE_AFTER_JUMP).await;
            } else if !may_be_due {
                continue;
            }
            let read = catch_up.borrow_and_update().clone();
            let is_read = |session: &Session| read.is_done || read.sessions.contains(session.id());
            let now = Time::now();
            let due = self.sources(|session| is_read(session) && session.is_due(now));
            let reading = async {
                for session in &due {
                    read_on(session.clone()).await;
                }
            };
            let _ = tokio::time::timeout(READ_WAIT, reading).await;
            if self.tick(&due, is_read).is_err() {
                locked(&self.state).next_deadline = Some(Time::EPOCH);
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    fn tick(&self, due: &[SessionSources], is_read: impl Fn(&Session) -> bool) -> Result<()> {
        self.transact(|transaction| {
            let now = transaction.now;
            for id in due.iter().map(|session| &session.session_id) {
                let is_still_due = transaction.live.get(id).is_some_and(|it| it.is_due(now));
                // Left as it was, one that panics would be due again at once.
                if is_still_due && transaction.step(id, Session::tick)?.is_none() {
                    transaction.discard(id)?;
                }
            }
            if let Some(excess) = transaction.live.len().checked_sub(MAX_LIVE_SESSIONS + 1) {
                let mut heard: Vec<_> =
                    transaction.live.values().map(Session::last_heard_at).collect();
                let newest_to_go = *heard.select_nth_unstable(excess).1;
                let is_stale = |session: &Session| {
                    session.last_heard_at() <= newest_to_go
                        && session.open_blocks().next().is_none()
                };
                transaction.end_sessions(is_stale, Source::Daemon, now, EXPIRED)?;
            }
            let deadlines =
                transaction.live.values().filter(|it| is_read(it)).filter_map(Session::deadline);
            *transaction.next_deadline = deadlines.min();
            Ok(())
        })
    }
}
