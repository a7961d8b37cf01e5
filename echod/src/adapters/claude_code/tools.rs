//! What each of the client's tools does, and how its results read.

use echo_proto::Outcome;
use serde_json::Value;

use crate::adapters::tool::{Tool, is_set, items};
use crate::model::request::Risk;
use crate::model::{Call, Fields, Marks, Verb};

pub(super) const NO_SANDBOX: &str = "dangerouslyDisableSandbox";

pub(super) fn kind(name: &str, input: Option<&Value>) -> Tool {
    let text = |key: &str| input?[key].as_str().filter(|text| !text.trim().is_empty());
    let edit = |list| Tool::Edit {
        path: "file_path",
        old: "old_string",
        new: "new_string",
        everywhere: "replace_all",
        list,
    };
    let search = |lead, query, place| Tool::Search { lead, query, place };
    match name {
        "Bash" | "PowerShell" => Tool::shell(),
        "Monitor" if text("command").is_some() => Tool::shell(),
        "Read" => Tool::File { verb: Verb::Read, path: "file_path" },
        "Edit" => edit(None),
        "MultiEdit" => edit(Some("edits")),
        "NotebookEdit" => Tool::File { verb: Verb::Edit, path: "notebook_path" },
        "Write" => Tool::Write { path: "file_path", content: "content" },
        "LS" => Tool::File { verb: Verb::List, path: "path" },
        "Glob" => search("for files matching", "pattern", Some("path")),
        "Grep" => search("for", "pattern", Some("path")),
        "WebSearch" => search("the web for", "query", None),
        "ToolSearch" => search("its tools for", "query", None),
        "WebFetch" => Tool::Fetch { url: "url" },
        "Agent" | "Task" => Tool::Delegate { task: "description" },
        "TodoWrite" | "TaskCreate" | "TaskUpdate" => Tool::to_do_list(),
        "Skill" => {
            Tool::unknown(&text("skill").map_or("a skill".into(), |it| format!("the {it} skill")))
        }
        "AskUserQuestion" => Tool::questions(),
        "ExitPlanMode" => Tool::Plan { text: "plan" },
        _ => Tool::of_server(name, "mcp__", "__"),
    }
}

pub(super) fn call(id: Option<String>, name: String, input: Option<Value>, marks: Marks) -> Call {
    let risks = risks(&name, input.as_ref().unwrap_or(&Value::Null));
    let mut call = kind(&name, input.as_ref()).call(id, name, input, marks);
    call.dialog.risks.splice(..0, risks);
    call
}

pub(super) fn risks(name: &str, input: &Value) -> Vec<Risk> {
    let runs = matches!(name, "Bash" | "PowerShell" | "Monitor");
    let sandbox = is_set(&input[NO_SANDBOX]).then_some(Risk::LeavesSandbox);
    let network = items(&input["allowed_domains"]).next().map(|_| Risk::OpensNetwork);
    sandbox.into_iter().chain(network).filter(|_| runs).collect()
}

/// What the text of a result gives away. Older clients mark a denial in no other way.
pub(super) fn outcome_in_text(text: &str) -> Option<Outcome> {
    const DENIALS: [&str; 6] = [
        "The user doesn't want to proceed with this tool use",
        "The user doesn't want to take this action",
        "Permission prompt was aborted",
        "Permission to use ",
        "Permission for this ",
        "Claude requested permissions to ",
    ];
    if DENIALS.iter().any(|denial| text.starts_with(denial)) {
        Some(Outcome::Denied)
    } else if is_interruption_marker(text) {
        Some(Outcome::Interrupted)
    } else {
        (text.starts_with("<tool_use_error>") || exit_code_in_text(text).is_some())
            .then_some(Outcome::Failed)
    }
}

/// The marker also gets quoted in ordinary text, so only the whole of it counts.
pub(super) fn is_interruption_marker(text: &str) -> bool {
    matches!(text, "[Request interrupted by user]" | "[Request interrupted by user for tool use]")
}

pub(super) fn exit_code_in_text(text: &str) -> Option<i64> {
    text.strip_prefix("Exit code ")?.lines().next()?.trim().parse().ok()
}

/// The first text of a result, which is a string or a list of content blocks.
pub(super) fn result_text(result: Option<&Value>) -> &str {
    result.and_then(|result| result.as_str().or(result[0]["text"].as_str())).unwrap_or_default()
}

/// The call that a hook payload, or an item of one, describes.
pub(super) fn call_in(fields: &mut Fields, marks: Marks) -> Option<Call> {
    let name = fields.label("tool_name")?;
    Some(call(fields.label("tool_use_id"), name, fields.take("tool_input"), marks))
}
