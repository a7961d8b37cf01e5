//! A Claude Code session, played through the real hook.

use echo_proto::SessionStatus;
use serde_json::{Value, json};

use crate::support::{Running, Sandbox, eventually, until};

pub(super) struct Agent<'a> {
    sandbox: &'a Sandbox,
    id: String,
    project: String,
    env: Vec<(&'a str, &'a str)>,
}

impl<'a> Agent<'a> {
    /// A session that is at work on its first prompt.
    pub(super) fn start(sandbox: &'a Sandbox, id: &str, project: &str) -> Self {
        Self::start_with_env(sandbox, id, project, &[])
    }

    pub(super) fn start_with_env(
        sandbox: &'a Sandbox,
        id: &str,
        project: &str,
        env: &[(&'a str, &'a str)],
    ) -> Self {
        let agent = Self { sandbox, id: id.into(), project: project.into(), env: env.into() };
        agent.send("SessionStart", json!({"source": "startup", "model": "claude-test-1"}));
        agent.prompt("Begin");
        agent
    }

    /// Returns once the daemon, if it runs, has stored the hook.
    pub(super) fn send(&self, event: &str, fields: Value) {
        self.sandbox.hook_bytes(self.payload(event, fields).as_bytes(), &self.env);
        let spooled = || self.sandbox.client().status().map_or(0, |status| status.daemon.spooled);
        until("an empty spool", || spooled() == 0);
    }

    pub(super) fn prompt(&self, text: &str) {
        self.send("UserPromptSubmit", json!({"prompt": text}));
    }

    pub(super) fn ran(&self, command: &str) {
        self.send("PostToolUse", bash(command));
    }

    /// Opens a block that only the agent's own terminal can resolve.
    pub(super) fn block(&self, command: &str) {
        self.send("PermissionRequest", bash(command));
    }

    pub(super) fn stop(&self) {
        self.send("Stop", json!({}));
    }

    pub(super) fn end(&self) {
        self.send("SessionEnd", json!({"reason": "other"}));
    }

    /// Opens a block whose hook waits for a decision.
    pub(super) fn ask(&self, call: Value) -> Asking {
        let payload = self.payload("PermissionRequest", call);
        // On a busy machine the hook runs out of time and spools instead, so it may take a retry.
        eventually("a hook that waits", || {
            let mut hook = self.sandbox.spawn("echo-hook", &["--answers"]);
            hook.feed(payload.as_bytes());
            hook.close_stdin();
            let block_id = eventually("the hook to wait or give up", || {
                let answerable = self.status().answerable.pop();
                if hook.is_running() { answerable.map(Some) } else { Some(None) }
            })?;
            Some(Asking { hook, block_id })
        })
    }

    pub(super) fn status(&self) -> SessionStatus {
        let sessions = self.sandbox.client().status().unwrap().sessions;
        sessions.into_iter().find(|session| session.session_id == self.id).expect("it is live")
    }

    fn payload(&self, event: &str, mut fields: Value) -> String {
        fields["hook_event_name"] = json!(event);
        fields["session_id"] = json!(self.id);
        fields["cwd"] = json!(format!("/code/{}", self.project));
        fields.to_string()
    }
}

pub(super) struct Asking {
    hook: Running,
    pub(super) block_id: String,
}

impl Asking {
    /// What the hook tells the agent.
    pub(super) fn decision(self) -> Value {
        self.hook.wait().succeeded().json_lines()[0]["hookSpecificOutput"]["decision"].take()
    }
}

pub(super) fn bash(command: &str) -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": command}})
}

/// One single choice, then one multiple choice.
pub(super) fn two_questions() -> Value {
    let question = |text: &str, labels: &[&str], multi: bool| {
        let options: Vec<_> = labels.iter().map(|label| json!({"label": label})).collect();
        json!({"question": text, "options": options, "multiSelect": multi})
    };
    json!({"tool_name": "AskUserQuestion", "tool_input": {"questions": [
        question("Which database?", &["Postgres", "SQLite"], false),
        question("Which extras?", &["Cache", "Search", "Audit"], true),
    ]}})
}
