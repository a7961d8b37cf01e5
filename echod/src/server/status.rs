//! Answers `status`, once or whenever it changes.

use std::cmp::Ordering;
use std::time::Duration;

use echo_proto::wire::{Refusal, Reply, StatusQuery};
use echo_proto::{SessionState, SessionStatus, Status};
use tokio::net::UnixStream;

use super::{Failure, Server, outgoing, send};
use crate::engine::{self, Engine};
use crate::journal::Candidate;
use crate::model::wording;

/// A watcher hears of changes no more often than this.
const WATCH_PAUSE: Duration = Duration::from_millis(20);

pub(super) async fn serve(
    server: &Server,
    stream: &UnixStream,
    query: StatusQuery,
) -> Result<(), Failure> {
    let only = match &query.session {
        Some(name) => Some(resolve(&server.engine, name).await?),
        None => None,
    };
    server.await_hooks().await;
    let mut changes = server.engine.changes();
    let mut sent = None;
    loop {
        let status = snapshot(server, only.clone(), query.all).await?;
        if sent.as_ref() != Some(&status) {
            send(stream, &Reply::Status(status.clone())).await?;
        }
        if !query.watch {
            drop(status);
            if query.all {
                echo_platform::release_freed_memory();
            }
            return Ok(());
        }
        sent = Some(status);
        tokio::time::sleep(WATCH_PAUSE).await;
        tokio::select! {
            _ = changes.changed() => {}
            () = outgoing::hangup(stream, Duration::from_mins(1)) => return Ok(()),
        }
    }
}

async fn snapshot(server: &Server, only: Option<String>, all: bool) -> Result<Status, Failure> {
    let mut status = Status::default();
    // Before the rest: when this is 0, what was spooled is in the sessions below.
    let spooled = server.spool.count();
    (status.daemon, status.sessions) = server.engine.status(only.as_deref());
    status.daemon.spooled = spooled;
    status.daemon.warnings.extend(server.spool.complaint().filter(|_| spooled > 0));
    status
        .daemon
        .warnings
        .extend(server.admission.is_crowded().then(|| server.admission.complaint()));
    let feed = server.engine.feed();
    let mut ended = match only {
        Some(id) if status.sessions.is_empty() => {
            Vec::from_iter(feed.off_thread(move |feed| engine::stored_session(feed, &id)).await?)
        }
        None if all => feed.off_thread(engine::ended_sessions).await?,
        _ => Vec::new(),
    };
    // One that ended between the two looks would be listed twice.
    ended
        .retain(|session| status.sessions.iter().all(|live| live.session_id != session.session_id));
    status.sessions.append(&mut ended);
    status.sessions.sort_by(by_urgency);
    Ok(status)
}

/// Blocked ones first, by longest wait; then the rest, by latest change.
fn by_urgency(a: &SessionStatus, b: &SessionStatus) -> Ordering {
    let rank = |session: &SessionStatus| match session.state {
        SessionState::Blocked => (0, session.since),
        SessionState::Working => (1, -session.since),
        SessionState::Idle => (2, -session.since),
        _ => (3, -session.since),
    };
    let (a_group, a_time) = rank(a);
    let (b_group, b_time) = rank(b);
    a_group
        .cmp(&b_group)
        .then(a_time.total_cmp(&b_time))
        .then_with(|| a.session_id.cmp(&b.session_id))
}

/// The id of the one session that `name` means.
pub(super) async fn resolve(engine: &Engine, name: &str) -> Result<String, Failure> {
    let wanted = name.to_owned();
    let name = wording::quote(name);
    let mut candidates = engine.feed().off_thread(move |feed| feed.sessions_named(&wanted)).await?;
    let describe = |Candidate { id, project, is_live }: &Candidate| {
        format!(
            "\n  {id}  {}{}",
            project.as_deref().unwrap_or("-"),
            if *is_live { "" } else { " (ended)" }
        )
    };
    match candidates.len() {
        1 => Ok(candidates.remove(0).id),
        0 => Err(Refusal::new(
            "no_such_session",
            format!("no session is called \"{name}\"; `echo-ctl status --all` lists them"),
        )
        .into()),
        _ => {
            let listed: String = candidates.iter().map(describe).collect();
            let message = format!(
                "\"{name}\" could mean several sessions; give the start of one's id:{listed}"
            );
            Err(Refusal::new("ambiguous_session", message).into())
        }
    }
}
