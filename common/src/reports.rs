//! What `recap --json` and `stats --json` print. These are public formats: only add to them.

use echo_proto::{SessionState, SessionStatus, StopReason, Usage};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recap {
    pub sessions: Vec<SessionRecap>,
    /// Earlier sessions have ended unseen too, and are left out.
    pub has_earlier: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SessionRecap {
    pub label: String,
    pub outcome: Outcome,
    #[serde(flatten)]
    pub session: SessionStatus,
    /// In the order in which each was first changed.
    pub files_changed: Vec<String>,
    pub denials: Vec<Denial>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Blocked,
    Working,
    Done,
    Failed,
    Interrupted,
    /// No turn is known to have ended.
    #[serde(other)]
    None,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Denial {
    /// The command, path or URL, or else the call in words.
    pub target: String,
    /// What the agent was told, if the denial went through Echo.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stats {
    pub by: String,
    pub since: Option<f64>,
    pub total: Totals,
    /// Days in order; other groups by cost, and then by tokens.
    pub groups: Vec<Group>,
    /// Those that cost the most time first.
    pub recurring_prompts: Vec<RecurringPrompt>,
    /// The date of the built-in price table.
    pub prices_as_of: String,
    pub unpriced_models: Vec<String>,
    /// Known losses in the period, and events that cannot be read.
    pub gaps: u64,
    /// Retention has removed the events that were stored up to this time, within the period.
    pub pruned_until: Option<f64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Group {
    pub name: String,
    #[serde(flatten)]
    pub totals: Totals,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    #[serde(flatten)]
    pub tokens: Usage,
    /// `None` if any of the tokens has no price.
    pub cost_usd: Option<f64>,
    /// In that case, what the others cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partial_cost_usd: Option<f64>,
    pub cost_estimated: bool,
    pub blocks: u64,
    pub blocked_ms: u64,
    pub unseen_ms: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RecurringPrompt {
    pub agent: String,
    pub summary: String,
    pub projects: Vec<String>,
    /// The same command may be another program in another project, so a rule is only for these.
    pub approved_in: Vec<String>,
    pub count: u64,
    pub approved: u64,
    pub denied: u64,
    pub waited_ms: u64,
    /// In the agent's own syntax. `None` if it was ever denied or never approved, or if no rule
    /// would allow just this.
    pub rule: Option<String>,
    /// Where such a rule goes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule_goes_in: Option<String>,
}

impl Outcome {
    pub fn of(session: &SessionStatus) -> Self {
        match (session.state, session.stop_reason) {
            (SessionState::Blocked, _) => Self::Blocked,
            (SessionState::Working, _) => Self::Working,
            (_, Some(StopReason::Error)) => Self::Failed,
            (_, Some(StopReason::Interrupted)) => Self::Interrupted,
            (_, None) if !session.unseen && session.last_message.is_none() => Self::None,
            _ => Self::Done,
        }
    }
}
