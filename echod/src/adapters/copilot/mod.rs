//! Copilot CLI. Its transcript says nearly everything; hooks add the process and the pane. It takes
//! no answer: a hook that waits would hide its dialog.

mod tools;
mod transcript;

use std::path::{Path, PathBuf};
use std::time::Duration;

use echo_proto::wire::Delivery;
use echo_proto::{BlockReason, Event};

use super::adapter::{has_argument, is_called_by};
use super::{Adapter, Environment, Transcripts, tool};
use crate::model::request::{Identity, Request};
use crate::model::{
    Announcement, DialogHint, Fact, FieldNames, Fields, Origin, Quirks, Start, TurnEnd,
};

pub(super) struct Copilot;

const HOME_VARIABLE: &str = "COPILOT_HOME";
const USUAL_HOME: &str = ".copilot";

const QUIRKS: Quirks = Quirks {
    // The transcript can trail a hook by some 400 ms on a busy machine.
    wait_for_call: Duration::from_secs(1),
    wait_for_turn_end: Duration::from_secs(1),
    idle_delay_with_hooks: Duration::from_millis(300),
    reports_every_subagent: true,
    reuses_call_ids: true,
    leaves_sessions_open: true,
    ..Quirks::DEFAULT
};

/// What these say, the transcript says with ids.
const UNEVENTFUL: [&str; 9] = [
    "errorOccurred",
    "permissionRequest",
    "postToolUse",
    "postToolUseFailure",
    "preCompact",
    "preMcpToolCall",
    "preToolUse",
    "subagentStart",
    "subagentStop",
];

impl Adapter for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn session_id(&self, payload: &Fields) -> Option<String> {
        payload.label("sessionId")
    }

    fn read_hook(
        &self,
        payload: Fields,
        delivery: &Delivery,
        origin: &mut Origin,
    ) -> Result<Vec<Fact>, String> {
        let name = delivery.event.clone().ok_or("its line has no `--event`")?;
        if is_called_by("copilot", delivery) {
            let is_scripted = has_argument(&["-p", "--prompt"], delivery) || !delivery.has_terminal;
            origin.attended = Some(!is_scripted).filter(|_| {
                !has_argument(&["--acp", "--stdio", "--server", "--headless"], delivery)
            });
        } else {
            origin.process = None;
        }
        origin.cwd = payload.label("cwd");
        origin.transcript = payload.label("transcriptPath").map(Into::into).or_else(|| {
            let variable = |name: &str| {
                delivery.variables.get(name).filter(|it| !it.is_empty()).map(Path::new)
            };
            let home = variable(HOME_VARIABLE)
                .map(Into::into)
                .or(variable("HOME").map(|it| it.join(USUAL_HOME)));
            transcript::path_of(&home?, &origin.session_id)
        });
        let label = |key, usual: &str| payload.label(key).unwrap_or_else(|| usual.into());
        let fact = match name.as_str() {
            // Some of a subagent's payloads give its own id as the session's.
            "userPromptSubmitted" | "agentStop" if payload.get("agentId").is_some() => {
                return Ok(Vec::new());
            }
            "sessionStart" => match label("source", "new") {
                source if source == "new" => Fact::SessionStarted(Start::because("startup")),
                source => Fact::SessionStarted(Start::because(source)),
            },
            // In plan mode its text is not what the user typed.
            "userPromptSubmitted" => Fact::PromptComing,
            // The turn's last lines are not on disk yet. The transcript notes this hook after them.
            "agentStop" => Fact::TurnSeemsOver(TurnEnd::finished(None)),
            "sessionEnd" => {
                let reason = label("reason", "other");
                let present = (reason == "user_exit").then_some(Fact::UserPresent);
                return Ok([Fact::SessionEnded { reason }].into_iter().chain(present).collect());
            }
            "notification" if let Some(facts) = notification(&payload) => return Ok(facts),
            name if UNEVENTFUL.contains(&name) => return Ok(Vec::new()),
            _ => Fact::Unrecognized { name, payload: payload.into_value() },
        };
        Ok(vec![fact])
    }

    fn variables(&self) -> &'static [&'static str] {
        &[HOME_VARIABLE, "HOME"]
    }

    fn field_names(&self) -> FieldNames {
        FieldNames {
            ids: &[
                "agentId",
                "apiCallId",
                "id",
                "messageId",
                "requestId",
                "sessionId",
                "timestamp",
                "toolCallId",
                "transcriptPath",
                "type",
            ],
            content: &["args", "arguments", "result", "toolArgs", "toolResult"],
        }
    }

    fn quirks(&self) -> &'static Quirks {
        &QUIRKS
    }

    fn read_request(&self, mut line: Fields) -> Option<(Request, Identity)> {
        let asked = line.take_fields("data").take_fields("permissionRequest");
        Some((tools::request(&asked)?, Identity(asked.into_value())))
    }

    fn stored_request(&self, block: &Event) -> Request {
        tool::stored_request(block, |name, input| tools::kind(name).request(input))
    }

    fn config_dir(&self, environment: &Environment) -> Option<PathBuf> {
        environment.folder(HOME_VARIABLE, USUAL_HOME)
    }

    fn transcripts(&self) -> Option<&'static dyn Transcripts> {
        Some(&Self)
    }
}

/// `None` for a kind that we do not know.
fn notification(payload: &Fields) -> Option<Vec<Fact>> {
    let (reason, tool) = match payload.str("notification_type")? {
        "permission_prompt" => (BlockReason::PermissionPrompt, None),
        "elicitation_dialog" => (BlockReason::Question, Some(tools::QUESTION.into())),
        "agent_completed" | "agent_idle" | "shell_completed" | "shell_detached_completed" => {
            return Some(Vec::new());
        }
        _ => return None,
    };
    let hint = DialogHint { reason, message: payload.label("message"), about_call: true };
    Some(vec![Fact::DialogShown(Announcement { hint, tool })])
}
