//! Everything that is known about one session. It is stored as JSON: add fields, never rename.

use std::path::{Path, PathBuf};

use echo_proto::wire::AgentProcess;
use echo_proto::{Event, SessionState, SessionStatus, Source, Subagent, TmuxPane};
use serde::{Deserialize, Serialize};

use super::Step;
use super::activity::{Activity, Lull};
use super::blocks::Blocks;
use super::calls::Calls;
use super::lifecycle::Life;
use super::part::StoredParts;
use super::speech::Compaction;
use super::turns::Turn;
use super::usage::Spending;
use crate::model::{Level, Origin, wording};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Session {
    pub(super) id: String,
    pub(super) agent: String,
    /// Where it began. The agent's own working folder wanders.
    pub(super) cwd: Option<String>,
    pub(super) model: Option<String>,
    pub(super) process: Option<AgentProcess>,
    pub(super) tmux: Option<TmuxPane>,
    pub(super) transcript: Option<PathBuf>,
    /// False for a script's run. That may still show a dialog, through the program that hosts it.
    pub(super) attended: Option<bool>,
    /// Whether its hooks reach us. If so, they are the first word on what they report.
    pub(super) hooked: bool,
    pub(super) life: Life,
    pub(super) turn: Turn,
    pub(super) calls: Calls,
    pub(super) blocks: Blocks,
    pub(super) level: Level,
    pub(super) level_since: f64,
    /// The time that the level came with, by which a second reading of it is known.
    pub(super) level_stamp: Option<f64>,
    pub(super) subagents: Vec<Subagent>,
    /// Not counting the shells.
    pub(super) background_tasks: u64,
    pub(super) background_shells: u64,
    pub(super) spending: Spending,
    pub(super) compaction: Compaction,
    pub(super) latest_summary: String,
    pub(super) activity: Activity,
    pub(super) lull: Option<Lull>,
    pub(super) state: SessionState,
    pub(super) state_since: f64,
    pub(super) stored_parts: StoredParts,
}

impl Session {
    pub(crate) fn new(origin: &Origin) -> Self {
        Self { id: origin.session_id.clone(), agent: origin.agent.clone(), ..Self::default() }
    }

    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn subagent_ids(&self) -> impl Iterator<Item = &str> {
        self.subagents.iter().map(|subagent| subagent.agent_id.as_str())
    }

    pub(crate) fn project(&self) -> Option<String> {
        self.cwd.as_deref().map(|cwd| wording::last_component(cwd).unwrap_or(cwd).to_owned())
    }

    /// The folder in which it began.
    pub(crate) fn cwd(&self) -> Option<&str> {
        self.cwd.as_deref()
    }

    pub(crate) fn process(&self) -> Option<AgentProcess> {
        self.process
    }

    /// Whether all that is known of its process is a protocol agent's word.
    pub(crate) fn is_self_reported(&self) -> bool {
        !self.hooked && !self.has_level()
    }

    pub(crate) fn transcript(&self) -> Option<&Path> {
        self.transcript.as_deref()
    }

    /// The agent's process, if its exit can be seen from here.
    pub(crate) fn watchable_process(&self) -> Option<AgentProcess> {
        self.process.filter(|process| process.started.is_some())
    }

    /// Whether a status file speaks for this session.
    pub(crate) fn has_level(&self) -> bool {
        !matches!(self.level, Level::Unknown | Level::Withdrawn)
    }

    pub(crate) fn open_blocks(&self) -> impl Iterator<Item = &Event> {
        self.blocks.open.iter().map(|block| &block.event)
    }

    pub(crate) fn status(&self) -> SessionStatus {
        let oldest_block = self.blocks.real().next().map(|block| &block.event);
        let running_call = self.calls.newest().filter(|_| self.state == SessionState::Working);
        let mut status = SessionStatus::default();
        status.session_id = self.id.clone();
        status.agent = self.agent.clone();
        status.state = self.state;
        status.since = oldest_block.map_or(self.state_since, |block| block.timestamp);
        status.cwd = self.cwd.clone();
        status.project = self.project();
        status.pid = self.process.map(|process| process.pid);
        status.model = self.model.clone();
        status.summary = oldest_block
            .map(|block| block.summary.clone())
            .or_else(|| running_call.map(|open| open.call.phrase.started()))
            .unwrap_or_else(|| self.latest_summary.clone());
        status.blocks = self.open_blocks().cloned().collect();
        status.subagents = self.subagents.clone();
        let shells = self.background_shells.max((self.level == Level::Shell).into());
        status.background_tasks = self.background_tasks.saturating_add(shells);
        status.stopped = self.state == SessionState::Idle || self.activity == Activity::Subagents;
        status.usage = self.spending.total;
        status.tmux = self.tmux.clone();
        status
    }

    /// If the clock has been set back, moves the past back with it, so that what happens next
    /// still comes after it.
    pub(super) fn follow_clock(&mut self, now: f64) {
        let jump = self.life.last_heard_at - now;
        if jump <= 0.0 {
            return;
        }
        let Self { life, turn, blocks, calls, level_since, state_since, .. } = self;
        let times = [level_since, state_since, &mut turn.began_at, &mut turn.ended_at]
            .into_iter()
            .chain(blocks.open.iter_mut().map(|block| &mut block.opened_at))
            .chain(blocks.last_closed.as_mut().map(|closed| &mut closed.at))
            .chain(calls.open.iter_mut().map(|open| &mut open.started_at));
        times.for_each(|time| *time -= jump);
        life.last_heard_at = now;
    }
}

impl Step<'_, '_> {
    /// Keeps what the observation mentions in passing.
    pub(super) fn learn_surroundings(&mut self) {
        fn update<T: Clone>(known: &mut Option<T>, news: &Option<T>) {
            if news.is_some() {
                known.clone_from(news);
            }
        }

        let (session, origin) = (&mut *self.session, self.origin);
        if session.cwd.is_none() {
            session.cwd.clone_from(&origin.cwd);
        }
        if origin.agent_id.is_none() {
            update(&mut session.model, &origin.model);
        }
        if origin.agent_id.is_none() || session.transcript.is_none() {
            update(&mut session.transcript, &origin.transcript);
        }
        if !session.is_live() {
            return;
        }
        update(&mut session.tmux, &origin.tmux);
        session.hooked |= origin.source == Source::Hook;
        if let Some(process) = origin.process {
            self.note_process(process);
        }
        // One source may know of a person where another sees only that there is no terminal.
        self.session.attended = self.session.attended.max(origin.attended);
    }
}
