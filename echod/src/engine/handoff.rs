//! A decision on its way to the agent, in the hands of the connection that asked.

use std::sync::{Arc, OnceLock};

use echo_proto::wire::{Decided, Refusal};
use echo_proto::{Event, ResolvedBy};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::Engine;
use super::decide::not_answerable;
use crate::model::UserDecision;
use crate::tracker::{Context, DecisionRecord, Session};

/// Call [`Self::begin`], send the decision by the deadline, and say how that went.
pub(crate) struct Handoff {
    pub(crate) decision: UserDecision,
    pub(crate) deadline: Instant,
    pub(crate) blocked: Event,
    pub(super) record: DecisionRecord,
    pub(super) ending: Arc<OnceLock<Event>>,
    pub(super) outcome: oneshot::Sender<Result<Decided, Refusal>>,
}

impl Handoff {
    /// Names the hook's process, so that after a crash a slow hook can be distinguished from a finished one.
    pub(crate) fn through(mut self, hook: Option<u32>) -> Self {
        let process = hook.and_then(echo_platform::process);
        self.record.hook = process.map(|process| (process.pid, process.started));
        self
    }

    /// Stores the decision. `None` if it must not be sent after all; whoever decided hears why.
    pub(crate) fn begin(self, engine: &Engine) -> Option<Self> {
        let record = self.record.clone();
        let begin =
            |session: &mut Session, id: &str, _: &mut Context| session.begin_decision(id, record);
        let begun = (Instant::now() < self.deadline).then(|| self.step(engine, begin));
        let refusal = match begun {
            Some(Ok(Some(true))) => return Some(self),
            Some(Ok(_)) => super::no_such_block(self.block_id()),
            Some(Err(error)) => {
                let why =
                    format!("the decision could not be stored, so it was not sent: {error:#}");
                Refusal::new("journal", why)
            }
            None => not_delivered(),
        };
        let _ = self.outcome.send(Err(refusal));
        None
    }

    /// The agent has the decision.
    pub(crate) fn delivered(self, engine: &Engine) {
        let stored = self.step(engine, Session::confirm_decision);
        let outcome = match (self.ending.get(), stored) {
            (Some(ending), _) if ending.resolved_by == Some(ResolvedBy::Echo) => {
                let mut decided = Decided::default();
                decided.blocked = self.blocked;
                decided.unblocked = ending.clone();
                Ok(decided)
            }
            (_, Ok(_)) => Err(Refusal::new(
                "no_such_block",
                "the block ended while the decision was on its way; `echo-ctl tail` shows how",
            )),
            (_, Err(error)) => Err(Refusal::new(
                "journal",
                format!(
                    "the agent has the decision, but the end of its block could not be stored: {error:#}"
                ),
            )),
        };
        let _ = self.outcome.send(outcome);
    }

    /// The agent does not have the decision, and will not get it.
    pub(crate) fn failed(self, engine: &Engine) {
        // If this cannot be stored, a hook clears the decision by asking again.
        let _ = self.step(engine, |session, id, _| session.cancel_decision(id));
        let _ = self.outcome.send(Err(not_delivered()));
    }

    /// In place of [`Self::begin`]: it cannot be sent, and `why` says so to a person.
    pub(crate) fn refuse(self, why: &str) {
        let _ = self.outcome.send(Err(not_answerable(why)));
    }

    fn block_id(&self) -> &str {
        self.blocked.block_id.as_deref().unwrap_or_default()
    }

    fn step<T>(
        &self,
        engine: &Engine,
        change: impl FnOnce(&mut Session, &str, &mut Context) -> T,
    ) -> anyhow::Result<Option<T>> {
        let session_id = self.blocked.session_id.as_deref().unwrap_or_default();
        engine.transact(|transaction| {
            transaction.step(session_id, |session, cx| change(session, self.block_id(), cx))
        })
    }
}

pub(super) fn not_delivered() -> Refusal {
    Refusal::new(
        "not_delivered",
        "the agent did not take the decision, so it is withdrawn; `echo-ctl status` shows whether it still waits",
    )
}
