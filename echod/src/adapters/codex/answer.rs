//! A decision, through the background server. Joining a thread brings its open requests; the dialog
//! stays in its terminal until one of us answers.
//!
//! The user saw the hook's account of the request, so an approval is sent only if the server's asks
//! for the same, and for no more.

use std::path::Path;
use std::sync::Arc;

use echo_proto::{Decision, Event};
use serde_json::{Value, json};

use super::rpc::{GREETING, Rpc};
use super::tools;
use crate::adapters::tool::{items, questions};
use crate::adapters::{Answering, Framing, Progress};
use crate::model::request::Request;
use crate::model::{Fields, UserDecision};

const JOIN: &str = "join";
/// The agent chooses the shell too, and must not pass a program of its own off as one.
const SHELL_FOLDERS: [&str; 5] =
    ["/bin/", "/usr/", "/opt/homebrew/", "/nix/store/", "/run/current-system/"];

pub(super) fn why_unanswerable(block: &Event) -> Option<&'static str> {
    let is_known = block
        .tool_name
        .as_deref()
        .is_some_and(|it| [tools::SHELL, tools::PATCH, tools::QUESTION].contains(&it));
    (!is_known || block.call_id.is_none()).then_some("only a command, a patch or a question can be")
}

pub(super) struct Answer {
    rpc: Rpc,
    thread: String,
    call_id: String,
    cwd: Option<String>,
    decision: UserDecision,
    /// The id of the server's request, once it is answered.
    answered: Option<Value>,
}

impl Answer {
    pub(super) fn new(block: &Event, decision: &UserDecision) -> Option<Self> {
        Some(Self {
            rpc: Rpc::new(),
            thread: block.agent_id.clone().or(block.session_id.clone())?,
            call_id: block.call_id.clone()?,
            cwd: block.cwd.clone(),
            decision: decision.clone(),
            answered: None,
        })
    }

    fn result(&self, method: &str, asked: &Fields) -> Result<Value, String> {
        let is_question = method == "item/tool/requestUserInput";
        let shown =
            self.decision.request.as_ref().filter(|_| self.decision.decision != Decision::Deny);
        match shown {
            None if is_question => Ok(json!({"answers": {}})),
            // Unlike the dialog's own No, this lets the turn go on.
            None => Ok(json!({"decision": "decline"})),
            Some(shown) if is_question => self.answers(asked, shown),
            Some(shown) => match self.unshown(method, asked, shown) {
                None => Ok(json!({"decision": "accept"})),
                Some(what) => Err(format!("it asks for more than Echo has shown: {what}")),
            },
        }
    }

    fn unshown(&self, method: &str, asked: &Fields, shown: &Arc<Request>) -> Option<&'static str> {
        // The hook does not say where a command runs, and a folder below ours may be a link.
        let is_elsewhere = asked.str("cwd").map(Path::new) != self.cwd.as_deref().map(Path::new);
        let grants = ["additionalPermissions", "networkApprovalContext", "grantRoot"];
        if grants.iter().any(|key| asked.get(key).is_some()) {
            Some("further permissions")
        } else if asked.str("environmentId").is_some_and(|it| it != "local") {
            Some("another machine")
        } else if is_elsewhere && (shown.dialog.is_command() || asked.get("cwd").is_some()) {
            Some("another folder")
        } else if shown.dialog.is_command() {
            let is_same = method == "item/commandExecution/requestApproval"
                && asked.str("kind").is_none_or(|kind| kind == "command")
                && asked.str("command").and_then(script_of) == shown.dialog.detail;
            (!is_same).then_some("another command")
        } else {
            (method != "item/fileChange/requestApproval").then_some("another kind of call")
        }
    }

    fn answers(&self, asked: &Fields, shown: &Request) -> Result<Value, String> {
        let theirs = asked.clone().into_value();
        let ours = &shown.dialog.questions;
        let is_same = questions(&theirs)
            .iter()
            .map(|it| (&it.text, &it.options))
            .eq(ours.iter().map(|it| (&it.text, &it.options)));
        if !is_same {
            return Err("it asks other questions than Echo has shown".into());
        }
        let each = items(&theirs["questions"]).zip(ours).zip(&self.decision.choices);
        let answers = each.map(|((asked, question), chosen)| {
            let words = Vec::from_iter(chosen.iter().map(|choice| choice.words(&question.options)));
            (asked["id"].as_str().unwrap_or_default(), json!({"answers": words}))
        });
        Ok(json!({"answers": Value::from_iter(answers)}))
    }

    /// A denial has no place for its reason, so that is added to the turn as the user's own words.
    fn give_reason(&mut self, asked: &Fields) {
        if let Some(text) =
            self.decision.message.as_ref().filter(|_| self.decision.decision == Decision::Deny)
        {
            let input = [json!({"type": "text", "text": text})];
            let params = json!({"threadId": self.thread, "expectedTurnId": asked.get("turnId"), "input": input});
            self.rpc.request("reason", "turn/steer", &params);
        }
    }
}

impl Framing for Answer {
    fn take_output(&mut self) -> Vec<u8> {
        self.rpc.take_output()
    }

    fn take_message(&mut self, received: &mut Vec<u8>) -> Result<Option<Vec<u8>>, String> {
        self.rpc.take_message(received)
    }
}

impl Answering for Answer {
    fn read(&mut self, mut message: Fields) -> Result<Progress, String> {
        let params = message.take_fields("params");
        let is_ours = params.str("threadId") == Some(&self.thread);
        match (message.str("method"), message.get("id")) {
            (None, Some(id))
                if (id == GREETING || id == JOIN) && message.get("error").is_some() =>
            {
                return Err("the agent's server refuses to let Echo join the session".into());
            }
            (None, Some(id)) if id == GREETING => {
                self.rpc.send(&json!({"method": "initialized"}));
                self.rpc.request(
                    JOIN,
                    "thread/resume",
                    &json!({"threadId": self.thread, "excludeTurns": true}),
                );
            }
            (Some(method), Some(id))
                if is_ours
                    && self.answered.is_none()
                    && params.str("itemId") == Some(&self.call_id) =>
            {
                let result = self.result(method, &params)?;
                self.give_reason(&params);
                self.rpc.send(&json!({"id": id, "result": result}));
                self.answered = Some(id.clone());
                return Ok(Progress::Found);
            }
            (Some("serverRequest/resolved"), _)
                if is_ours
                    && self.answered.is_some()
                    && params.get("requestId") == self.answered.as_ref() =>
            {
                return Ok(Progress::Delivered);
            }
            _ => {}
        }
        Ok(Progress::Waiting)
    }
}

/// The script in `SHELL -lc SCRIPT`.
fn script_of(command: &str) -> Option<String> {
    let [shell, flag, script] = <[String; 3]>::try_from(shlex::split(command)?).ok()?;
    let is_systems =
        SHELL_FOLDERS.iter().any(|folder| shell.starts_with(folder)) && !shell.contains("/..");
    (is_systems && shell.ends_with("sh") && ["-c", "-lc"].contains(&flag.as_str()))
        .then_some(script)
}
