//! Turns an agent's lines into a batch to commit, and the replies that must wait for that commit.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use echo_common::Time;
use echo_platform::Peer;
use serde_json::Value;
use tokio::time::Instant;

use super::confirmations::Confirmations;
use crate::adapters::live_protocol::{self, Address, Fault, Incoming, Message};
use crate::engine::{self, Batch, Content, Input, WholeRequest, processes};
use crate::intake::{self, Line, Redactor};
use crate::locked;
use crate::model::{Fact, Observation, StreamPiece};
use crate::server::{Server, frames};

/// Deltas are merged over this long.
const DELTA_MERGE: Duration = Duration::from_millis(30);

pub(super) struct Inbox<'a> {
    server: &'a Server,
    peer: Peer,
    inputs: Vec<Input>,
    replies: Vec<Value>,
    /// Sessions that have deltas waiting to be merged.
    streaming: HashSet<String>,
    pub(super) flush_at: Option<Instant>,
    pub(super) confirmations: Confirmations,
    /// That of the latest message.
    pub(super) address: Address,
    pub(super) has_heartbeats: bool,
}

impl<'a> Inbox<'a> {
    pub(super) fn new(server: &'a Server, peer: Peer, confirmations: Confirmations) -> Self {
        Self {
            server,
            peer,
            inputs: Vec::new(),
            replies: Vec::new(),
            streaming: HashSet::new(),
            flush_at: None,
            confirmations,
            address: Address::default(),
            has_heartbeats: false,
        }
    }

    pub(super) async fn take(&mut self, line: Line) -> io::Result<()> {
        match line {
            Line::Whole(line) if line.trim_ascii().is_empty() => {}
            Line::Whole(line) => {
                let engine = Arc::clone(&self.server.engine);
                let connection = Arc::clone(&self.confirmations.connection_id);
                match frames::parse(line, move |line| read(line, &connection, &engine.redactor()))
                    .await?
                {
                    Ok((Incoming::Message(message), request)) => {
                        self.take_message(*message, request)
                    }
                    Ok((Incoming::Sync(address), _)) => self.acknowledge(&address),
                    Err(fault) => {
                        let cause = format!("a protocol line: {}", fault.cause);
                        self.inputs.push(Content::Rejected(cause).into());
                        self.complain(&fault);
                    }
                }
            }
            Line::Oversized => {
                let what = engine::oversized("a protocol line");
                self.complain(&Fault::oversized(format!("it is {what}")));
                self.skip(what);
            }
        }
        Ok(())
    }

    pub(super) fn skip(&mut self, what: String) {
        self.inputs.push(Content::Skipped(what).into());
    }

    pub(super) fn flush_deltas(&mut self) {
        let mut streams = locked(&self.server.streams);
        for session in self.streaming.drain() {
            let deltas = streams.flush(&session, &self.server.engine.redactor());
            self.inputs.extend(deltas.into_iter().map(Input::from));
        }
        self.flush_at = None;
    }

    /// What to commit, and what to say afterwards.
    pub(super) fn hand_over(&mut self) -> (Batch, Vec<Value>) {
        let batch = Batch { inputs: std::mem::take(&mut self.inputs), ..Batch::default() };
        (batch, std::mem::take(&mut self.replies))
    }

    fn take_message(&mut self, message: Message, mut request: Option<WholeRequest>) {
        let Message { mut observation, address, .. } = message;
        let process = &mut observation.origin.process;
        *process = process.map(|claimed| processes::confirm_process(claimed, self.peer.pid));
        self.take_streamed(message.piece, &observation);

        let once = message.identity.map(|identity| identity.to_be_bytes().to_vec());
        let call_id = observation.asked_call().and_then(|call| call.id.clone());
        let session = &observation.origin.session_id;
        if let Some(count) = message.dropped {
            let message =
                format!("Session {session} reports that {count} of its messages went missing");
            self.inputs
                .push(Input { once, ..Content::Lost { message, count: Some(count) }.into() });
        } else if !observation.facts.is_empty() {
            if let Some((request, call_id)) = request.as_mut().zip(call_id) {
                request.requester =
                    self.confirmations.ask(session, call_id, request.binding.digest, &address);
            }
            self.inputs.push(Input { once, request, ..observation.into() });
        }
        if let Some(fault) = &message.complaint {
            self.complain(fault);
        }
        if message.wants_ack {
            self.acknowledge(&address);
        }
        self.has_heartbeats |= message.is_heartbeat;
        self.address = address;
    }

    /// Adds the session's streamed text that must be reported before `observation` is.
    fn take_streamed(&mut self, piece: Option<StreamPiece>, observation: &Observation) {
        let mut streams = locked(&self.server.streams);
        let redactor = &self.server.engine.redactor();
        let Observation { origin, facts } = observation;
        if matches!(piece, Some(StreamPiece::Text { .. } | StreamPiece::BlockStart { .. })) {
            self.streaming.insert(origin.session_id.clone());
            self.flush_at.get_or_insert_with(|| Instant::now() + DELTA_MERGE);
        }
        let streamed = match (piece, &facts[..]) {
            (Some(piece), _) => streams.take(piece, origin, redactor),
            (None, [Fact::TurnEnded(_) | Fact::SessionEnded { .. }]) => {
                streams.finish(&origin.session_id, redactor)
            }
            (None, []) => Vec::new(),
            (None, _) => streams.flush(&origin.session_id, redactor),
        };
        self.inputs.extend(streamed.into_iter().map(Input::from));
    }

    /// An acknowledgement also vouches for everything before it on the connection.
    fn acknowledge(&mut self, address: &Address) {
        self.flush_deltas();
        self.replies.push(address.ack(Time::now()));
    }

    fn complain(&mut self, fault: &Fault) {
        self.replies.extend(fault.reply(Time::now()));
    }
}

fn read(
    line: &[u8],
    connection: &str,
    redactor: &Redactor,
) -> Result<(Incoming, Option<WholeRequest>), Fault> {
    let (envelope, marks) =
        intake::parse(line, redactor, live_protocol::FIELD_NAMES).map_err(Fault::malformed)?;
    let mut incoming = live_protocol::read(envelope, marks, Time::now())?;
    let Incoming::Message(message) = &mut incoming else { return Ok((incoming, None)) };
    // Streamed text is redacted later, together with the pieces around it.
    if let Some(text) = message.piece.as_mut().and_then(StreamPiece::text_mut)
        && (marks.redacted || marks.truncated)
        && let Some(whole) =
            intake::parse_verbatim(line).and_then(live_protocol::read_streamed_text)
    {
        *text = whole;
    }
    let request = message.observation.asked_call().map(|call| {
        let whole = intake::parse_verbatim(line).map(live_protocol::read_request);
        WholeRequest::bind(whole, line, call, connection.into(), true, redactor)
    });
    Ok((incoming, request))
}
