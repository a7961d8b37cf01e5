//! What one event does to the open spans.

use std::time::Duration;

use echo_common::Time;
use echo_proto::{BlockReason, Event, EventType, StopReason};

use super::span::{Place, Span};
use super::{Id, Kind, Open, Traces, UNFINISHED, describe};

/// A time before the year 2000, or more than a day ahead, is replaced by the present.
const EARLIEST: Time = Time::from_unix(946_684_800.0);
const MAX_AHEAD: Duration = Duration::from_hours(24);

pub(super) struct Step<'a> {
    event: &'a Event,
    pub(super) session: Id,
    /// The trace of the event's turn, which is also the id and the key of that turn's span.
    turn: Option<Id>,
    pub(super) at: Time,
    now: Time,
}

impl<'a> Step<'a> {
    pub(super) fn new(journal: &str, event: &'a Event, now: Time) -> Self {
        let names = [Some(journal), event.host.as_deref(), event.session_id.as_deref()];
        let session =
            names.iter().fold(Id::default(), |id, name| id.with(name.unwrap_or_default()));
        let turn = event.turn_id.as_ref().map(|id| session.with("turn").with(id));
        let at = Time::from_unix(event.timestamp);
        let at = if (EARLIEST..now + MAX_AHEAD).contains(&at) { at } else { now };
        Self { event, session, turn, at, now }
    }

    /// Returns the span that the event ends, if that need not be held.
    pub(super) fn apply(&self, traces: &mut Traces) -> Option<Span> {
        use EventType::*;
        let event = self.event;
        if event.block_reason == Some(BlockReason::IdlePrompt) {
            return None;
        }
        match event.kind {
            PromptSubmitted | ToolStarted | ToolExecuted | AgentBlocked | AgentMessage
            | MessageDelta | AgentError | Usage | AgentStopped => self.note_activity(traces),
            _ => {}
        }
        match event.kind {
            PromptSubmitted => describe::prompt(&mut self.agent(traces)?.span, event),
            AgentMessage => describe::message(&mut self.agent(traces)?.span, event.text.as_deref()),
            AgentError => describe::error(&mut self.agent(traces)?.span, event),
            AgentStopped => describe::stop(self.hold(self.agent(traces)?), event),
            SubagentStart => self.subagent(traces).is_held = false,
            SubagentStop => _ = self.hold(self.subagent(traces)),
            ToolStarted => self.start_call(traces),
            ToolExecuted => return Some(self.end_call(traces)),
            AgentBlocked | BlockUpdated => self.start_wait(traces),
            AgentUnblocked => return Some(self.end_wait(traces)),
            Usage => return self.count_usage(traces),
            SessionEnd => self.end_session(traces),
            Gap => return Some(self.gap()),
            _ => {}
        }
        None
    }

    /// Any sign of the main agent at work opens its turn, since not every turn has a prompt.
    fn note_activity(&self, traces: &mut Traces) {
        use EventType::{AgentBlocked, PromptSubmitted, ToolStarted};
        let event = self.event;
        if let Some(turn) = self.turn.filter(|_| event.agent_id.is_none())
            && traces.position(turn).is_none()
            && !traces.sent_turns.contains(&turn)
        {
            if event.kind == PromptSubmitted {
                // Some agents report no stop.
                let earlier = self.of_session(traces).filter(|open| open.kind == Kind::Turn);
                earlier.for_each(Open::abandon);
            }
            let mut span = self.span(turn, None);
            span.start = self.before(event.duration_ms);
            describe::turn(&mut span, event);
            traces.open.push(self.open(Kind::Turn, turn, span));
        }
        let Some(agent) = self.agent(traces) else { return };
        // A hook can send an agent back to work after its stop.
        if matches!(event.kind, PromptSubmitted | ToolStarted | AgentBlocked) {
            agent.is_held &= self.at <= agent.span.end;
        }
        if !agent.is_held {
            agent.span.start = agent.span.start.min(self.at);
            agent.span.end = agent.span.end.max(self.at);
        }
    }

