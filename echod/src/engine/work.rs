//! One transaction's worth of inputs, run through the tracker into the journal.

use std::collections::HashMap;

use anyhow::Result;
use echo_proto::wire::AgentProcess;
use echo_proto::{Event, EventType, Source};

use super::requests::OpenRequests;
use super::status::Tally;
use super::upkeep::MAX_LIVE_SESSIONS;
use super::{Asking, Batch, Content, Input, State, Whereabouts};
use crate::journal::Commit;
use crate::model::request::Files;
use crate::model::{Fact, Observation, Origin, wording};
use crate::tracker::{Context, Memory, Session};
use crate::{FAULT, unless_it_panics};

pub(super) struct Work<'a> {
    pub(super) now: f64,
    pub(super) live: &'a mut HashMap<String, Session>,
    pub(super) requests: &'a mut OpenRequests,
    pub(super) next_deadline: &'a mut f64,
    commit: Commit<'a>,
    files: &'a dyn Files,
    tally: &'a mut Tally,
    probe: &'a mut Option<String>,
    /// What follows takes effect only once the commit has succeeded.
    new_tally: Option<Tally>,
    /// Each with its session, and its block if it has one.
    new_requests: Vec<(String, Option<String>, Asking)>,
    endings: Vec<Event>,
    came_to_rest: bool,
    /// The sessions that were changed, and their whereabouts before that.
    touched: HashMap<String, Whereabouts>,
}

pub(super) struct Outcome {
    pub(super) bytes: usize,
    pub(super) deadline_moved: bool,
    pub(super) came_to_rest: bool,
    pub(super) to_follow: Vec<Whereabouts>,
}

