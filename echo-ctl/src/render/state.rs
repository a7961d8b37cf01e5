//! A session's state as people see it: an idle session that they have not seen is done, or failed.

use anstyle::Style;
use echo_common::Time;
use echo_proto::{SessionState, SessionStatus, StopReason};

use super::Line;
use super::style::{BAD, BLOCKED, FAINT, GOOD, PLAIN, WAITING};
use super::units::Clock;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum State {
    Blocked,
    Failed,
    Done,
    Working,
    Idle,
    Ended,
    /// Of a later release.
    Unknown,
}

impl State {
    pub(crate) fn of(session: &SessionStatus) -> Self {
        match session.state {
            SessionState::Blocked => Self::Blocked,
            SessionState::Working => Self::Working,
            SessionState::Idle if !session.unseen => Self::Idle,
            SessionState::Idle if session.stop_reason == Some(StopReason::Error) => Self::Failed,
            SessionState::Idle => Self::Done,
            SessionState::Ended => Self::Ended,
            _ => Self::Unknown,
        }
    }

    pub(crate) fn is_unseen(self) -> bool {
        matches!(self, Self::Failed | Self::Done)
    }

    pub(crate) fn needs_the_user(self) -> bool {
        self == Self::Blocked || self.is_unseen()
    }

    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Blocked => "blocked",
            Self::Failed => "failed",
            Self::Done => "done",
            Self::Working => "working",
            Self::Idle => "idle",
            Self::Ended => "ended",
            Self::Unknown => "unknown",
        }
    }

    /// As it stands in a column.
    pub(crate) fn badge(self) -> Line {
        match self {
            Self::Blocked => Line::new(BLOCKED, "BLOCKED"),
            _ => Line::new(self.style(), self.word()),
        }
    }

    fn style(self) -> Style {
        match self {
            Self::Blocked => WAITING,
            Self::Failed => BAD.bold(),
            Self::Done => GOOD.bold(),
            Self::Working => GOOD,
            Self::Idle | Self::Unknown => PLAIN,
            Self::Ended => FAINT,
        }
    }
}

/// Counts by state. It holds no agent text, since prompts and status bars expand what they show.
pub(crate) fn counts(sessions: &[SessionStatus], clock: &Clock) -> Line {
    use State::{Blocked, Done, Ended, Failed, Idle, Working};
    let part = |state: State| {
        let mut matching = sessions.iter().filter(|session| State::of(session) == state);
        let Some(longest) = matching.next() else { return Line::default() };
        let count = format!("{} {}", 1 + matching.count(), state.word());
        let waited = clock.since(Time::from_unix(longest.since));
        Line::new(
            state.style(),
            if state == Blocked { format!("{count} ({waited})") } else { count },
        )
    };
    Line::join([Blocked, Failed, Done, Working, Idle, Ended].map(part), ", ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::examples::{after_lunch, clock, status};

    #[test]
    fn the_counts_time_the_longest_block_and_tell_done_from_idle() {
        let counts = |sessions| counts(sessions, &clock()).to_string();
        let [status, after_lunch] = [status(), after_lunch()];
        assert_eq!(counts(&status.sessions), "2 blocked (2m10s), 1 working, 1 idle");
        assert_eq!(counts(&after_lunch.sessions), "1 failed, 1 done, 1 working");
    }
}
