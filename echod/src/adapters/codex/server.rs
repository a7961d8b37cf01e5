//! Listening to the background server. It is undocumented, so whatever surprises us ends the
//! connection, and hooks take over.
//!
//! It tells every client of each thread's status and name. A session is a thread and those of its
//! subagents. Nothing here joins a thread, or changes one.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use echo_proto::{BlockReason, Event};
use serde_json::{Value, json};

use super::rpc::{GREETING, Rpc};
use super::{Codex, SERVER_COMMAND, answer};
use crate::adapters::adapter::is_program;
use crate::adapters::tool::items;
use crate::adapters::{Answering, Conversation, Followed, Framing, Socket};
use crate::model::{AgentStatus, DialogHint, Fact, Fields, Origin, UserDecision};

/// Each terminal serves its own threads some tools under this name, on a port of its own. Nothing
/// else ties a thread to a terminal.
const TERMINALS_TOOLS: &str = "codex_tui";
/// A request's id is one of these, a space and the thread.
const READ: &str = "read";
const LOCATE: &str = "locate";

impl Socket for Codex {
    fn path(&self, config_dir: &Path) -> PathBuf {
        config_dir.join("app-server-control/app-server-control.sock")
    }

    fn begin(&self) -> Box<dyn Conversation> {
        Box::new(Listener { rpc: Rpc::new(), is_greeted: false, threads: HashMap::new() })
    }

    fn runs_sessions(&self, arguments: &[String]) -> bool {
        is_program("codex", arguments) && arguments.iter().any(|word| word == SERVER_COMMAND)
    }

    fn loss(&self) -> &'static str {
        "Meanwhile there are no answers, names or panes, a block lasts until its command starts, and a session outlasts its terminal by a minute."
    }

    fn why_unanswerable(&self, block: &Event) -> Option<&'static str> {
        answer::why_unanswerable(block)
    }

    fn answer(&self, block: &Event, decision: &UserDecision) -> Option<Box<dyn Answering>> {
        Some(Box::new(answer::Answer::new(block, decision)?))
    }
}

struct Listener {
    rpc: Rpc,
    is_greeted: bool,
    threads: HashMap<String, Thread>,
}

#[derive(Default)]
struct Thread {
    /// The live session that it is part of.
    session: Option<String>,
    /// `Unknown` if the server does not have it loaded.
    status: AgentStatus,
    /// Its status has been asked for, and no newer word of it has come.
    is_being_read: bool,
    /// Of its whole session, if it is the main thread.
    reported: AgentStatus,
    has_worked: bool,
    name: Option<String>,
    is_named_by_user: bool,
}

impl Framing for Listener {
    fn take_output(&mut self) -> Vec<u8> {
        self.rpc.take_output()
    }

    fn take_message(&mut self, received: &mut Vec<u8>) -> Result<Option<Vec<u8>>, String> {
        self.rpc.take_message(received)
    }
}

impl Conversation for Listener {
    fn follow(&mut self, sessions: &[Followed]) {
        let is_live = |id: &String| sessions.iter().any(|session| session.id == *id);
        for thread in self.threads.values_mut() {
            thread.session.take_if(|id| !is_live(id));
        }
        self.threads.retain(|_, it| it.session.is_some() || it.status != AgentStatus::Unknown);
        for session in sessions {
            for id in session.subagents.iter().chain([&session.id]) {
                let thread = self.threads.entry(id.clone()).or_default();
                let is_new = thread.session.replace(session.id.clone()).is_none();
                let has_lost_status = !session.has_status
                    && std::mem::take(&mut thread.reported) != AgentStatus::Unknown;
                // A later server might not tell of a dialog by itself.
                if is_new || has_lost_status || session.is_in_doubt {
                    thread.is_being_read = true;
                    if self.is_greeted {
                        read_thread(&mut self.rpc, id);
                    }
                }
            }
        }
    }

    fn read(&mut self, mut message: Fields, origin: &mut Origin) -> Result<Vec<Fact>, String> {
        let Some(method) = message.label("method") else {
            return self.read_response(message, origin);
        };
        let params = message.take_fields("params");
        let Some(id) = params.label("threadId") else { return Ok(Vec::new()) };
        Ok(match method.as_str() {
            "thread/status/changed" => self.note_status(&id, status(params.get("status"))?, origin),
            "thread/name/updated" => {
                let thread = self.threads.entry(id.clone()).or_default();
                // The client names a thread once, during its first turn.
                let is_users = thread.name.is_some() || !thread.has_worked;
                self.note_name(&id, params.label("threadName"), is_users, origin)
            }
            // The server has made us a party to a subagent's thread, which would keep it loaded.
            "turn/started" => {
                self.rpc.request("leave", "thread/unsubscribe", &json!({"threadId": id}));
                Vec::new()
            }
            _ => Vec::new(),
        })
    }

    fn is_answered(&self) -> bool {
        self.is_greeted
    }
}

