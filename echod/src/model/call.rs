//! A tool call, the dialog that may ask about it, and its result.

use echo_common::Time;
use echo_proto::{BlockReason, Outcome, Question};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::request::{Binding, Risk};
use super::{Marks, Phrase, Verb, digest, limits};

/// It is stored as JSON: add fields, never rename.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Call {
    pub(crate) id: Option<String>,
    /// A second id, by which the result may name it.
    pub(crate) correlation_id: Option<String>,
    pub(crate) name: String,
    pub(crate) input: Option<Value>,
    /// Of the name and the input: all there is to go by where a source gives no id.
    pub(crate) fingerprint: u64,
    pub(crate) phrase: Phrase,
    pub(crate) dialog: Dialog,
    pub(crate) marks: Marks,
    /// Of the latest request for permission.
    pub(crate) binding: Option<Binding>,
    /// It is pieced together from a dialog, and gives way to a report of the call itself.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_sketch: bool,
}

impl Call {
    pub(crate) fn new(
        id: Option<String>,
        name: String,
        mut input: Option<Value>,
        phrase: Phrase,
        mut marks: Marks,
    ) -> Self {
        let input_digest = input.as_ref().map_or(0, digest::of_json);
        let fingerprint = digest::of([name.as_bytes(), &input_digest.to_le_bytes()]);
        // An open call is stored, so it needs a size limit.
        marks.truncated |= input.as_mut().is_some_and(limits::fit_value);
        Self { id, name, input, fingerprint, phrase, marks, ..Self::default() }
    }

    /// For an agent whose reports of one call agree only in this part of its input.
    pub(crate) fn identified_by(self, part: &str) -> Self {
        Self { fingerprint: digest::of([&self.name, part]), ..self }
    }

    /// A request for permission, with what it leaves out taken from the call's earlier report.
    pub(crate) fn completed_by(mut self, earlier: Self) -> Self {
        let is_another_command = [&self, &earlier].iter().all(|it| it.dialog.is_command())
            && self.dialog.detail != earlier.dialog.detail;
        if self.is_sketch && !earlier.is_sketch && !is_another_command {
            let is_alike = self.dialog.is_command() == earlier.dialog.is_command();
            let detail = self.dialog.detail.filter(|_| is_alike).or(earlier.dialog.detail);
            let dialog = Dialog { detail, ..earlier.dialog };
            return Self {
                dialog,
                binding: self.binding,
                marks: self.marks | earlier.marks,
                ..earlier
            };
        }
        self.id = earlier.id.or(self.id);
        self.correlation_id = earlier.correlation_id.or(self.correlation_id);
        if self.input.is_some() || earlier.input.is_none() {
            return self;
        }
        self.input = earlier.input;
        self.fingerprint = earlier.fingerprint;
        self.marks = self.marks | earlier.marks;
        let dialog = &mut self.dialog;
        let theirs = earlier.dialog;
        if dialog.target.is_none() && dialog.detail.is_none() {
            *dialog = Dialog { reason: dialog.reason, title: dialog.title.take(), ..theirs };
            self.phrase = earlier.phrase;
        } else if theirs.target.is_some_and(|target| {
            dialog.target.as_ref() != Some(&target)
                || target == Target::Command && dialog.detail != theirs.detail
        }) {
            dialog.risks.push(Risk::OtherArguments);
        }
        self
    }
}

/// What the user sees if asked about a call.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Dialog {
    pub(crate) reason: BlockReason,
    pub(crate) title: Option<String>,
    pub(crate) questions: Vec<Question>,
    pub(crate) detail: Option<String>,
    pub(crate) target: Option<Target>,
    /// Where a command is to run, if the call says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) folder: Option<String>,
    pub(crate) risks: Vec<Risk>,
}

/// What a call acts on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Target {
    /// The one in the dialog's `detail`.
    Command,
    Path(String),
    /// Several files, and what is done to each.
    Paths(Vec<(Verb, String)>),
    Url(String),
}

impl Target {
    /// Without its credentials, which could push the host out of a summary, or its query, which can
    /// hold a key of no known shape.
    pub(crate) fn url(url: &str) -> Self {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        let (page, query) = rest.split_once('?').map_or((rest, ""), |(page, _)| (page, "?…"));
        let authority = page.split(['/', '\\', '#']).next().unwrap_or(page);
        Self::Url(
            authority
                .rfind('@')
                .map_or_else(|| format!("{page}{query}"), |at| format!("…{}{query}", &page[at..])),
        )
    }
}

impl Dialog {
    pub(crate) fn is_command(&self) -> bool {
        self.target == Some(Target::Command)
    }

    /// A command that was cut on its way in must not seem to end where the cut is.
    pub(crate) fn note_cut(&mut self, marks: Marks) {
        if marks.truncated && self.is_command() {
            self.risks.push(Risk::UnknownEnd);
        }
    }

    /// A plan's first heading that is no comment in its code, or else its first line.
    pub(crate) fn plan_title(&self) -> Option<&str> {
        let plan = self.detail.as_ref().filter(|_| self.reason == BlockReason::PlanApproval)?;
        let mut lines = plan.trim_start_matches('\u{feff}').lines().map(str::trim);
        let heading = lines
            .clone()
            .take_while(|line| !line.starts_with("```"))
            .find(|line| line.starts_with('#'));
        Some(heading.or_else(|| lines.find(|line| !line.is_empty()))?.trim_matches(['#', ' ']))
    }
}

impl Default for Dialog {
    fn default() -> Self {
        Self {
            reason: BlockReason::PermissionPrompt,
            title: None,
            questions: Vec::new(),
            detail: None,
            target: None,
            folder: None,
            risks: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct CallResult {
    pub(crate) id: Option<String>,
    pub(crate) correlation_id: Option<String>,
    /// The call again, if the source repeats it.
    pub(crate) call: Option<Call>,
    /// Unknown if the source only says that the call is over.
    pub(crate) outcome: Option<Outcome>,
    pub(crate) output: Option<Value>,
    pub(crate) exit_code: Option<i64>,
    pub(crate) duration_ms: Option<u64>,
}

/// A command whose process would show that a dialog has been answered.
#[derive(Debug, Clone)]
pub(crate) struct AwaitedCommand {
    /// The tracker's number for its call.
    pub(crate) number: u64,
    pub(crate) call_id: Option<String>,
    /// As it is stored: perhaps cut or redacted.
    pub(crate) text: String,
    /// An older process shows nothing.
    pub(crate) asked_at: Time,
}
