//! Everything that is known about one session, and how it looks from outside the tracker.

use std::path::{Path, PathBuf};

use echo_common::Time;
use echo_common::label::LabelParts;
use echo_common::prices::Prices;
use echo_proto::wire::AgentProcess;
use echo_proto::{Event, SessionState, SessionStatus, Source, TerminalPane, TmuxPane};
use serde::{Deserialize, Serialize};

use super::parts::{
    Activity, Attention, Blocks, Calls, Compaction, ContextWindow, Conversation, Git, Lifecycle,
    Permission, Status, Subagents, TokenUsage, Turn, Worker,
};
use super::storage::{Row, StoredParts};
use crate::model::cost::{Cost, Spending};
use crate::model::{AgentStatus, Origin, Quirks, wording};

/// It is stored as JSON, as are all its parts: add fields, and pin the stored name of any that you
/// rename.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Session {
    pub(super) id: String,
    pub(super) agent: String,
    #[serde(skip)]
    pub(super) quirks: &'static Quirks,
    /// The name that the user gave it.
    pub(super) name: Option<String>,
    /// Where it began. The agent's own working folder wanders.
    pub(super) cwd: Option<String>,
    pub(super) model: Option<String>,
    pub(super) process: Option<AgentProcess>,
    /// Does its work, and outlasts `process`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) server: Option<AgentProcess>,
    pub(super) tmux: Option<TmuxPane>,
    pub(super) terminal: Option<TerminalPane>,
    pub(super) transcript: Option<PathBuf>,
    /// False for a script's run. That may still show a dialog, through the program that hosts it.
    pub(super) attended: Option<bool>,
    /// Whether its hooks reach us.
    #[serde(rename = "hooked")]
    pub(super) has_hooks: bool,
    /// Whether a model decides on its requests.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_reviewer: bool,
    pub(super) latest_summary: String,

    #[serde(rename = "life")]
    pub(super) lifecycle: Lifecycle,
    pub(super) turn: Turn,
    pub(super) calls: Calls,
    pub(super) blocks: Blocks,
    #[serde(flatten)]
    pub(super) subagents: Subagents,
    #[serde(flatten)]
    pub(super) status: Status,
    #[serde(flatten)]
    pub(super) activity: Activity,
    #[serde(rename = "spending")]
    pub(super) usage: TokenUsage,
    #[serde(rename = "cost")]
    pub(super) spending: Spending<()>,
    pub(super) context: ContextWindow,
    pub(super) compaction: Compaction,
    pub(super) attention: Attention,
    #[serde(skip)]
    pub(super) conversation: Row<Conversation>,
    pub(super) git: Git,
    pub(super) stored_parts: StoredParts,
}

impl Session {
    pub(crate) fn new(origin: &Origin, quirks: &'static Quirks) -> Self {
        let Origin { session_id, agent, .. } = origin;
        Self { id: session_id.clone(), agent: agent.clone(), quirks, ..Self::default() }
    }

    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn agent(&self) -> &str {
        &self.agent
    }

