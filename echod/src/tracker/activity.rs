//! Whether a session is still at work. The end of a turn is only a hint: a prompt that was typed
//! ahead, another of the user's hooks or a subagent's result can send the agent straight back.

use echo_proto::SessionState;
use serde::{Deserialize, Serialize};

use super::{Session, Step, is_over};
use crate::model::Level;

// How long a lull must last to be believed, in seconds.
/// Between two turns the level says idle for some 30 ms.
const LULL_WITH_LEVEL: f64 = 0.3;
const LULL_WITHOUT_LEVEL: f64 = 1.0;

/// Who is at work, from least to most.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Activity {
    #[default]
    Nobody,
    Subagents,
    MainAgent,
}

/// The activity has dropped, too recently to be shown.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Lull {
    to: Activity,
    since: f64,
}

impl Session {
    pub(super) fn lull_due(&self) -> Option<f64> {
        let since = self.lull?.since;
        let length = if !self.turn.may_go_on && since <= self.turn.ended_at {
            0.0
        } else if self.has_level() {
            LULL_WITH_LEVEL
        } else if self.hooked && self.process.is_some() {
            LULL_WITHOUT_LEVEL
        } else {
            0.0
        };
        Some(since + length)
    }

    pub(crate) fn has_come_to_rest_since(&self, before: &Self) -> bool {
        self.activity < before.activity
            || self.state == SessionState::Idle && before.state != self.state
    }

    /// Whether the level says busy for work that no stop has ended.
    pub(super) fn is_busy_with_work(&self) -> bool {
        self.is_busy_anew() || self.level == Level::Busy && self.background_tasks > 0
    }

    /// Whether an exit now would cut work short.
    pub(super) fn is_in_mid_turn(&self) -> bool {
        self.present_activity() != Activity::Nobody || self.blocks.real().next().is_some()
    }

    fn is_busy_anew(&self) -> bool {
        self.level == Level::Busy && self.level_since > self.turn.ended_at
    }

    fn present_activity(&self) -> Activity {
        if self.turn.is_active() {
            Activity::MainAgent
        } else if self.background_tasks > 0 {
            Activity::Subagents
        } else if self.is_busy_anew() || self.level == Level::Busy && self.turn.may_go_on {
            Activity::MainAgent
        } else {
            Activity::Nobody
        }
    }
}

impl Step<'_, '_> {
    pub(super) fn update_state(&mut self) {
        let (session, mut at) = (&mut *self.session, self.origin.at);
        let present = if session.is_live() { session.present_activity() } else { Activity::Nobody };
        if present < session.activity && session.is_live() {
            let lull = session.lull.filter(|lull| lull.to == present);
            let Lull { since, .. } =
                *session.lull.insert(lull.unwrap_or(Lull { to: present, since: at }));
            if session.lull_due().is_some_and(|due| is_over(due, self.cx.now)) {
                (session.activity, session.lull, at) = (present, None, since);
            }
        } else {
            (session.activity, session.lull) = (present, None);
        }

        let state = if !session.is_live() {
            SessionState::Ended
        } else if session.blocks.real().next().is_some() {
            SessionState::Blocked
        } else if session.activity == Activity::Nobody {
            SessionState::Idle
        } else {
            SessionState::Working
        };
        if state != session.state {
            (session.state, session.state_since) = (state, at);
        }
    }
}
