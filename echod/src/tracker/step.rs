//! What a rule works with: one session, one observation's origin, and a place to put events.

use echo_common::Time;
use echo_proto::{BlockReason, Event, EventType};

use super::rules::{attention, lifecycle};
use super::{Session, precedence};
use crate::model::{Files, LONGEST_WAIT, Origin, SeenIds, digest, limits, wording};

/// What the tracker is handed, and where it leaves its results.
pub(crate) struct Context<'a> {
    pub(super) now: Time,
    pub(super) next_seq: u64,
    pub(super) seen: &'a mut dyn SeenIds,
    pub(super) files: &'a dyn Files,
    pub(crate) events: Vec<Event>,
    /// The block that a request for permission opened, or was found to have.
    pub(crate) requested_block: Option<String>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(
        now: Time,
        next_seq: u64,
        seen: &'a mut dyn SeenIds,
        files: &'a dyn Files,
    ) -> Self {
        Self { now, next_seq, seen, files, events: Vec::new(), requested_block: None }
    }
}

/// Whether a wait for a slower source is over. So is one that a clock set back has stretched.
pub(super) fn has_passed(deadline: Time, now: Time) -> bool {
    now >= deadline || deadline.since(now) > LONGEST_WAIT
}

pub(super) struct Step<'a, 'c> {
    pub(super) session: &'a mut Session,
    pub(super) cx: &'a mut Context<'c>,
    pub(super) origin: &'a Origin,
}

impl<'c> Step<'_, 'c> {
    /// The same step, for something that was observed earlier and held back.
    pub(super) fn as_of<'b>(&'b mut self, origin: &'b Origin) -> Step<'b, 'c> {
        Step { session: self.session, cx: self.cx, origin }
    }

    /// Whether this was observed before `time`.
    pub(super) fn predates(&self, time: Time) -> bool {
        precedence::is_outdated(self.origin.at, time, self.cx.now)
    }

    pub(super) fn is_from_main_agent(&self) -> bool {
        self.origin.agent_id.is_none()
    }

    /// A new event, with the fields that all of a session's events have.
    pub(super) fn event(&self, kind: EventType, summary: impl Into<String>) -> Event {
        let Self { session, origin, .. } = self;
        let mut event = Event::default();
        event.kind = kind;
        event.timestamp = origin.claimed_at.unwrap_or(origin.at).unix();
        event.session_id = Some(session.id.clone());
        event.agent = session.agent.clone();
        event.source = origin.source;
        event.summary = summary.into();
        event.cwd = origin.cwd.clone().or_else(|| session.cwd.clone());
        event.project = session.project();
        event.session_name = session.name.clone();
        event.repo = session.git.repo().map(Into::into);
        event.branch = session.git.branch().map(Into::into);
        event.agent_id = origin.agent_id.clone();
        event.turn_id = match kind {
            EventType::SessionStart | EventType::SessionEnd => None,
            EventType::ContextCompacted | EventType::Unrecognized if !session.turn.is_open() => {
                None
            }
            // The rest can trail their turn's end, and still belong to it.
            _ => session.turn.event_id(origin),
        };
        event
    }

    /// An event that will quote the input, and so shares its marks.
    pub(super) fn event_with_content(&self, kind: EventType, summary: impl Into<String>) -> Event {
        let mut event = self.event(kind, summary);
        event.truncated = self.origin.marks.truncated;
        event.redacted = self.origin.marks.redacted;
        event
    }

    /// Adds an event to the stream, after the session's start if that is still to be reported.
    pub(super) fn emit(&mut self, event: Event) {
        lifecycle::report_pending_start(self);
        let trails_its_turn = event.kind == EventType::ToolExecuted
            && event.agent_id.is_none()
            && self.session.turn.has_ended();
        let is_minor = trails_its_turn
            || event.block_reason == Some(BlockReason::IdlePrompt)
            || matches!(
                event.kind,
                EventType::AgentUnblocked | EventType::MessageDelta | EventType::Usage
            );
        if !is_minor && self.session.is_live() {
            self.session.latest_summary = wording::with_last_words(&event);
        }
        attention::note_event(self, &event);
        self.append(event);
    }

    /// Adds an event that says nothing of the session's state.
    pub(super) fn append(&mut self, mut event: Event) {
        event.seq = self.cx.next_seq;
        self.cx.next_seq += 1;
        limits::fit_event(&mut event);
        self.cx.events.push(event);
    }

    pub(super) fn has_seen(&mut self, kind: IdKind, id: &str) -> bool {
        let key = self.key(kind, id);
        self.cx.seen.contains(&key)
    }

    /// Returns whether this session is seeing the id for the first time.
    pub(super) fn mark_seen(&mut self, kind: IdKind, id: &str) -> bool {
        let key = self.key(kind, id);
        self.cx.seen.insert(&key)
    }

    /// The session comes first, so that its keys lie together on disk.
    pub(super) fn key(&self, kind: IdKind, id: &str) -> [u8; 16] {
        let session = digest::of([&self.session.id]);
        let own = digest::of([kind.into(), id]);
        (u128::from(session) << 64 | u128::from(own)).to_be_bytes()
    }
}

/// What an id stands for. The names are part of stored keys.
#[derive(Debug, Clone, Copy, strum::IntoStaticStr)]
pub(super) enum IdKind {
    #[strum(serialize = "call")]
    FinishedCall,
    #[strum(serialize = "turn")]
    EndedTurn,
    #[strum(serialize = "subagent")]
    StoppedSubagent,
    #[strum(serialize = "failure hook")]
    SubagentErrorByHook,
    #[strum(serialize = "failure line")]
    SubagentErrorByTranscript,
    #[strum(serialize = "prompt")]
    Prompt,
    #[strum(serialize = "message")]
    Message,
    #[strum(serialize = "usage")]
    CountedMessage,
}
