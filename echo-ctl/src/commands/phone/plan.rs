//! Which step brings the phone nearer to the present state, and when it is due. No I/O.

use std::collections::BTreeMap;
use std::time::Duration;

use echo_common::Time;
use echo_common::phone::Settings;

use super::state::Push;
use super::subject::{About, Subject, Subjects};

/// Reminders are at least this part of the wait so far apart. One night's would otherwise use up
/// the 250 messages a day of a public server.
const SPACING_DIVISOR: u32 = 4;
const MIN_SPACING: Duration = Duration::from_secs(1);
/// With more than this waiting, every other step is a withdrawal. Blocks that come as fast as the
/// server takes them would otherwise leave ever more ended ones on the phone, and in memory.
const MAX_WAITING_WITHDRAWALS: usize = 32;

/// The most pressing first, for when the server takes only a few.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Step {
    /// Say what became of a tap, in place of a block that has ended.
    ShowOutcome,
    /// Push a block, or push it again with why a tap on it failed.
    Raise,
    Withdraw,
    /// Its request has become known or can be fetched, or it has become answerable. Not worth a sound.
    Redraw,
    /// Push an error, a finished turn or a lost host.
    Tell,
    Remind,
}

#[derive(Debug, PartialEq)]
pub(super) struct Due {
    pub(super) at: Time,
    pub(super) step: Step,
    pub(super) sequence_id: String,
}

/// The most pressing step of those that are due, or else the first that will be. `last` is the step
/// that was taken before.
pub(super) fn next(
    subjects: &Subjects,
    pushes: &BTreeMap<String, Push>,
    settings: &Settings,
    last: Option<Step>,
    now: Time,
) -> Option<Due> {
    let steps = subjects.keys().chain(pushes.keys()).filter_map(|id| {
        let (at, step) = step_for(subjects.get(id), pushes.get(id), settings)?;
        Some((at, step, id))
    });
    let mut withdrawals = steps.clone().filter(|&(_, step, _)| step == Step::Withdraw);
    let surplus = withdrawals.nth(MAX_WAITING_WITHDRAWALS).filter(|_| last != Some(Step::Withdraw));
    let (at, step, id) =
        surplus.or_else(|| steps.min_by_key(|&(at, step, _)| (at.max(now), step, at)))?;
    Some(Due { at, step, sequence_id: id.clone() })
}

fn step_for(
    subject: Option<&Subject>,
    push: Option<&Push>,
    settings: &Settings,
) -> Option<(Time, Step)> {
    let at_once = |step| Some((Time::EPOCH, step));
    let subject = match (subject, push) {
        (Some(_), Some(Push { has_ended: false, outcome: Some(_), .. })) => {
            return at_once(Step::Raise);
        }
        (_, Some(Push { outcome: Some(_), .. })) => return at_once(Step::ShowOutcome),
        (_, Some(Push { has_ended: true, .. })) => return None,
        (None, _) => return at_once(Step::Withdraw),
        (Some(subject), _) if subject.is_held => return None,
        (Some(subject), _) => subject,
    };
    let due = subject.since + settings.after;
    let is_outdated = push.is_none_or(|push| push.version != subject.version);
    let About::Block { is_answerable, ref route, .. } = subject.about else {
        return is_outdated.then_some((due, Step::Tell));
    };
    let Some(push) = push else { return Some((due, Step::Raise)) };
    let may_be_whole_now = push.failed_route.as_ref().is_some_and(|failed| failed != route);
    // One that is no longer answerable keeps its buttons: after a restart that lasts but a moment.
    if is_outdated || may_be_whole_now || is_answerable && !push.was_answerable {
        return at_once(Step::Redraw);
    }
    let spacing = settings
        .remind
        .max(push.reminded_at.since(push.first_at) / SPACING_DIVISOR)
        .max(MIN_SPACING);
    (!settings.remind.is_zero()).then_some((push.reminded_at + spacing, Step::Remind))
}

#[cfg(test)]
mod tests {
    use echo_common::config::Config;
    use echo_proto::Home;

    use super::*;

    fn settings() -> Settings {
        Settings::of(&Config::parse("phone.url = 'http://n/t'").unwrap(), &Home::at("/")).unwrap()
    }

    fn subject(about: About, since: f64) -> Subject {
        Subject {
            about,
            label: String::new(),
            version: String::new(),
            since: Time::from_unix(since),
            is_held: false,
        }
    }

    fn block(since: f64) -> Subject {
        subject(
            About::Block { block: Box::default(), is_answerable: false, route: String::new() },
            since,
        )
    }

    #[test]
    fn a_block_that_lasts_all_night_takes_few_of_the_day_s_messages() {
        let mut push = Push::default();
        let mut minutes = Vec::new();
        while push.reminded_at < Time::EPOCH + Duration::from_hours(12) {
            (push.reminded_at, _) = step_for(Some(&block(0.0)), Some(&push), &settings()).unwrap();
            minutes.push(push.reminded_at.unix() / 60.0);
        }
        assert_eq!(minutes[..6], [5.0, 10.0, 15.0, 20.0, 25.0, 31.25]);
        assert_eq!(minutes.len(), 21);
    }

    #[test]
    fn after_an_outage_blocks_go_first_and_the_oldest_of_them_first() {
        let subjects = [("a", subject(About::LostHost, 0.0)), ("b", block(9.0)), ("c", block(5.0))];
        let subjects = Subjects::from(subjects.map(|(id, subject)| (id.into(), subject)));
        let first = |now| {
            next(&subjects, &BTreeMap::new(), &settings(), None, Time::from_unix(now)).unwrap()
        };
        assert_eq!(
            first(10.0),
            Due { at: Time::from_unix(120.0), step: Step::Tell, sequence_id: "a".into() }
        );
        assert_eq!(
            first(999.0),
            Due { at: Time::from_unix(125.0), step: Step::Raise, sequence_id: "c".into() }
        );
    }

    #[test]
    fn ended_blocks_do_not_pile_up_behind_new_ones_that_keep_coming() {
        let (mut pushes, mut last, mut raised) = (BTreeMap::new(), None, 0);
        for _ in 0..200 {
            // Each ends once it is on the phone, and the next is due at once.
            let subjects = Subjects::from([(raised.to_string(), block(0.0))]);
            let due = next(&subjects, &pushes, &settings(), last, Time::from_unix(999.0)).unwrap();
            if due.step == Step::Raise {
                pushes.insert(due.sequence_id, Push::default());
                raised += 1;
            } else {
                assert_eq!((last, due.step), (Some(Step::Raise), Step::Withdraw));
                pushes.remove(&due.sequence_id).unwrap();
            }
            last = Some(due.step);
        }
        assert_eq!((raised, pushes.len()), (116, MAX_WAITING_WITHDRAWALS));
    }
}
