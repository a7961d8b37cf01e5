//! What a client does, one signal at a time.

use echo_proto::{EventType, SessionState};
use serde_json::{Value, json};

use super::World;

impl World {
    pub(super) fn new() -> Self {
        Self { now: 1000.0, ..Self::default() }
    }

    pub(super) fn wait(&mut self, seconds: f64) {
        self.advance(self.now + seconds);
    }

    pub(super) fn send(&mut self, name: &str, mut payload: Value) {
        self.wait(0.01);
        payload["hook_event_name"] = name.into();
        payload["session_id"] = "s".into();
        self.hook(self.now, &payload.to_string());
    }

    /// A Bash call that gets as far as its dialog.
    pub(super) fn ask(&mut self, command: &str, agent_id: Option<&str>) {
        self.send("PreToolUse", bash(command, agent_id));
        let mut request = bash(command, agent_id);
        request["tool_use_id"].take();
        self.send("PermissionRequest", request);
    }

    pub(super) fn set_status(&mut self, status: &str, waiting_for: Option<&str>) {
        self.wait(0.01);
        let file = json!({"sessionId": "s", "status": status, "waitingFor": waiting_for, "statusUpdatedAt": self.now * 1000.0});
        self.status(&file.to_string());
    }

    pub(super) fn line(&mut self, mut line: Value) {
        self.wait(0.01);
        line["sessionId"] = "s".into();
        self.transcript(&line.to_string());
    }

    pub(super) fn remind(&mut self, kind: &str) {
        self.send("Notification", json!({"notification_type": kind}));
    }

    pub(super) fn state(&self) -> SessionState {
        self.sessions["s"].status(&Default::default()).state
    }

    pub(super) fn open_blocks(&self) -> Vec<&str> {
        self.sessions["s"].open_blocks().map(|block| block.summary.as_str()).collect()
    }

    pub(super) fn count(&self, kind: EventType) -> usize {
        self.of(kind).count()
    }
}

pub(super) fn bash(command: &str, agent_id: Option<&str>) -> Value {
    let id = format!("{command} {agent_id:?}");
    json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": id, "agent_id": agent_id})
}
