//! What each of the client's tools does, how its results read, and what its dialogs are about.

use echo_proto::{DetailKind, Outcome};
use serde_json::{Value, json};

use crate::adapters::tool::{Tool, items};
use crate::model::request::Request;
use crate::model::{Call, CallResult, Fields, Marks, Phrase, Target, Verb, wording};

pub(super) const QUESTION: &str = "ask_user";
pub(super) const PLAN: &str = "exit_plan_mode";
pub(super) const FETCH: &str = "web_fetch";
/// A subagent's last call.
pub(super) const FINISH: &str = "complete_task";
const SHELL: &str = "run_shell_command";

pub(super) fn kind(name: &str) -> Tool {
    let search = |lead, query| Tool::Search { lead, query, place: Some("dir_path") };
    match name {
        SHELL => Tool::Run { command: "command", folder: Some("dir_path") },
        "read_file" => Tool::File { verb: Verb::Read, path: "file_path" },
        "read_many_files" => Tool::Other(Phrase::new(Verb::Read, "several files")),
        "list_directory" => Tool::File { verb: Verb::List, path: "dir_path" },
        "write_file" => Tool::Write { path: "file_path", content: "content" },
        "replace" => Tool::Edit {
            path: "file_path",
            old: "old_string",
            new: "new_string",
            everywhere: "allow_multiple",
            list: None,
        },
        "glob" => search("for files matching", "pattern"),
        "grep_search" | "search_file_content" => search("for", "pattern"),
        "google_web_search" => search("the web for", "query"),
        FETCH => Tool::Fetch { url: "prompt" },
        "invoke_agent" => Tool::Delegate { task: "prompt" },
        "write_todos" => Tool::to_do_list(),
        QUESTION => Tool::questions(),
        // The plan is in a file, which the call only names.
        PLAN => Tool::Plan { text: "plan" },
        _ => Tool::of_server(name, "mcp_", "_"),
    }
}

/// A dialog has only a command or a file's full path, and hooks have the input as the client has
/// amended it. So a call is known by its command, its file's name, or its tool alone.
pub(super) fn call(id: Option<String>, name: String, input: Option<Value>, marks: Marks) -> Call {
    let call = kind(&name).call(id, name, input, marks);
    let part = match &call.dialog.target {
        Some(Target::Command) => call.dialog.detail.as_deref().map(str::trim),
        Some(Target::Path(path)) if call.phrase.verb() != Verb::Search => {
            wording::last_component(path)
        }
        _ => Some(call.phrase.object()),
    };
    let part = part.unwrap_or_default().to_owned();
    call.identified_by(&part)
}

/// The call that a dialog is about, if it is a command or an edit.
pub(super) fn asked_call(details: &Fields, marks: Marks) -> Option<Call> {
    let (name, input) = likely_call(details)?;
    let mut call = call(None, name.into(), Some(input), marks);
    call.dialog.detail = details.str("fileDiff").map(Into::into).or(call.dialog.detail);
    Some(Call { is_sketch: true, ..call })
}

pub(super) fn request(details: &Fields) -> Option<Request> {
    let (name, input) = likely_call(details)?;
    let mut request = kind(name).request(Some(input));
    if let Some(diff) = details.str("fileDiff") {
        request.dialog.detail = Some(diff.into());
        request.detail_kind = DetailKind::Diff;
    }
    Some(request)
}

fn likely_call(details: &Fields) -> Option<(&'static str, Value)> {
    let is_write = details.str("title").is_some_and(|title| title.starts_with("Confirm Write"));
    match details.str("type")? {
        "exec" => Some((SHELL, json!({"command": details.get("command")?}))),
        "edit" => Some((
            if is_write { "write_file" } else { "replace" },
            json!({"file_path": details.get("filePath")?}),
        )),
        _ => None,
    }
}

/// Only a line of a command's output tells of its failure.
pub(super) fn result(output: Option<Value>, error: Option<Value>) -> CallResult {
    let has_failed = error.is_some();
    let output = error.or(output);
    let content = output.as_ref().unwrap_or(&Value::Null);
    let text = content
        .as_str()
        .or(items(content).find_map(|part| part["text"].as_str()))
        .unwrap_or_default();
    let is_commands = text.contains("Process Group PGID: ");
    let last_lines = text.lines().rev().take(4).filter(|_| is_commands);
    let exit_code =
        last_lines.filter_map(|line| line.strip_prefix("Exit Code: ")?.parse().ok()).next();
    let is_refusal = |words: &&str| has_failed && text.contains(words);
    let outcome = if ["User denied execution", "denied by policy", "execution blocked"]
        .iter()
        .any(is_refusal)
    {
        Outcome::Denied
    } else if text.starts_with("[Operation Cancelled]")
        || text.lines().take(2).any(|it| it.starts_with("Command was cancelled"))
    {
        Outcome::Interrupted
    } else if has_failed || exit_code.is_some_and(|code| code != 0) {
        Outcome::Failed
    } else {
        Outcome::Ok
    };
    CallResult { outcome: Some(outcome), output, exit_code, ..CallResult::default() }
}
