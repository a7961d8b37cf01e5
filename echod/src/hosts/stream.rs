//! Turns the lines that follow a host's hello into what is to be stored. It does no I/O.
//!
//! The host is not trusted. What no daemon would send ends the link, with the reason.

use std::collections::{HashMap, HashSet};

use echo_common::Time;
use echo_common::host::link::{explain_refusal, one_line};
use echo_proto::wire::{Follow, Hello, LastEvent};
use echo_proto::{Cursor, Event, EventType, SessionStatus};
use serde::Deserialize;
use serde_json::Value;

use super::clean::{self, Cleaner};
use super::clock::Clock;
use crate::engine::{Arrival, gap};
use crate::intake::Redactor;
use crate::model::{FarSession, FollowLine, Marks};

/// For all the live sessions of one host, with their open blocks.
const MAX_SESSION_BYTES: usize = 8 << 20;

pub(crate) struct Stream {
    host: String,
    journal: String,
    is_read_only: bool,
    /// With the arrivals.
    progress: Follow,
    arrivals: Vec<Arrival>,
    clock: Clock,
    /// By its clock.
    last_heartbeat: Time,
    has_worked: bool,
    /// Until it has caught up: the keys of the sessions that it has sent.
    first_sessions: Option<HashSet<String>>,
    /// Those of the session that comes next, and their size.
    blocks: (Vec<Event>, usize),
    /// By key: the size of each live session.
    sizes: HashMap<String, usize>,
    total_size: usize,
}

impl Stream {
    pub(crate) fn new(
        host: &str,
        hello: Hello,
        progress: Follow,
        sizes: HashMap<String, usize>,
    ) -> Self {
        Self {
            host: host.into(),
            journal: one_line(&hello.journal),
            is_read_only: hello.read_only,
            progress,
            arrivals: Vec::new(),
            clock: Clock::default(),
            last_heartbeat: Time::EPOCH,
            has_worked: false,
            first_sessions: Some(HashSet::new()),
            blocks: Default::default(),
            total_size: sizes.values().sum(),
            sizes,
        }
    }

    pub(super) fn refusal(what: &str) -> String {
        format!("refused, since it sent {what}; check that its command runs `echo-ctl bridge`")
    }

    /// Whether it has sent an event or a session, or has caught up.
    pub(super) fn has_worked(&self) -> bool {
        self.has_worked
    }

    pub(super) fn is_caught_up(&self) -> bool {
        self.first_sessions.is_none()
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    pub(super) fn progress(&self) -> &Follow {
        &self.progress
    }

    pub(crate) fn take_arrivals(&mut self) -> Vec<Arrival> {
        std::mem::take(&mut self.arrivals)
    }

    pub(crate) fn take(
        &mut self,
        line: &[u8],
        redactor: &Redactor,
        now: Time,
    ) -> Result<(), String> {
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        let unreadable = |why: &str| Self::refusal(&format!("a line that makes no sense ({why})"));
        let (json, marks) = clean::parse(line, redactor).map_err(|why| unreadable(&why))?;
        let places = [&json, &json["status"], &json["block"]];
        if places.iter().any(|place| !place["host"].is_null()) {
            return Err(Self::refusal("something in the name of another host"));
        }
        if json.get("reply").is_none() {
            let seq = json["seq"].as_u64().filter(|_| json["type"].is_string());
            let seq = seq.ok_or_else(|| unreadable("it is neither an event nor a reply"))?;
            self.take_event(seq, json, marks, now);
            return Ok(());
        }
        let size = clean::size_in_memory(&json);
        let line = FollowLine::deserialize(json);
        match line.map_err(|error| unreadable(&one_line(&error.to_string())))? {
            FollowLine::Heartbeat { now: theirs } => {
                self.clock.compare(theirs, now);
                self.last_heartbeat = theirs;
            }
            FollowLine::OpenBlock { mut block } => {
                self.cleaner().event(&mut block, marks);
                self.blocks.0.push(*block);
                self.blocks.1 += size + size_of::<Event>();
            }
            FollowLine::Session { status, work_began } => {
                self.take_session(*status, work_began, size + size_of::<FarSession>());
            }
            FollowLine::Bookmark(bookmark) if bookmark.caught_up => self.catch_up(bookmark.seq),
            FollowLine::Error(refusal) => return Err(explain_refusal(&refusal)),
            FollowLine::Bookmark(_) | FollowLine::Unknown => {}
        }
        if self.total_size + self.blocks.1 > MAX_SESSION_BYTES {
            let limit = MAX_SESSION_BYTES >> 20;
            return Err(Self::refusal(&format!("over {limit} MiB of live sessions")));
        }
        Ok(())
    }

    fn cleaner(&self) -> Cleaner<'_> {
        Cleaner { host: &self.host, clock: &self.clock }
    }

