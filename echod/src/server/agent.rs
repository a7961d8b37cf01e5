//! A Live Tool Protocol connection.
//!
//! We read no further until what we have is committed, so an agent that ignores its credit is
//! slowed by the socket. We never wait to write, so one that does not read stalls nobody.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use echo_platform::Peer;
use serde_json::Value;
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use super::frames::{self, Frames};
use super::{Server, outgoing};
use crate::adapters::live_protocol::{self, Address, Fault, Message, Piece};
use crate::engine::{Asker, Batch, Content, Input};
use crate::intake::{self, Line, Redactor};
use crate::observation::Fact;
use crate::{delivery, locked};

/// How many messages one commit takes, which is the credit of a connection with none waiting.
const WINDOW: usize = 64;
/// Deltas are merged over this long.
const DELTA_MERGE: Duration = Duration::from_millis(30);
/// Three missed heartbeats end a connection that has ever sent one.
const HEARTBEAT_SILENCE: Duration = Duration::from_secs(90);
/// Past this much unread, acknowledgements and errors are dropped. Decisions never are.
const MAX_UNREAD_BYTES: usize = 1 << 20;
const JOURNAL_RETRY: Duration = Duration::from_millis(500);
/// How long a peer that has finished sending may take to read its last replies.
const LINGER: Duration = Duration::from_secs(5);
const HANGUP_PROBE: Duration = Duration::from_millis(200);

pub(super) async fn serve(
    server: &Server,
    stream: &UnixStream,
    frames: Frames<'_>,
    first: Line,
    peer: Peer,
) -> io::Result<()> {
    let (decide, mut decisions) = mpsc::unbounded_channel();
    let mut agent = Agent {
        server,
        stream,
        peer,
        connection: Arc::new(()),
        batch: Batch::default(),
        replies: Vec::new(),
        unsent: Vec::new(),
        address: Address::default(),
        credit_left: 0,
        streaming: HashSet::new(),
        flush_at: None,
        sends_heartbeats: false,
    };
    let read = agent.converse(frames, first, decide, &mut decisions).await;
    if read.as_ref().is_err_and(|error| error.kind() == ErrorKind::TimedOut) {
        agent
            .batch
            .inputs
            .push(Content::Skipped("a protocol line that took too long to arrive".into()).into());
    }
    agent.flush_deltas();
    agent.commit().await;
    // Having sent everything, it may still be waiting to hear.
    while timeout(LINGER, outgoing::write_all(stream, &agent.unsent))
        .await
        .is_ok_and(|sent| sent.is_ok())
        && matches!(read, Ok(true))
    {
        agent.unsent.clear();
        tokio::select! {
            biased;
            decision = decisions.recv() => match decision {
                Some(decision) => agent.queue(&decision),
                None => break,
            },
            () = outgoing::hangup(stream, HANGUP_PROBE) => break,
        }
    }
    drop(agent);
    while !decisions.is_closed() && server.engine.dismiss_absent_askers().is_err() {
        tokio::time::sleep(JOURNAL_RETRY).await;
    }
    read.map(drop)
}

struct Agent<'a> {
    server: &'a Server,
    stream: &'a UnixStream,
    peer: Peer,
    connection: Arc<()>,
    batch: Batch,
    /// To send once the batch is committed.
    replies: Vec<Value>,
    unsent: Vec<u8>,
    /// That of the latest message.
    address: Address,
    /// How many messages we will take before announcing credit again.
    credit_left: usize,
    /// Sessions that have deltas waiting to be merged.
    streaming: HashSet<String>,
    flush_at: Option<Instant>,
    sends_heartbeats: bool,
}

type Decide = mpsc::UnboundedSender<Value>;

