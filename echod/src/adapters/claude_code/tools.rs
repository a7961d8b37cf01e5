//! What each of the client's tools does, and how its results read.

use echo_proto::{BlockReason, Outcome, Question};
use serde_json::Value;

use crate::intake::{self, Fields, MAX_STRING_BYTES, Marks};
use crate::observation::{Call, Dialog};
use crate::wording::{Phrase, Verb};

pub(super) const QUESTION_TOOL: &str = "AskUserQuestion";
pub(super) const PLAN_TOOL: &str = "ExitPlanMode";

pub(super) fn call(
    id: Option<String>,
    name: String,
    input: Option<Value>,
    mut marks: Marks,
) -> Call {
    let arguments = input.as_ref().unwrap_or(&Value::Null);
    let (phrase, mut dialog) = (phrase(&name, arguments), dialog(&name, arguments));
    marks.truncated |=
        dialog.detail.as_mut().is_some_and(|detail| intake::cut(detail, MAX_STRING_BYTES));
    Call { dialog, ..Call::new(id, name, input, phrase, marks) }
}

fn phrase(name: &str, input: &Value) -> Phrase {
    let text = |key: &str| input[key].as_str().filter(|text| !text.trim().is_empty());
    let search = |what: &str, key| match text(key) {
        Some(query) => Phrase::new(Verb::Search, &format!("{what} {query}")),
        None => Phrase::new(Verb::Search, "for something"),
    };
    match name {
        "Bash" | "PowerShell" => Phrase::new(Verb::Run, text("command").unwrap_or("a command")),
        "Read" => Phrase::about_file(Verb::Read, text("file_path")),
        "Edit" | "MultiEdit" => Phrase::about_file(Verb::Edit, text("file_path")),
        "NotebookEdit" => Phrase::about_file(Verb::Edit, text("notebook_path")),
        "Write" => Phrase::about_file(Verb::Write, text("file_path")),
        "LS" => Phrase::about_file(Verb::List, text("path")),
        "Glob" => search("for files matching", "pattern"),
        "Grep" => search("for", "pattern"),
        "WebSearch" => search("the web for", "query"),
        "ToolSearch" => search("its tools for", "query"),
        "WebFetch" => Phrase::new(Verb::Fetch, text("url").map_or("a web page", page_name)),
        "Agent" | "Task" => Phrase::new(Verb::Delegate, text("description").unwrap_or("a task")),
        "TodoWrite" | "TaskCreate" | "TaskUpdate" => Phrase::new(Verb::Update, "its to-do list"),
        "Skill" => Phrase::new(
            Verb::Use,
            &text("skill").map_or("a skill".into(), |skill| format!("the {skill} skill")),
        ),
        QUESTION_TOOL => Phrase::new(Verb::Ask, "a question"),
        PLAN_TOOL => Phrase::new(Verb::Propose, "a plan"),
        _ => match name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__")) {
            Some((server, tool)) => {
                Phrase::new(Verb::Use, &format!("{tool} from {server}").replace('_', " "))
            }
            None => Phrase::new(Verb::Use, name),
        },
    }
}

/// A URL as one would say it: no scheme, credentials or query.
fn page_name(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let page = rest.split(['?', '#']).next().unwrap_or(rest).trim_end_matches('/');
    let authority = page.split('/').next().unwrap_or(page);
    &page[authority.rfind('@').map_or(0, |at| at + 1)..]
}

fn dialog(name: &str, input: &Value) -> Dialog {
    let text = |key: &str| input[key].as_str().map(str::to_owned);
    let (reason, detail) = match name {
        QUESTION_TOOL => (BlockReason::Question, None),
        PLAN_TOOL => (BlockReason::PlanApproval, text("plan")),
        "Bash" | "PowerShell" => (BlockReason::PermissionPrompt, text("command")),
        "Edit" => (BlockReason::PermissionPrompt, diff(input, "old_string", "new_string")),
        _ => (BlockReason::PermissionPrompt, None),
    };
    let questions = if name == QUESTION_TOOL { questions(input) } else { Vec::new() };
    Dialog { reason, title: None, questions, detail }
}

fn diff(input: &Value, old: &str, new: &str) -> Option<String> {
    let marked = |mark: char, key: &str| {
        Some(
            input[key]
                .as_str()?
                .lines()
                .map(move |line| format!("\n{mark}{line}"))
                .collect::<String>(),
        )
    };
    let scope = if input["replace_all"] == true { " (every occurrence)" } else { "" };
    Some(format!(
        "{}{scope}{}{}",
        input["file_path"].as_str()?,
        marked('-', old)?,
        marked('+', new)?
    ))
}

/// One for each item of the input, so that an answer can name a question or an option by place.
pub(super) fn questions(input: &Value) -> Vec<Question> {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let label = |option: &Value| {
        option["label"].as_str().or(option.as_str()).unwrap_or_default().to_owned()
    };
    items(&input["questions"])
        .map(|asked| {
            let mut question = Question::default();
            question.text = asked["question"].as_str().unwrap_or_default().to_owned();
            question.options = items(&asked["options"]).map(label).collect();
            question.multi_select = asked["multiSelect"] == true;
            question
        })
        .collect()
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
