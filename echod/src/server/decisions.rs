//! Answers `show` and `decide`, and sees decisions through a start and a stop.

use std::sync::Arc;
use std::time::Duration;

use echo_proto::wire::{BlockQuery, Reply, Verdict};
use tokio::net::UnixStream;
use tokio::time::{Instant, sleep, timeout_at};

use super::{Failure, Server, send};

/// More than there can be connections.
pub(super) const MAX_DECISIONS: u32 = 1 << 16;

/// How long after a start the hooks that were waiting get to come back.
const RETURN_TIME: Duration = Duration::from_millis(500);
/// How often to look whether one that has not has exited.
const RECOVERY_INTERVAL: Duration = Duration::from_secs(1);

pub(super) async fn show(
    server: &Server,
    stream: &UnixStream,
    query: BlockQuery,
    caller: Option<u32>,
) -> Result<(), Failure> {
    server.await_hooks().await;
    let review = server.hosts.review(query, caller).await?;
    Ok(send(stream, &Reply::Review(Box::new(review))).await?)
}

pub(super) async fn decide(
    server: &Server,
    stream: &UnixStream,
    verdict: Verdict,
    caller: Option<u32>,
) -> Result<(), Failure> {
    server.await_hooks().await;
    let decided = server.hosts.decide(verdict, caller).await?;
    Ok(send(stream, &Reply::Decided(Box::new(decided))).await?)
}

impl Server {
    /// Just after a start, waits for the hooks of open blocks to reconnect, so that no command
    /// finds a block unanswerable that was answerable a moment ago.
    pub(super) async fn await_hooks(&self) {
        let deadline = self.started_at + RETURN_TIME;
        let mut changes = self.engine.changes();
        while Instant::now() < deadline && self.engine.expects_hooks() {
            let _ = timeout_at(deadline, changes.changed()).await;
        }
    }

    /// Settles the decisions that a crash interrupted.
    pub(crate) async fn recover_decisions(self: Arc<Self>) {
        while self.engine.has_unconfirmed_decisions() {
            sleep(RECOVERY_INTERVAL).await;
            // What cannot be stored now is tried again.
            let _ = self.engine.confirm_orphaned_decisions();
        }
    }

    /// Returns once every decision under way has its outcome. No more are taken.
    pub(crate) async fn finish_decisions(&self) {
        let _all = self.deciding.acquire_many(MAX_DECISIONS).await;
        self.deciding.close();
    }
}
