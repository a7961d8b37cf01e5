//! How the states of sessions are drawn.

use anstyle::Style;
use echo_common::Time;
use echo_common::state::State;
use echo_proto::SessionStatus;

use super::Line;
use super::style::{BAD, BLOCKED, CAUTION, FAINT, GOOD, PLAIN, WAITING};
use super::units::Clock;

/// As it stands in a column.
pub(crate) fn badge(state: State) -> Line {
    match state {
        State::Blocked => Line::new(BLOCKED, "BLOCKED"),
        _ => Line::new(style(state), state.word()),
    }
}

fn style(state: State) -> Style {
    match state {
        State::Blocked => WAITING,
        State::Failed => BAD.bold(),
        State::Done => GOOD.bold(),
        State::Working => GOOD,
        State::Idle | State::Unknown => PLAIN,
        State::Stale => CAUTION,
        State::Ended => FAINT,
    }
}

/// Counts by state. It holds no agent text, since prompts and status bars expand what they show.
pub(crate) fn counts(sessions: &[SessionStatus], clock: &Clock) -> Line {
    use State::{Blocked, Done, Ended, Failed, Idle, Stale, Working};
    let part = |state: State| {
        let mut matching = sessions.iter().filter(|session| State::of(session) == state);
        let Some(longest) = matching.next() else { return Line::default() };
        let count = format!("{} {}", 1 + matching.count(), state.word());
        let waited = clock.since(Time::from_unix(longest.since));
        Line::new(
            style(state),
            if state == Blocked { format!("{count} ({waited})") } else { count },
        )
    };
    Line::join([Blocked, Failed, Done, Working, Idle, Stale, Ended].map(part), ", ")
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
