//! What each of the client's tools does, and how its results read.

use echo_proto::{BlockReason, Outcome, Question};
use serde_json::Value;

use crate::model::limits::{self, MAX_STRING_BYTES};
use crate::model::request::{Replacement, Risk, diff};
use crate::model::{Call, Dialog, Fields, Marks, Phrase, Target, Verb};

const QUESTION_TOOL: &str = "AskUserQuestion";
const PLAN_TOOL: &str = "ExitPlanMode";
pub(super) const NO_SANDBOX: &str = "dangerouslyDisableSandbox";

pub(super) fn call(
    id: Option<String>,
    name: String,
    input: Option<Value>,
    mut marks: Marks,
) -> Call {
    let arguments = input.as_ref().unwrap_or(&Value::Null);
    let phrase = phrase(&name, arguments);
    let mut dialog = dialog(&name, arguments);
    if let Some((path, edits)) = arguments["file_path"].as_str().zip(replacements(&name, arguments))
    {
        dialog.detail = Some(format!("{path}\n{}", diff::of_replacements(&edits)));
    }
    dialog.note_cut(marks);
    marks.truncated |=
        dialog.detail.as_mut().is_some_and(|detail| limits::cut(detail, MAX_STRING_BYTES));
    Call { dialog, ..Call::new(id, name, input, phrase, marks) }
}

fn phrase(name: &str, input: &Value) -> Phrase {
    let text = |key: &str| input[key].as_str().filter(|text| !text.trim().is_empty());
    let search = |what: &str, key| match text(key) {
        Some(query) => Phrase::about_search(what, query, text("path")),
        None => Phrase::new(Verb::Search, "for something").with_target(text("path")),
    };
    match name {
        "Bash" | "PowerShell" => Phrase::about_command(text("command")),
        "Monitor" if text("command").is_some() => Phrase::about_command(text("command")),
        "Read" => Phrase::about_file(Verb::Read, text("file_path")),
        "Edit" | "MultiEdit" => Phrase::about_file(Verb::Edit, text("file_path")),
        "NotebookEdit" => Phrase::about_file(Verb::Edit, text("notebook_path")),
        "Write" => Phrase::about_file(Verb::Write, text("file_path")),
        "LS" => Phrase::about_file(Verb::List, text("path")),
        "Glob" => search("for files matching", "pattern"),
        "Grep" => search("for", "pattern"),
        "WebSearch" => search("the web for", "query"),
        "ToolSearch" => search("its tools for", "query"),
        "WebFetch" => Phrase::about_url(text("url")),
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

pub(super) fn dialog(name: &str, input: &Value) -> Dialog {
    let text =
        |key: &str| input[key].as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned);
    let mut dialog = Dialog::default();
    match name {
        QUESTION_TOOL => {
            dialog.reason = BlockReason::Question;
            dialog.questions = questions(input);
        }
        PLAN_TOOL => {
            dialog.reason = BlockReason::PlanApproval;
            dialog.detail = text("plan");
        }
        "Bash" | "PowerShell" | "Monitor" => {
            dialog.detail = text("command");
            dialog.target = dialog.detail.is_some().then_some(Target::Command);
            dialog.risks.extend(is_set(&input[NO_SANDBOX]).then_some(Risk::LeavesSandbox));
            dialog
                .risks
                .extend(items(&input["allowed_domains"]).next().map(|_| Risk::OpensNetwork));
        }
        "WebFetch" => dialog.target = text("url").map(|url| Target::url(&url)),
        _ => dialog.target = path_argument(name).and_then(text).map(Target::Path),
    }
    dialog
}

/// Anything but a plain no, since the client may read a flag more loosely than we would.
fn is_set(flag: &Value) -> bool {
    !(flag.is_null() || *flag == false || *flag == "false")
}

pub(super) fn path_argument(name: &str) -> Option<&'static str> {
    match name {
        "Read" | "Edit" | "MultiEdit" | "Write" => Some("file_path"),
        "NotebookEdit" => Some("notebook_path"),
        "LS" | "Glob" | "Grep" => Some("path"),
        _ => None,
    }
}

/// What an edit replaces.
pub(super) fn replacements(name: &str, input: &Value) -> Option<Vec<Replacement>> {
    let replacement = |edit: &Value| {
        Some(Replacement {
            old: edit["old_string"].as_str()?.into(),
            new: edit["new_string"].as_str()?.into(),
            everywhere: is_set(&edit["replace_all"]),
        })
    };
    match name {
        "Edit" => Some(vec![replacement(input)?]),
        "MultiEdit" => input["edits"].as_array()?.iter().map(replacement).collect(),
        _ => None,
    }
}

/// The content that a write gives its file.
pub(super) fn written<'a>(name: &str, input: &'a Value) -> Option<&'a str> {
    input["content"].as_str().filter(|_| name == "Write")
}

/// One for each item of the input, so that an answer can name a question or an option by place.
pub(super) fn questions(input: &Value) -> Vec<Question> {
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

/// For each question, what each of its options means; or nothing, if none of them says.
pub(super) fn option_descriptions(input: &Value) -> impl Iterator<Item = Vec<String>> {
    let describe = |option: &Value| {
        let texts = ["description", "preview"].map(|key| option[key].as_str());
        Vec::from_iter(texts.into_iter().flatten()).join("\n")
    };
    items(&input["questions"]).map(move |asked| {
        let all: Vec<_> = items(&asked["options"]).map(describe).collect();
        if all.iter().all(String::is_empty) { Vec::new() } else { all }
    })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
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
