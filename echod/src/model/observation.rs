//! What adapters tell the tracker, in terms that belong to no particular agent.

use std::path::PathBuf;

use echo_proto::wire::AgentProcess;
use echo_proto::{BlockReason, Outcome, Question, Source, StopReason, TmuxPane, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::request::{Binding, Risk};
use crate::model::wording::Phrase;
use crate::model::{Marks, digest, limits};

/// What one input says about one session.
#[derive(Debug, Clone)]
pub(crate) struct Observation {
    pub(crate) origin: Origin,
    pub(crate) facts: Vec<Fact>,
}

impl Observation {
    /// The call that it asks permission for, if that is what it does.
    pub(crate) fn asked_call(&mut self) -> Option<&mut Call> {
        match &mut self.facts[..] {
            [Fact::PermissionAsked(call)] => Some(call),
            _ => None,
        }
    }
}

/// Where and when an observation was made, and whatever it mentions in passing.
#[derive(Debug, Clone, Default)]
pub(crate) struct Origin {
    pub(crate) session_id: String,
    /// Names the agent of a session that is new.
    pub(crate) agent: String,
    pub(crate) source: Source,
    /// On this machine's clock, so that the sources can be put in order.
    pub(crate) at: f64,
    /// The time to show, if the agent gave one by a clock that may not be ours.
    pub(crate) claimed_at: Option<f64>,
    pub(crate) cwd: Option<String>,
    pub(crate) agent_id: Option<String>,
    pub(crate) agent_type: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) turn_id: Option<String>,
    /// Has a start time only if its exit can be watched from here.
    pub(crate) process: Option<AgentProcess>,
    pub(crate) attended: Option<bool>,
    pub(crate) tmux: Option<TmuxPane>,
    pub(crate) transcript: Option<PathBuf>,
    pub(crate) marks: Marks,
}

#[derive(Debug, Clone)]
pub(crate) enum Fact {
    SessionStarted(Start),
    SessionEnded {
        reason: String,
    },
    /// A turn begins. It has no text if the agent began it by itself.
    Prompt(Option<String>),
    /// The prompts that a schedule will send, in place of those known so far.
    Schedule(Vec<String>),
    /// A schedule has just sent this prompt.
    ScheduledPrompt(String),
    /// The session is still there.
    Alive,
    /// The agent is at work, with nothing to show yet.
    Working,
    /// The agent has finished a message, and does not say whether more will follow.
    Paused,
    TurnEnded(TurnEnd),
    /// The turn looks over, but a source that knows more may be about to say so.
    TurnSeemsOver(TurnEnd),
    CallStarted(Call),
    /// Calls that began before Echo was looking, and have not ended.
    CallsUnderway(Vec<Call>),
    /// The call with this id has leave to run.
    CallProceeded(String),
    CallFinished(CallResult),
    /// A dialog opened for this call.
    PermissionAsked(Call),
    InputAsked(InputRequest),
    /// The [`InputRequest`] with this key is over.
    InputGiven(String),
    /// Some dialog has been open for a while.
    StillWaiting(Hint),
    /// A dialog has just opened for another agent of this one's team.
    TeammateWaiting(Hint),
    TeammateFinished,
    /// The agent has sat at its prompt for a while.
    StillIdle {
        message: Option<String>,
    },
    Level(Level),
    Message {
        id: Option<String>,
        text: String,
    },
    Delta(String),
    /// A later figure for the same message replaces an earlier one.
    Usage {
        message_id: String,
        usage: Usage,
    },
    Totals(Totals),
    Failure(Failure),
    /// An error has stopped the subagent.
    SubagentFailed(Failure),
    SubagentStarted {
        agent_type: Option<String>,
    },
    SubagentStopped {
        agent_type: Option<String>,
    },
    CompactionBegan {
        reason: Option<String>,
    },
    /// One compaction can have several witnesses, but each tells of it once.
    Compacted {
        reason: Option<String>,
        witness: &'static str,
    },
    Unrecognized {
        name: String,
        payload: Value,
    },
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Start {
    pub(crate) reason: String,
    pub(crate) parent_session_id: Option<String>,
    pub(crate) metadata: Option<Value>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TurnEnd {
    /// Unknown if all that was seen is the agent falling idle.
    pub(crate) reason: Option<StopReason>,
    pub(crate) message: Option<String>,
    /// Subagents and the like, whose work is the session's own.
    pub(crate) background_tasks: Option<u64>,
    /// Shell commands and monitors, which may run all day.
    pub(crate) background_shells: Option<u64>,
    pub(crate) failure: Option<Failure>,
}

/// The agent's own count of its tokens, which includes requests that leave no message.
#[derive(Debug, Clone)]
pub(crate) struct Totals {
    /// When the count began. It goes on when the session is resumed or forked.
    pub(crate) counted_since: Option<u64>,
    pub(crate) usage: Usage,
    /// Whether some of what it counts may be from before Echo was looking.
    pub(crate) includes_history: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Failure {
    pub(crate) message: String,
    pub(crate) code: Option<String>,
    pub(crate) severity: Option<String>,
    pub(crate) retriable: Option<bool>,
}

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
        // An open call is saved with its session at every commit.
        marks.truncated |= input.as_mut().is_some_and(limits::fit_value);
        Self { id, name, input, fingerprint, phrase, marks, ..Self::default() }
    }

    /// A request for permission, with what it leaves out taken from the call's earlier report.
    pub(crate) fn completed_by(mut self, earlier: Self) -> Self {
        self.id = earlier.id.or(self.id);
        self.correlation_id = earlier.correlation_id.or(self.correlation_id);
        if self.input.is_some() || earlier.input.is_none() {
            return self;
        }
        self.input = earlier.input;
        self.fingerprint = earlier.fingerprint;
        self.marks = self.marks | earlier.marks;
        let (dialog, theirs) = (&mut self.dialog, earlier.dialog);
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
    pub(crate) risks: Vec<Risk>,
}

/// What a call acts on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Target {
    /// The one in the dialog's `detail`.
    Command,
    Path(String),
    Url(String),
}

impl Dialog {
    /// A command that was cut on its way in must not seem to end where the cut is.
    pub(crate) fn note_cut(&mut self, marks: Marks) {
        if marks.truncated && matches!(self.target, Some(Target::Command)) {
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
        let reason = BlockReason::PermissionPrompt;
        Self {
            reason,
            title: None,
            questions: Vec::new(),
            detail: None,
            target: None,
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

/// A question that a running tool puts to the user.
#[derive(Debug, Clone)]
pub(crate) struct InputRequest {
    pub(crate) key: String,
    pub(crate) question: Question,
    /// How the name of the asking tool begins.
    pub(crate) tool_prefix: String,
}

/// What is known of a dialog that nothing announced.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hint {
    pub(crate) reason: BlockReason,
    pub(crate) message: Option<String>,
    /// Whether such a dialog is about a call that has yet to run.
    pub(crate) about_call: bool,
}

/// What the agent says it is doing. Unlike an event, a level cannot be missed, only outdated.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Level {
    #[default]
    Unknown,
    /// The agent has stopped saying, as it does when it exits.
    Withdrawn,
    Idle,
    /// Idle, but for a shell command in the background.
    Shell,
    Busy,
    /// Between turns, a menu that the user opened. In mid-turn, the agent's own pause.
    Menu,
    Waiting(Hint),
}
