//! Keeps the link to one host up, and says in the status why it is not.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use echo_common::host::Host;
use echo_proto::wire::Request;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::link::{self, Failure};
use crate::child::{Backoff, STEADY};
use crate::engine::Engine;
use crate::locked;

pub(super) struct Follower {
    pub(super) engine: Arc<Engine>,
    pub(super) host: Host,
    pub(super) own_instance: String,
    /// Of the latest link that got its hello. It closes with that link, so that no request can
    /// wait for the next one and arrive long after it was made.
    pub(super) questions: Mutex<Option<mpsc::Sender<Question>>>,
    pub(super) unanswered: Unanswered,
}

/// By tag: the requests that have been sent on the present link.
pub(super) type Unanswered = Mutex<BTreeMap<u64, oneshot::Sender<Vec<u8>>>>;

pub(super) struct Question {
    pub(super) request: Request,
    /// Gets the line that answers it.
    pub(super) answer: oneshot::Sender<Vec<u8>>,
}

impl Follower {
    pub(super) fn new(engine: &Arc<Engine>, host: &Host, own_instance: &str) -> Arc<Self> {
        Arc::new(Self {
            engine: Arc::clone(engine),
            host: host.clone(),
            own_instance: own_instance.into(),
            questions: Mutex::default(),
            unanswered: Mutex::default(),
        })
    }

    /// Never returns.
    pub(super) async fn run(self: Arc<Self>) {
        let name = &self.host.name;
        let mut backoff = Backoff::default();
        let mut logged = String::new();
        loop {
            let began = Instant::now();
            let Failure { why, has_worked } = link::follow(&self).await;
            locked(&self.unanswered).clear();
            let (why, _) = self.engine.redactor().scrub(&why, 0..why.len());
            if why != logged || has_worked && began.elapsed() > STEADY {
                tracing::warn!("cannot follow {name}: {}", why.escape_debug());
                logged.clone_from(&why);
            }
            self.engine.note_host_lost(name, why);
            backoff.wait(began.elapsed(), has_worked).await;
        }
    }

    /// Whether it still owes an answer that nobody waits for any more.
    pub(super) fn is_overdue(&self) -> bool {
        locked(&self.unanswered).values().any(oneshot::Sender::is_closed)
    }

    /// `None` if the link is down or has too many requests already, and so nothing was sent.
    pub(super) fn ask(&self, request: Request) -> Option<oneshot::Receiver<Vec<u8>>> {
        let (answer, answered) = oneshot::channel();
        locked(&self.questions).as_ref()?.try_send(Question { request, answer }).ok()?;
        Some(answered)
    }
}
