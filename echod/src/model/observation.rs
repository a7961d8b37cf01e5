//! What adapters report to the tracker, in terms that belong to no particular agent.

use std::path::PathBuf;

use echo_common::Time;
use echo_proto::wire::AgentProcess;
use echo_proto::{Question, Source, StopReason, TerminalPane, TmuxPane, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cost::Tokens;
use super::{AgentStatus, Announcement, Call, CallResult, DialogHint, Marks};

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
            [.., Fact::PermissionAsked(call)] => Some(call),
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
    pub(crate) at: Time,
    /// The time to show, if the agent gave one by a clock that may not be ours.
    pub(crate) claimed_at: Option<Time>,
    /// When the machine started, by the clock that gave a hook its time.
    pub(crate) boot_time: Option<Time>,
    pub(crate) cwd: Option<String>,
    /// Set if a subagent is speaking.
    pub(crate) agent_id: Option<String>,
    pub(crate) agent_type: Option<String>,
    pub(crate) model: Option<String>,
    /// How many tokens the model can take in.
    pub(crate) context_window: Option<u64>,
    /// The agent's own id for the turn.
    pub(crate) turn_id: Option<String>,
    /// Only a name that the user gave.
    pub(crate) session_name: Option<String>,
    /// The branch as the agent reports it, for when the repository cannot say.
    pub(crate) branch: Option<String>,
    /// Has a start time only if its exit can be watched from here.
    pub(crate) process: Option<AgentProcess>,
    /// The process that does the session's work, if that serves others too and outlasts `process`.
    pub(crate) server: Option<AgentProcess>,
    /// A TCP port on which the session's terminal program listens. It stands in for `process`.
    pub(crate) terminal_port: Option<u16>,
    /// False for a script's run, whose dialogs nobody sees.
    pub(crate) attended: Option<bool>,
    pub(crate) tmux: Option<TmuxPane>,
    pub(crate) terminal: Option<TerminalPane>,
    pub(crate) transcript: Option<PathBuf>,
    pub(crate) marks: Marks,
}

impl Origin {
    pub(crate) fn new(source: Source, at: Time) -> Self {
        Self { source, at, ..Self::default() }
    }
}

/// One thing that an input reports.
#[derive(Debug, Clone)]
pub(crate) enum Fact {
    SessionStarted(Start),
    SessionEnded {
        reason: String,
    },
    /// A turn begins. It has no text if the agent began it by itself.
    Prompt(Option<String>),
    /// The user has sent a prompt, which another source will report.
    PromptComing,
    /// The prompts that a schedule will send, in place of those known so far.
    Schedule(Vec<String>),
    /// A schedule has just sent this prompt.
    ScheduledPrompt(String),
    /// The session is still there.
    Alive,
    /// The user has just typed something other than a prompt, and so has seen the session.
    UserPresent,
    /// What a model calls the session.
    Title(String),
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
    /// The call with this id is allowed to run.
    CallProceeded(String),
    /// The call with this id is not.
    CallRefused(String),
    CallFinished(CallResult),
    /// A result that counts only if its call is still open. Without an id, it is for the agent's
    /// newest call of `tool`.
    OpenCallFinished {
        tool: Option<&'static str>,
        result: CallResult,
    },
    /// A dialog opened for this call.
    PermissionAsked(Call),
    InputAsked(InputRequest),
    /// The [`InputRequest`] with this key is over.
    InputGiven(String),
    /// A dialog has just opened, and another source should say what for.
    DialogShown(Announcement),
    /// Whose dialogs a status of waiting is for. `None` is the main agent.
    WaitingAgents(Vec<Option<String>>),
    /// Whether a model decides on requests for permission, in the user's place.
    HasReviewer(bool),
    /// Some dialog has been open for a while.
    StillWaiting(DialogHint),
    /// A dialog has just opened for another agent of this one's team.
    TeammateWaiting(DialogHint),
    TeammateFinished,
    /// The agent has sat at its prompt for a while.
    StillIdle {
        message: Option<String>,
    },
    Status(AgentStatus),
    Message {
        id: Option<String>,
        text: String,
    },
    Delta(String),
    /// A later figure for the same message replaces an earlier one.
    Usage {
        message_id: String,
        tokens: Tokens,
        /// Only the first figure's counts.
        cost_usd: Option<f64>,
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
    /// One compaction can have several reporters, but each reports it once.
    Compacted {
        reason: Option<String>,
        reporter: &'static str,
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

impl TurnEnd {
    pub(crate) fn finished(message: Option<String>) -> Self {
        Self { reason: Some(StopReason::EndTurn), message, ..Self::default() }
    }

    pub(crate) fn interrupted() -> Self {
        Self { reason: Some(StopReason::Interrupted), ..Self::default() }
    }

    pub(crate) fn failed(failure: Failure) -> Self {
        let message = Some(failure.message.clone());
        Self { reason: Some(StopReason::Error), message, failure: Some(failure), ..Self::default() }
    }
}

impl Start {
    pub(crate) fn because(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), ..Self::default() }
    }
}

/// The agent's own count of its tokens, which includes requests that leave no message.
#[derive(Debug, Clone)]
pub(crate) struct Totals {
    /// When the count began. It goes on when the session is resumed or forked.
    pub(crate) counted_since: Option<u64>,
    pub(crate) models: Vec<ModelTotal>,
    /// Whether some of what it counts may be from before Echo was looking.
    pub(crate) includes_history: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct ModelTotal {
    pub(crate) model: String,
    pub(crate) usage: Usage,
    pub(crate) cost_usd: Option<f64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Failure {
    pub(crate) message: String,
    pub(crate) code: Option<String>,
    pub(crate) severity: Option<String>,
    pub(crate) retriable: Option<bool>,
}

impl Failure {
    /// An API's error, from its HTTP status and its text, which may hold the response's JSON.
    pub(crate) fn of_api(status: Option<u64>, text: &str) -> Self {
        let json =
            text.find('{').zip(text.rfind('}')).and_then(|(start, end)| text.get(start..=end));
        let body: Value = json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let status = status.or(body["error"]["code"].as_u64());
        Self {
            message: body["error"]["message"].as_str().unwrap_or(text).into(),
            code: status.map(|status| status.to_string()),
            severity: None,
            retriable: status.map(|status| matches!(status, 408 | 429 | 500..)),
        }
    }
}

/// A question that a running tool puts to the user.
#[derive(Debug, Clone)]
pub(crate) struct InputRequest {
    pub(crate) key: String,
    pub(crate) question: Question,
    /// How the name of the asking tool begins.
    pub(crate) tool_prefix: String,
}
