use std::hash::{BuildHasher, RandomState};

use serde_json::Value;

use crate::live_protocol::SessionStart;

/// Describes a session to [`Emitter::new`](super::Emitter::new).
#[derive(Debug, Clone)]
pub struct Session {
    pub(super) id: String,
    pub(super) start: SessionStart,
}

impl Session {
    /// A session of the agent with this name, in this process and its working folder.
    pub fn new(agent: &str) -> Self {
        let cwd = std::env::current_dir().ok().map(|dir| dir.to_string_lossy().into_owned());
        let pid = Some(std::process::id());
        let start = SessionStart { agent: agent.into(), cwd, pid, ..SessionStart::default() };
        Self { id: unique_id(), start }
    }

    /// Uses the agent's own id for the session, in place of a random one.
    #[must_use]
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: id.into(), ..self }
    }

    /// Names the model.
    #[must_use]
    pub fn model(mut self, model: &str) -> Self {
        self.start.model = Some(model.into());
        self
    }

    /// Names the session that started this one.
    #[must_use]
    pub fn parent(mut self, session_id: &str) -> Self {
        self.start.parent_session_id = Some(session_id.into());
        self
    }

    /// Anything else to keep with the `session_start` event.
    #[must_use]
    pub fn metadata(mut self, metadata: Value) -> Self {
        self.start.metadata = Some(metadata);
        self
    }
}

/// Every `RandomState` has its own random key. The pid sets a forked child apart.
pub(super) fn unique_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(std::process::id()))
}
