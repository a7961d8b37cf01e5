//! The confirmations asked on one connection. Each ends in one reply: a decision, or word that
//! there will be none.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use serde_json::Value;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use crate::adapters::Ruling;
use crate::adapters::live_protocol::Address;
use crate::engine::Asker;

pub(super) struct Confirmations {
    connection: Arc<()>,
    replies: Option<UnboundedSender<Value>>,
    /// By session and call. The engine owns them, for as long as their blocks are open.
    open: HashMap<(String, String), Weak<Confirmation>>,
}

struct Confirmation {
    address: Address,
    call_id: String,
    replies: UnboundedSender<Value>,
    is_decided: AtomicBool,
}

impl Confirmations {
    pub(super) fn new() -> (Self, UnboundedReceiver<Value>) {
        let (replies, receiver) = mpsc::unbounded_channel();
        (Self { connection: Arc::new(()), replies: Some(replies), open: HashMap::new() }, receiver)
    }

    pub(super) fn ask(
        &mut self,
        session: &str,
        call_id: String,
        address: &Address,
    ) -> Option<Asker> {
        self.open.retain(|_, confirmation| confirmation.strong_count() > 0);
        let replies = self.replies.clone()?;
        let known = self.open.entry((session.to_owned(), call_id.clone())).or_default();
        // A resend must not end the confirmation that it repeats.
        let repeated = known.upgrade().filter(|known| !known.is_decided.load(Ordering::Relaxed));
        let confirmation = repeated.unwrap_or_else(|| {
            let (address, is_decided) = (address.clone(), AtomicBool::new(false));
            Arc::new(Confirmation { address, call_id, replies, is_decided })
        });
        *known = Arc::downgrade(&confirmation);
        Some(Asker::new(&self.connection, move |ruling| confirmation.decide(&ruling)))
    }

    /// Lets the channel of replies close once the last open confirmation has ended.
    pub(super) fn expect_no_more(&mut self) {
        self.replies = None;
    }
}

impl Confirmation {
    fn decide(&self, ruling: &Ruling) {
        self.is_decided.store(true, Ordering::Relaxed);
        let _ =
            self.replies.send(self.address.decision(&self.call_id, ruling, echo_platform::now()));
    }
}

impl Drop for Confirmation {
    fn drop(&mut self) {
        if !*self.is_decided.get_mut() {
            let _ =
                self.replies.send(self.address.no_decision(&self.call_id, echo_platform::now()));
        }
    }
}
