//! What each of the client's tools does, and what its requests for permission are about.

use echo_proto::Question;
use serde_json::{Value, json};

use crate::adapters::tool::{Tool, items};
use crate::model::request::Request;
use crate::model::{Call, Fields, Marks, Verb};

pub(super) const QUESTION: &str = "ask_user";

pub(super) fn kind(name: &str) -> Tool {
    match name {
        "bash" | "powershell" => Tool::shell(),
        "view" => Tool::File { verb: Verb::Read, path: "path" },
        "create" => Tool::Write { path: "path", content: "file_text" },
        "edit" => Tool::Edit {
            path: "path",
            old: "old_str",
            new: "new_str",
            everywhere: "replace_all",
            list: None,
        },
        "apply_patch" => Tool::Patch { text: "input" },
        "glob" => {
            Tool::Search { lead: "for files matching", query: "pattern", place: Some("path") }
        }
        "grep" | "rg" => Tool::Search { lead: "for", query: "pattern", place: Some("path") },
        "web_search" => Tool::Search { lead: "the web for", query: "query", place: None },
        "web_fetch" => Tool::Fetch { url: "url" },
        "task" => Tool::Delegate { task: "description" },
        "update_todo" => Tool::to_do_list(),
        "exit_plan_mode" => Tool::Plan { text: "summary" },
        QUESTION => {
            Tool::Ask { questions, shown: &["message", "requestedSchema", "question", "choices"] }
        }
        _ => Tool::unknown(name),
    }
}

pub(super) fn call(id: Option<String>, name: String, input: Option<Value>, marks: Marks) -> Call {
    kind(&name).call(id, name, input, marks)
}

/// A request does not name its tool, and may come before its call does.
pub(super) fn asked_call(asked: &Fields, marks: Marks) -> Call {
    let (name, input) = likely_call(asked);
    let mut call = call(asked.label("toolCallId"), name, Some(input), marks);
    call.dialog.detail =
        asked.str("diff").map(|diff| diff.trim_start().into()).or(call.dialog.detail);
    Call { is_sketch: true, ..call }
}

/// `None` where the call says more than the request does.
pub(super) fn request(asked: &Fields) -> Option<Request> {
    let (name, input) = likely_call(asked);
    matches!(asked.str("kind")?, "shell" | "mcp").then(|| kind(&name).request(Some(input)))
}

fn likely_call(asked: &Fields) -> (String, Value) {
    let (name, input) = match asked.str("kind").unwrap_or("a tool") {
        "shell" => (
            "bash",
            json!({"command": asked.get("fullCommandText"), "description": asked.get("intention")}),
        ),
        "write" if asked.str("intention") == Some("Create file") => (
            "create",
            json!({"path": asked.get("fileName"), "file_text": asked.get("newFileContents")}),
        ),
        "write" => ("edit", json!({"path": asked.get("fileName")})),
        "read" => ("view", json!({"path": asked.get("path")})),
        "url" => ("web_fetch", json!({"url": asked.get("url")})),
        other => (
            asked.str("toolName").unwrap_or(other),
            asked.get("args").cloned().unwrap_or(json!({})),
        ),
    };
    (name.into(), input)
}

/// A form, with a question for each field. Earlier versions ask one question, with choices.
fn questions(input: &Value) -> Vec<Question> {
    let lead = input["message"].as_str().or(input["question"].as_str()).unwrap_or_default();
    let question = |text: String, field: &Value| {
        let mut question = Question::default();
        question.text = text;
        question.multi_select = field["type"] == "array";
        let field = if question.multi_select { &field["items"] } else { field };
        let options =
            ["enum", "oneOf", "anyOf", "choices"].into_iter().flat_map(|key| items(&field[key]));
        let label = |option: &Value| option["title"].as_str().or(option.as_str()).map(Into::into);
        question.options = options.filter_map(label).collect();
        question
    };
    let fields =
        Vec::from_iter(input["requestedSchema"]["properties"].as_object().into_iter().flatten());
    match fields[..] {
        [] => vec![question(lead.into(), input)],
        [(_, only)] => vec![question(lead.into(), only)],
        _ => {
            let titled = |&(name, field): &(&String, &Value)| {
                question(format!("{lead} {}", field["title"].as_str().unwrap_or(name)), field)
            };
            fields.iter().map(titled).collect()
        }
    }
}
