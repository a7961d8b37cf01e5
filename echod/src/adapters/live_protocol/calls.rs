//! Tool messages. A request is a report of what the agent will do: Echo executes nothing.
//!
//! An error names the field that is missing.

use echo_proto::{BlockReason, Outcome};
use serde_json::Value;

use crate::intake::{Fields, Marks, whole_number};
use crate::observation::{Call, CallResult, Dialog};
use crate::wording::{Phrase, Verb};

pub(super) fn request(mut data: Fields, marks: Marks) -> Result<Call, &'static str> {
    let id = call_id(&data)?;
    let name = data.label("name").ok_or("data.name")?;
    let input = data.take("args");
    let phrase = phrase(&name, input.as_ref().unwrap_or(&Value::Null));
    let correlation_id = data.label("correlation_id");
    Ok(Call { correlation_id, ..Call::new(Some(id), name, input, phrase, marks) })
}

pub(super) fn confirmation(mut data: Fields, marks: Marks) -> Result<Call, &'static str> {
    let (mut asked, mut details) = (data.take_fields("request"), data.take_fields("details"));
    asked.fill_from(data);
    let call = request(asked, marks)?;
    let is_plan = details.str("type") == Some("plan");
    let phrase = match details.str("type") {
        Some("exec") => details.str("command").map(|command| Phrase::new(Verb::Run, command)),
        Some("edit") => details
            .str("filePath")
            .or(details.str("fileName"))
            .map(|path| Phrase::about_file(Verb::Edit, Some(path))),
        _ => None,
    };
    let dialog = Dialog {
        reason: if is_plan { BlockReason::PlanApproval } else { BlockReason::PermissionPrompt },
        title: details.take_text("title"),
        questions: Vec::new(),
        detail: ["command", "fileDiff", "plan", "prompt"]
            .iter()
            .find_map(|key| details.take_text(key)),
    };
    Ok(Call { phrase: phrase.unwrap_or(call.phrase), dialog, ..call })
}

pub(super) fn response(mut data: Fields, marks: Marks) -> Result<CallResult, &'static str> {
    let id = call_id(&data)?;
    let error = data.take("error");
    let reported = error.as_ref().unwrap_or(&Value::Null);
    let outcome = match reported["error_code"].as_str().or(data.str("errorType")) {
        _ if error.is_none() => Outcome::Ok,
        Some("PERMISSION_DENIED") => Outcome::Denied,
        Some("INTERRUPTED") => Outcome::Interrupted,
        _ => Outcome::Failed,
    };
    let result =
        data.take("result").or_else(|| parts(&mut data)).or_else(|| data.take("resultDisplay"));
    let exit_code = data.get("exit_code").and_then(Value::as_i64).or_else(|| {
        let holders = [&reported["details"], result.as_ref().unwrap_or(&Value::Null)];
        holders.iter().find_map(|value| whole_number(&value["exit_code"]))
    });
    // An export wraps what a failed tool printed in an error, as the protocol requires.
    let output = match reported["details"].get("tool_output") {
        Some(output) => Some(output.clone()).filter(|output| !output.is_null()),
        None => error.or(result),
    };
    Ok(CallResult {
        id: Some(id),
        correlation_id: data.label("correlation_id"),
        outcome: Some(outcome),
        output,
        exit_code,
        duration_ms: data.count("execution_time_ms"),
        call: request(data, marks).ok(),
    })
}

pub(super) fn call_id(data: &Fields) -> Result<String, &'static str> {
    ["call_id", "callId", "correlation_id"]
        .iter()
        .find_map(|key| data.label(key))
        .ok_or("data.call_id")
}

/// A lone text part is just its text.
fn parts(data: &mut Fields) -> Option<Value> {
    let mut parts = data.take("responseParts")?;
    match parts.as_array().map(Vec::len) {
        Some(0) => None,
        Some(1) if parts[0]["text"].is_string() => Some(parts[0]["text"].take()),
        _ => Some(parts),
    }
}

/// Agents name their tools freely, so this goes by the words in the name.
fn phrase(name: &str, input: &Value) -> Phrase {
    const FILE_VERBS: [(&str, Verb); 8] = [
        ("read", Verb::Read),
        ("write", Verb::Write),
        ("create", Verb::Write),
        ("edit", Verb::Edit),
        ("replace", Verb::Edit),
        ("delete", Verb::Delete),
        ("remove", Verb::Delete),
        ("list", Verb::List),
    ];
    let text = |keys: &[&str]| {
        keys.iter().find_map(|key| input[key].as_str()).filter(|text| !text.trim().is_empty())
    };
    let lowercase = name.to_lowercase();
    let has_word = |wanted| lowercase.split(['_', '-', '.', ' ']).any(|word| word == wanted);
    let file_verb = FILE_VERBS.iter().find(|(word, _)| has_word(*word));
    if let Some(command) = text(&["command"]) {
        Phrase::new(Verb::Run, command)
    } else if let (Some((_, verb)), Some(path)) =
        (file_verb, text(&["file_path", "path", "absolute_path"]))
    {
        Phrase::about_file(*verb, Some(path))
    } else if let Some(query) =
        text(&["pattern", "query"]).filter(|_| ["search", "grep", "glob"].into_iter().any(has_word))
    {
        Phrase::new(Verb::Search, &format!("for {query}"))
    } else {
        Phrase::new(Verb::Use, &name.replace('_', " "))
    }
}
