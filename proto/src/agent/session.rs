use std::hash::{BuildHasher, RandomState};

use serde_json::{Value, json};

/// Describes a session to [`Emitter::new`](super::Emitter::new).
#[derive(Debug, Clone)]
pub struct Session {
    pub(super) id: String,
    pub(super) data: Value,
}

impl Session {
    /// A session of the agent with this name, in this process and its working folder.
    pub fn new(agent: &str) -> Self {
        let cwd = std::env::current_dir().ok().map(|dir| dir.to_string_lossy().into_owned());
        let pid = std::process::id();
        let data = json!({"session_type": agent, "agent": agent, "cwd": cwd, "pid": pid});
        Self { id: unique_id(), data }
    }

    /// Uses the agent's own id for the session, in place of a random one.
    #[must_use]
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: id.into(), ..self }
    }

    /// Names the model.
    #[must_use]
    pub fn model(self, model: &str) -> Self {
        self.with("model", model.into())
    }

    /// Names the session that started this one.
    #[must_use]
    pub fn parent(self, session_id: &str) -> Self {
        self.with("parent_session_id", session_id.into())
    }

    /// Anything else to keep with the `session_start` event.
    #[must_use]
    pub fn metadata(self, metadata: Value) -> Self {
        self.with("metadata", metadata)
    }

    fn with(mut self, field: &str, value: Value) -> Self {
        self.data[field] = value;
        self
    }
}

/// Every `RandomState` has its own random key. The pid sets a forked child apart.
pub(super) fn unique_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(std::process::id()))
}