impl Agent<'_> {
    /// Returns true when the agent has finished sending, and false if it has fallen silent.
    async fn converse(
        &mut self,
        mut frames: Frames<'_>,
        first: Line,
        decide: Decide,
        decisions: &mut mpsc::UnboundedReceiver<Value>,
    ) -> io::Result<bool> {
        let (mut next, mut heard_at) = (Some(first), Instant::now());
        loop {
            let mut room = WINDOW;
            while let Some(line) = next.take() {
                self.take(line, &decide).await?;
                room -= 1;
                next = (room > 0).then(|| frames.buffered_line()).flatten();
                heard_at = Instant::now();
            }
            self.commit().await;
            if self.credit_left == 0 && self.unsent.is_empty() && self.address.has_session() {
                self.announce_credit(WINDOW.saturating_sub(frames.lines_waiting()));
            }
            self.send_what_fits();
            if room == 0 {
                // Hooks go between one agent's batches.
                tokio::task::yield_now().await;
            }
            tokio::select! {
                biased;
                Some(decision) = decisions.recv() => self.queue(&decision),
                () = sleep_until(self.flush_at.unwrap_or(heard_at)), if self.flush_at.is_some() => self.flush_deltas(),
                line = frames.line() => match line? {
                    Some(line) => next = Some(line),
                    None => return Ok(true),
                },
                _ = self.stream.writable(), if !self.unsent.is_empty() => {}
                () = sleep_until(heard_at + HEARTBEAT_SILENCE), if self.sends_heartbeats => return Ok(false),
            }
        }
    }

    async fn take(&mut self, line: Line, decide: &Decide) -> io::Result<()> {
        self.credit_left = self.credit_left.saturating_sub(1);
        let (content, fault) = match line {
            Line::Whole(line) if line.trim_ascii().is_empty() => return Ok(()),
            Line::Whole(line) => {
                let engine = Arc::clone(&self.server.engine);
                match frames::parse(line, move |line| read(line, engine.redactor())).await? {
                    Ok(message) => return Ok(self.take_message(message, decide)),
                    Err(fault) => {
                        (Content::Rejected(format!("a protocol line: {}", fault.cause)), fault)
                    }
                }
            }
            Line::Oversized => {
                let what = delivery::oversized("a protocol line");
                (Content::Skipped(what.clone()), Fault::oversized(format!("it is {what}")))
            }
        };
        self.batch.inputs.push(content.into());
        self.replies.extend(fault.reply(echo_platform::now()));
        Ok(())
    }

    fn take_message(&mut self, message: Message, decide: &Decide) {
        let Message {
            mut observation,
            piece,
            address,
            wants_ack,
            identity,
            confirmation,
            is_heartbeat,
            complaint,
        } = message;
        let (session, now) = (observation.origin.session_id.clone(), observation.origin.at);
        observation.origin.process = observation
            .origin
            .process
            .map(|claimed| delivery::confirm_process(claimed, self.peer.pid));

        let (mut streams, redactor) = (locked(&self.server.streams), self.server.engine.redactor());
        let is_delta = matches!(piece, Some(Piece::Text { .. } | Piece::BlockStart { .. }));
        let mut streamed = match piece {
            Some(piece) => streams.take(piece, &observation.origin, redactor),
            None if matches!(
                observation.facts[..],
                [Fact::TurnEnded(_) | Fact::SessionEnded { .. }]
            ) =>
            {
                streams.finish(&session, redactor)
            }
            None => Vec::new(),
        };
        if !is_delta && !observation.facts.is_empty() || wants_ack {
            streamed.extend(streams.flush(&session, redactor));
        } else if is_delta {
            self.streaming.insert(session);
            self.flush_at.get_or_insert_with(|| Instant::now() + DELTA_MERGE);
        }
        self.batch.inputs.extend(streamed.into_iter().map(Input::from));

        if !observation.facts.is_empty() {
            let asker = confirmation.map(|call_id| {
                let (decide, address) = (decide.clone(), address.clone());
                Asker::new(&self.connection, move |ruling| {
                    drop(decide.send(address.decision(&call_id, &ruling, echo_platform::now())))
                })
            });
            let once = identity.map(|identity| identity.to_be_bytes().to_vec());
            self.batch.inputs.push(Input { once, asker, ..observation.into() });
        }
        self.replies.extend(complaint.and_then(|fault| fault.reply(now)));
        self.replies.extend(wants_ack.then(|| address.ack(now)));
        self.sends_heartbeats |= is_heartbeat;
        self.address = address;
    }

    fn flush_deltas(&mut self) {
        let mut streams = locked(&self.server.streams);
        for session in self.streaming.drain() {
            let deltas = streams.flush(&session, self.server.engine.redactor());
            self.batch.inputs.extend(deltas.into_iter().map(Input::from));
        }
        self.flush_at = None;
    }

    /// An agent has no spool, so this waits for the disk however long that takes.
    async fn commit(&mut self) {
        let (batch, mut has_failed) = (std::mem::take(&mut self.batch), false);
        while !batch.inputs.is_empty() && self.server.engine.commit(batch.clone()).is_err() {
            if !std::mem::replace(&mut has_failed, true) {
                self.announce_credit(0);
            }
            self.send_what_fits();
            tokio::time::sleep(JOURNAL_RETRY).await;
        }
        for reply in std::mem::take(&mut self.replies) {
            if self.unsent.len() < MAX_UNREAD_BYTES {
                self.queue(&reply);
            }
        }
        self.send_what_fits();
    }

    fn announce_credit(&mut self, messages: usize) {
        self.credit_left = messages / 2;
        self.queue(&self.address.credit(messages, echo_platform::now()));
    }

    fn queue(&mut self, reply: &Value) {
        self.unsent.extend_from_slice(format!("{reply}\n").as_bytes());
    }

    fn send_what_fits(&mut self) {
        if !self.unsent.is_empty() {
            match self.stream.try_write(&self.unsent) {
                Ok(written) => drop(self.unsent.drain(..written)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                // It will read no more, but what it has sent is still to be stored.
                Err(_) => self.unsent.clear(),
            }
        }
    }
}

fn read(line: &[u8], redactor: &Redactor) -> Result<Message, Fault> {
    let (envelope, marks) = intake::parse(line, redactor).map_err(Fault::malformed)?;
    let mut message = live_protocol::read(envelope, marks, echo_platform::now())?;
    if let Some(piece) = message.piece.as_mut().filter(|_| marks.redacted || marks.truncated) {
        piece.restore_text(line);
    }
    Ok(message)
}
