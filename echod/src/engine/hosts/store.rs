//! Commits what a host has sent, together with the cursor that asks for what comes next.

use std::collections::HashSet;

use anyhow::Result;
use echo_common::host::prefixed;
use echo_common::label::LabelParts;
use echo_proto::wire::Follow;
use echo_proto::{Event, EventType, SessionState, StopReason};

use crate::engine::Engine;
use crate::engine::transaction::Transaction;
use crate::journal::Match;
use crate::model::{FarAttention, FarSession, SeenIds, SessionRows, digest};

/// In the order in which they came.
pub(crate) struct FarBatch<'a> {
    pub(crate) host: &'a str,
    pub(crate) arrivals: Vec<Arrival>,
    pub(crate) progress: &'a Follow,
}

/// All of it is cleaned, and has our clock and the host's name. Each `seq` is still the host's.
pub(crate) enum Arrival {
    Event(Box<Event>),
    Session(Box<FarSession>),
    /// The keys of all that are live there.
    LiveSessions(HashSet<String>),
}

impl Engine {
    pub(crate) fn progress_with(&self, host: &str) -> Result<Follow> {
        Ok(self.feed.note(&note_of(host))?.unwrap_or_default())
    }

    /// Commits all of the batch, or none of it.
    pub(crate) fn commit_far(&self, FarBatch { host, arrivals, progress }: FarBatch) -> Result<()> {
        let journal = progress.cursor.as_ref().map_or("", |cursor| &cursor.journal);
        self.transact(|transaction| {
            for arrival in arrivals {
                match arrival {
                    Arrival::Event(event) => _ = transaction.append_far(*event, journal)?,
                    Arrival::Session(session) => transaction.update_far(*session, journal)?,
                    Arrival::LiveSessions(keys) => transaction.end_all_but(host, &keys)?,
                }
            }
            transaction.commit.save_note(&note_of(host), progress)
        })
    }
}

impl Transaction<'_> {
    /// Returns the `seq` that it has here.
    pub(super) fn append_far(&mut self, mut event: Event, journal: &str) -> Result<u64> {
        let seq = self.commit.next_seq();
        match event.kind {
            EventType::AgentBlocked => {
                self.commit.replace(&block_key(&event, journal), &seq.to_string());
            }
            EventType::Gap => {
                let host = event.host.as_deref().unwrap_or_default();
                let message = event.message.as_ref().unwrap_or(&event.summary);
                self.counters().note_gap(&format!("On {host}: {message}"));
            }
            EventType::AgentStopped => self.note_turn_ended(&event, seq)?,
            EventType::SessionEnd if event.stop_reason == Some(StopReason::Error) => {
                self.note_turn_ended(&event, seq)?;
            }
            _ => {}
        }
        event.seq = seq;
        self.commit.append(event)?;
        Ok(seq)
    }

    fn note_turn_ended(&mut self, event: &Event, seq: u64) -> Result<()> {
        self.change_attention(&event.session_key().unwrap_or_default(), |attention| {
            attention.turn_ended = seq;
            attention.is_seen = false;
        })
    }

    fn update_far(&mut self, mut session: FarSession, journal: &str) -> Result<()> {
        let key = session.status.key().into_owned();
        // An agent here may have chosen an id that begins like a host's.
        if self.commit.sessions().row(&key)?.is_some() {
            return Ok(());
        }
        let known = self.hosts.find(self.commit.sessions(), &key)?;
        // Pruning goes by events, so ended sessions that have none could fill the disk.
        let has_events = || self.commit.sessions().matching(Match::IdOfEvents, &key, false);
        if !session.is_live() && known.is_none() && has_events()?.is_empty() {
            return Ok(());
        }
        for block in &mut session.status.blocks {
            let mut known_blocks = known.iter().flat_map(|known| &known.status.blocks);
            if let Some(known) = known_blocks.find(|it| it.block_id == block.block_id) {
                (block.seq, block.timestamp) = (known.seq, known.timestamp);
                continue;
            }
            let stored = self.commit.seen_value(&block_key(block, journal))?;
            block.seq = match stored.and_then(|seq| seq.parse().ok()) {
                Some(seq) => seq,
                // Its event was pruned, and alerts know a block by its `seq`.
                None => self.append_far(block.clone(), journal)?,
            };
        }
        let FarSession { status, their_since, attention, .. } = &mut session;
        self.outdates_alerts |= known.as_ref().is_none_or(|FarSession { status: old, .. }| {
            (old.state, old.stopped, &old.blocks, &old.answerable)
                != (status.state, status.stopped, &status.blocks, &status.answerable)
        });
        // The clock's offset is measured anew with each link.
        if let Some(known) = known.as_ref().filter(|it| it.their_since == *their_since) {
            status.since = known.status.since;
        }
        let turn_ended = self.commit.next_seq() - 1;
        *attention = known.map_or(FarAttention { turn_ended, ..*attention }, |it| it.attention);
        self.save_far(session)
    }

    /// The host has pruned the others, or has lost its journal. A `gap` has said so.
    fn end_all_but(&mut self, host: &str, keys: &HashSet<String>) -> Result<()> {
        let sessions = self.hosts.live.get(host).into_iter().flatten();
        let gone = sessions.filter(|(key, _)| !keys.contains(*key)).map(|(_, it)| it.clone());
        for mut session in Vec::from_iter(gone) {
            let status = &mut session.status;
            status.state = SessionState::Ended;
            status.since = self.now.unix();
            status.summary = "Its host no longer knows it".into();
            status.blocks.clear();
            status.answerable.clear();
            self.outdates_alerts = true;
            self.save_far(session)?;
        }
        Ok(())
    }

    /// Its cursor stays, so that no event comes twice if it is added again.
    pub(super) fn forget_host(&mut self, host: &str) -> Result<()> {
        for key in self.hosts.live.remove(host).unwrap_or_default().keys() {
            self.commit.delete_session(key)?;
        }
        self.outdates_alerts = true;
        Ok(())
    }

    pub(super) fn save_far(&mut self, session: FarSession) -> Result<()> {
        let status = &session.status;
        let host = status.host.as_deref();
        self.far_bytes += if session.is_live() { 0 } else { session.bytes };
        self.commit.save_session(SessionRows {
            id: &status.key(),
            host,
            is_live: session.is_live(),
            project: status.project.as_ref().map(|project| prefixed(host, project)),
            label: LabelParts::from(status).base(),
            is_unseen: !session.is_live() && session.is_unseen(),
            state: serde_json::to_string(&session)?,
            parts: Vec::new(),
        })?;
        self.hosts.put(session);
        Ok(())
    }
}

fn note_of(host: &str) -> String {
    format!("host {host}")
}

/// A block's id begins with its host's name.
fn block_key(block: &Event, journal: &str) -> Vec<u8> {
    let id = block.block_id.as_deref().unwrap_or_default();
    let host = block.host.as_deref().unwrap_or_default();
    [b"block on ", host.as_bytes(), b":", &digest::of([journal, id]).to_be_bytes()].concat()
}
