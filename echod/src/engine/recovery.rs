//! Settling the blocks whose requester has gone, or whose decision a crash has interrupted.

use anyhow::Result;
use echo_proto::Source;

use super::Engine;
use crate::locked;

impl Engine {
    /// Whether any block was opened by a hook that waits, and that is not connected now.
    pub(crate) fn expects_hooks(&self) -> bool {
        let state = locked(&self.state);
        state.live.values().any(|session| {
            session.open_blocks().filter_map(|block| block.block_id.as_deref()).any(|id| {
                session.binding_of(id).is_some_and(|binding| binding.waits)
                    && state.requests.waiting_on(id).is_none()
            })
        })
    }

    /// Ends the protocol blocks that nobody is left to answer to, and forgets departed requesters.
    pub(crate) fn dismiss_absent_requesters(&self) -> Result<()> {
        self.alerts_outdated.notify_one();
        self.transact(|transaction| {
            transaction.requests.forget_departed();
            let blocks = transaction.live.values().flat_map(|session| session.open_blocks());
            let ids = blocks
                .filter(|block| block.source == Source::Protocol)
                .filter_map(|block| block.session_id.clone().zip(block.block_id.clone()));
            let orphans: Vec<_> = ids
                .filter(|(_, block_id)| transaction.requests.waiting_on(block_id).is_none())
                .collect();
            for (session_id, block_id) in orphans {
                transaction
                    .step(&session_id, |session, cx| session.requester_left(&block_id, cx))?;
            }
            Ok(())
        })
    }

    /// Whether the last daemon died while it was passing a decision on.
    pub(crate) fn has_unconfirmed_decisions(&self) -> bool {
        locked(&self.state)
            .live
            .values()
            .any(|session| session.decisions_under_way().next().is_some())
    }

    /// Ends those blocks whose hook has exited without coming back: it had the decision.
    pub(crate) fn confirm_orphaned_decisions(&self) -> Result<()> {
        let is_running =
            |(pid, started)| echo_platform::process(pid).is_some_and(|it| it.started == started);
        self.transact(|transaction| {
            let mut orphans = Vec::new();
            for session in transaction.live.values() {
                let orphaned = session.decisions_under_way().filter(|(id, decision)| {
                    transaction.requests.waiting_on(id).is_none()
                        && !decision.hook.is_some_and(is_running)
                });
                orphans.extend(orphaned.map(|(id, _)| (session.id().to_owned(), id.to_owned())));
            }
            for (session_id, block_id) in orphans {
                transaction
                    .step(&session_id, |session, cx| session.confirm_decision(&block_id, cx))?;
            }
            Ok(())
        })
    }
}