    /// The span of whoever acts: the event's subagent, or else its turn.
    fn agent<'t>(&self, traces: &'t mut Traces) -> Option<&'t mut Open> {
        let index = traces.position(self.subagent_key().or(self.turn)?)?;
        let open = &mut traces.open[index];
        open.heard_at = self.now;
        Some(open)
    }

    fn hold<'t>(&self, open: &'t mut Open) -> &'t mut Span {
        open.is_held = true;
        open.heard_at = self.now;
        open.span.end = open.span.end.max(self.at);
        open.span.attributes.remove(UNFINISHED);
        &mut open.span
    }

    fn subagent<'t>(&self, traces: &'t mut Traces) -> &'t mut Open {
        let key = self.key("subagent", self.event.agent_id.as_deref());
        let index = traces.position(key).unwrap_or_else(|| {
            // A subagent can be resumed under its old id, and that is another span.
            let span = self.span(key.with(self.event.seq.to_be_bytes()), self.in_turn());
            traces.open.push(self.open(Kind::Subagent, key, span));
            traces.open.len() - 1
        });
        let open = &mut traces.open[index];
        describe::subagent(&mut open.span, self.event);
        open
    }

    fn start_call(&self, traces: &mut Traces) {
        let key = self.key("call", self.event.call_id.as_deref());
        if traces.position(key).is_none() {
            let mut span = self.span(key, self.in_agent(traces));
            describe::call(&mut span, self.event);
            let kind =
                Kind::Call { likeness: self.likeness(), has_id: self.event.call_id.is_some() };
            traces.open.push(self.open(kind, key, span));
        }
    }

    fn end_call(&self, traces: &mut Traces) -> Span {
        let key = self.key("call", self.event.call_id.as_deref());
        let mut span = self.end(traces, self.find_call(traces), key, self.event.duration_ms);
        describe::call(&mut span, self.event);
        span
    }

    fn find_call(&self, traces: &Traces) -> Option<usize> {
        let id = self.event.call_id.as_deref();
        traces.position(self.key("call", id)).or_else(|| {
            let ours = self.likeness();
            traces.open.iter().position(|open| match open.kind {
                Kind::Call { likeness, has_id } => likeness == ours && !(has_id && id.is_some()),
                _ => false,
            })
        })
    }

    fn likeness(&self) -> Id {
        let Event { agent_id, tool_name, target, .. } = self.event;
        let parts = [agent_id, tool_name, target].map(|part| part.as_deref().unwrap_or_default());
        parts.iter().fold(self.session, |id, part| id.with(part))
    }

    fn start_wait(&self, traces: &mut Traces) {
        let key = self.key("wait", self.event.block_id.as_deref());
        let in_call = self.find_call(traces).map(|call| traces.open[call].span.inside());
        let mut span = self.span(key, in_call.or_else(|| self.in_agent(traces)));
        describe::request(&mut span, self.event);
        // An update replaces all that was guessed, but for when the wait began.
        if let Some(guess) = traces.position(key) {
            span.start = traces.open.remove(guess).span.start;
        }
        traces.open.push(self.open(Kind::Wait, key, span));
    }

    fn end_wait(&self, traces: &mut Traces) -> Span {
        let key = self.key("wait", self.event.block_id.as_deref());
        let mut span = self.end(traces, traces.position(key), key, self.event.waited_ms);
        describe::wait(&mut span, self.event);
        span
    }

    /// Ends the open span at `index`. If its start was never seen, its length stands in for that.
    fn end(&self, traces: &mut Traces, index: Option<usize>, key: Id, ms: Option<u64>) -> Span {
        match index {
            Some(index) => Span { end: self.at, ..traces.open.remove(index).span },
            None => Span { start: self.before(ms), ..self.span(key, self.in_agent(traces)) },
        }
    }

    /// Tokens that no open span can take get one of their own, so that sums stay right.
    fn count_usage(&self, traces: &mut Traces) -> Option<Span> {
        if let Some(agent) = self.agent(traces) {
            describe::usage(&mut agent.span, self.event);
            return None;
        }
        let mut span = self.span(self.key("usage", None), self.in_turn());
        span.name = "echo.usage".into();
        describe::usage(&mut span, self.event);
        Some(span)
    }

    fn end_session(&self, traces: &mut Traces) {
        let has_died = self.event.stop_reason == Some(StopReason::Error);
        for open in self.of_session(traces).filter(|open| !open.is_held) {
            if has_died {
                open.span.end = open.span.end.max(self.at);
                open.span.error = Some("process_exited".into());
            }
            open.heard_at = self.now;
            open.abandon();
        }
    }

    fn gap(&self) -> Span {
        let mut span = self.span(self.key("gap", None), None);
        describe::gap(&mut span, self.event);
        span
    }

    /// A span of no length, at this event. With no place, it is the root of a trace.
    fn span(&self, key: Id, place: Option<Place>) -> Span {
        let (id, place) = match place {
            Some(place) => (place.trace.with(key.as_trace_id()), place),
            None => (key, Place { trace: key, parent: None }),
        };
        let mut span = Span { id, place, start: self.at, end: self.at, ..Span::default() };
        describe::session(&mut span, self.event);
        span
    }

    fn open(&self, kind: Kind, key: Id, span: Span) -> Open {
        Open { span, kind, session: self.session, key, is_held: false, heard_at: self.now }
    }

    /// This needs no open span, so it also serves what outlasts its turn.
    fn in_turn(&self) -> Option<Place> {
        self.turn.map(|turn| Place { trace: turn, parent: Some(turn) })
    }

    /// A subagent's work stays in the trace where it began, whichever turn is open now.
    fn in_agent(&self, traces: &Traces) -> Option<Place> {
        let subagent = self.subagent_key().and_then(|key| traces.position(key));
        subagent.map(|index| traces.open[index].span.inside()).or_else(|| self.in_turn())
    }

    fn subagent_key(&self) -> Option<Id> {
        self.event.agent_id.as_deref().map(|id| self.key("subagent", Some(id)))
    }

    /// What has no id is named by its event's `seq`.
    fn key(&self, kind: &str, id: Option<&str>) -> Id {
        let of_kind = self.session.with(kind);
        id.map_or_else(|| of_kind.with(self.event.seq.to_be_bytes()), |id| of_kind.with(id))
    }

    fn before(&self, milliseconds: Option<u64>) -> Time {
        let start = self.at - Duration::from_millis(milliseconds.unwrap_or_default());
        if start < EARLIEST { self.at } else { start }
    }

    fn of_session<'t>(&self, traces: &'t mut Traces) -> impl Iterator<Item = &'t mut Open> {
        traces.open.iter_mut().filter(|open| open.session == self.session)
    }
}
