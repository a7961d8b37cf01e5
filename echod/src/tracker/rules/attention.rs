//! What a returning user needs: the task, the last message, and whether they have seen it.

use echo_common::Time;
use echo_proto::{Decision, Event, EventType, Source, StopReason};

use super::lifecycle::CLEARED;
use crate::model::limits::{self, ELLIPSIS, MAX_STRING_BYTES};
use crate::model::{Fact, Observation, Origin, Quirks, digest, wording};
use crate::tracker::parts::LastMessage;
use crate::tracker::step::Step;
use crate::tracker::{Context, Session};

const MAX_TASK_BYTES: usize = 1 << 10;

/// These prompts carry a task on, and say nothing of what it is.
const BARE_REPLIES: [&str; 12] = [
    "continue",
    "do it",
    "go ahead",
    "go on",
    "n",
    "no",
    "ok",
    "okay",
    "proceed",
    "y",
    "yes",
    "yes please",
];

impl Session {
    /// The user has jumped to it, or has read it as it was at the event `through`.
    pub(crate) fn mark_seen(&mut self, through: u64, cx: &mut Context) {
        if self.attention.mark_seen(through, cx.now) {
            let origin = Origin::new(Source::Daemon, cx.now);
            let mut step = Step { session: self, cx, origin: &origin };
            step.append(step.event(EventType::SessionSeen, wording::SEEN));
        }
    }

    pub(crate) fn mute(&mut self, until: Option<Time>) {
        self.attention.mute(until);
    }

    /// Whether `start` reports that the user has cleared this session, and goes on in a new one.
    pub(crate) fn is_continued_by(&self, start: &Origin) -> bool {
        let is_same_run = match (self.process, start.process) {
            (None, None) => !self.is_live() && self.cwd == start.cwd && self.tmux == start.tmux,
            (ours, theirs) => ours == theirs,
        };
        let is_recent = start.at.since(self.last_heard_at()) < self.quirks.late_signals;
        self.id != start.session_id && is_same_run && (self.is_live() || is_recent)
    }

    /// To the user, a session that was cleared and the one after it are the same.
    pub(crate) fn carry_on_from(&mut self, cleared: &Self) {
        self.name = self.name.take().or(cleared.name.clone());
        self.attention.mute(self.attention.muted_until().max(cleared.attention.muted_until()));
    }
}

impl Observation {
    pub(crate) fn follows_a_clear(&self) -> bool {
        matches!(&self.facts[..], [Fact::SessionStarted(start), ..] if start.reason == CLEARED)
    }
}

/// Every event passes through here.
pub(in crate::tracker) fn note_event(step: &mut Step, event: &Event) {
    if event.agent_id.is_some() {
        return;
    }
    let seq = step.cx.next_seq;
    match event.kind {
        EventType::PromptSubmitted => note_task(step, event),
        EventType::AgentUnblocked if event.decision == Some(Decision::Deny) => {
            let reason = event.message.as_deref().map(|text| digest::of([text.trim()]));
            step.session.conversation.denial_reason = reason;
        }
        EventType::AgentMessage => note_message(step, event, event.text.as_deref()),
        EventType::AgentError if event.severity.as_deref() != Some("warning") => {
            note_message(step, event, event.message.as_deref());
        }
        EventType::AgentStopped => {
            forget_message_unless_of(step, event.turn_id.as_deref());
            note_message(step, event, event.message.as_deref());
            step.session.attention.note_end(event.stop_reason, seq);
        }
        EventType::SessionEnd if event.stop_reason == Some(StopReason::Error) => {
            forget_message_unless_of(step, step.session.turn.event_id(step.origin).as_deref());
            step.session.attention.note_end(event.stop_reason, seq);
        }
        _ => {}
    }
}

/// A turn that ends without a word must not seem to have ended on an earlier turn's.
fn forget_message_unless_of(step: &mut Step, turn_id: Option<&str>) {
    let conversation = &mut step.session.conversation;
    if conversation.last_message.as_ref().is_some_and(|it| it.turn_id.as_deref() != turn_id) {
        conversation.last_message = None;
    }
}

/// Call it before the prompt opens its turn.
pub(super) fn note_users_prompt(step: &mut Step) {
    if !step.session.turn.is_active() {
        step.session.attention.begin_work(step.cx.next_seq);
    }
    step.session.attention.note_presence();
}

pub(super) fn set_title(step: &mut Step, title: String) {
    if step.session.conversation.title.as_ref() != Some(&title) {
        step.session.conversation.title = Some(title);
    }
}

fn note_task(step: &mut Step, prompt: &Event) {
    let Session { conversation, quirks, turn, .. } = &mut *step.session;
    let text = prompt.text.as_deref().unwrap_or_default();
    let task = task_in(text, quirks);
    let is_bare = BARE_REPLIES.contains(&task.trim_end_matches(['.', '!']).to_lowercase().as_str());
    let is_reason = conversation.denial_reason == Some(digest::of([text.trim()]));
    let adds_nothing = is_bare || is_reason || turn.prompts.is_scheduled();
    if !task.is_empty() && (conversation.task.is_none() || !adds_nothing) {
        conversation.task = Some(task);
    }
}

fn task_in(prompt: &str, quirks: &Quirks) -> String {
    let is_tag = |line: &str| quirks.prompt_tags.iter().any(|tag| line.starts_with(tag));
    let mut task = String::from_iter(prompt.split_inclusive('\n').filter(|line| !is_tag(line)));
    task = task.trim().into();
    if limits::cut(&mut task, MAX_TASK_BYTES) {
        task += ELLIPSIS;
    }
    task.shrink_to_fit();
    task
}

/// A transcript's earlier messages can be read after the hook that gave the last.
fn note_message(step: &mut Step, event: &Event, text: Option<&str>) {
    let Some(text) = text.filter(|text| !text.trim().is_empty()) else { return };
    let known = step.session.conversation.last_message.as_ref();
    if !known.is_some_and(|known| step.predates(known.at)) {
        step.session.conversation.last_message = Some(LastMessage {
            text: text.into(),
            at: step.origin.at,
            turn_id: event.turn_id.clone(),
            // The mark may be for any part of the input.
            is_truncated: event.truncated && text.len() > MAX_STRING_BYTES / 2,
        });
    }
}
