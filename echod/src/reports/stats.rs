//! Tokens, cost and waiting, added up in one pass over the journal.
//!
//! The pass takes in the events before the period too: a wait or an agent's cost can span its start.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use echo_common::Time;
use echo_common::prices::Prices;
use echo_common::reports::Stats;
use echo_proto::{BlockReason, Decision, Event, EventType, SessionState, StopReason};
use jiff::tz::TimeZone;

use super::groups::{Groups, Owner};
use super::recurring::{Asked, Awaited, Recurring};
use super::{Brief, Grouping};
use crate::engine::Engine;
use crate::journal::{Feed, StoredEvent, parse_json};
use crate::model::cost::{Spending, add_tokens};
use crate::model::digest;

pub(crate) fn stats(
    engine: &Engine,
    by: Grouping,
    zone: TimeZone,
    since: Option<Time>,
) -> Result<Stats> {
    let mut tally = Tally {
        feed: engine.feed(),
        groups: Groups::new(by, zone, since),
        recurring: Recurring::default(),
        prices: &engine.prices(),
        unpriced: BTreeSet::new(),
        gaps: 0,
    };
    let mut sessions = HashMap::<u64, Session>::new();
    engine.feed().sweep(0, Entry::of, |Entry { session, at, content }| {
        tally.add(sessions.entry(session).or_default(), content, at);
    })?;
    let now = Time::now();
    for live in engine.status(None).sessions.into_iter().filter(|session| !session.stale) {
        let Some(session) = sessions.get_mut(&digest::of([&*live.key()])) else { continue };
        if live.state == SessionState::Idle && live.unseen {
            tally.end_unseen(session, now);
        }
        while let Some(block) = session.open.pop() {
            if !block.is_idle {
                tally.end_block(session, block.opened_at..now, block.asked, None);
            }
        }
    }
    sessions.values().for_each(|session| tally.add_cost(session));

    let pruned_at = engine.feed().pruned_at()?;
    let was_pruned = pruned_at > Time::EPOCH && tally.groups.covers(pruned_at);
    let (total, groups) = tally.groups.finish();
    Ok(Stats {
        by: by.to_string(),
        since: since.map(Time::unix),
        total,
        groups,
        recurring_prompts: tally.recurring.finish(),
        prices_as_of: Prices::as_of().into(),
        unpriced_models: tally.unpriced.into_iter().collect(),
        gaps: tally.gaps,
        pruned_until: was_pruned.then_some(pruned_at.unix()),
    })
}

/// What one event means to the stats.
struct Entry {
    /// A digest of its id.
    session: u64,
    at: Time,
    content: Content,
}

enum Content {
    AtWork,
    Seen,
    Loss,
    Block(Box<Event>),
    /// The `seq` of a call's result. It is read only if a prompt waits for it.
    Result(u64),
    Other(EventType, Box<Brief>),
}

impl Entry {
    fn of(event: &StoredEvent) -> Option<Self> {
        use EventType::*;
        let content = match event.kind {
            ToolStarted => Content::AtWork,
            SessionSeen | SessionEnd => Content::Seen,
            Gap => Content::Loss,
            ToolExecuted => Content::Result(event.seq),
            AgentBlocked | BlockUpdated => {
                parse_json(event.json).map_or(Content::Loss, Content::Block)
            }
            SessionStart | PromptSubmitted | AgentUnblocked | AgentStopped | Usage => {
                Brief::of(event.json)
                    .map_or(Content::Loss, |it| Content::Other(event.kind, it.into()))
            }
            _ => return None,
        };
        Some(Self { session: digest::of(event.session_id), at: event.timestamp, content })
    }
}

struct Tally<'a> {
    feed: &'a Feed,
    groups: Groups,
    recurring: Recurring,
    prices: &'a Prices,
    unpriced: BTreeSet<String>,
    gaps: u64,
}

#[derive(Default)]
struct Session {
    owner: Owner,
    /// By row. `None` is before the period.
    spending: Spending<Option<usize>>,
    open: Vec<OpenBlock>,
    /// Blocks that overlap count once: this covers those that ended while another was open.
    blocked: Option<Range<Time>>,
    /// Since when it has been idle with an end that the user waits for.
    done_at: Option<Time>,
    /// Whether there is such an end. A scheduled turn leaves that as it is.
    is_unseen: bool,
    /// Its last turn left tasks running, so a call shows that it was never idle.
    has_tasks: bool,
    awaited: Awaited,
}

struct OpenBlock {
    id: Option<String>,
    opened_at: Time,
    /// A wait for the next prompt is none of the agent's.
    is_idle: bool,
    asked: Option<Asked>,
}

