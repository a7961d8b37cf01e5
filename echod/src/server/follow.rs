//! Serves another machine's daemon: this machine's own events, and the sessions as they leave them.
//!
//! What has come from other hosts is never passed on, so no arrangement of machines makes a loop.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use echo_common::Time;
use echo_common::host::LOCAL;
use echo_proto::wire::{Follow, LastEvent};
use echo_proto::{Cursor, Event, Filter, SessionState, SessionStatus};
use tokio::net::UnixStream;
use tokio::time::{Instant, sleep, sleep_until};

use super::outgoing::Outgoing;
use super::subscribe::Reader;
use super::{Failure, Server, outgoing, send, status};
use crate::engine::{self, Engine};
use crate::journal::{Feed, parse_json};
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
    mut follow: Follow,
) -> Result<(), Failure> {
    let engine = &server.engine;
    send(stream, &FollowLine::Heartbeat { now: Time::now() }).await?;
    let mut beat_at = Instant::now();

    let mut filter = Filter::new();
    filter.host = Some(LOCAL.into());
    // All that is kept. A cursor of 0 would report what was pruned long ago as a gap.
    filter.last = Some(u64::MAX);
    let (cursor, last_event) = (follow.cursor.clone(), follow.last_event);
    let fork = engine.feed().off_thread(move |feed| fork(feed, cursor, last_event)).await?;
    if let Some((cursor, seq)) = follow.cursor.as_mut().zip(fork) {
        cursor.seq = seq;
        let message = "The journal was restored from a backup. What came after that is lost there";
        send(stream, &engine::gap(seq, Time::now(), message.into(), None)).await?;
    }
    let filter = follow.cursor.into_iter().fold(filter, Filter::resume);
    let mut reader = Reader::replay(engine, stream, &filter).await?;
    let ended_through = follow.ended_through.min(reader.began_at);
    let mut sessions = Sessions { sent: HashMap::new(), ended_through };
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
        let has_sent_sessions = sessions.send(engine, &mut reader.out, head, live).await?;
        if has_sent_sessions || reader.last_sent != last_sent || owes_bookmark {
            reader.bookmark(reader.cursor, true).await?;
        }
        reader.out.flush().await?;

        sleep(pause).await;
        tokio::select! {
            _ = changes.changed() => {}
            () = sleep_until(beat_at + HEARTBEAT) => {}
            () = outgoing::hangup(stream, HEARTBEAT) => return Ok(()),
        }
        // A block's event and its session are then one commit there, as they were here.
        reader.out.hold();
        owes_bookmark = beat_at.elapsed() >= CLOCK_INTERVAL;
        if owes_bookmark {
            reader.out.send(&FollowLine::Heartbeat { now: Time::now() }).await?;
            beat_at = Instant::now();
        }
    }
}

/// If the follower's last event is not the one that has its `seq` now: the last that both have.
fn fork(feed: &Feed, cursor: Option<Cursor>, last: Option<LastEvent>) -> Result<Option<u64>> {
    let Some(last) = last.filter(|_| cursor.is_some_and(|it| it.journal == feed.id())) else {
        return Ok(None);
    };
    let timestamp = |json: &[u8]| parse_json::<Event>(json).ok().map(|event| event.timestamp);
    let is_another = feed.read_one(last.seq, timestamp).is_some_and(|it| it != last.timestamp);
    let has_forked = is_another || last.seq > feed.head();
    has_forked.then(|| feed.last_stored_by(Time::from_unix(last.heard_at), last.seq)).transpose()
}

/// What the follower has of the sessions.
struct Sessions {
    /// The live ones, by id.
    sent: HashMap<String, SessionStatus>,
    ended_through: u64,
}

impl Sessions {
    /// Those that have changed or ended. Returns whether there were any.
    async fn send(
        &mut self,
        engine: &Arc<Engine>,
        out: &mut Outgoing<'_>,
        head: u64,
        live: Vec<SessionStatus>,
    ) -> Result<bool, Failure> {
        let live = HashMap::from_iter(live.into_iter().map(|it| (it.session_id.clone(), it)));
        let mut before = mem::replace(&mut self.sent, live);
        let has_changed = |it: &&SessionStatus| before.remove(&it.session_id).as_ref() != Some(it);
        let mut changed = Vec::from_iter(self.sent.values().filter(has_changed).cloned());

        let after = mem::replace(&mut self.ended_through, head);
        let ended_after = move |feed: &Feed| feed.read_sessions(|table| table.ended_after(after));
        let mut ended =
            if after < head { engine.feed().off_thread(ended_after).await? } else { Vec::new() };
        ended.retain(|id| !self.sent.contains_key(id));
        ended.iter().for_each(|id| _ = before.remove(id));
        // The rest have gone with no row that says so: their state was lost, or they are back by now.
        before.values_mut().for_each(|session| session.state = SessionState::Ended);
        changed.extend(before.into_values());

        for sessions in changed.chunks(SESSIONS_AT_ONCE).map(<[_]>::to_vec) {
            out.write(&engine.off_thread(|engine| lines_of(engine, sessions)).await?).await?;
        }
        for ids in ended.chunks(SESSIONS_AT_ONCE).map(<[_]>::to_vec) {
            let lines = move |engine: &Engine| lines_of(engine, engine.stored_sessions(&ids)?);
            out.write(&engine.off_thread(lines).await?).await?;
        }
        Ok(!changed.is_empty() || !ended.is_empty())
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
