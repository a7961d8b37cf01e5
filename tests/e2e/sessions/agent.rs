//! A Claude Code session, played through its hooks.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use echo_proto::wire::PROTOCOL;
use echo_proto::{SessionState, SessionStatus};
use serde_json::{Value, json};

use crate::support::{DEADLINE, Sandbox, eventually, until};

pub(crate) struct Agent<'a> {
    sandbox: &'a Sandbox,
    id: String,
    project: String,
    env: Vec<(&'a str, &'a str)>,
}

impl<'a> Agent<'a> {
    /// A session that is at work on its first prompt.
    pub(crate) fn start(sandbox: &'a Sandbox, id: &str, project: &str) -> Self {
        Self::start_with_env(sandbox, id, project, &[])
    }

    pub(crate) fn start_with_env(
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
    pub(crate) fn send(&self, event: &str, fields: Value) {
        self.sandbox.hook_bytes(self.payload(event, fields).as_bytes(), &self.env);
        let spooled = || self.sandbox.client().status().map_or(0, |status| status.daemon.spooled);
        until("an empty spool", || spooled() == 0);
    }

    pub(crate) fn prompt(&self, text: &str) {
        self.send("UserPromptSubmit", json!({"prompt": text}));
    }

    pub(crate) fn ran(&self, command: &str) {
        self.send("PostToolUse", bash(command));
    }

    /// Opens a block that only the agent's own terminal can resolve.
    pub(crate) fn block(&self, command: &str) {
        self.send("PermissionRequest", bash(command));
    }

    pub(crate) fn stop(&self) {
        self.send("Stop", json!({}));
    }

    pub(crate) fn finish(&self, message: &str) {
        self.send("Stop", json!({"last_assistant_message": message}));
        until("an idle session", || self.status().state == SessionState::Idle);
    }

    pub(crate) fn fail(&self, message: &str) {
        self.send(
            "StopFailure",
            json!({"error": "server_error", "last_assistant_message": message}),
        );
    }

    pub(crate) fn rename(&self, name: &str) {
        self.send("Setup", json!({"session_title": name}));
    }

    pub(crate) fn end(&self) {
        self.send("SessionEnd", json!({"reason": "other"}));
    }

    /// Opens a block and waits on it as the first release's hook does, with no acknowledgement.
    pub(crate) fn ask(&self, call: Value) -> Asking {
        let mut socket = UnixStream::connect(self.sandbox.echo_home().socket()).unwrap();
        socket.set_read_timeout(Some(DEADLINE)).unwrap();
        let greeting = json!({"echo": PROTOCOL, "request": "hook", "can_wait": true});
        writeln!(socket, "{greeting}\n{}", self.payload("PermissionRequest", call)).unwrap();
        let mut replies = BufReader::new(socket);
        assert_eq!(next_reply(&mut replies)["reply"], "hold");
        let block_id = eventually("an answerable block", || self.status().answerable.pop());
        Asking { replies, block_id }
    }

    pub(crate) fn status(&self) -> SessionStatus {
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

pub(crate) struct Asking {
    replies: BufReader<UnixStream>,
    pub(crate) block_id: String,
}

impl Asking {
    /// What the hook is given to tell the agent.
    pub(crate) fn decision(mut self) -> Value {
        next_reply(&mut self.replies)["output"]["hookSpecificOutput"]["decision"].take()
    }
}

fn next_reply(replies: &mut impl BufRead) -> Value {
    serde_json::from_str(&replies.lines().next().expect("a reply").unwrap()).unwrap()
}

pub(crate) fn bash(command: &str) -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": command}})
}

/// One single choice, then one multiple choice.
pub(crate) fn two_questions() -> Value {
    let question = |text: &str, labels: &[&str], multi: bool| {
        let options: Vec<_> = labels.iter().map(|label| json!({"label": label})).collect();
        json!({"question": text, "options": options, "multiSelect": multi})
    };
    json!({"tool_name": "AskUserQuestion", "tool_input": {"questions": [
        question("Which database?", &["Postgres", "SQLite"], false),
        question("Which extras?", &["Cache", "Search", "Audit"], true),
    ]}})
}
