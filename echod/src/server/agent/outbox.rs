//! What is on its way to an agent that may never read it.

use std::io::ErrorKind;
use std::time::Duration;

use serde_json::Value;
use tokio::net::UnixStream;
use tokio::time::timeout;

use crate::adapters::live_protocol::Address;
use crate::server::outgoing;

/// Past this much unread, all but decisions are dropped.
const MAX_UNREAD_BYTES: usize = 1 << 20;
/// How long a peer that has finished sending may take to read its last replies.
const LINGER: Duration = Duration::from_secs(5);

pub(super) struct Outbox<'a> {
    stream: &'a UnixStream,
    unsent: Vec<u8>,
    /// How many messages we will take before announcing credit again.
    credit_left: usize,
}

impl<'a> Outbox<'a> {
    pub(super) fn new(stream: &'a UnixStream) -> Self {
        Self { stream, unsent: Vec::new(), credit_left: 0 }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.unsent.is_empty()
    }

    /// Queues a reply, unless too much is unread.
    pub(super) fn offer(&mut self, reply: &Value) {
        if self.unsent.len() < MAX_UNREAD_BYTES {
            self.queue(reply);
        }
    }

    /// Queues the end of a confirmation. Only a person's decisions can pile up past the limit.
    pub(super) fn insist(&mut self, ending: &Value) {
        if ending["type"] == "status_update" { self.offer(ending) } else { self.queue(ending) }
    }

    pub(super) fn spend_credit(&mut self) {
        self.credit_left = self.credit_left.saturating_sub(1);
    }

    /// A notice that had to queue would be stale by the time it was read.
    pub(super) fn owes_credit(&self) -> bool {
        self.credit_left == 0 && self.is_empty()
    }

    pub(super) fn announce_credit(&mut self, address: &Address, messages: usize) {
        self.credit_left = messages / 2;
        self.offer(&address.credit(messages, echo_platform::now()));
        self.send_what_fits();
    }

    pub(super) fn send_what_fits(&mut self) {
        if !self.is_empty() {
            match self.stream.try_write(&self.unsent) {
                Ok(written) => drop(self.unsent.drain(..written)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                // It will read no more, but what it has sent is still to be stored.
                Err(_) => self.unsent.clear(),
            }
        }
    }

    /// Sends everything. Returns whether the peer took it.
    pub(super) async fn drain(&mut self) -> bool {
        let unsent = std::mem::take(&mut self.unsent);
        matches!(timeout(LINGER, outgoing::write_all(self.stream, &unsent)).await, Ok(Ok(())))
    }

    fn queue(&mut self, reply: &Value) {
        self.unsent.extend_from_slice(format!("{reply}\n").as_bytes());
    }
}
