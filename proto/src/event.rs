//! The normalized event, the same for every agent.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{is_default, session_key};

/// One thing that happened. Which optional fields are set depends on its type.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Event {
    /// Position in the journal: strictly increasing, never reused.
    pub seq: u64,
    /// The name that the user gave the machine where it happened. Absent for this one.
    // It comes second, where the journal can find it without parsing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// What happened.
    #[serde(rename = "type")]
    pub kind: EventType,
    /// When it happened, rather than when it was stored, in Unix seconds.
    pub timestamp: f64,
    /// The agent's own id for the session. Only a `gap` may lack it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    /// The agent's name, or `echo` for a `gap` of no session.
    pub agent: String,
    /// The source that reported it first.
    pub source: Source,
    /// One short plain sentence, fit to read aloud.
    pub summary: String,
    /// The agent's working folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// The name of the folder in which the session began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// The name that the user gave the session. Never one that a model made up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_name: Option<String>,
    /// The folder name of the Git repository's main checkout, also from a worktree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    /// The branch that is checked out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The same for all events of one turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<String>,
    /// The subagent concerned. Absent for the main agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
    /// The kind of subagent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_type: Option<String>,
    /// Why a session started or ended, or why its context was compacted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The model that a session starts with, or that a `usage` is of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The session that started this one, if a protocol agent says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_session_id: Option<String>,
    /// What a protocol agent says about its session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Value>,
    /// A prompt, a message, or a piece of a message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Pairs an `agent_blocked` with its `block_updated` and its `agent_unblocked`. Another
    /// machine's begins with `HOST:`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_id: Option<String>,
    /// What the agent waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_reason: Option<BlockReason>,
    /// A block's question, a turn's last words, an error, a loss, or the note on a denial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The labels to choose from, in order. With several questions, the first one's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: Vec<String>,
    /// Every question that a block asks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub questions: Vec<Question>,
    /// What to read before deciding: the whole command, diff or plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// How long the block was open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waited_ms: Option<u64>,
    /// Who ended the block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolved_by: Option<ResolvedBy>,
    /// What was decided through Echo.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// The answers given through Echo, one for each question.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answers: Vec<String>,
    /// Where the decision was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<Via>,
    /// The permissions that an approval added.
    #[serde(default, skip_serializing_if = "is_default")]
    pub granted: Vec<String>,
    /// The permission mode that a plan was approved into.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// Pairs the events of one tool call, where the agent gives an id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// What kind of thing the call does, or the block asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// The command, path or URL. Past 4 KiB it is cut, and ends in `…`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Every path, if the call changes several files. `target` is the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// The tool, as the agent names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_name: Option<String>,
    /// The call's arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_input: Option<Value>,
    /// The call's result or error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_output: Option<Value>,
    /// How the call ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// A command's exit status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
    /// How long the call ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// Why the turn ended. On a `session_end`, `error` means that the agent died in mid-turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<StopReason>,
    /// How many tasks still run after the turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub background_tasks: Option<u64>,
    /// A script or a schedule began the turn, and no person waits for its end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub automated: bool,
    /// Tokens sent to the model since the last `usage`, apart from the cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    /// Tokens written by the model since then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    /// Tokens read from the prompt cache since then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read_tokens: Option<u64>,
    /// Tokens written to the prompt cache since then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    /// How many of those are kept for an hour, which costs more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_1h_tokens: Option<u64>,
    /// What the agent says that it has spent since it last said, in dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    /// The agent's own code for an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_code: Option<String>,
    /// `fatal`, `error` or `warning`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub severity: Option<String>,
    /// Whether trying again may help.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retriable: Option<bool>,
    /// The name of a hook event or message that this version does not know.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Its content.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<Value>,
    /// How many events or inputs a `gap` stands for, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost: Option<u64>,
    /// Something in the input was cut to fit a limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub truncated: bool,
    /// A secret in the input was replaced.
    #[serde(default, skip_serializing_if = "is_default")]
    pub redacted: bool,
}

impl Event {
    /// Its session's [key](crate::SessionStatus::key).
    pub fn session_key(&self) -> Option<Cow<'_, str>> {
        Some(session_key(self.host.as_deref(), self.session_id.as_deref()?))
    }
}