impl Listener {
    fn read_response(
        &mut self,
        mut response: Fields,
        origin: &mut Origin,
    ) -> Result<Vec<Fact>, String> {
        let request = response.label("id").unwrap_or_default();
        let (kind, id) = request.split_once(' ').unwrap_or((&request, ""));
        let error = response
            .get("error")
            .map(|error| error["message"].as_str().unwrap_or_default().to_owned());
        let result = response.take("result").unwrap_or_default();
        match (kind, error) {
            (GREETING, Some(error)) => Err(format!("it refuses us: {error}")),
            (GREETING, None) => {
                self.is_greeted = true;
                self.rpc.send(&json!({"method": "initialized"}));
                let wanted = self.threads.iter().filter(|(_, thread)| thread.is_being_read);
                wanted.for_each(|(id, _)| read_thread(&mut self.rpc, id));
                Ok(Vec::new())
            }
            (READ, Some(error)) if error.contains("thread/read") => {
                Err("it cannot be asked about a thread".into())
            }
            // Such as for a session that runs without the server.
            (READ, Some(_)) => Ok(self.note_read(id, AgentStatus::Unknown, origin)),
            (READ, None) => {
                let thread = Fields::from(result["thread"].clone());
                let mut facts = self.note_read(id, status(thread.get("status"))?, origin);
                if self.threads.get(id).is_some_and(|known| known.status != AgentStatus::Unknown) {
                    let is_users = thread.label("preview").is_none();
                    facts.extend(self.note_name(id, thread.label("name"), is_users, origin));
                }
                Ok(facts)
            }
            (LOCATE, _) => {
                let tools = items(&result["data"]).find(|server| server["name"] == TERMINALS_TOOLS);
                let port = tools.and_then(|tools| {
                    tools["httpOrigin"].as_str()?.rsplit(':').next()?.parse().ok()
                });
                origin.session_id = id.into();
                origin.terminal_port = port;
                Ok(Vec::from_iter(port.map(|_| Fact::Alive)))
            }
            _ => Ok(Vec::new()),
        }
    }

    fn note_read(&mut self, id: &str, status: AgentStatus, origin: &mut Origin) -> Vec<Fact> {
        let Some(thread) = self.threads.get(id) else { return Vec::new() };
        let latest = if thread.is_being_read { status } else { thread.status.clone() };
        self.note_status(id, latest, origin)
    }

    /// Reports the status of the thread's whole session, if that has changed.
    fn note_status(&mut self, id: &str, status: AgentStatus, origin: &mut Origin) -> Vec<Fact> {
        let thread = self.threads.entry(id.into()).or_default();
        let has_changed = thread.status != status;
        thread.has_worked |= !matches!(status, AgentStatus::Idle | AgentStatus::Unknown);
        thread.status = status;
        thread.is_being_read = false;
        let Some(session) = thread.session.clone() else { return Vec::new() };
        let parts = self.threads.iter().filter(|(_, it)| it.session.as_ref() == Some(&session));
        if parts.clone().any(|(_, it)| it.is_being_read && it.status == AgentStatus::Unknown) {
            return Vec::new();
        }
        let waiting = parts.clone().filter(|(_, it)| matches!(it.status, AgentStatus::Waiting(_)));
        let waiting = Vec::from_iter(waiting.map(|(id, _)| (*id != session).then(|| id.clone())));
        let whole = parts
            .map(|(_, it)| &it.status)
            .max_by_key(|it| urgency(it))
            .cloned()
            .unwrap_or_default();
        let main = self.threads.entry(session.clone()).or_default();
        let before = std::mem::replace(&mut main.reported, whole.clone());
        if before == AgentStatus::Unknown && whole != AgentStatus::Unknown {
            let params = json!({"threadId": session, "serverName": TERMINALS_TOOLS, "detail": "toolsAndAuthOnly"});
            self.rpc.request(&format!("{LOCATE} {session}"), "mcpServerStatus/list", &params);
        }
        origin.agent_id = Some(id.to_owned()).filter(|id| *id != session);
        origin.session_id = session;
        let is_news = has_changed || whole != before;
        let status = (whole != before).then_some(match whole {
            // The server has let the session go.
            AgentStatus::Unknown => Fact::Status(AgentStatus::Removed),
            whole => Fact::Status(whole),
        });
        let waiting = (is_news && !waiting.is_empty()).then_some(Fact::WaitingAgents(waiting));
        status.into_iter().chain(waiting).collect()
    }

    fn note_name(
        &mut self,
        id: &str,
        name: Option<String>,
        is_users: bool,
        origin: &mut Origin,
    ) -> Vec<Fact> {
        let (Some(thread), Some(name)) = (self.threads.get_mut(id), name) else {
            return Vec::new();
        };
        if thread.name.as_ref() != Some(&name) {
            thread.name = Some(name.clone());
            thread.is_named_by_user = is_users;
        }
        if thread.session.as_deref() != Some(id) {
            return Vec::new();
        }
        origin.session_id = id.into();
        if thread.is_named_by_user {
            origin.session_name = Some(name);
            vec![Fact::Alive]
        } else {
            vec![Fact::Title(name)]
        }
    }
}

fn read_thread(rpc: &mut Rpc, id: &str) {
    rpc.request(&format!("{READ} {id}"), "thread/read", &json!({"threadId": id}));
}

fn status(status: Option<&Value>) -> Result<AgentStatus, String> {
    let status = status.unwrap_or(&Value::Null);
    let waiting =
        |reason| AgentStatus::Waiting(DialogHint { reason, message: None, about_call: true });
    let flags = Vec::from_iter(items(&status["activeFlags"]).filter_map(Value::as_str));
    Ok(match status["type"].as_str() {
        Some("notLoaded") => AgentStatus::Unknown,
        Some("idle" | "systemError") => AgentStatus::Idle,
        Some("active") if flags.contains(&"waitingOnApproval") => {
            waiting(BlockReason::PermissionPrompt)
        }
        Some("active") if flags.contains(&"waitingOnUserInput") => waiting(BlockReason::Question),
        Some("active") if status["activeFlags"] == json!([]) => AgentStatus::Busy,
        _ => return Err("it gives a status of an unknown kind".into()),
    })
}

fn urgency(status: &AgentStatus) -> u8 {
    match status {
        AgentStatus::Waiting(hint) => 3 + u8::from(hint.reason == BlockReason::PermissionPrompt),
        AgentStatus::Busy => 2,
        AgentStatus::Idle => 1,
        _ => 0,
    }
}
