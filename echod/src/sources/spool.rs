//! Drains the spool: each session's hooks in order, with their original times, and deleting only
//! what is committed. No session waits long for another's backlog.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io;
use std::time::{Duration, Instant};

use anyhow::Result;
use echo_common::Time;
use echo_common::spool::Spool;

use super::outbox::Outbox;
use super::spool_entry;
use super::transcripts::TranscriptReader;
use crate::engine::{Content, Input, SessionSources};
use crate::is_out_of_descriptors;

/// A spool of up to this many entries is soon drained, so it is done in the order of arrival.
const SMALL_BACKLOG: usize = 2048;

/// How long draining may keep the collector from its other work.
const TIME_SLICE: Duration = Duration::from_millis(5);

/// How many of the hooks' losses have been reported.
const LOST_NOTE: &str = "spool_lost";

pub(super) struct Backlog {
    spool: Spool,
    /// By session. None is empty.
    queues: HashMap<String, Queue>,
    /// Of all the entries in them.
    names: HashSet<String>,
    arrivals: u64,
    /// What [`Spool::blocks_used`] said just before the latest listing.
    blocks_listed: u64,
    has_drained: bool,
    /// How many of the hooks' losses the journal has a `gap` for, once known.
    losses_reported: Option<u64>,
}

#[derive(Default)]
struct Queue {
    /// Each name with its place in the order of arrival.
    entries: VecDeque<(u64, String)>,
    /// The first entry, if it has been read and waits for its transcript.
    first: Option<Input>,
}

impl Backlog {
    pub(super) fn new(spool: Spool) -> Self {
        Self {
            spool,
            queues: HashMap::new(),
            names: HashSet::new(),
            arrivals: 0,
            blocks_listed: 0,
            has_drained: false,
            losses_reported: None,
        }
    }

    pub(super) fn earliest_stamp(&self) -> Option<Time> {
        self.spool.earliest_stamp()
    }

    pub(super) fn has_work(&self) -> bool {
        !self.queues.is_empty()
    }

    pub(super) fn has_hooks_of(&self, session_id: &str) -> bool {
        self.queues.contains_key(session_id)
    }

    /// Whether a hook has spooled since the last survey. It is known before any watch reports it.
    pub(super) fn has_new_entries(&self) -> bool {
        self.spool.blocks_used() != self.blocks_listed
    }

    /// Finds the entries that are new, and whose they are.
    pub(super) fn survey(&mut self, out: &mut Outbox) -> Result<()> {
        self.blocks_listed = self.spool.blocks_used();
        for name in unless_unreadable(self.spool.entries(|name| !self.names.contains(name)))? {
            let session_id =
                unless_unreadable(spool_entry::session_id(&self.spool.dir().join(&name)))?;
            self.arrivals += 1;
            self.names.insert(name.clone());
            self.queues.entry(session_id).or_default().entries.push_back((self.arrivals, name));
        }
        if !self.has_work() && std::mem::take(&mut self.has_drained) {
            self.queues = HashMap::new();
            self.names = HashSet::new();
            let _ = self.spool.mark_empty();
            echo_platform::release_freed_memory();
        }
        if self.has_work() { Ok(()) } else { self.report_losses(out) }
    }

    /// Drains for one time slice.
    pub(super) fn drain_some(
        &mut self,
        transcripts: &mut TranscriptReader,
        out: &mut Outbox,
    ) -> Result<()> {
        let began = Instant::now();
        let mut stalled = HashSet::new();
        while began.elapsed() < TIME_SLICE
            && let Some(session_id) = self.next_session(&stalled)
        {
            if !self.take_first(&session_id, transcripts, out)? {
                stalled.insert(session_id);
            }
        }
        out.commit()?;
        if self.has_drained && !self.has_work() { self.survey(out) } else { Ok(()) }
    }

    /// Drains one session for one time slice. Returns whether that was all of it.
    pub(super) fn drain_session(
        &mut self,
        session_id: &str,
        transcripts: &mut TranscriptReader,
        out: &mut Outbox,
    ) -> Result<bool> {
        let began = Instant::now();
        while began.elapsed() < TIME_SLICE && self.take_first(session_id, transcripts, out)? {}
        Ok(!self.has_hooks_of(session_id))
    }

    /// In a large backlog the shortest queue goes first, and of those the latest.
    fn next_session(&self, stalled: &HashSet<String>) -> Option<String> {
        let ready = self.queues.iter().filter(|(session_id, _)| !stalled.contains(*session_id));
        let next = ready.min_by_key(|(_, Queue { entries, .. })| match entries[0].0 {
            arrival if self.names.len() <= SMALL_BACKLOG => (0, arrival),
            arrival => (entries.len(), u64::MAX - arrival),
        });
        next.map(|(session_id, _)| session_id.clone())
    }

    /// Returns false if the session has no entry, or its transcript must be read further first.
    fn take_first(
        &mut self,
        session_id: &str,
        transcripts: &mut TranscriptReader,
        out: &mut Outbox,
    ) -> Result<bool> {
        let Some(queue) = self.queues.get_mut(session_id) else { return Ok(false) };
        let entry = self.spool.dir().join(&queue.entries[0].1);
        let input = match queue.first.take() {
            None => spool_entry::read(&entry, &out.engine.redactor())?,
            read => read,
        };
        // What the session wrote before this hook ran goes first.
        if let Some(Input { content: Content::Observed(observation), .. }) = &input {
            let origin = &observation.origin;
            let until = Some(origin.claimed_at.unwrap_or(origin.at));
            if !transcripts.catch_up(&SessionSources::in_origin(origin), until, out)? {
                queue.first = input;
                return Ok(false);
            }
        }
        queue.entries.pop_front().map(|(_, name)| self.names.remove(&name));
        if queue.entries.is_empty() {
            self.queues.remove(session_id);
        }
        self.has_drained = true;
        out.batch.inputs.extend(input);
        out.drained.push(entry);
        out.commit_if_full().map(|()| true)
    }

    /// Forgets all that the journal may not have.
    pub(super) fn reset(&mut self) {
        *self = Self::new(self.spool.clone());
    }

    fn report_losses(&mut self, out: &mut Outbox) -> Result<()> {
        let lost = self.spool.lost();
        let reported = match self.losses_reported {
            Some(reported) => reported,
            None => out.engine.feed().note(LOST_NOTE)?.unwrap_or(0),
        };
        if lost != reported {
            // A counter that went down was deleted, with whatever it had counted meanwhile.
            let count = lost.checked_sub(reported);
            let amount = count.map_or(format!("at least {lost}"), |count| count.to_string());
            let message = format!(
                "Lost {amount} hook events: echod was away, and the spool or the disk was full"
            );
            out.batch.inputs.extend((lost > 0).then(|| Content::Lost { message, count }.into()));
            out.batch.notes.push((LOST_NOTE, lost.into()));
            out.commit()?;
            let _ = self.spool.mark_empty();
        }
        self.losses_reported = Some(lost);
        Ok(())
    }
}

/// Fails only if trying again could help.
fn unless_unreadable<T: Default>(result: io::Result<T>) -> io::Result<T> {
    result
        .or_else(|error| if is_out_of_descriptors(&error) { Err(error) } else { Ok(T::default()) })
}