    pub(crate) fn quirks(&self) -> &'static Quirks {
        self.quirks
    }

    /// The folder in which it began.
    pub(crate) fn cwd(&self) -> Option<&str> {
        self.cwd.as_deref()
    }

    pub(super) fn project(&self) -> Option<String> {
        self.cwd().map(|cwd| wording::last_component(cwd).unwrap_or(cwd).to_owned())
    }

    /// Without a qualifier.
    pub(super) fn label(&self) -> String {
        let project = self.project();
        let parts = LabelParts {
            id: &self.id,
            name: self.name.as_deref(),
            repo: self.git.repo(),
            branch: self.git.branch(),
            project: project.as_deref(),
            ..LabelParts::default()
        };
        parts.base()
    }

    pub(crate) fn transcript(&self) -> Option<&Path> {
        self.transcript.as_deref()
    }

    pub(crate) fn is_live(&self) -> bool {
        self.lifecycle.is_live()
    }

    /// Whether anything has shown that there is such a session.
    pub(crate) fn exists(&self) -> bool {
        self.lifecycle.has_begun()
    }

    pub(crate) fn last_heard_at(&self) -> Time {
        self.lifecycle.last_heard_at()
    }

    /// Whether an observation is a fork's copy of another session's past.
    pub(crate) fn has_inherited(&self, origin: &Origin) -> bool {
        origin.source == Source::Transcript
            && self.lifecycle.forked_at().is_some_and(|at| origin.at < at)
    }

    pub(crate) fn process(&self) -> Option<AgentProcess> {
        self.process
    }

    /// The agent's process, if its exit can be seen from here.
    pub(crate) fn watchable_process(&self) -> Option<AgentProcess> {
        self.process.filter(|process| process.started.is_some())
    }

    /// Every process that has the session open, and whose exit can be seen from here.
    pub(crate) fn watchable_processes(&self) -> impl Iterator<Item = AgentProcess> {
        let terminals = self.watchable_process().into_iter().chain(self.lifecycle.other_process());
        terminals.chain(self.watchable_server())
    }

    pub(crate) fn watchable_server(&self) -> Option<AgentProcess> {
        self.server.filter(|server| server.started.is_some())
    }

    /// Whether another live session is open in the same process.
    pub(crate) fn shares_process_with(&self, other: &Self) -> bool {
        let process = self.watchable_process();
        self.id != other.id && process.is_some() && process == other.watchable_process()
    }

    /// Whether the user, in taking this session up in a terminal, has left `other`.
    pub(crate) fn takes_the_place_of(&self, other: &Self) -> bool {
        self.attended == Some(true)
            && self.shares_process_with(other)
            && other.activity.state() == SessionState::Idle
    }

    /// Whether it has made a request that no status has yet shown a dialog for.
    pub(crate) fn has_hidden_request(&self) -> bool {
        self.calls.iter().any(|open| matches!(open.permission, Permission::Hidden(_)))
    }

    /// Whether the agent reports a status for it.
    pub(crate) fn has_status(&self) -> bool {
        self.status.is_known()
    }

    /// Whether all that is known of its process is a protocol agent's word.
    pub(crate) fn is_self_reported(&self) -> bool {
        !self.has_hooks && !self.has_status()
    }

    pub(super) fn is_headless(&self) -> bool {
        self.attended == Some(false)
    }

    pub(crate) fn subagent_ids(&self) -> impl Iterator<Item = &str> {
        self.subagents.running().iter().map(|subagent| subagent.agent_id.as_str())
    }

    pub(crate) fn open_blocks(&self) -> impl Iterator<Item = &Event> {
        self.blocks.iter().map(|block| &block.event)
    }

    /// Whether it has stopped, fallen idle or gone back to work, which no event reports.
    pub(crate) fn has_stopped_or_resumed_since(&self, before: &Self) -> bool {
        let is_idle = |session: &Self| session.activity.state() == SessionState::Idle;
        self.activity.worker() < before.activity.worker() || is_idle(self) != is_idle(before)
    }

    pub(crate) fn muted_until(&self) -> Option<Time> {
        self.attention.muted_until()
    }

    /// The `seq` from which its events are what the user has not been there for.
    pub(crate) fn work_began(&self) -> u64 {
        self.attention.work_began()
    }

    /// For a person: why text that is typed into it now might be taken for something else.
    pub(crate) fn obstacle_to_a_prompt(&self) -> Option<&'static str> {
        let is_busy = self.status.is_busy() || self.activity.state() != SessionState::Idle;
        if self.blocks.is_blocked() || self.status.is_waiting() {
            Some("it has a dialog open; `echo-ctl show` prints it")
        } else if *self.status.value() == AgentStatus::Menu {
            Some("it has a menu open; `echo-ctl jump` to it, and close that")
        } else if is_busy {
            Some("it is working; `echo-ctl wait --for idle` returns when it is not")
        } else {
            self.is_headless().then_some("a script runs it, so it takes no prompt from a terminal")
        }
    }

    /// As `echo-ctl status` shows it.
    pub(crate) fn status(&self, prices: &Prices) -> SessionStatus {
        let state = self.activity.state();
        let oldest_block = self.blocks.blocking().next().map(|block| &block.event);
        let running_call = self.calls.running().filter(|_| state == SessionState::Working);
        let has_shell = *self.status.value() == AgentStatus::Shell;
        let mut status = SessionStatus::default();
        status.session_id = self.id.clone();
        status.agent = self.agent.clone();
        status.state = state;
        status.since = oldest_block.map_or(self.activity.since().unix(), |block| block.timestamp);
        status.cwd = self.cwd.clone();
        status.project = self.project();
        status.session_name = self.name.clone();
        status.repo = self.git.repo().map(Into::into);
        status.branch = self.git.branch().map(Into::into);
        status.pid = self.process.or(self.server).map(|process| process.pid);
        status.model = self.model.clone();
        status.summary = oldest_block
            .map(|block| block.summary.clone())
            .or_else(|| running_call.map(|open| open.call.phrase.started()))
            .unwrap_or_else(|| self.latest_summary.clone());
        status.blocks = self.open_blocks().cloned().collect();
        status.subagents = self.subagents.running().to_vec();
        status.background_tasks = self.subagents.background_count(has_shell);
        status.stopped = state == SessionState::Idle || self.activity.worker() == Worker::Subagents;
        self.describe_conversation(&mut status);
        self.describe_spending(&mut status, prices);
        status.tmux = self.tmux.clone();
        status.terminal = self.terminal.clone();
        status
    }

    fn describe_conversation(&self, status: &mut SessionStatus) {
        let Conversation { task, title, last_message, .. } = &*self.conversation;
        status.task.clone_from(task);
        status.title.clone_from(title);
        status.last_message = last_message.as_ref().map(|message| message.text.clone());
        status.last_message_truncated = last_message.as_ref().is_some_and(|it| it.is_truncated);
        if self.activity.worker() != Worker::MainAgent {
            status.stop_reason = self.attention.stop_reason();
            status.unseen = self.attention.is_unseen();
        }
        status.seen_at = self.attention.seen_at().map(Time::unix);
    }

    fn describe_spending(&self, status: &mut SessionStatus, prices: &Prices) {
        let mut cost = Cost::default();
        self.spending.costs(prices).for_each(|(.., part)| cost += part);
        status.usage = self.usage.total();
        status.context_used = self.context.used();
        status.cost_usd = cost.whole();
        status.cost_estimated = cost.is_estimate && status.cost_usd.is_some();
    }
}
