//! A hook's connection: one payload, acknowledged once it is committed, and perhaps a decision.

use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Duration;

use echo_platform::Peer;
use echo_proto::wire::{Answer, DELIVERED, Delivery, MAX_INPUT_BYTES, Refusal, Reply};
use nix::sys::socket::{Shutdown, shutdown};
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio::time::{timeout, timeout_at};

use super::frames::{self, Frames};
use super::{Server, outgoing, send};
use crate::adapters::Answers;
use crate::engine::{Content, Handoff, Input, Requester, SessionSources, hook_payload, processes};
use crate::intake::Line;
use crate::is_out_of_descriptors;
use crate::model::Fact;

/// By now the hook has given up, and spooled the payload itself.
const SPOOL_WAIT: Duration = Duration::from_secs(2);
/// How long the end of a turn waits for the words that led up to it.
const TRANSCRIPT_WAIT: Duration = Duration::from_millis(20);
/// How long a request or a result waits for the call that it only sketches.
const CALL_WAIT: Duration = Duration::from_millis(60);

pub(super) async fn serve(
    server: &Server,
    stream: &UnixStream,
    mut frames: Frames<'_>,
    mut delivery: Delivery,
    peer: Peer,
) -> io::Result<()> {
    // A payload that stops short is no loss: its hook is spooling it.
    let payload = match delivery.bytes {
        Some(length) if length <= MAX_INPUT_BYTES => Some(frames.payload(length).await?),
        Some(_) => None,
        None => match frames.line().await?.ok_or(io::ErrorKind::UnexpectedEof)? {
            Line::Whole(line) => Some(line),
            Line::Oversized => None,
        },
    };
    delivery.oversized |= payload.is_none();
    delivery.can_wait &= !server.admission.is_crowded();
    // A plugin runs inside its agent, and knows no more of it than the pid.
    if let Some(process) = &mut delivery.process
        && process.started.is_none()
        && let Some(found) =
            peer.pid.filter(|&pid| pid == process.pid).and_then(echo_platform::process)
    {
        *process = processes::agent_process(&found);
    }
    let engine = Arc::clone(&server.engine);
    let acknowledges = delivery.acknowledges;
    let answers = hook_payload::adapter_of(&delivery).and_then(|adapter| adapter.answers());
    let decode = move |payload: &[u8]| hook_payload::decode(delivery, payload, &engine.redactor());
    let mut input = frames::parse(payload.unwrap_or_default(), decode).await?;
    drop(frames);

    if !commit_earlier_inputs(server, &input).await {
        return send(
            stream,
            &Reply::Error(Refusal::new("backlog", "the spool is still being drained")),
        )
        .await;
    }
    let connection = Arc::new(());
    let (answer, mut handoffs) = mpsc::unbounded_channel();
    match input.request.as_mut().filter(|request| request.binding.waits) {
        Some(request) => {
            request.requester =
                Some(Requester::new(&connection, move |handoff| drop(answer.send(handoff))))
        }
        None => drop(answer),
    }
    if let Err(error) = server.engine.commit(input.into()) {
        return send(stream, &Reply::Error(Refusal::new("journal", format!("{error:#}")))).await;
    }
    // The engine keeps the requester only if there is a block to answer.
    let Some(answers) = answers.filter(|_| !handoffs.is_closed()) else {
        return send(stream, &Reply::Stored).await;
    };
    send(stream, &Reply::Hold).await?;
    loop {
        let handoff = tokio::select! {
            biased;
            () = outgoing::hangup(stream, Duration::from_secs(1)) => break,
            handoff = handoffs.recv() => handoff,
        };
        match handoff.map(|handoff| handoff.through(peer.pid).begin(&server.engine)) {
            Some(Some(handoff)) => {
                if deliver(server, stream, &handoff, answers, acknowledges).await {
                    handoff.delivered(&server.engine);
                    // Any other decision is now refused for its block having ended.
                    while let Ok(late) = handoffs.try_recv() {
                        late.begin(&server.engine);
                    }
                    return Ok(());
                }
                // Before whoever decided hears of it, so that the hook will not print it after all.
                let _ = shutdown(stream.as_raw_fd(), Shutdown::Both);
                handoff.failed(&server.engine);
                break;
            }
            Some(None) => {}
            // Such a hook would take silence for a crash, and ask again.
            None if acknowledges => return send(stream, &Reply::Stored).await,
            None => return Ok(()),
        }
    }
    drop(connection);
    server.engine.dismiss_absent_requesters().map_err(io::Error::other)
}

/// Returns whether the hook has printed the decision. One that does not acknowledge is taken to
/// have it once it is written: the kernel keeps it for the hook, whatever becomes of us.
async fn deliver(
    server: &Server,
    stream: &UnixStream,
    handoff: &Handoff,
    answers: &dyn Answers,
    acknowledges: bool,
) -> bool {
    let mut answer = Answer::default();
    answer.output = answers.output(&handoff.decision);
    answer.wants_ack = acknowledges;
    let exchange = async {
        send(stream, &Reply::Answer(answer)).await.ok()?;
        let mut frames = Frames::new(stream, &server.large_inputs);
        (!acknowledges || frames.line().await.ok()?? == Line::Whole(DELIVERED.into())).then_some(())
    };
    timeout_at(handoff.deadline, exchange).await == Ok(Some(()))
}

/// Has the collector commit whatever happened in this session before this hook. False if this
/// one must queue in the spool.
async fn commit_earlier_inputs(server: &Server, input: &Input) -> bool {
    let Content::Observed(observation) = &input.content else { return true };
    let session = || SessionSources::in_origin(&observation.origin);
    let has_backlog =
        server.spool.has_entries().unwrap_or_else(|error| is_out_of_descriptors(&error));
    let spooled = || server.collector.flush(SessionSources { transcript: None, ..session() });
    if has_backlog && timeout(SPOOL_WAIT, spooled()).await != Ok(true) {
        return false;
    }
    let is_read_within = async |wait| {
        observation.origin.transcript.is_none()
            || timeout(wait, server.collector.flush(session())).await == Ok(true)
    };
    let wait = match &observation.facts[..] {
        // Once a turn, so that its messages and results come before its end where they can.
        [Fact::TurnEnded(_) | Fact::SubagentStopped { .. }, ..] => TRANSCRIPT_WAIT,
        // An ended session opens no block, so it would lose those that its transcript still has.
        [Fact::SessionEnded { .. }, ..] => return is_read_within(TRANSCRIPT_WAIT).await,
        [Fact::PermissionAsked(call)] if call.is_sketch => CALL_WAIT,
        // Ahead of its transcript, it would cost the call its start and its id.
        [Fact::CallFinished(result)] if result.id.is_none() => {
            return is_read_within(CALL_WAIT).await;
        }
        _ => return true,
    };
    is_read_within(wait).await;
    true
}
