//! Hook payloads, of every client version and as people type them.

use echo_proto::wire::Delivery;
use echo_proto::{BlockReason, Outcome, Question, StopReason};
use serde_json::Value;

use super::{api_failure, is_synthetic_prompt, shape, tools};
use crate::model::{
    Call, CallResult, DialogHint, Fact, Fields, InputRequest, Marks, Origin, Start, TurnEnd,
    whole_number,
};

/// Events that we know, and that say nothing about a session's state.
const UNEVENTFUL: [&str; 16] = [
    "ConfigChange",
    "CwdChanged",
    "DirectoryAdded",
    "FileChanged",
    "InstructionsLoaded",
    "MessageDisplay",
    "PostModelSwitch",
    "PreModelSwitch",
    "PreSkillShellCommand",
    "Setup",
    "TaskCompleted",
    "TaskCreated",
    "TeammateIdle",
    "UserPromptExpansion",
    "WorktreeCreate",
    "WorktreeRemove",
];

/// A quick look at the start of a payload, where the client puts the session's id.
pub(super) fn leading_session_id(start: &[u8]) -> Option<String> {
    let id = start.strip_prefix(br#"{"session_id":""#)?;
    let length = id.iter().position(|&byte| !byte.is_ascii_alphanumeric() && byte != b'-')?;
    let id = Some(&id[..length]).filter(|_| id[length] == b'"' && length <= 64)?;
    String::from_utf8(id.into()).ok()
}

pub(super) fn read(
    mut payload: Fields,
    delivery: &Delivery,
    origin: &mut Origin,
) -> Result<Vec<Fact>, String> {
    let name = payload.label("hook_event_name").or_else(|| delivery.event.clone());
    let name = name.ok_or("it has no hook_event_name")?;
    if origin.session_id.is_empty() {
        return Err("it has no session_id".into());
    }
    if let Some(what) = shape::foreign_trait(&payload, &origin.session_id) {
        return Err(format!(
            "it has {what}, so it is not Claude Code's; name its agent with `echo-hook --agent`"
        ));
    }
    origin.cwd = payload.label("cwd");
    origin.agent_id = payload.label("agent_id");
    origin.agent_type = payload.label("agent_type");
    origin.model = payload.label("model");
    origin.context_window =
        payload.get("context_window").and_then(|window| window["context_window_size"].as_u64());
    origin.turn_id = payload.label("prompt_id");
    origin.session_name = payload.label("session_title");
    origin.transcript = payload.label("transcript_path").map(Into::into);
    let facts = facts(&name, &mut payload, origin.marks)?;
    Ok(facts.unwrap_or_else(|| vec![Fact::Unrecognized { name, payload: payload.into_value() }]))
}

/// `None` for an event that we do not know.
fn facts(name: &str, payload: &mut Fields, marks: Marks) -> Result<Option<Vec<Fact>>, String> {
    let mut call = || tools::call_in(payload, marks).ok_or("it has no tool_name");
    let fact = match name {
        "PreToolUse" => Fact::CallStarted(call()?),
        "PermissionRequest" => {
            // A block is worth knowing of even when we cannot say what it is about.
            let unknown = || tools::call(None, "a tool".into(), None, marks);
            let call = call().unwrap_or_else(|_| unknown());
            Fact::PermissionAsked(tools::kind(&call.name, call.input.as_ref()).asked_about(call))
        }
        "PostToolUse" => Fact::CallFinished(success(call()?, payload)),
        "PostToolUseFailure" => Fact::CallFinished(failure(call()?, payload)),
        "PermissionDenied" => {
            let denied = result(call()?, payload, "reason");
            Fact::CallFinished(CallResult { outcome: Some(Outcome::Denied), ..denied })
        }
        "PostToolBatch" => {
            return Ok(Some(
                payload
                    .take_each("tool_calls")
                    .filter_map(|item| batch_item(item, marks))
                    .collect(),
            ));
        }
        "Notification" => return Ok(notification(payload)),
        "Elicitation" => Fact::InputAsked(elicitation(payload)),
        "ElicitationResult" => {
            Fact::InputGiven(payload.label("mcp_server_name").unwrap_or_default())
        }
        "SessionStart" => match payload.label("source").unwrap_or_else(|| "startup".into()) {
            source if source == "compact" => Fact::Compacted { reason: None, reporter: "start" },
            reason => Fact::SessionStarted(Start::because(reason)),
        },
        "SessionEnd" => {
            let reason = payload.label("reason").unwrap_or_else(|| "other".into());
            let is_typed = matches!(&*reason, "clear" | "logout" | "prompt_input_exit" | "resume");
            let present = is_typed.then_some(Fact::UserPresent);
            return Ok(Some([Fact::SessionEnded { reason }].into_iter().chain(present).collect()));
        }
        "UserPromptSubmit" => Fact::Prompt(
            Some(payload.take_text("prompt").unwrap_or_default())
                .filter(|text| !is_synthetic_prompt(text)),
        ),
        "Stop" => return Ok(Some(stop(payload))),
        "StopFailure" => {
            let message = payload
                .take_text("last_assistant_message")
                .or_else(|| payload.take_text("error_details"));
            let failure = api_failure(payload.label("error"), message);
            match payload.label("agent_id") {
                Some(_) => Fact::SubagentFailed(failure),
                None => Fact::TurnEnded(TurnEnd::failed(failure)),
            }
        }
        "Interrupt" => Fact::TurnEnded(TurnEnd::interrupted()),
        "SubagentStart" => Fact::SubagentStarted { agent_type: payload.label("agent_type") },
        // Compaction runs helpers of its own, which have a blank type and no start.
        "SubagentStop" if payload.str("agent_type") == Some("") => return Ok(Some(Vec::new())),
        "SubagentStop" => Fact::SubagentStopped { agent_type: payload.label("agent_type") },
        "PreCompact" => Fact::CompactionBegan { reason: payload.label("trigger") },
        "PostCompact" => Fact::Compacted { reason: payload.label("trigger"), reporter: "end" },
        _ => return Ok(UNEVENTFUL.contains(&name).then(Vec::new)),
    };
    Ok(Some(vec![fact]))
}

fn result(call: Call, payload: &mut Fields, output_key: &str) -> CallResult {
    CallResult {
        id: call.id.clone(),
        call: Some(call),
        output: payload.take(output_key),
        duration_ms: payload.count("duration_ms"),
        ..CallResult::default()
    }
}

fn success(call: Call, payload: &mut Fields) -> CallResult {
    let result = result(call, payload, "tool_response");
    let response = result.output.as_ref().unwrap_or(&Value::Null);
    let exit_code = whole_number(&response["exit_code"]).or(whole_number(&response["exitCode"]));
    let outcome = match exit_code {
        _ if response["interrupted"] == true => Outcome::Interrupted,
        None | Some(0) => Outcome::Ok,
        Some(_) => Outcome::Failed,
    };
    CallResult { outcome: Some(outcome), exit_code, ..result }
}

fn failure(call: Call, payload: &mut Fields) -> CallResult {
    let result = result(call, payload, "error");
    let exit_code = tools::exit_code_in_text(tools::result_text(result.output.as_ref()));
    let interrupted = payload.flag("is_interrupt") == Some(true);
    let outcome = if interrupted { Outcome::Interrupted } else { Outcome::Failed };
    CallResult { outcome: Some(outcome), exit_code, ..result }
}

fn batch_item(mut item: Fields, marks: Marks) -> Option<Fact> {
    // Without an id, this would be a second report of a call that its own hook has reported.
    let call = tools::call_in(&mut item, marks).filter(|call| call.id.is_some())?;
    let result = result(call, &mut item, "tool_response");
    let outcome = tools::outcome_in_text(tools::result_text(result.output.as_ref()));
    Some(Fact::CallFinished(CallResult { outcome, ..result }))
}

fn notification(payload: &Fields) -> Option<Vec<Fact>> {
    let message = payload.str("message").map(str::to_owned);
    let says = |words| message.as_deref().is_some_and(|message| message.contains(words));
    // The oldest clients give no type.
    let kind = payload.str("notification_type").or_else(|| {
        let guesses = [
            ("needs your permission", "permission_prompt"),
            ("waiting for your input", "idle_prompt"),
        ];
        guesses.into_iter().find(|(words, _)| says(*words)).map(|(_, kind)| kind)
    })?;
    let teammate = |reason| {
        let hint = DialogHint { reason, message: message.clone(), about_call: false };
        Some(vec![Fact::TeammateWaiting(hint)])
    };
    let (reason, about_call) = match kind {
        "worker_permission_prompt" => return teammate(BlockReason::PermissionPrompt),
        "agent_needs_input" => return teammate(BlockReason::Question),
        "agent_completed" => return Some(vec![Fact::TeammateFinished]),
        "permission_prompt" if says("approval for the plan") => (BlockReason::PlanApproval, true),
        "permission_prompt" => (BlockReason::PermissionPrompt, true),
        "elicitation_dialog" | "elicitation_url_dialog" => (BlockReason::Question, false),
        "idle_prompt" => return Some(vec![Fact::StillIdle { message }]),
        "auth_success" | "elicitation_complete" | "elicitation_response" => return Some(Vec::new()),
        _ => return None,
    };
    Some(vec![Fact::StillWaiting(DialogHint { reason, message, about_call })])
}

fn elicitation(payload: &mut Fields) -> InputRequest {
    let server = payload.label("mcp_server_name").unwrap_or_default();
    let mut question = Question::default();
    question.text = payload.take_text("message").unwrap_or_else(|| format!("{server} needs input"));
    InputRequest { tool_prefix: format!("mcp__{server}__"), key: server, question }
}

fn stop(payload: &mut Fields) -> Vec<Fact> {
    let running = payload.get("background_tasks").and_then(count_running);
    let end = TurnEnd {
        reason: Some(StopReason::EndTurn),
        message: payload.take_text("last_assistant_message"),
        background_tasks: running.map(|(tasks, _)| tasks),
        background_shells: running.map(|(_, shells)| shells),
        failure: None,
    };
    let prompts = payload.take_each("session_crons").filter_map(|mut it| it.take_text("prompt"));
    vec![Fact::TurnEnded(end), Fact::Schedule(prompts.collect())]
}

/// How many subagents and the like still run, and how many shell commands and monitors.
fn count_running(tasks: &Value) -> Option<(u64, u64)> {
    let Value::Array(tasks) = tasks else { return Some((tasks.as_u64()?, 0)) };
    let is_over =
        |task: &&Value| matches!(task["status"].as_str(), Some("completed" | "failed" | "killed"));
    let is_shell = |task: &&Value| matches!(task["type"].as_str(), Some("shell" | "monitor"));
    let running = tasks.iter().filter(|task| !is_over(task));
    let shells = running.clone().filter(is_shell).count() as u64;
    Some((running.count() as u64 - shells, shells))
}
