//! The kinds of tool that agents have. An adapter says which kind each of its tools is, and what
//! it calls the arguments; how a call reads, and what its dialog shows, follow from that.

use echo_proto::{BlockReason, DetailKind, Event, Question};
use serde_json::Value;

use super::patch::Patch;
use super::request_in_event;
use crate::model::limits::{self, MAX_STRING_BYTES};
use crate::model::request::{Change, Replacement, Request, arguments_except, diff};
use crate::model::{Call, Dialog, Marks, Phrase, Target, Verb};

/// The name of an argument.
type Key = &'static str;

pub(super) enum Tool {
    Run {
        command: Key,
        folder: Option<Key>,
    },
    /// Reads or lists, or changes a file in a way that no diff can show.
    File {
        verb: Verb,
        path: Key,
    },
    Write {
        path: Key,
        content: Key,
    },
    Edit {
        path: Key,
        old: Key,
        new: Key,
        everywhere: Key,
        list: Option<Key>,
    },
    Patch {
        text: Key,
    },
    /// `lead` is as in "searching *for files matching*".
    Search {
        lead: &'static str,
        query: Key,
        place: Option<Key>,
    },
    Fetch {
        url: Key,
    },
    Delegate {
        task: Key,
    },
    /// `shown` are the arguments that the questions are read from.
    Ask {
        questions: fn(&Value) -> Vec<Question>,
        shown: &'static [Key],
    },
    Plan {
        text: Key,
    },
    Other(Phrase),
}

impl Tool {
    pub(super) fn unknown(name: &str) -> Self {
        Self::Other(Phrase::new(Verb::Use, name))
    }

    /// A `command` that runs where the agent is.
    pub(super) fn shell() -> Self {
        Self::Run { command: "command", folder: None }
    }

    pub(super) fn to_do_list() -> Self {
        Self::Other(Phrase::new(Verb::Update, "its to-do list"))
    }

    /// One whose name is `PREFIX`, its MCP server, `separator` and its own name.
    pub(super) fn of_server(name: &str, prefix: &str, separator: &str) -> Self {
        match name.strip_prefix(prefix).and_then(|rest| rest.split_once(separator)) {
            Some((server, tool)) => {
                Self::unknown(&format!("{tool} from {server}").replace('_', " "))
            }
            None => Self::unknown(name),
        }
    }

    /// `questions`, each with its `question` and its `options`, as most agents have it.
    pub(super) fn questions() -> Self {
        Self::Ask { questions, shown: &["questions"] }
    }

    pub(super) fn call(
        &self,
        id: Option<String>,
        name: String,
        input: Option<Value>,
        mut marks: Marks,
    ) -> Call {
        let arguments = input.as_ref().unwrap_or(&Value::Null);
        let phrase = self.phrase(arguments);
        let mut dialog = self.dialog(arguments);
        dialog.questions.iter_mut().for_each(|question| question.descriptions.clear());
        if let (Some(Target::Path(path)), Some(edits)) =
            (&dialog.target, self.replacements(arguments))
        {
            dialog.detail = Some(format!("{path}\n{}", diff::of_replacements(&edits)));
        }
        dialog.note_cut(marks);
        marks.truncated |=
            dialog.detail.as_mut().is_some_and(|detail| limits::cut(detail, MAX_STRING_BYTES));
        Call { dialog, ..Call::new(id, name, input, phrase, marks) }
    }

    /// Only a write that is asked about keeps its content twice.
    pub(super) fn asked_about(&self, mut call: Call) -> Call {
        let written = call.input.as_ref().and_then(|input| self.written(input));
        call.dialog.detail = written.map(Into::into).or(call.dialog.detail);
        call
    }

    /// An argument is left out of the rest only where it is shown some other way.
    pub(super) fn request(&self, input: Option<Value>) -> Request {
        let arguments = input.as_ref().unwrap_or(&Value::Null);
        let mut request = Request { dialog: self.dialog(arguments), ..Request::default() };
        let Dialog { target, detail, questions, .. } = &request.dialog;
        let mut shown = Vec::from_iter(self.path().filter(|_| target.is_some()));
        match *self {
            Self::Run { command, .. } if detail.is_some() => {
                request.detail_kind = DetailKind::Command;
                request.stated_reason = arguments["description"].as_str().map(Into::into);
                shown.push(command);
                shown.extend(request.stated_reason.is_some().then_some("description"));
            }
            Self::Write { content, .. } if let Some(text) = self.written(arguments) => {
                request.change = Some(Change::Write(text.into()));
                shown.push(content);
            }
            Self::Edit { old, new, everywhere, list, .. }
                if let Some(edits) = self.replacements(arguments) =>
            {
                request.change = Some(Change::Edit(edits));
                shown.extend(list.map_or(vec![old, new, everywhere], |list| vec![list]));
            }
            Self::Patch { text } if detail.is_some() => {
                request.detail_kind = DetailKind::Diff;
                shown.push(text);
            }
            Self::Plan { text } if detail.is_some() => shown.push(text),
            Self::Ask { shown: keys, .. } if !questions.is_empty() => shown.extend(keys),
            _ => {}
        }
        Request { other_arguments: arguments_except(input.as_ref(), &shown), input, ..request }
    }

