//! A hook's connection: one payload, acknowledged once it is committed.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use echo_proto::wire::{Answer, Delivery, MAX_INPUT_BYTES, Refusal, Reply};
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::frames::{self, Frames};
use super::{Server, outgoing, send};
use crate::adapters::claude_code::{answer, hook};
use crate::engine::{Asker, Content, Input};
use crate::intake::Line;
use crate::observation::Fact;
use crate::{delivery, is_out_of_descriptors};

/// By now the hook has given up, and spooled the payload itself.
const SPOOL_WAIT: Duration = Duration::from_secs(2);
/// How long the end of a turn waits for the words that led up to it.
const TRANSCRIPT_WAIT: Duration = Duration::from_millis(20);

pub(super) async fn serve(
    server: &Server,
    stream: &UnixStream,
    mut frames: Frames<'_>,
    mut delivery: Delivery,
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
    let engine = Arc::clone(&server.engine);
    let (mut input, request) = frames::parse(payload.unwrap_or_default(), move |payload| {
        let can_wait = delivery.can_wait;
        let input = delivery::decode(delivery, payload, engine.redactor());
        let request = can_wait.then(|| answerable(&input, payload)).flatten();
        (input, request)
    })
    .await?;
    drop(frames);

    if !earlier_news_is_in(server, &input).await {
        return send(
            stream,
            &Reply::Error(Refusal::new("backlog", "the spool is still being drained")),
        )
        .await;
    }
    let (connection, (answer, mut rulings)) = (Arc::new(()), mpsc::unbounded_channel());
    input.asker =
        request.is_some().then(|| Asker::new(&connection, move |ruling| drop(answer.send(ruling))));
    if let Err(error) = server.engine.commit(input.into()) {
        return send(stream, &Reply::Error(Refusal::new("journal", format!("{error:#}")))).await;
    }
    // The engine keeps the asker only if there is a block to answer.
    let Some(request) = request.filter(|_| !rulings.is_closed()) else {
        return send(stream, &Reply::Stored).await;
    };
    send(stream, &Reply::Hold).await?;
    tokio::select! {
        biased;
        ruling = rulings.recv() => {
            let Some(ruling) = ruling else { return Ok(()) };
            let mut answer = Answer::default();
            answer.output = request.output(&ruling);
            send(stream, &Reply::Answer(answer)).await
        }
        () = outgoing::hangup(stream, Duration::from_secs(1)) => {
            drop(connection);
            server.engine.dismiss_absent_askers().map_err(io::Error::other)
        }
    }
}

fn answerable(input: &Input, payload: &[u8]) -> Option<answer::Request> {
    let Content::Observed(observation) = &input.content else { return None };
    answer::Request::read(payload, &hook::call_to_wait_on(observation)?.name)
}

/// Has the collector commit whatever happened before this hook. False if the spool is not empty.
async fn earlier_news_is_in(server: &Server, input: &Input) -> bool {
    let has_backlog =
        server.spool.has_entries().unwrap_or_else(|error| is_out_of_descriptors(&error));
    if has_backlog && timeout(SPOOL_WAIT, server.collector.flush(None)).await != Ok(true) {
        return false;
    }
    if let Some(transcript) = transcript_to_read_first(input) {
        let _ = timeout(TRANSCRIPT_WAIT, server.collector.flush(Some(transcript))).await;
    }
    true
}

/// Once a turn, so that its messages and results come before its end where they can.
fn transcript_to_read_first(input: &Input) -> Option<PathBuf> {
    let Content::Observed(observation) = &input.content else { return None };
    let is_ending = matches!(
        observation.facts[..],
        [Fact::TurnEnded(_) | Fact::SessionEnded { .. } | Fact::SubagentStopped { .. }]
    );
    observation.origin.transcript.clone().filter(|_| is_ending)
}
