//! The confirmations asked on one connection. Each ends in one reply: a decision, or word that
//! there will be none.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use echo_common::Time;
use serde_json::Value;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use crate::adapters::live_protocol::Address;
use crate::engine::{Handoff, Requester, unique_id};
use crate::model::UserDecision;
use crate::model::request::Digest;

/// What there is to send the agent about a confirmation.
pub(super) enum Notice {
    Decision(Weak<Confirmation>, Box<Handoff>),
    Closed(Value),
}

pub(super) struct Confirmations {
    pub(super) connection_id: Arc<str>,
    connection: Arc<()>,
    notices: Option<UnboundedSender<Notice>>,
    /// By session and call. The engine owns them, for as long as their blocks are open.
    open: HashMap<(String, String), Weak<Confirmation>>,
}

pub(super) struct Confirmation {
    address: Address,
    call_id: String,
    digest: Digest,
    notices: UnboundedSender<Notice>,
    needs_reply: AtomicBool,
}

impl Confirmations {
    pub(super) fn new() -> (Self, UnboundedReceiver<Notice>) {
        let (notices, receiver) = mpsc::unbounded_channel();
        let confirmations = Self {
            connection_id: unique_id().into(),
            connection: Arc::new(()),
            notices: Some(notices),
            open: HashMap::new(),
        };
        (confirmations, receiver)
    }

    pub(super) fn ask(
        &mut self,
        session: &str,
        call_id: String,
        digest: Digest,
        address: &Address,
    ) -> Option<Requester> {
        self.open.retain(|_, confirmation| confirmation.strong_count() > 0);
        let notices = self.notices.clone()?;
        let known = self.open.entry((session.to_owned(), call_id.clone())).or_default();
        let earlier = known.upgrade().filter(|known| known.needs_reply.load(Ordering::Relaxed));
        let confirmation = match earlier {
            // A resend must not end the confirmation that it repeats.
            Some(earlier) if earlier.digest == digest => earlier,
            earlier => {
                // The end of the request that this one replaces would read as its own.
                if let Some(earlier) = earlier {
                    earlier.note_replied();
                }
                let address = address.clone();
                let needs_reply = AtomicBool::new(true);
                Arc::new(Confirmation { address, call_id, digest, notices, needs_reply })
            }
        };
        *known = Arc::downgrade(&confirmation);
        Some(Requester::new(&self.connection, move |handoff| {
            let notice = Notice::Decision(Arc::downgrade(&confirmation), Box::new(handoff));
            let _ = confirmation.notices.send(notice);
        }))
    }

    /// Lets the channel of notices close once the last open confirmation has ended.
    pub(super) fn expect_no_more(&mut self) {
        self.notices = None;
    }
}

impl Confirmation {
    pub(super) fn reply(&self, decision: &UserDecision) -> Value {
        self.address.decision(&self.call_id, decision, Time::now())
    }

    pub(super) fn note_replied(&self) {
        self.needs_reply.store(false, Ordering::Relaxed);
    }
}

impl Drop for Confirmation {
    fn drop(&mut self) {
        if *self.needs_reply.get_mut() {
            let closed = self.address.no_decision(&self.call_id, Time::now());
            let _ = self.notices.send(Notice::Closed(closed));
        }
    }
}