    /// `None` if nothing has been read of the journal that it has now.
    fn cursor(&self) -> Option<u64> {
        let cursor = self.progress.cursor.as_ref()?;
        (cursor.journal == self.journal).then_some(cursor.seq)
    }

    fn move_cursor(&mut self, seq: u64) {
        let follow = &mut self.progress;
        follow.ended_through = follow.ended_through.min(seq);
        match &mut follow.cursor {
            Some(cursor) if cursor.journal == self.journal => cursor.seq = seq,
            other => *other = Some(Cursor::new(&self.journal, seq)),
        }
        self.has_worked = true;
    }

    fn take_event(&mut self, seq: u64, json: Value, marks: Marks, now: Time) {
        // A journal that has been restored from a backup begins by taking the cursor back.
        let goes_back = !self.has_worked && json["type"] == "gap";
        if Some(seq) <= self.cursor() && !goes_back {
            return;
        }
        let mut event = clean::event_of(json).unwrap_or_else(|| {
            let message = format!("Skipped event {seq}, which could not be read");
            gap(seq, self.clock.to_theirs(now), message, Some(1))
        });
        // A gap may have been made for us alone, and not be in its journal.
        if event.kind != EventType::Gap {
            let mut last = LastEvent::default();
            (last.seq, last.timestamp) = (seq, event.timestamp);
            last.heard_at = self.last_heartbeat.unix().max(event.timestamp);
            self.progress.last_event = Some(last);
        } else if self.cursor().is_none_or(|cursor| seq < cursor) {
            self.progress.last_event = None;
        }
        self.cleaner().event(&mut event, marks);
        self.arrivals.push(Arrival::Event(event.into()));
        self.move_cursor(seq);
    }

    fn take_session(&mut self, mut status: SessionStatus, work_began: Time, size: usize) {
        let (mut blocks, blocks_size) = std::mem::take(&mut self.blocks);
        blocks.retain(|block| {
            block.kind == EventType::AgentBlocked
                && block.block_id.is_some()
                && block.session_id.as_ref() == Some(&status.session_id)
        });
        status.blocks = blocks;
        let their_since = Time::from_unix(status.since);
        self.has_worked = true;
        self.cleaner().session(&mut status);
        let key = status.key().into_owned();
        let session = FarSession {
            status,
            their_since,
            work_began: self.clock.to_ours(work_began),
            bytes: size + blocks_size,
            ..FarSession::default()
        };
        self.total_size -= self.sizes.remove(&key).unwrap_or(0);
        if session.is_live() {
            self.total_size += session.bytes;
            self.sizes.insert(key.clone(), session.bytes);
            self.first_sessions.iter_mut().for_each(|keys| _ = keys.insert(key.clone()));
        } else {
            self.first_sessions.iter_mut().for_each(|keys| _ = keys.remove(&key));
        }
        if self.total_size <= MAX_SESSION_BYTES {
            self.arrivals.push(Arrival::Session(session.into()));
        }
    }

    fn catch_up(&mut self, seq: u64) {
        let seq = self.cursor().map_or(seq, |cursor| cursor.max(seq));
        self.move_cursor(seq);
        self.progress.ended_through = seq;
        if let Some(keys) = self.first_sessions.take() {
            self.sizes.retain(|key, _| keys.contains(key));
            self.total_size = self.sizes.values().sum();
            self.arrivals.push(Arrival::LiveSessions(keys));
        }
    }
}
