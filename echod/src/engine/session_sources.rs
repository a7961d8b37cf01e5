//! Where else to look for what a session does.

use std::path::PathBuf;

use anyhow::Result;
use echo_proto::wire::AgentProcess;

use super::Engine;
use crate::locked;
use crate::model::{AwaitedCommand, Origin};
use crate::tracker::Session;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct SessionSources {
    pub(crate) session_id: String,
    pub(crate) agent: String,
    pub(crate) processes: Vec<AgentProcess>,
    pub(crate) transcript: Option<PathBuf>,
    /// The ids of those that run.
    pub(crate) subagents: Vec<String>,
    /// Whether the start of a command would end one of its blocks.
    pub(crate) awaits_command: bool,
}

impl SessionSources {
    /// As far as one observation shows them.
    pub(crate) fn in_origin(origin: &Origin) -> Self {
        Self {
            session_id: origin.session_id.clone(),
            agent: origin.agent.clone(),
            processes: Vec::new(),
            transcript: origin.transcript.clone(),
            subagents: origin.agent_id.iter().cloned().collect(),
            awaits_command: false,
        }
    }

    pub(super) fn of(session: &Session) -> Self {
        Self {
            session_id: session.id().to_owned(),
            agent: session.agent().to_owned(),
            processes: session.watchable_processes().collect(),
            transcript: session.transcript().map(Into::into),
            subagents: session.subagent_ids().map(Into::into).collect(),
            awaits_command: session.awaited_commands().next().is_some(),
        }
    }
}

impl Engine {
    /// Those of the live sessions that `wanted` picks.
    pub(crate) fn sources(&self, wanted: impl Fn(&Session) -> bool) -> Vec<SessionSources> {
        let state = locked(&self.state);
        state.live.values().filter(|session| wanted(session)).map(SessionSources::of).collect()
    }

    /// The process that would run them, and the commands to look for. `None` if there are none.
    pub(crate) fn awaited_commands(&self, session_id: &str) -> Option<(u32, Vec<AwaitedCommand>)> {
        let state = locked(&self.state);
        let session = state.live.get(session_id)?;
        let parent = session.watchable_server().or(session.watchable_process())?;
        Some((parent.pid, Vec::from_iter(session.awaited_commands()))).filter(|it| !it.1.is_empty())
    }

    pub(crate) fn command_started(&self, session_id: &str, call: u64) -> Result<()> {
        self.transact(|it| it.step(session_id, |session, cx| session.command_started(call, cx)))
            .map(drop)
    }

    pub(crate) fn sources_of(&self, session_id: &str) -> Option<SessionSources> {
        locked(&self.state).live.get(session_id).map(SessionSources::of)
    }
}