impl<'a> Work<'a> {
    pub(super) fn begin(state: &'a mut State, files: &'a dyn Files, now: f64) -> Result<Self> {
        let State { journal, live, requests, tally, probe, next_deadline } = state;
        Ok(Self {
            now,
            live,
            requests,
            files,
            next_deadline,
            commit: journal.begin(now)?,
            tally,
            probe,
            new_tally: None,
            new_requests: Vec::new(),
            endings: Vec::new(),
            came_to_rest: false,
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

    fn take_input(&mut self, Input { content, once, asking }: Input) -> Result<()> {
        if let Content::Observed(observation) = &content
            && self.load(&observation.origin)?.inherited(&observation.origin)
        {
            // Not remembered, since the session that it was copied from may yet be read.
            return Ok(());
        }
        if once.is_some_and(|key| !self.commit.remember(&key)) {
            return match (content, asking) {
                (Content::Observed(observation), Some(asking)) => {
                    self.reattach(&observation.origin, asking)
                }
                _ => Ok(()),
            };
        }
        match content {
            Content::Observed(observation) => self.observe(*observation, asking)?,
            Content::Rejected(cause) => self.reject(&cause),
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
    fn load(&mut self, origin: &Origin) -> Result<&Session> {
        let id = &origin.session_id;
        if !self.live.contains_key(id) {
            let stored = self.commit.session(id)?;
            if stored.is_none() {
                self.discard(id)?;
            }
            self.live.insert(id.clone(), stored.unwrap_or_else(|| Session::new(origin)));
            self.touched.insert(id.clone(), Whereabouts::default());
        }
        Ok(&self.live[id])
    }

    /// A hook has sent its request again, because it lost its connection or had to spool.
    fn reattach(&mut self, origin: &Origin, asking: Asking) -> Result<()> {
        // A copy from the spool is no sign that its hook still waits.
        if asking.asker.is_some() {
            let at = origin.claimed_at.unwrap_or(origin.at);
            let block =
                self.step(&origin.session_id, |session, _| session.reattach(&asking.binding, at))?;
            self.new_requests.push((origin.session_id.clone(), block.flatten(), asking));
        }
        Ok(())
    }

    fn observe(&mut self, observation: Observation, asking: Option<Asking>) -> Result<()> {
        let id = observation.origin.session_id.clone();
        let had_level = self.live.get(&id).is_some_and(Session::has_level);
        let Origin { process: its_process, at, .. } = observation.origin;
        let asked = self.step(&id, |session, cx| {
            session.observe(observation, cx);
            cx.asked.take()
        })?;
        self.new_requests.extend(asking.map(|asking| (id.clone(), asked.flatten(), asking)));
        if !had_level && self.live.get(&id).is_some_and(Session::has_level) {
            // A process has one status file, and if it names a new session, the old one is over.
            let is_replaced = |other: &Session| {
                other.id() != id
                    && other.has_level()
                    && other.watchable_process().is_some_and(|process| Some(process) == its_process)
            };
            self.end_sessions(is_replaced, Source::Status, at, "clear")?;
        }
        Ok(())
    }

    pub(super) fn bury(&mut self, process: AgentProcess) -> Result<()> {
        for id in self.ids_of(|session| session.watchable_processes().any(|it| it == process)) {
            self.step(&id, |session, cx| session.lose_process(process, cx))?;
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
        at: f64,
        reason: &str,
    ) -> Result<()> {
        for id in self.ids_of(chosen) {
            let origin = Origin { source, at, ..Origin::default() };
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
            self.touched.insert(id.to_owned(), Whereabouts::of(session));
        }
        let mut cx = Context::new(self.now, self.commit.next_seq(), &mut self.commit);
        cx.files = self.files;
        let before = session.clone();
        // A fault of ours must cost one input: a spooled one would otherwise return at every start.
        let Some(result) = unless_it_panics(|| change(session, &mut cx)) else {
            *session = before;
            self.gap(format!("Skipped an input {FAULT}"), None)?;
            return Ok(None);
        };
        self.came_to_rest |= session.has_come_to_rest_since(&before);
        for event in cx.events {
            if event.kind == EventType::AgentUnblocked {
                self.endings.push(event.clone());
            }
            self.commit.append(event)?;
        }
        Ok(Some(result))
    }

    fn tally(&mut self) -> &mut Tally {
        self.new_tally.get_or_insert_with(|| self.tally.clone())
    }

    fn reject(&mut self, cause: &str) {
        tracing::warn!("rejected {}", cause.escape_debug());
        self.tally().rejected += 1;
    }

    fn gap(&mut self, message: String, lost: Option<u64>) -> Result<()> {
        tracing::warn!("gap: {}", message.escape_debug());
        self.tally().note_gap(&message);
        self.commit.append(gap(self.commit.next_seq(), self.now, message, lost))
    }

    pub(super) fn finish(mut self) -> Result<Outcome> {
        let (mut to_follow, mut deadline) = (Vec::new(), *self.next_deadline);
        for (id, before) in &self.touched {
            let Some(session) = self.live.get_mut(id) else { continue };
            if session.exists() {
                self.commit.save_session(session)?;
            }
            deadline = session.deadline().map_or(deadline, |due| due.min(deadline));
            to_follow.extend(
                Some(Whereabouts::of(session)).filter(|now| now != before && session.is_live()),
            );
            if !session.is_live() {
                self.live.remove(id);
            }
        }
        if self.live.len() > MAX_LIVE_SESSIONS {
            deadline = deadline.min(self.now + 1.0);
        }
        if let Some(tally) = &self.new_tally {
            self.commit.save_note(Tally::NOTE, tally)?;
        }
        let bytes = self.commit.finish()?;

        if let Some(tally) = self.new_tally {
            *self.tally = tally;
        }
        for (session_id, block_id, asking) in self.new_requests {
            self.requests.add(session_id, block_id, asking);
        }
        self.endings.into_iter().for_each(|ending| self.requests.end(ending));
        self.touched.keys().for_each(|id| self.requests.forget_ended(id, self.live.get(id)));
        let deadline_moved = std::mem::replace(self.next_deadline, deadline) != deadline;
        Ok(Outcome { bytes, deadline_moved, came_to_rest: self.came_to_rest, to_follow })
    }
}

/// A known loss that belongs to no one session.
pub(crate) fn gap(seq: u64, now: f64, message: String, lost: Option<u64>) -> Event {
    let mut event = Event::default();
    (event.seq, event.kind, event.timestamp) = (seq, EventType::Gap, now);
    (event.agent, event.source) = ("echo".into(), Source::Daemon);
    event.summary = wording::quote(message.split(". ").next().unwrap_or(&message));
    (event.message, event.lost) = (Some(message), lost);
    event
}