/// What an [`Event`] is about.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventType {
    /// A session began, or was met midway.
    SessionStart,
    /// The user sent a prompt.
    PromptSubmitted,
    /// The agent began a tool call.
    ToolStarted,
    /// A tool call ended. Exactly one for each call.
    ToolExecuted,
    /// The agent waits for a person.
    AgentBlocked,
    /// The wait is over. Exactly one for each block.
    AgentUnblocked,
    /// The agent wrote a block of text.
    AgentMessage,
    /// A piece of a message that is still being written.
    MessageDelta,
    /// The main agent's turn ended.
    AgentStopped,
    /// The agent met an error.
    AgentError,
    /// A subagent began.
    SubagentStart,
    /// A subagent ended.
    SubagentStop,
    /// The conversation was summarized to make room.
    ContextCompacted,
    /// The session ended.
    SessionEnd,
    /// A hook event or message that this version does not know.
    Unrecognized,
    /// Something is known to be missing from the stream.
    Gap,
    /// What a block is about has become known. It has the fields of an `agent_blocked`.
    BlockUpdated = 17,
    /// Tokens or money were spent. A session's total is the sum of these.
    Usage,
    /// The user has seen how the last turn ended, by a jump to the session or by reading it.
    SessionSeen,
    /// A value from a later release.
    // Serde needs it last, and a cast must give the number that it was released with.
    #[default]
    #[serde(other)]
    Unknown = 16,
}

/// Where Echo learned of an [`Event`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// One of the agent's hooks.
    Hook,
    /// The agent's transcript file.
    Transcript,
    /// The agent's status file.
    Status,
    /// The exit of the agent's process.
    Process,
    /// A Live Tool Protocol message.
    Protocol,
    /// Echo itself.
    Daemon,
    /// A value from a later release.
    #[default]
    #[serde(other)]
    Unknown,
}

/// What kind of thing a tool call does, whatever the agent calls the tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// Runs a command.
    Run,
    /// Reads a file, or lists a folder.
    Read,
    /// Changes or deletes a file.
    Edit,
    /// Writes a file whole.
    Write,
    /// Searches files or the web.
    Search,
    /// Fetches a URL.
    Fetch,
    /// Hands a task to a subagent.
    Delegate,
    /// Puts a question or a plan to the user.
    Ask,
    /// Anything else, or a value from a later release.
    #[serde(other)]
    Other,
}

/// What a blocked agent waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BlockReason {
    /// Permission to use a tool.
    PermissionPrompt,
    /// An answer.
    Question,
    /// Approval of its plan.
    PlanApproval,
    /// Its next prompt. The session counts as idle, not as blocked.
    IdlePrompt,
    /// A value from a later release.
    #[serde(other)]
    Unknown,
}

/// Who ended a block.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ResolvedBy {
    /// The user in the agent's own terminal, or the agent's own hooks.
    Agent,
    /// A decision made through Echo.
    Echo,
    /// Nobody: the session ended.
    SessionEnd,
    /// A value from a later release.
    #[serde(other)]
    Unknown,
}

/// What a person decided about a block.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// Go ahead.
    Approve,
    /// Do not.
    Deny,
    /// Here is the answer to the question.
    Answer,
    /// A value from a later release.
    #[default]
    #[serde(other)]
    Unknown,
}

/// Where a decision was made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Via {
    /// `echo-ctl approve`, `deny` or `answer`.
    Cli,
    /// `echo-ctl top`.
    Top,
    /// A desktop notification.
    Desktop,
    /// A phone.
    Phone,
    /// Another machine.
    Host,
    /// A value from a later release.
    #[serde(other)]
    Unknown,
}

/// How a tool call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It ran and succeeded.
    Ok,
    /// It ran and failed, or was not valid.
    Failed,
    /// It was not allowed to run.
    Denied,
    /// It was stopped.
    Interrupted,
    /// A value from a later release.
    #[serde(other)]
    Unknown,
}

/// Why a turn ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    /// The agent was done.
    EndTurn,
    /// The user stopped it.
    Interrupted,
    /// An error stopped it.
    Error,
    /// A value from a later release.
    #[serde(other)]
    Unknown,
}

/// One of the questions that a block asks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Question {
    /// The question itself.
    pub text: String,
    /// The labels to choose from, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: Vec<String>,
    /// What each option means, in the same order. Only a review has them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub descriptions: Vec<String>,
    /// Whether more than one may be chosen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub multi_select: bool,
}

macro_rules! display_as_in_json {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(formatter)
            }
        }
    )*};
}

display_as_in_json!(EventType, Source, BlockReason, ResolvedBy, Decision, Outcome, StopReason);
display_as_in_json!(Action, Via, crate::SessionState);
