//! One transaction's worth of inputs, run through the tracker into the journal.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use echo_common::Time;
use echo_proto::wire::AgentProcess;
use echo_proto::{Event, EventType, Source};

use super::attention::MUTED_NOTE;
use super::hosts::Hosts;
use super::requests::OpenRequests;
use super::status::Counters;
use super::timers::MAX_LIVE_SESSIONS;
use super::{Batch, Content, Input, SessionSources, State, WholeRequest, stored_sessions};
use crate::journal::Commit;
use crate::model::{Fact, Files, Observation, Origin, SeenIds, wording};
use crate::tracker::{CLEARED, Context, Session};
use crate::{FAULT, adapters, unless_it_panics};

/// A cleared session is followed by the next at once, so it is among the last few that changed.
const MAYBE_CLEARED: usize = 16;

pub(super) struct Transaction<'a> {
    pub(super) now: Time,
    pub(super) live: &'a mut HashMap<String, Session>,
    pub(super) requests: &'a mut OpenRequests,
    pub(super) next_deadline: &'a mut Option<Time>,
    pub(super) hosts: &'a mut Hosts,
    pub(super) commit: Commit<'a>,
    files: &'a dyn Files,
    counters: &'a mut Counters,
    probe: &'a mut Option<String>,
    muted_until: &'a mut Option<Time>,
    /// What follows takes effect only once the commit has succeeded.
    new_counters: Option<Counters>,
    new_muted_until: Option<Time>,
    new_requests: Vec<NewRequest>,
    endings: Vec<Event>,
    pub(super) outdates_alerts: bool,
    /// Of other machines' ended sessions, whose size is not ours to choose.
    pub(super) far_bytes: usize,
    /// The sessions that were changed, and their sources before that.
    touched: HashMap<String, SessionSources>,
}

struct NewRequest {
    session_id: String,
    block_id: Option<String>,
    request: WholeRequest,
}

pub(super) struct Outcome {
    pub(super) bytes: usize,
    pub(super) deadline_moved: bool,
    pub(super) outdates_alerts: bool,
    pub(super) to_follow: Vec<SessionSources>,
}

impl<'a> Transaction<'a> {
    pub(super) fn begin(state: &'a mut State, files: &'a dyn Files, now: Time) -> Result<Self> {
        let State { journal, live, hosts, requests, counters, probe, muted_until, next_deadline } =
            state;
        Ok(Self {
            now,
            live,
            hosts,
            requests,
            files,
            next_deadline,
            commit: journal.begin(now)?,
            counters,
            probe,
            new_muted_until: *muted_until,
            muted_until,
            new_counters: None,
            new_requests: Vec::new(),
            endings: Vec::new(),
            outdates_alerts: false,
            far_bytes: 0,
            touched: HashMap::new(),
        })
    }

    pub(super) fn take(&mut self, batch: Batch) -> Result<()> {
        batch.inputs.into_iter().try_for_each(|input| self.take_input(input))?;
        for (file, position) in batch.positions {
            self.commit.save_position(file, position)?;
        }
        batch.notes.iter().try_for_each(|(name, value)| self.commit.save_note(name, value))
    }

    fn take_input(&mut self, Input { content, once, request }: Input) -> Result<()> {
        if let Content::Observed(observation) = &content
            && self.load(&observation.origin)?.has_inherited(&observation.origin)
        {
            // Not remembered, since the session that it was copied from may yet be read.
            return Ok(());
        }
        if once.is_some_and(|key| !self.commit.insert(&key)) {
            return match (content, request) {
                (Content::Observed(observation), Some(request)) => {
                    self.reattach(&observation.origin, request)
                }
                _ => Ok(()),
            };
        }
        match content {
            Content::Observed(observation) => self.observe(*observation, request)?,
            Content::Rejected(cause) => self.reject(&cause),
            Content::RejectedReply(cause) => {
                self.reject(&format!("a reply from the phone: {cause}"));
                self.counters().rejected_replies += 1;
            }
            Content::Skipped(cause) => {
                self.reject(&cause);
                self.gap(format!("Skipped {cause}"), Some(1))?;
            }
            Content::Lost { message, count } => self.gap(message, count)?,
            Content::Probe(token) => *self.probe = Some(token),
        }
        Ok(())
    }

    /// Brings the session into `live` for the length of this transaction, whatever its state.
    /// Returns whether there is one.
    pub(super) fn load_stored(&mut self, id: &str) -> Result<bool> {
        if !self.live.contains_key(id)
            && let Some(stored) = stored_sessions::load(self.commit.sessions(), id)?
        {
            self.adopt(stored);
        }
        Ok(self.live.contains_key(id))
    }

