//! A Live Tool Protocol connection.
//!
//! We read no further until what we have is committed, so an agent that ignores its credit is
//! slowed by the socket. We wait to write only a decision, and briefly, so one that does not read
//! stalls nobody.

mod confirmations;
mod inbox;
mod outbox;

use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::time::Duration;

use echo_platform::Peer;
use nix::sys::socket::{MsgFlags, recv};
use tokio::net::UnixStream;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, sleep_until};

use self::confirmations::{Confirmations, Notice};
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
/// A decision waits up to this long for what the agent has already sent, which may change its request.
const READ_FIRST: Duration = Duration::from_secs(1);
const HANGUP_PROBE: Duration = Duration::from_millis(200);

pub(super) async fn serve(
    server: &Server,
    stream: &UnixStream,
    frames: Frames<'_>,
    first: Line,
    peer: Peer,
) -> io::Result<()> {
    let (confirmations, notices) = Confirmations::new();
    let inbox = Inbox::new(server, peer, confirmations);
    let mut agent = Agent { server, stream, inbox, outbox: Outbox::new(stream), notices };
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

    let Agent { inbox, notices, .. } = agent;
    drop(inbox);
    while !notices.is_closed() && server.engine.dismiss_absent_requesters().is_err() {
        sleep(JOURNAL_RETRY).await;
    }
    ending.map(drop)
}

struct Agent<'a> {
    server: &'a Server,
    stream: &'a UnixStream,
    inbox: Inbox<'a>,
    outbox: Outbox<'a>,
    notices: UnboundedReceiver<Notice>,
}

enum Ending {
    /// It has sent everything, and may still be waiting to hear.
    Finished,
    FellSilent,
}

impl Agent<'_> {
    async fn converse(&mut self, mut frames: Frames<'_>, first: Line) -> io::Result<Ending> {
        let mut next = Some(first);
        let mut heard_at = Instant::now();
        let mut notice: Option<(Notice, Instant)> = None;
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
            if let Some((notice, _)) =
                notice.take_if(|(_, due)| Instant::now() >= *due || !self.has_unread(&frames))
            {
                self.pass_on(notice).await;
                self.outbox.send_what_fits();
            }
            let notice_due = notice.as_ref().map(|(_, due)| *due);
            let flush_at = self.inbox.flush_at;
            tokio::select! {
                biased;
                Some(new) = self.notices.recv(), if notice.is_none() => {
                    notice = Some((new, Instant::now() + READ_FIRST));
                }
                () = sleep_until(notice_due.unwrap_or(heard_at)), if notice_due.is_some() => {}
                () = sleep_until(flush_at.unwrap_or(heard_at)), if flush_at.is_some() => {
                    self.inbox.flush_deltas();
                }
                line = frames.line() => match line? {
                    Some(line) => next = Some(line),
                    None => {
                        if let Some((notice, _)) = notice {
                            self.pass_on(notice).await;
                        }
                        return Ok(Ending::Finished);
                    }
                },
                _ = self.stream.writable(), if !self.outbox.is_empty() => {}
                () = sleep_until(heard_at + HEARTBEAT_SILENCE), if self.inbox.has_heartbeats => {
                    return Ok(Ending::FellSilent);
                }
            }
        }
    }

    fn has_unread(&self, frames: &Frames<'_>) -> bool {
        let peek = || recv(self.stream.as_raw_fd(), &mut [0], MsgFlags::MSG_PEEK);
        frames.lines_waiting() > 0 || peek() == Ok(1)
    }

    /// An agent has no spool, so this waits for the disk however long that takes.
    async fn commit(&mut self) {
        let (batch, replies) = self.inbox.hand_over();
        let mut has_failed = false;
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
            let notice = tokio::select! {
                biased;
                notice = self.notices.recv() => notice,
                () = outgoing::hangup(self.stream, HANGUP_PROBE) => None,
            };
            let Some(notice) = notice else { return };
            self.pass_on(notice).await;
            if !self.outbox.drain().await {
                return;
            }
        }
    }

    async fn pass_on(&mut self, notice: Notice) {
        let engine = &self.server.engine;
        let (confirmation, handoff) = match notice {
            Notice::Closed(reply) => return self.outbox.offer(&reply),
            Notice::Decision(confirmation, handoff) => (confirmation.upgrade(), handoff),
        };
        let Some(handoff) = handoff.begin(engine) else { return };
        match confirmation {
            Some(it)
                if self.outbox.deliver(&it.reply(&handoff.decision), handoff.deadline).await =>
            {
                it.note_replied();
                handoff.delivered(engine);
            }
            _ => handoff.failed(engine),
        }
    }
}
