//! What is on its way to an agent that may never read it.

use std::io::{self, ErrorKind};
use std::time::Duration;

use echo_common::Time;
use serde_json::Value;
use tokio::net::UnixStream;
use tokio::time::{Instant, timeout, timeout_at};

use crate::adapters::live_protocol::Address;
use crate::server::outgoing;

/// Past this much unread, replies are dropped.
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

    /// Sends a decision, after all that is queued. Returns whether the socket took it in time. If
    /// not, the agent will never be able to read it.
    pub(super) async fn deliver(&mut self, decision: &Value, deadline: Instant) -> bool {
        let queued = self.unsent.len();
        self.queue(decision);
        let length = self.unsent.len() - queued;
        let sending = async {
            while !self.is_empty() {
                self.stream.writable().await?;
                self.write_once()?;
            }
            io::Result::Ok(())
        };
        let is_sent = matches!(timeout_at(deadline, sending).await, Ok(Ok(())));
        match self.unsent.len().checked_sub(length) {
            _ if is_sent => {}
            Some(earlier) => self.unsent.truncate(earlier),
            // Part of the line is out. Spoil it, so that it cannot be read as a decision.
            None => self.unsent = b"!\n".into(),
        }
        is_sent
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
        self.offer(&address.credit(messages, Time::now()));
        self.send_what_fits();
    }

    pub(super) fn send_what_fits(&mut self) {
        // It will read no more, but what it has sent is still to be stored.
        if !self.is_empty() && self.write_once().is_err() {
            self.unsent.clear();
        }
    }

    fn write_once(&mut self) -> io::Result<()> {
        match self.stream.try_write(&self.unsent) {
            Ok(written) => drop(self.unsent.drain(..written)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        Ok(())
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
