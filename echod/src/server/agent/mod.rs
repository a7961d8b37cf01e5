//! A Live Tool Protocol connection.
//!
//! We read no further until what we have is committed, so an agent that ignores its credit is
//! slowed by the socket. We never wait to write, so one that does not read stalls nobody.

mod confirmations;
mod inbox;
mod outbox;

use std::io::{self, ErrorKind};
use std::time::Duration;

use echo_platform::Peer;
use serde_json::Value;
use tokio::net::UnixStream;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, sleep_until};

use self::confirmations::Confirmations;
use self::inbox::Inbox;
use self::outbox::Outbox;
use super::frames::Frames;
use super::{Server, outgoing};
use crate::intake::Line;

/// How many messages one commit takes, which is the credit of a connection with none waiting.
const WINDOW: usize = 64;
/// Three missed heartbeats end a connection that has ever sent one.
const HEARTBEAT_SILENCE: Duration = Duration::from_secs(90);
const JOURNAL_RETRY: Duration = Duration::from_millis(500);
const HANGUP_PROBE: Duration = Duration::from_millis(200);

pub(super) async fn serve(
    server: &Server,
    stream: &UnixStream,
    frames: Frames<'_>,
    first: Line,
    peer: Peer,
) -> io::Result<()> {
    let (confirmations, decisions) = Confirmations::new();
    let inbox = Inbox::new(server, peer, confirmations);
    let mut agent = Agent { server, stream, inbox, outbox: Outbox::new(stream), decisions };
    let ending = agent.converse(frames, first).await;
    if ending.as_ref().is_err_and(|error| error.kind() == ErrorKind::TimedOut) {
        agent.inbox.skip("a protocol line that took too long to arrive".into());
    }
    agent.inbox.flush_deltas();
    agent.commit().await;
    agent.inbox.confirmations.expect_no_more();
    if agent.outbox.drain().await && matches!(ending, Ok(Ending::Finished)) {
        agent.pass_on_last_decisions().await;
    }

    let Agent { inbox, decisions, .. } = agent;
    drop(inbox);
    while !decisions.is_closed() && server.engine.dismiss_absent_askers().is_err() {
        sleep(JOURNAL_RETRY).await;
    }
    ending.map(drop)
}

struct Agent<'a> {
    server: &'a Server,
    stream: &'a UnixStream,
    inbox: Inbox<'a>,
    outbox: Outbox<'a>,
    decisions: UnboundedReceiver<Value>,
}

enum Ending {
    /// It has sent everything, and may still be waiting to hear.
    Finished,
    FellSilent,
}

impl Agent<'_> {
    async fn converse(&mut self, mut frames: Frames<'_>, first: Line) -> io::Result<Ending> {
        let (mut next, mut heard_at) = (Some(first), Instant::now());
        loop {
            let mut room = WINDOW;
            while let Some(line) = next.take() {
                self.inbox.take(line).await?;
                self.outbox.spend_credit();
                room -= 1;
                next = (room > 0).then(|| frames.buffered_line()).flatten();
                heard_at = Instant::now();
            }
            self.commit().await;
            if self.outbox.owes_credit() && self.inbox.address.has_session() {
                let capacity = WINDOW.saturating_sub(frames.lines_waiting());
                self.outbox.announce_credit(&self.inbox.address, capacity);
            }
            if room == 0 {
                // Hooks go between one agent's batches.
                tokio::task::yield_now().await;
            }
            let flush_at = self.inbox.flush_at;
            tokio::select! {
                biased;
                Some(decision) = self.decisions.recv() => self.outbox.insist(&decision),
                () = sleep_until(flush_at.unwrap_or(heard_at)), if flush_at.is_some() => {
                    self.inbox.flush_deltas();
                }
                line = frames.line() => match line? {
                    Some(line) => next = Some(line),
                    None => return Ok(Ending::Finished),
                },
                _ = self.stream.writable(), if !self.outbox.is_empty() => {}
                () = sleep_until(heard_at + HEARTBEAT_SILENCE), if self.inbox.has_heartbeats => {
                    return Ok(Ending::FellSilent);
                }
            }
        }
    }

    /// An agent has no spool, so this waits for the disk however long that takes.
    async fn commit(&mut self) {
        let ((batch, replies), mut has_failed) = (self.inbox.hand_over(), false);
        while !batch.inputs.is_empty() && self.server.engine.commit(batch.clone()).is_err() {
            if !std::mem::replace(&mut has_failed, true) {
                self.outbox.announce_credit(&self.inbox.address, 0);
            }
            self.outbox.send_what_fits();
            sleep(JOURNAL_RETRY).await;
        }
        replies.iter().for_each(|reply| self.outbox.offer(reply));
        self.outbox.send_what_fits();
    }

    /// Until none of its confirmations is open, or it can no longer read.
    async fn pass_on_last_decisions(&mut self) {
        loop {
            let decision = tokio::select! {
                biased;
                decision = self.decisions.recv() => decision,
                () = outgoing::hangup(self.stream, HANGUP_PROBE) => None,
            };
            let Some(decision) = decision else { return };
            self.outbox.insist(&decision);
            if !self.outbox.drain().await {
                return;
            }
        }
    }
}
