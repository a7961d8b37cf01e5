//! Serves another machine's daemon: this machine's own events, and the sessions as they leave them.
//!
//! What has come from other hosts is never passed on, so no arrangement of machines makes a loop.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use echo_common::Time;
use echo_common::host::LOCAL;
use echo_proto::wire::Follow;
use echo_proto::{Filter, SessionState, SessionStatus};
use tokio::net::UnixStream;
use tokio::time::{Instant, sleep, sleep_until};

use super::subscribe::Reader;
use super::{Failure, Server, outgoing, send, status};
use crate::engine::Engine;
use crate::model::FollowLine;

/// A third of the silence after which a follower gives up.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// A round has a heartbeat if the last is this old, so that a jump of the clock misdates little.
const CLOCK_INTERVAL: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
/// How many sessions are read and written at a time.
const SESSIONS_AT_ONCE: usize = 32;

pub(super) async fn serve(
    server: &Server,
    stream: &UnixStream,
    follow: Follow,
) -> Result<(), Failure> {
    let engine = &server.engine;
    let mut filter = Filter::new();
    filter.host = Some(LOCAL.into());
    // All that is kept. A cursor of 0 would report what was pruned long ago as a gap.
    filter.last = Some(u64::MAX);
    let filter = follow.cursor.into_iter().fold(filter, Filter::resume);

    send(stream, &FollowLine::Heartbeat { now: Time::now() }).await?;
    let mut beat_at = Instant::now();
    let mut reader = Reader::replay(engine, stream, &filter).await?;
    let mut sessions = Sessions {
        server,
        stream,
        sent: HashMap::new(),
        ended_through: follow.ended_through.min(reader.began_at),
    };
    server.await_hooks().await;
    let mut changes = engine.changes();
    let mut owes_bookmark = true;
    loop {
        let last_sent = reader.last_sent;
        // The bulk comes first, so that the sessions are not out of date by the time that they go.
        reader.send_through(engine.feed().head()).await?;
        let (head, live) = engine.own_sessions();
        reader.send_through(head).await?;
        let pause = status::pause_between_snapshots(live.len(), SHORTEST_PAUSE);
        if sessions.send(head, live).await? || owes_bookmark || reader.last_sent != last_sent {
            reader.bookmark(reader.cursor, true).await?;
        }

        sleep(pause).await;
        tokio::select! {
            _ = changes.changed() => {}
            () = sleep_until(beat_at + HEARTBEAT) => {}
            () = outgoing::hangup(stream, HEARTBEAT) => return Ok(()),
        }
        owes_bookmark = beat_at.elapsed() >= CLOCK_INTERVAL;
        if owes_bookmark {
            send(stream, &FollowLine::Heartbeat { now: Time::now() }).await?;
            beat_at = Instant::now();
        }
    }
}

struct Sessions<'a> {
    server: &'a Server,
    stream: &'a UnixStream,
    /// By id: the live ones, as the follower has them.
    sent: HashMap<String, SessionStatus>,
    ended_through: u64,
}

impl Sessions<'_> {
    /// Those that have changed or ended. Returns whether there were any.
    async fn send(&mut self, head: u64, live: Vec<SessionStatus>) -> Result<bool, Failure> {
        let engine = &self.server.engine;
        let live = HashMap::from_iter(live.into_iter().map(|it| (it.session_id.clone(), it)));
        let mut before = std::mem::replace(&mut self.sent, live);
        let mut changed = Vec::new();
        for (id, session) in &self.sent {
            changed.extend((before.remove(id).as_ref() != Some(session)).then(|| session.clone()));
        }
        for chunk in changed.chunks(SESSIONS_AT_ONCE).map(<[_]>::to_vec) {
            let lines = engine.off_thread(|engine| lines_of(engine, chunk)).await?;
            outgoing::write_all(self.stream, &lines).await?;
        }

        let mut ended = Vec::new();
        let after = std::mem::replace(&mut self.ended_through, head);
        if after < head {
            ended = engine
                .feed()
                .off_thread(move |feed| feed.read_sessions(|it| it.ended_after(after)))
                .await?;
            ended.retain(|id| !self.sent.contains_key(id));
        }
        // What is left has no row that says so: its state was lost, or it is live again by now.
        ended.iter().for_each(|id| _ = before.remove(id));
        before.values_mut().for_each(|session| session.state = SessionState::Ended);
        let is_any_lost = !before.is_empty();
        if is_any_lost {
            let lines =
                engine.off_thread(|it| lines_of(it, before.into_values().collect())).await?;
            outgoing::write_all(self.stream, &lines).await?;
        }
        for ids in ended.chunks(SESSIONS_AT_ONCE).map(<[_]>::to_vec) {
            let lines =
                engine.off_thread(move |it| lines_of(it, it.stored_sessions(&ids)?)).await?;
            outgoing::write_all(self.stream, &lines).await?;
        }
        Ok(!changed.is_empty() || !ended.is_empty() || is_any_lost)
    }
}

fn lines_of(engine: &Engine, sessions: Vec<SessionStatus>) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    for mut status in sessions {
        let work_began = match engine.work_began(&status.session_id)? {
            0 => Time::EPOCH,
            seq => engine.feed().time_from(&status.session_id, seq)?.unwrap_or(Time::EPOCH),
        };
        let blocks = std::mem::take(&mut status.blocks).into_iter();
        let blocks = blocks.map(|block| FollowLine::OpenBlock { block: block.into() });
        for line in blocks.chain([FollowLine::Session { status: status.into(), work_began }]) {
            serde_json::to_writer(&mut lines, &line)?;
            lines.push(b'\n');
        }
    }
    Ok(lines)
}
