//! Hook payloads. None has a call's id, or says that it is a subagent's.

use echo_proto::BlockReason;
use echo_proto::wire::Delivery;

use super::{SESSION_VARIABLE, tools, typed_part, with_no_subagent_left};
use crate::adapters::adapter::{has_argument, is_called_by};
use crate::model::{
    Announcement, CallResult, DialogHint, Fact, Fields, Marks, Origin, Start, TurnEnd,
};

/// `PreCompress` comes before every request, whether or not anything is compressed.
const UNEVENTFUL: [&str; 4] = ["AfterModel", "BeforeModel", "BeforeToolSelection", "PreCompress"];

pub(super) fn read(
    mut payload: Fields,
    delivery: &Delivery,
    origin: &mut Origin,
) -> Result<Vec<Fact>, String> {
    let name = payload.label("hook_event_name").or_else(|| delivery.event.clone());
    let name = name.ok_or("it has no hook_event_name")?;
    if is_called_by("gemini", delivery) || delivery.variables.contains_key(SESSION_VARIABLE) {
        let is_scripted = has_argument(&["-p", "--prompt"], delivery) || !delivery.has_terminal;
        origin.attended =
            Some(!is_scripted || has_argument(&["--acp", "--experimental-acp"], delivery));
    } else {
        origin.process = None;
    }
    origin.cwd = payload.label("cwd");
    origin.transcript = payload.label("transcript_path").map(Into::into);

    let mut call = || {
        let tool = payload.label("tool_name").ok_or("it has no tool_name")?;
        Ok::<_, String>(tools::call(None, tool, payload.take("tool_input"), origin.marks))
    };
    Ok(vec![match name.as_str() {
        "BeforeTool" => Fact::CallStarted(call()?),
        "AfterTool" => {
            let call = Some(call()?);
            let mut response = payload.take_fields("tool_response");
            let error = response.take_fields("error").take("message");
            Fact::CallFinished(CallResult {
                call,
                ..tools::result(response.take("llmContent"), error)
            })
        }
        "Notification" if payload.str("notification_type") == Some("ToolPermission") => {
            dialog(&mut payload, origin.marks)
        }
        "SessionStart" => Fact::SessionStarted(Start::because(
            payload.label("source").unwrap_or_else(|| "startup".into()),
        )),
        "SessionEnd" => {
            let reason = payload.label("reason").unwrap_or_else(|| "other".into());
            let present = (origin.attended != Some(false)).then_some(Fact::UserPresent);
            return Ok([Fact::SessionEnded { reason }].into_iter().chain(present).collect());
        }
        "BeforeAgent" => Fact::Prompt(Some(typed_part(payload.str("prompt").unwrap_or_default()))),
        // It has all of the turn's text in one, so the last message is left to the transcript.
        "AfterAgent" => match payload.str("prompt_response") {
            // Perhaps an error, which the transcript is about to report.
            Some("[no response text]") => {
                Fact::TurnSeemsOver(with_no_subagent_left(TurnEnd::finished(None)))
            }
            _ => Fact::TurnEnded(with_no_subagent_left(TurnEnd::finished(None))),
        },
        name if UNEVENTFUL.contains(&name) => return Ok(Vec::new()),
        _ => Fact::Unrecognized { name, payload: payload.into_value() },
    }])
}

fn dialog(payload: &mut Fields, marks: Marks) -> Fact {
    let details = payload.take_fields("details");
    if let Some(call) = tools::asked_call(&details, marks) {
        return Fact::PermissionAsked(call);
    }
    let (reason, tool) = match details.str("type") {
        Some(tools::QUESTION) => (BlockReason::Question, details.label("type")),
        Some(tools::PLAN) => (BlockReason::PlanApproval, details.label("type")),
        Some("mcp") => (BlockReason::PermissionPrompt, details.label("toolName")),
        Some("info") if details.get("urls").is_some() => {
            (BlockReason::PermissionPrompt, Some(tools::FETCH.into()))
        }
        _ => (BlockReason::PermissionPrompt, None),
    };
    let hint = DialogHint { reason, message: details.label("title"), about_call: true };
    Fact::DialogShown(Announcement { hint, tool })
}