impl Tally<'_> {
    fn add(&mut self, session: &mut Session, content: Content, at: Time) {
        match content {
            Content::AtWork if session.has_tasks => session.done_at = None,
            Content::AtWork => self.end_unseen(session, at),
            Content::Seen => {
                session.is_unseen = false;
                self.end_unseen(session, at);
            }
            Content::Loss => self.gaps += u64::from(self.groups.covers(at)),
            Content::Block(block) => self.open_block(session, *block),
            Content::Result(_) if session.awaited.is_empty() => {}
            Content::Result(seq) => {
                let result = self.feed.read_one(seq, Brief::of);
                result.inspect(|it| self.recurring.note_result(it, &mut session.awaited));
            }
            Content::Other(kind, event) => self.add_parsed(session, kind, *event, at),
        }
    }

    fn add_parsed(&mut self, session: &mut Session, kind: EventType, mut event: Brief, at: Time) {
        match kind {
            EventType::SessionStart => session.spending.begin_run(),
            EventType::AgentUnblocked => self.unblock(session, &event, at),
            EventType::PromptSubmitted => {
                session.is_unseen &= event.automated;
                self.end_unseen(session, at);
            }
            EventType::AgentStopped => {
                session.is_unseen |= !event.automated;
                session.is_unseen &= event.stop_reason != Some(StopReason::Interrupted);
                session.has_tasks = event.background_tasks > 0;
                session.done_at = Some(at).filter(|_| session.is_unseen);
            }
            _ => {}
        }
        let tokens = event.tokens();
        let earlier_model = std::mem::replace(&mut session.owner.model, event.model.take());
        session.owner.project = event.repo.or(event.project);
        session.owner.agent = event.agent;
        session.owner.host = event.host;
        if kind == EventType::Usage {
            let row = self.groups.row_of(&session.owner, at);
            row.inspect(|&row| add_tokens(&mut self.groups.sums(row).tokens, tokens.usage));
            session.spending.add(row, session.owner.model.as_deref(), tokens, event.cost_usd);
        }
        session.owner.model = session.owner.model.take().or(earlier_model);
    }

    fn open_block(&mut self, session: &mut Session, block: Event) {
        let id = block.block_id.clone();
        let opened_at = Time::from_unix(block.timestamp);
        let is_idle = block.block_reason == Some(BlockReason::IdlePrompt);
        let is_update = block.kind == EventType::BlockUpdated;
        session.owner.host = block.host.as_deref().map(Into::into);
        session.owner.agent = block.agent.as_str().into();
        session.owner.project = block.repo.as_deref().or(block.project.as_deref()).map(Into::into);
        let asked = self.recurring.asked(block);
        match session.open.iter_mut().find(|open| open.id == id) {
            Some(open) => open.asked = asked,
            None if is_update => {}
            None => session.open.push(OpenBlock { id, opened_at, is_idle, asked }),
        }
    }

    /// Its `agent_blocked` may have been pruned.
    fn unblock(&mut self, session: &mut Session, event: &Brief, at: Time) {
        let index =
            session.open.iter().position(|open| open.id.as_deref() == event.block_id.as_deref());
        let block = index.map(|index| session.open.remove(index));
        let is_idle = event.block_reason == Some(BlockReason::IdlePrompt);
        if !block.as_ref().map_or(is_idle, |block| block.is_idle) {
            let waited = Duration::from_millis(event.waited_ms.unwrap_or(0));
            self.end_block(session, at - waited..at, block.and_then(|it| it.asked), event.decision);
        }
    }

    fn end_block(
        &mut self,
        session: &mut Session,
        wait: Range<Time>,
        asked: Option<Asked>,
        decision: Option<Decision>,
    ) {
        if let Some(row) = self.groups.row_of(&session.owner, wait.end) {
            self.groups.sums(row).blocks += 1;
            if let Some(asked) = asked {
                let waited = wait.end.since(wait.start);
                self.recurring.count(asked, waited, decision, &mut session.awaited);
            }
        }
        let earlier = session.blocked.take().unwrap_or(wait.clone());
        let stretch = earlier.start.min(wait.start)..earlier.end.max(wait.end);
        if session.open.iter().any(|open| !open.is_idle) {
            session.blocked = Some(stretch);
        } else {
            self.groups.add_time(&session.owner, stretch, |sums| &mut sums.blocked);
        }
    }

    fn end_unseen(&mut self, session: &mut Session, at: Time) {
        if let Some(done_at) = session.done_at.take() {
            self.groups.add_time(&session.owner, done_at..at, |sums| &mut sums.unseen);
        }
    }

    fn add_cost(&mut self, session: &Session) {
        for (row, model, cost) in session.spending.costs(self.prices) {
            let Some(row) = row else { continue };
            self.groups.sums(row).cost += cost;
            self.unpriced.extend(model.filter(|_| cost.is_incomplete).map(Into::into));
        }
    }
}
