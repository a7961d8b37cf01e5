//! Hook payloads.

use echo_proto::Outcome;
use echo_proto::wire::Delivery;

use super::{SERVER_COMMAND, tools};
use crate::adapters::adapter::{has_argument, is_called_by};
use crate::model::{CallResult, Fact, Fields, Origin, Start, TurnEnd};

pub(super) fn read(
    mut payload: Fields,
    delivery: &Delivery,
    origin: &mut Origin,
) -> Result<Vec<Fact>, String> {
    let name = payload.label("hook_event_name").or_else(|| delivery.event.clone());
    let name = name.ok_or("it has no hook_event_name")?;
    note_caller(delivery, origin);
    origin.cwd = payload.label("cwd");
    origin.agent_id = payload.label("agent_id");
    origin.agent_type = payload.label("agent_type");
    origin.model = payload.label("model");
    // A subagent's turns are its own.
    origin.turn_id = payload.label("turn_id").filter(|_| origin.agent_id.is_none());
    let transcript = payload.label("agent_transcript_path").or(payload.label("transcript_path"));
    origin.transcript = transcript.map(Into::into);

    let mut call = || {
        let tool = payload.label("tool_name").ok_or("it has no tool_name")?;
        let input = payload.take("tool_input");
        Ok::<_, String>(tools::call(payload.label("tool_use_id"), tool, input, origin.marks))
    };
    Ok(vec![match name.as_str() {
        "PreToolUse" => match call()? {
            call if call.name == tools::QUESTION => {
                return Ok(vec![Fact::CallStarted(call.clone()), Fact::PermissionAsked(call)]);
            }
            call => Fact::CallStarted(call),
        },
        "PermissionRequest" => {
            let unknown = |_| tools::call(None, "a tool".into(), None, origin.marks);
            Fact::PermissionAsked(call().unwrap_or_else(unknown))
        }
        "PostToolUse" => match call()? {
            // Only the transcript has a command's exit code.
            call if call.name == tools::SHELL && origin.transcript.is_some() => {
                Fact::CallProceeded(call.id.unwrap_or_default())
            }
            call => Fact::CallFinished(CallResult {
                id: call.id.clone(),
                call: Some(call),
                outcome: Some(Outcome::Ok),
                output: payload.take("tool_response"),
                ..CallResult::default()
            }),
        },
        "SessionStart" => match payload.label("source").unwrap_or_else(|| "startup".into()) {
            source if source == "compact" => Fact::Alive,
            source => Fact::SessionStarted(Start::because(source)),
        },
        "SessionEnd" => {
            Fact::SessionEnded { reason: payload.label("reason").unwrap_or_else(|| "other".into()) }
        }
        "UserPromptSubmit" => {
            let prompt = Fact::Prompt(Some(payload.take_text("prompt").unwrap_or_default()));
            return Ok(vec![Fact::PromptComing, prompt]);
        }
        "Stop" => Fact::TurnEnded(TurnEnd::finished(payload.take_text("last_assistant_message"))),
        "Interrupt" => Fact::TurnEnded(TurnEnd::interrupted()),
        "SubagentStart" => Fact::SubagentStarted { agent_type: origin.agent_type.clone() },
        "SubagentStop" => Fact::SubagentStopped { agent_type: origin.agent_type.clone() },
        // The transcript reports a compaction.
        "PreCompact" | "PostCompact" => Fact::Alive,
        _ => Fact::Unrecognized { name, payload: payload.into_value() },
    }])
}

fn note_caller(delivery: &Delivery, origin: &mut Origin) {
    if !is_called_by("codex", delivery) {
        origin.process = None;
    } else if has_argument(&[SERVER_COMMAND], delivery) {
        // The server has the environment of whichever terminal started it.
        (origin.server, origin.tmux, origin.terminal) = (origin.process.take(), None, None);
    } else if delivery
        .arguments
        .get(1)
        .is_some_and(|word| ["e", "exec", "review"].contains(&&**word))
    {
        origin.attended = Some(false);
    } else if !has_argument(&["exec"], delivery) {
        origin.attended = delivery.has_terminal.then_some(true);
    }
}
