//! Tool messages. A request is a report of what the agent will do: Echo executes nothing.
//!
//! An error names the field that is missing.

use std::path::Path;

use echo_proto::live_protocol::ErrorCode;
use echo_proto::{BlockReason, DetailKind, Outcome};
use serde_json::{Map, Value, json};

use crate::model::request::{Change, Identity, Replacement, Request, Risk, arguments_except};
use crate::model::{Call, CallResult, Dialog, Fields, Marks, Phrase, Target, Verb, whole_number};

const DETAIL_FIELDS: [&str; 4] = ["command", "fileDiff", "plan", "prompt"];
/// Those of the `details` that only help a client to draw its dialog.
const NO_PART_OF_REQUEST: [&str; 6] =
    ["type", "onConfirm", "rootCommand", "toolDisplayName", "isModifying", "originalContent"];
const PATH_ARGUMENTS: [&str; 3] = ["file_path", "path", "absolute_path"];

pub(super) fn request(mut data: Fields, marks: Marks) -> Result<Call, &'static str> {
    let id = call_id(&data)?;
    let name = data.label("name").ok_or("data.name")?;
    let input = data.take("args");
    let phrase = phrase(&name, input.as_ref().unwrap_or(&Value::Null));
    let correlation_id = data.label("correlation_id");
    let mut dialog = dialog(&Fields::default(), input.as_ref(), phrase.verb());
    dialog.note_cut(marks);
    Ok(Call { correlation_id, dialog, ..Call::new(Some(id), name, input, phrase, marks) })
}

pub(super) fn confirmation(data: Fields, marks: Marks) -> Result<Call, &'static str> {
    let (asked, details) = split(data);
    let call = request(asked, marks)?;
    let path = edited_path(&details).map(|shown| fuller_path(shown, call.input.as_ref()));
    let phrase = match (details.str("command"), path) {
        (Some(command), _) => Phrase::about_command(Some(command)),
        (None, Some(path)) if call.phrase.verb() == Verb::Write => {
            Phrase::about_file(Verb::Write, Some(path))
        }
        (None, Some(path)) => Phrase::about_file(Verb::Edit, Some(path)),
        (None, None) => call.phrase.clone(),
    };
    let mut dialog = dialog(&details, call.input.as_ref(), phrase.verb());
    dialog.note_cut(marks);
    Ok(Call { phrase, dialog, ..call })
}

/// The request in a confirmation from which nothing was cut or redacted, and its identity.
pub(super) fn whole_confirmation(data: Fields) -> (Request, Identity) {
    let (mut asked, mut details) = split(data);
    let name = asked.label("name").unwrap_or_default();
    let input = asked.take("args");
    let identity = Identity(json!([name, input, details.clone().into_value()]));
    let arguments = input.as_ref().unwrap_or(&Value::Null);
    let verb = phrase(&name, arguments).verb();
    let mut request =
        Request { dialog: dialog(&details, input.as_ref(), verb), ..Request::default() };
    let text = |key: &str| arguments[key].as_str().map(str::to_owned);

    // What is shown some other way is left out of the rest.
    let mut shown = Vec::new();
    match &request.dialog.target {
        Some(Target::Command) => {
            request.detail_kind = DetailKind::Command;
            request.stated_reason = text("description");
            shown.extend(request.stated_reason.is_some().then_some("description"));
            shown.extend((text("command") == request.dialog.detail).then_some("command"));
        }
        Some(Target::Path(path)) => {
            shown.extend(PATH_ARGUMENTS.into_iter().filter(|key| arguments[key] == **path));
            if details.str("fileDiff").is_some() {
                request.detail_kind = DetailKind::Diff;
            } else if let Some((old, new)) = text("old_string").zip(text("new_string")) {
                request.change = Some(Change::Edit(vec![Replacement {
                    old,
                    new,
                    everywhere: arguments["replace_all"] == true,
                }]));
                shown.extend(["old_string", "new_string"]);
            } else if let Some(content) = text("content").filter(|_| verb == Verb::Write) {
                request.change = Some(Change::Write(content));
                shown.push("content");
            } else {
                request.change = details.take_text("newContent").map(Change::Write);
            }
        }
        _ => {}
    }
    request.other_arguments = arguments_except(input.as_ref(), &shown);
    let unshown = unshown_details(details, &request);
    request.other_arguments.extend(unshown);
    (Request { input, ..request }, identity)
}