    fn phrase(&self, input: &Value) -> Phrase {
        let text = |key| text(input, key);
        match *self {
            Self::Run { command, .. } => Phrase::about_command(text(command)),
            Self::File { verb, path } => Phrase::about_file(verb, text(path)),
            Self::Write { path, .. } => Phrase::about_file(Verb::Write, text(path)),
            Self::Edit { path, .. } => Phrase::about_file(Verb::Edit, text(path)),
            Self::Patch { text: key } => Patch::of(text(key).or(input.as_str())).phrase(),
            Self::Search { lead, query, place } => match text(query) {
                Some(query) => Phrase::about_search(lead, query, place.and_then(text)),
                None => {
                    Phrase::new(Verb::Search, "for something").with_target(place.and_then(text))
                }
            },
            Self::Fetch { url } => Phrase::about_url(text(url).map(first_url)),
            Self::Delegate { task } => Phrase::new(Verb::Delegate, text(task).unwrap_or("a task")),
            Self::Ask { .. } => Phrase::new(Verb::Ask, "a question"),
            Self::Plan { .. } => Phrase::new(Verb::Propose, "a plan"),
            Self::Other(ref phrase) => phrase.clone(),
        }
    }

    fn dialog(&self, input: &Value) -> Dialog {
        let owned = |key| text(input, key).map(str::to_owned);
        let mut dialog = Dialog::default();
        match *self {
            Self::Ask { questions, .. } => {
                dialog.reason = BlockReason::Question;
                dialog.questions = questions(input);
            }
            Self::Plan { text } => {
                dialog.reason = BlockReason::PlanApproval;
                dialog.detail = owned(text);
            }
            Self::Run { command, folder } => {
                dialog.detail = owned(command);
                dialog.folder = folder.and_then(owned);
                dialog.target = dialog.detail.is_some().then_some(Target::Command);
            }
            Self::Patch { text: key } => {
                dialog = Patch::of(text(input, key).or(input.as_str())).dialog()
            }
            Self::Fetch { url } => dialog.target = text(input, url).map(first_url).map(Target::url),
            _ => dialog.target = self.path().and_then(owned).map(Target::Path),
        }
        dialog
    }

    fn path(&self) -> Option<Key> {
        match *self {
            Self::File { path, .. } | Self::Write { path, .. } | Self::Edit { path, .. } => {
                Some(path)
            }
            Self::Search { place, .. } => place,
            _ => None,
        }
    }

    fn replacements(&self, input: &Value) -> Option<Vec<Replacement>> {
        let Self::Edit { old, new, everywhere, list, .. } = *self else { return None };
        let replacement = |edit: &Value| {
            Some(Replacement {
                old: edit[old].as_str()?.into(),
                new: edit[new].as_str()?.into(),
                everywhere: is_set(&edit[everywhere]),
            })
        };
        match list {
            Some(list) => input[list].as_array()?.iter().map(replacement).collect(),
            None => Some(vec![replacement(input)?]),
        }
    }

    fn written<'a>(&self, input: &'a Value) -> Option<&'a str> {
        let Self::Write { content, .. } = *self else { return None };
        input[content].as_str()
    }
}

/// What a block's event still says of its request. `describe` is given its tool and its input.
pub(super) fn stored_request(
    block: &Event,
    describe: impl Fn(&str, Option<Value>) -> Request,
) -> Request {
    // A running tool's question is not in its input, and a cut input may have lost one.
    let asks_the_same = |request: &Request| {
        let questions = request.dialog.questions.iter().map(|it| (&it.text, &it.options));
        questions.eq(block.questions.iter().map(|it| (&it.text, &it.options)))
    };
    let described = block.tool_name.as_ref().map(|tool| describe(tool, block.tool_input.clone()));
    let described = described.filter(|it| block.questions.is_empty() || asks_the_same(it));
    described.unwrap_or_else(|| request_in_event(block))
}

/// Anything but a plain no, since an agent may read a flag more loosely than we would.
pub(super) fn is_set(flag: &Value) -> bool {
    !(flag.is_null() || *flag == false || *flag == "false")
}

/// One for each item of the input, so that an answer can name a question or an option by place.
pub(super) fn questions(input: &Value) -> Vec<Question> {
    let label = |option: &Value| {
        option["label"].as_str().or(option.as_str()).unwrap_or_default().to_owned()
    };
    let describe = |option: &Value| {
        let texts = ["description", "preview"].map(|key| option[key].as_str());
        Vec::from_iter(texts.into_iter().flatten()).join("\n")
    };
    let question = |asked: &Value| {
        let mut question = Question::default();
        question.text = asked["question"].as_str().unwrap_or_default().to_owned();
        question.options = items(&asked["options"]).map(label).collect();
        question.descriptions = items(&asked["options"]).map(describe).collect();
        if question.descriptions.iter().all(String::is_empty) {
            question.descriptions.clear();
        }
        question.multi_select = asked["multiSelect"] == true || asked["multiple"] == true;
        question
    };
    items(&input["questions"]).map(question).collect()
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

fn text(input: &Value, key: Key) -> Option<&str> {
    input[key].as_str().filter(|text| !text.trim().is_empty())
}

/// A tool may take a sentence that names the page.
fn first_url(text: &str) -> &str {
    text.split_whitespace().find(|word| word.contains("://")).unwrap_or(text)
}
