//! What each of the client's tools does, and how its results read.

use echo_proto::Outcome;
use serde_json::Value;

use crate::adapters::tool::Tool;
use crate::model::{Call, CallResult, Fields, Marks, Verb, whole_number};

pub(super) const QUESTION: &str = "question";

pub(super) fn kind(name: &str) -> Tool {
    match name {
        "bash" => Tool::Run { command: "command", folder: Some("workdir") },
        "read" => Tool::File { verb: Verb::Read, path: "filePath" },
        "list" => Tool::File { verb: Verb::List, path: "path" },
        "write" => Tool::Write { path: "filePath", content: "content" },
        "edit" => Tool::Edit {
            path: "filePath",
            old: "oldString",
            new: "newString",
            everywhere: "replaceAll",
            list: None,
        },
        "apply_patch" => Tool::Patch { text: "patchText" },
        "glob" => {
            Tool::Search { lead: "for files matching", query: "pattern", place: Some("path") }
        }
        "grep" => Tool::Search { lead: "for", query: "pattern", place: Some("path") },
        "websearch" => Tool::Search { lead: "the web for", query: "query", place: None },
        "webfetch" => Tool::Fetch { url: "url" },
        "task" => Tool::Delegate { task: "description" },
        "todowrite" => Tool::to_do_list(),
        QUESTION => Tool::questions(),
        _ => Tool::unknown(name),
    }
}

pub(super) fn call(id: Option<String>, name: String, input: Option<Value>, marks: Marks) -> Call {
    kind(&name).call(id, name, input, marks)
}

/// From the `state` of a tool part that is over.
pub(super) fn result(mut state: Fields) -> CallResult {
    let details = state.take_fields("metadata");
    let exit_code = details.get("exit").and_then(whole_number);
    let is_refusal = |error: &str| error.starts_with("The user ");
    let was_aborted = |output: &str| output.contains("<shell_metadata>\nUser aborted the command");
    let outcome = match state.str("error") {
        Some(error) if is_refusal(error) => Outcome::Denied,
        Some(error) if error.ends_with("aborted") || details.flag("interrupted") == Some(true) => {
            Outcome::Interrupted
        }
        Some(_) => Outcome::Failed,
        None if exit_code.is_none() && state.str("output").is_some_and(was_aborted) => {
            Outcome::Interrupted
        }
        // A command that timed out has a null for its exit code.
        None if exit_code.is_some_and(|code| code != 0) || details.is_null("exit") => {
            Outcome::Failed
        }
        None => Outcome::Ok,
    };
    let output = state.take("output").or_else(|| state.take("error"));
    CallResult { outcome: Some(outcome), output, exit_code, ..CallResult::default() }
}
