//! Answers `status`, once or whenever it changes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use echo_common::Time;
use echo_proto::Status;
use echo_proto::wire::{Reply, StatusChanges, StatusQuery};
use tokio::net::UnixStream;

use super::{Failure, Server, outgoing, send};
use crate::engine::{Engine, by_urgency};

/// A watcher hears of changes no more often than this.
const WATCH_PAUSE: Duration = Duration::from_millis(20);
/// A snapshot holds the engine's lock, for longer the more sessions there are.
const WATCH_PAUSE_PER_SESSION: Duration = Duration::from_micros(400);
const LONGEST_WATCH_PAUSE: Duration = Duration::from_secs(1);

pub(super) async fn serve(
    server: &Server,
    stream: &UnixStream,
    query: StatusQuery,
) -> Result<(), Failure> {
    let only = resolve_any(&server.engine, query.session.as_deref()).await?;
    server.await_hooks().await;
    let mut changes = server.engine.changes();
    let mut sent: Option<Status> = None;
    loop {
        let status = snapshot(server, only.clone(), query.all).await?;
        match &sent {
            Some(sent) if *sent == status => {}
            Some(sent) if query.changes => send(stream, &changes_between(sent, &status)).await?,
            _ => send(stream, &Reply::Status(status.clone())).await?,
        }
        if !query.watch {
            drop(status);
            if query.all {
                echo_platform::release_freed_memory();
            }
            return Ok(());
        }
        let pause = pause_between_snapshots(status.sessions.len(), WATCH_PAUSE);
        let mute_ends = first_end_of_a_mute(&status);
        sent = Some(status);
        tokio::time::sleep(pause).await;
        let until_unmuted = mute_ends.map(|end| end.since(Time::now()));
        tokio::select! {
            _ = changes.changed() => {}
            () = tokio::time::sleep(until_unmuted.unwrap_or_default()), if mute_ends.is_some() => {}
            () = outgoing::hangup(stream, Duration::from_mins(1)) => return Ok(()),
        }
    }
}

pub(super) fn pause_between_snapshots(sessions: usize, shortest: Duration) -> Duration {
    (WATCH_PAUSE_PER_SESSION * sessions as u32).clamp(shortest, LONGEST_WATCH_PAUSE)
}

pub(super) async fn snapshot(
    server: &Server,
    only: Option<String>,
    all: bool,
) -> Result<Status, Failure> {
    // Before the rest: when this is 0, what was spooled is in the sessions below.
    let spooled = server.spool.count();
    let engine = &server.engine;
    let mut status = engine.status(only.as_deref());
    status.daemon.spooled = spooled;
    status.daemon.warnings.extend(server.spool.complaint().filter(|_| spooled > 0));
    status
        .daemon
        .warnings
        .extend(server.admission.is_crowded().then(|| server.admission.complaint()));
    let mut ended = match only {
        Some(id) if status.sessions.is_empty() => {
            engine.off_thread(move |engine| engine.stored_sessions(&[id])).await?
        }
        None if all => engine.off_thread(Engine::ended_sessions).await?,
        _ => Vec::new(),
    };
    // One that ended between the two looks would be listed twice.
    ended.retain(|session| status.sessions.iter().all(|live| live.key() != session.key()));
    status.sessions.append(&mut ended);
    status.sessions.sort_by(by_urgency);
    Ok(status)
}

fn changes_between(old: &Status, new: &Status) -> Reply {
    let old = HashMap::<_, _>::from_iter(old.sessions.iter().map(|it| (it.key(), it)));
    let changed = new.sessions.iter().filter(|it| old.get(&it.key()) != Some(it));
    let mut changes = StatusChanges::default();
    changes.daemon = new.daemon.clone();
    changes.changed = changed.cloned().collect();
    changes.order = new.sessions.iter().map(|session| session.key().into_owned()).collect();
    changes.hosts.clone_from(&new.hosts);
    Reply::StatusChanges(changes)
}

fn first_end_of_a_mute(status: &Status) -> Option<Time> {
    let ends = status.sessions.iter().map(|it| it.muted_until).chain([status.daemon.muted_until]);
    ends.flatten().map(Time::from_unix).min()
}

/// The key of the one session that `name` means.
pub(super) async fn resolve(engine: &Arc<Engine>, name: &str) -> Result<String, Failure> {
    let name = name.to_owned();
    Ok(engine.off_thread(move |engine| engine.session_named(&name)).await??)
}

/// The same, if there is a name.
pub(super) async fn resolve_any(
    engine: &Arc<Engine>,
    name: Option<&str>,
) -> Result<Option<String>, Failure> {
    match name {
        Some(name) => resolve(engine, name).await.map(Some),
        None => Ok(None),
    }
}
