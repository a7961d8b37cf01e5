//! Answers `seen`, `mute`, `send`, and the checks that come before a command.

use echo_common::Time;
use echo_proto::wire::{Mute, Prompt, Refusal, Reply, Seen, StatusQuery};
use tokio::net::UnixStream;

use super::{Failure, Server, send, status};

pub(super) async fn seen(
    server: &Server,
    stream: &UnixStream,
    seen: Seen,
    caller: Option<u32>,
) -> Result<(), Failure> {
    let id = status::resolve(&server.engine, &seen.session_id).await?;
    let through = seen.through.unwrap_or(u64::MAX);
    server.hosts.mark_seen(id, through, caller).await?;
    Ok(send(stream, &Reply::Stored).await?)
}

/// Replies with the status that results.
pub(super) async fn mute(server: &Server, stream: &UnixStream, mute: Mute) -> Result<(), Failure> {
    let id = status::resolve_any(&server.engine, mute.session.as_deref()).await?;
    let muted = id.clone();
    let until = mute.until.map(Time::from_unix);
    server.engine.off_thread(move |engine| engine.mute(muted.as_deref(), until)).await?;
    Ok(send(stream, &Reply::Status(status::snapshot(server, id, false).await?)).await?)
}

pub(super) async fn check_send(
    server: &Server,
    stream: &UnixStream,
    query: StatusQuery,
    caller: Option<u32>,
) -> Result<(), Failure> {
    let id = status::resolve(&server.engine, &query.session.unwrap_or_default()).await?;
    let status = status::snapshot(server, Some(id.clone()), false).await?;
    if status.sessions.iter().any(|session| session.host.is_some()) {
        let message = "it runs on another machine, which a `send` request reaches";
        return Err(Refusal::new("not_idle", message).into());
    }
    server.engine.check_send(&id, caller)?;
    Ok(send(stream, &Reply::Status(status)).await?)
}

pub(super) async fn check_caller(
    server: &Server,
    stream: &UnixStream,
    caller: Option<u32>,
) -> Result<(), Failure> {
    server.engine.guard(caller, "decide who answers")?;
    Ok(send(stream, &Reply::Stored).await?)
}

pub(super) async fn prompt(
    server: &Server,
    stream: &UnixStream,
    mut prompt: Prompt,
    caller: Option<u32>,
) -> Result<(), Failure> {
    prompt.session = status::resolve(&server.engine, &prompt.session).await?;
    Ok(send(stream, &Reply::Sent(server.hosts.send(prompt, caller).await?)).await?)
}