    /// The same, and begins a new one if there is none.
    fn load(&mut self, origin: &Origin) -> Result<&Session> {
        let id = &origin.session_id;
        if !self.load_stored(id)? {
            self.discard(id)?;
            self.adopt(Session::new(origin, adapters::quirks_of(&origin.agent)));
        }
        Ok(&self.live[id])
    }

    fn adopt(&mut self, session: Session) {
        self.touched.insert(session.id().to_owned(), SessionSources::default());
        self.live.insert(session.id().to_owned(), session);
    }

    /// The session that the user cleared to begin this one.
    fn predecessor(&self, start: &Origin) -> Result<Option<Session>> {
        let table = self.commit.sessions();
        let stored = table.latest(MAYBE_CLEARED)?.into_iter();
        let stored = stored.filter_map(|id| stored_sessions::load(table, &id).transpose());
        let stored = stored.collect::<Result<Vec<_>>>()?;
        let candidates = self.live.values().chain(&stored).filter(|it| it.is_continued_by(start));
        Ok(candidates.max_by_key(|session| session.last_heard_at()).cloned())
    }

    pub(super) fn mute_all(&mut self, until: Option<Time>) -> Result<()> {
        self.new_muted_until = until;
        self.commit.save_note(MUTED_NOTE, &until)
    }

    /// A hook has sent its request again, because it lost its connection or had to spool.
    fn reattach(&mut self, origin: &Origin, request: WholeRequest) -> Result<()> {
        // A copy from the spool is no sign that its hook still waits.
        if request.requester.is_some() {
            self.outdates_alerts = true;
            let at = origin.claimed_at.unwrap_or(origin.at);
            let block =
                self.step(&origin.session_id, |session, _| session.reattach(&request.binding, at))?;
            let session_id = origin.session_id.clone();
            self.new_requests.push(NewRequest { session_id, block_id: block.flatten(), request });
        }
        Ok(())
    }

    fn observe(&mut self, observation: Observation, request: Option<WholeRequest>) -> Result<()> {
        let id = observation.origin.session_id.clone();
        let had_status = self.live.get(&id).is_some_and(Session::has_status);
        let had_process =
            self.live.get(&id).is_some_and(|it| it.is_live() && it.process().is_some());
        let Origin { process: its_process, at, .. } = observation.origin;
        let cleared = observation.follows_a_clear().then(|| self.predecessor(&observation.origin));
        let cleared = cleared.transpose()?.flatten();
        let asked = self.step(&id, |session, cx| {
            cleared.inspect(|cleared| session.carry_on_from(cleared));
            session.observe(observation, cx);
            cx.requested_block.take()
        })?;
        self.outdates_alerts |= request.as_ref().is_some_and(|it| it.requester.is_some());
        self.new_requests.extend(request.map(|request| NewRequest {
            session_id: id.clone(),
            block_id: asked.flatten(),
            request,
        }));
        let replaces_others =
            |session: &Session| session.has_status() && session.quirks().one_session_per_process;
        if !had_status && self.live.get(&id).is_some_and(replaces_others) {
            let is_replaced = |other: &Session| {
                other.id() != id
                    && other.has_status()
                    && other.watchable_process().is_some_and(|process| Some(process) == its_process)
            };
            self.end_sessions(is_replaced, Source::Status, at, CLEARED)?;
        }
        let is_taken_up = |it: &&Session| it.is_live() && it.quirks().leaves_sessions_open;
        if !had_process && let Some(session) = self.live.get(&id).filter(is_taken_up).cloned() {
            self.end_sessions(
                |other| session.takes_the_place_of(other),
                Source::Hook,
                at,
                CLEARED,
            )?;
        }
        Ok(())
    }

    pub(super) fn process_exited(&mut self, process: AgentProcess) -> Result<()> {
        for id in self.ids_of(|session| session.watchable_processes().any(|it| it == process)) {
            self.step(&id, |session, cx| session.process_exited(process, cx))?;
        }
        Ok(())
    }

    /// Gives up a session's state. Its events stay, and it starts anew when it is next heard from.
    pub(super) fn discard(&mut self, id: &str) -> Result<()> {
        self.live.remove(id);
        if self.commit.delete_session(id)? {
            let id = wording::quote(id);
            self.gap(
                format!(
                    "Lost the state of session {id}, which could not be used. Its events are kept"
                ),
                None,
            )?;
        }
        Ok(())
    }