/// Each of the `details` that the request shows in no other way, of a known name or not.
fn unshown_details(details: Fields, request: &Request) -> Map<String, Value> {
    let Request { dialog, change, detail_kind, .. } = request;
    let is_shown = |key: &str, text: &str| match key {
        "title" => true,
        "fileName" | "filePath" => {
            matches!(&dialog.target, Some(Target::Path(path)) if Path::new(path).ends_with(text))
        }
        "newContent" => change.is_some() || *detail_kind == DetailKind::Diff,
        _ => {
            DETAIL_FIELDS.contains(&key)
                && change.is_none()
                && dialog.detail.as_deref() == Some(text)
        }
    };
    let details = arguments_except(Some(&details.into_value()), &NO_PART_OF_REQUEST).into_iter();
    let unshown = details.filter(|(key, value)| {
        !value.is_null() && !value.as_str().is_some_and(|text| is_shown(key, text))
    });
    unshown.map(|(key, value)| (format!("details.{key}"), value)).collect()
}

/// A confirmation's call, and its `details`.
fn split(mut data: Fields) -> (Fields, Fields) {
    let mut asked = data.take_fields("request");
    let details = data.take_fields("details");
    asked.fill_from(data);
    (asked, details)
}

/// What the `details` say, and else what the arguments do.
fn dialog(details: &Fields, input: Option<&Value>, verb: Verb) -> Dialog {
    let argument = |key: &str| input?[key].as_str();
    let path = PATH_ARGUMENTS.into_iter().find_map(argument);
    let mut dialog = Dialog {
        title: details.str("title").map(Into::into),
        detail: DETAIL_FIELDS.iter().find_map(|key| details.str(key)).map(Into::into),
        ..Dialog::default()
    };
    let mut differs = false;
    if details.str("type") == Some("plan") {
        dialog.reason = BlockReason::PlanApproval;
    } else if let Some(command) = details.str("command").or(argument("command")) {
        dialog.target = Some(Target::Command);
        dialog.detail = Some(command.into());
        differs = argument("command").is_some_and(|argument| argument != command);
    } else if verb == Verb::Fetch && edited_path(details).is_none() {
        dialog.target = argument("url").map(Target::url);
    } else if let Some(shown) = edited_path(details).or(path.filter(|_| verb != Verb::Use)) {
        let shown = fuller_path(shown, input);
        dialog.target = Some(Target::Path(shown.into()));
        differs = path.is_some_and(|path| !Path::new(shown).ends_with(path));
    }
    dialog.risks.extend(differs.then_some(Risk::OtherArguments));
    dialog
}

fn edited_path(details: &Fields) -> Option<&str> {
    details.str("filePath").or(details.str("fileName"))
}

/// `fileName` is often only the end of the path in the arguments.
fn fuller_path<'a>(shown: &'a str, input: Option<&'a Value>) -> &'a str {
    let path = PATH_ARGUMENTS.into_iter().find_map(|key| input?[key].as_str());
    path.filter(|path| Path::new(path).ends_with(shown)).unwrap_or(shown)
}

pub(super) fn response(mut data: Fields, marks: Marks) -> Result<CallResult, &'static str> {
    let id = call_id(&data)?;
    let error = data.take("error");
    let reported = error.as_ref().unwrap_or(&Value::Null);
    let code = reported["error_code"].as_str().or(data.str("errorType"));
    let outcome = match code.and_then(ErrorCode::parse) {
        _ if error.is_none() => Outcome::Ok,
        Some(ErrorCode::PermissionDenied) => Outcome::Denied,
        Some(ErrorCode::Interrupted) => Outcome::Interrupted,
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
    let file_verb = || FILE_VERBS.iter().find(|(word, _)| has_word(*word));
    if let Some(command) = text(&["command"]) {
        Phrase::about_command(Some(command))
    } else if let Some(path) = text(&PATH_ARGUMENTS)
        && let Some((_, verb)) = file_verb()
    {
        Phrase::about_file(*verb, Some(path))
    } else if let Some(query) =
        text(&["pattern", "query"]).filter(|_| ["search", "grep", "glob"].into_iter().any(has_word))
    {
        Phrase::about_search("for", query, text(&PATH_ARGUMENTS))
    } else if let Some(url) = text(&["url"]).filter(|_| has_word("fetch")) {
        Phrase::about_url(Some(url))
    } else {
        Phrase::new(Verb::Use, &name.replace('_', " "))
    }
}
