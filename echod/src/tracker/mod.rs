//! Decides the state of a session from what all the sources say, and which events that makes.
//!
//! The tracker does no I/O. It is handed the clock, a [`Memory`] of ids, and a view of [`Files`].
//! Sources overlap, lag and go missing, so every rule here must hold whichever tells first.

mod activity;
mod blocks;
mod calls;
mod decisions;
mod hints;
mod lifecycle;
mod part;
mod prompts;
mod requests;
mod results;
mod session;
mod speech;
mod subagents;
#[cfg(test)]
mod tests;
mod turns;
mod usage;

use echo_proto::{BlockReason, Event, EventType, Source};

use crate::model::request::Files;
use crate::model::{Fact, Observation, Origin, digest, limits, wording};

pub(crate) use decisions::Resolution;
pub(crate) use lifecycle::EXPIRED;
pub(crate) use session::Session;

/// The reason for a session's end, when the agent gave none.
pub(crate) const PROCESS_EXITED: &str = "process_exited";

/// No wait for a slower source is longer. A deadline further off means that the clock went back.
const LONGEST_GRACE: f64 = 5.0;

/// Which ids have been met. It has no size limit that a backlog could overrun.
pub(crate) trait Memory {
    fn recalls(&mut self, key: &[u8]) -> bool;
    /// Returns whether the key is new.
    fn remember(&mut self, key: &[u8]) -> bool;
    /// Remembers the key with a value, and returns the one that it had, unless it is new.
    fn replace(&mut self, key: &[u8], value: &str) -> Option<String>;
}

#[cfg(any(test, feature = "fuzzing"))]
impl Memory for std::collections::HashMap<Vec<u8>, String> {
    fn recalls(&mut self, key: &[u8]) -> bool {
        self.contains_key(key)
    }

    fn remember(&mut self, key: &[u8]) -> bool {
        self.replace(key, "").is_none()
    }

    fn replace(&mut self, key: &[u8], value: &str) -> Option<String> {
        self.insert(key.to_vec(), value.into())
    }
}

/// What the tracker is handed, and where it leaves its results.
pub(crate) struct Context<'a> {
    now: f64,
    next_seq: u64,
    memory: &'a mut dyn Memory,
    /// Asked only when a block opens.
    pub(crate) files: &'a dyn Files,
    pub(crate) events: Vec<Event>,
    /// The block that a [`Fact::PermissionAsked`] opened or was found to be.
    pub(crate) asked: Option<String>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(now: f64, next_seq: u64, memory: &'a mut dyn Memory) -> Self {
        Self { now, next_seq, memory, files: &(), events: Vec::new(), asked: None }
    }
}

fn is_over(grace_end: f64, now: f64) -> bool {
    now >= grace_end || grace_end - now > LONGEST_GRACE
}

impl Session {
    pub(crate) fn observe(&mut self, observation: Observation, cx: &mut Context) {
        let Observation { origin, facts } = observation;
        self.follow_clock(cx.now);
        let mut step = Step { session: self, cx, origin: &origin };
        for fact in facts {
            step.take(fact);
        }
        step.update_state();
    }

    /// When to call [`Self::tick`], if nothing is observed first.
    pub(crate) fn deadline(&self) -> Option<f64> {
        self.graces().chain(self.expiry_due()).reduce(f64::min)
    }

    pub(crate) fn is_due(&self, now: f64) -> bool {
        self.graces().any(|end| is_over(end, now))
            || self.expiry_due().is_some_and(|due| now >= due)
    }

    /// When each wait for a slower source ends.
    fn graces(&self) -> impl Iterator<Item = f64> {
        let ends = [
            self.announcement_due(),
            self.unexplained_wait_due(),
            self.turn_end_due(),
            self.abandoned_calls_due(),
            self.unannounced_question_due(),
            self.lull_due(),
        ];
        ends.into_iter().flatten().filter(|_| self.is_live())
    }

    /// Acts on whatever a slower source has now had time to contradict.
    pub(crate) fn tick(&mut self, cx: &mut Context) {
        self.follow_clock(cx.now);
        let origin = Origin { source: Source::Daemon, at: cx.now, ..Origin::default() };
        let mut step = Step { session: self, cx, origin: &origin };
        if step.is_due(Session::announcement_due) {
            step.announce();
        }
        if step.is_due(Session::unexplained_wait_due) {
            step.open_unexplained_wait();
        }
        if step.is_due(Session::turn_end_due) {
            step.confirm_turn_end();
        }
        step.finish_abandoned_calls();
        step.open_unannounced_questions();
        if step.session.expiry_due().is_some_and(|due| step.cx.now >= due) {
            step.end(EXPIRED.into());
        }
        step.update_state();
    }
}

/// One session, taking in one observation.
struct Step<'a, 'c> {
    session: &'a mut Session,
    cx: &'a mut Context<'c>,
    origin: &'a Origin,
}