    pub(super) fn end_sessions(
        &mut self,
        chosen: impl Fn(&Session) -> bool,
        source: Source,
        at: Time,
        reason: &str,
    ) -> Result<()> {
        for id in self.ids_of(chosen) {
            let origin = Origin::new(source, at);
            let facts = vec![Fact::SessionEnded { reason: reason.into() }];
            self.step(&id, |session, cx| session.observe(Observation { origin, facts }, cx))?;
        }
        Ok(())
    }

    pub(super) fn ids_of(&self, chosen: impl Fn(&Session) -> bool) -> Vec<String> {
        self.live
            .values()
            .filter(|session| chosen(session))
            .map(|session| session.id().to_owned())
            .collect()
    }

    /// Lets `change` work on a loaded session, and journals the events that it makes.
    pub(super) fn step<T>(
        &mut self,
        id: &str,
        change: impl FnOnce(&mut Session, &mut Context) -> T,
    ) -> Result<Option<T>> {
        let Some(session) = self.live.get_mut(id) else { return Ok(None) };
        if !self.touched.contains_key(id) {
            self.touched.insert(id.to_owned(), SessionSources::of(session));
        }
        let mut cx = Context::new(self.now, self.commit.next_seq(), &mut self.commit, self.files);
        let before = session.clone();
        // A fault of ours must cost one input: a spooled one would otherwise return at every start.
        let Some(result) = unless_it_panics(|| change(session, &mut cx)) else {
            *session = before;
            self.gap(format!("Skipped an input {FAULT}"), None)?;
            return Ok(None);
        };
        self.outdates_alerts |= session.has_stopped_or_resumed_since(&before);
        for event in cx.events {
            if event.kind == EventType::AgentUnblocked {
                self.endings.push(event.clone());
            }
            self.commit.append(event)?;
        }
        Ok(Some(result))
    }

    pub(super) fn counters(&mut self) -> &mut Counters {
        self.new_counters.get_or_insert_with(|| self.counters.clone())
    }

    fn reject(&mut self, cause: &str) {
        tracing::warn!("rejected {}", cause.escape_debug());
        self.counters().rejected += 1;
    }

    fn gap(&mut self, message: String, lost: Option<u64>) -> Result<()> {
        tracing::warn!("gap: {}", message.escape_debug());
        self.counters().note_gap(&message);
        self.commit.append(gap(self.commit.next_seq(), self.now, message, lost))
    }

    pub(super) fn finish(mut self) -> Result<Outcome> {
        let mut to_follow = Vec::new();
        let mut deadline = *self.next_deadline;
        for (id, before) in &self.touched {
            let Some(session) = self.live.get_mut(id) else { continue };
            if session.exists() {
                self.commit.save_session(session.changed_rows()?)?;
            }
            deadline = deadline.into_iter().chain(session.deadline()).min();
            to_follow.extend(
                Some(SessionSources::of(session)).filter(|now| now != before && session.is_live()),
            );
            if !session.is_live() {
                self.live.remove(id);
            }
        }
        if self.live.len() > MAX_LIVE_SESSIONS {
            deadline = deadline.into_iter().chain([self.now + Duration::from_secs(1)]).min();
        }
        if let Some(counters) = &self.new_counters {
            self.commit.save_note(Counters::NOTE, counters)?;
        }
        let bytes = self.commit.finish()? + self.far_bytes;

        *self.muted_until = self.new_muted_until;
        if let Some(counters) = self.new_counters {
            *self.counters = counters;
        }
        for NewRequest { session_id, block_id, request } in self.new_requests {
            self.requests.add(session_id, block_id, request);
        }
        self.endings.into_iter().for_each(|ending| self.requests.end(ending));
        for id in self.touched.keys() {
            self.requests.forget_ended(id, self.live.get(id));
            self.outdates_alerts |=
                self.live.get(id).is_some_and(|it| self.requests.offer_to_server(it));
        }
        let deadline_moved = std::mem::replace(self.next_deadline, deadline) != deadline;
        Ok(Outcome { bytes, deadline_moved, outdates_alerts: self.outdates_alerts, to_follow })
    }
}

/// A known loss that belongs to no one session.
pub(crate) fn gap(seq: u64, now: Time, message: String, lost: Option<u64>) -> Event {
    let mut event = Event::default();
    event.seq = seq;
    event.kind = EventType::Gap;
    event.timestamp = now.unix();
    event.agent = "echo".into();
    event.source = Source::Daemon;
    event.summary = wording::quote(message.split(". ").next().unwrap_or(&message));
    event.message = Some(message);
    event.lost = lost;
    event
}