impl<'c> Step<'_, 'c> {
    fn take(&mut self, fact: Fact) {
        // Neither is evidence that a session is running.
        if !matches!(fact, Fact::Unrecognized { .. } | Fact::Totals(_)) {
            self.greet(&fact);
        }
        match fact {
            Fact::SessionStarted(start) => self.start(start),
            Fact::SessionEnded { reason } => self.end(reason),
            Fact::Prompt(text) => self.prompt(text),
            Fact::Schedule(prompts) => self.session.turn.set_schedule(&prompts),
            Fact::ScheduledPrompt(text) => self.scheduled_prompt(&text),
            Fact::Alive => {}
            Fact::Working => self.work(),
            Fact::Paused => self.pause(),
            Fact::TurnEnded(end) => self.end_turn(end),
            Fact::TurnSeemsOver(end) => self.suspect_turn_end(end),
            Fact::CallStarted(call) => self.start_call(call),
            Fact::CallsUnderway(calls) => self.adopt_calls(calls),
            Fact::CallProceeded(id) => self.let_call_run(&id),
            Fact::CallFinished(result) => self.finish_call(result),
            Fact::PermissionAsked(call) => self.ask_permission(call),
            Fact::InputAsked(request) => self.ask_for_input(request),
            Fact::InputGiven(key) => self.take_input(&key),
            Fact::StillWaiting(hint) => self.remind_of_wait(&hint),
            Fact::TeammateWaiting(hint) => self.wait_for_teammate(&hint),
            Fact::TeammateFinished => self.stop_waiting_for_teammates(),
            Fact::StillIdle { message } => self.remind_of_idleness(message),
            Fact::Level(level) => self.set_level(level),
            Fact::Message { id, text } => self.message(id, text),
            Fact::Delta(text) => self.delta(text),
            Fact::Usage { message_id, usage } => self.count_usage(&message_id, usage),
            Fact::Totals(totals) => self.take_totals(totals),
            Fact::Failure(failure) => self.failure(failure),
            Fact::SubagentFailed(failure) => self.fail_subagent(failure),
            Fact::SubagentStarted { agent_type } => self.start_subagent(agent_type),
            Fact::SubagentStopped { agent_type } => self.stop_subagent(agent_type),
            Fact::CompactionBegan { reason } => self.begin_compaction(reason),
            Fact::Compacted { reason, witness } => self.compacted(reason, witness),
            Fact::Unrecognized { name, payload } => {
                let summary = wording::introduce("Sent something unrecognized", &name);
                let mut event = self.event_with_content(EventType::Unrecognized, summary);
                (event.name, event.payload) = (Some(name), Some(payload));
                self.append(event);
            }
        }
    }

    /// The same step, for something that was observed earlier and held back.
    fn as_of<'b>(&'b mut self, origin: &'b Origin) -> Step<'b, 'c> {
        Step { session: self.session, cx: self.cx, origin }
    }

    fn event(&self, kind: EventType, summary: impl Into<String>) -> Event {
        let (session, origin) = (&self.session, self.origin);
        let mut event = Event::default();
        event.kind = kind;
        event.timestamp = origin.claimed_at.unwrap_or(origin.at);
        event.session_id = Some(session.id.clone());
        event.agent = session.agent.clone();
        event.source = origin.source;
        event.summary = summary.into();
        event.cwd = origin.cwd.clone().or_else(|| session.cwd.clone());
        event.project = session.project();
        event.agent_id = origin.agent_id.clone();
        event
    }

    /// An event that will quote the input, and so shares its marks.
    fn event_with_content(&self, kind: EventType, summary: impl Into<String>) -> Event {
        let mut event = self.event(kind, summary);
        event.truncated = self.origin.marks.truncated;
        event.redacted = self.origin.marks.redacted;
        event
    }

    fn emit(&mut self, event: Event) {
        self.announce();
        let is_news = !matches!(event.kind, EventType::AgentUnblocked | EventType::MessageDelta)
            && event.block_reason != Some(BlockReason::IdlePrompt);
        if is_news && self.session.is_live() {
            self.session.latest_summary = wording::with_last_words(&event);
        }
        self.append(event);
    }

    fn append(&mut self, mut event: Event) {
        event.seq = self.cx.next_seq;
        self.cx.next_seq += 1;
        limits::fit_event(&mut event);
        self.cx.events.push(event);
    }

    /// Whether this was observed before `time`. A time in the future, left by a clock that has
    /// since been set back, orders nothing.
    fn predates(&self, time: f64) -> bool {
        self.origin.at < time && time <= self.cx.now
    }

    fn is_due(&self, deadline: fn(&Session) -> Option<f64>) -> bool {
        self.session.is_live()
            && deadline(self.session).is_some_and(|end| is_over(end, self.cx.now))
    }

    fn is_from_main_agent(&self) -> bool {
        self.origin.agent_id.is_none()
    }

    fn recalls(&mut self, kind: &str, id: &str) -> bool {
        let key = self.key(kind, id);
        self.cx.memory.recalls(&key)
    }

    /// Returns whether this session is meeting the id for the first time.
    fn remember(&mut self, kind: &str, id: &str) -> bool {
        let key = self.key(kind, id);
        self.cx.memory.remember(&key)
    }

    /// The session comes first, so that its keys lie together on disk.
    fn key(&self, kind: &str, id: &str) -> [u8; 16] {
        let (session, own) = (digest::of([&self.session.id]), digest::of([kind, id]));
        (u128::from(session) << 64 | u128::from(own)).to_be_bytes()
    }
}
