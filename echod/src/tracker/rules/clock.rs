//! Keeping a session's signals in order when the clock is set back.

use std::borrow::Cow;
use std::time::Duration;

use echo_common::Time;
use echo_proto::Source;

use crate::model::Origin;
use crate::tracker::Session;

/// Enough to put one time before another.
const MOMENT: Duration = Duration::from_millis(1);
/// How far a transcript may be behind the hooks.
const LONGEST_LAG: Duration = Duration::from_secs(10);

/// Returns `origin` with a time that puts it in its place, and is not in the future.
pub(super) fn follow<'a>(session: &mut Session, origin: &'a Origin, now: Time) -> Cow<'a, Origin> {
    move_the_past_back(session, origin, now);
    let mut origin = Cow::Borrowed(origin);
    if was_overtaken_by_turn_end(session, &origin, now) {
        origin.to_mut().at = origin.at.min(session.turn.ended_at() - MOMENT);
        return origin;
    }
    if is_from_before_a_jump(&origin, now) {
        // Not the time at which it was read: a spooled hook is read before the lines that precede it.
        origin.to_mut().at = now;
        session.lifecycle.note_guessed_time(now);
    }
    // A guess is later than the truth, but a transcript's next line comes after it all the same.
    if let Some(guess) = session.lifecycle.guessed_time()
        && origin.source == Source::Transcript
        && origin.at < guess
    {
        origin.to_mut().claimed_at = Some(origin.at);
        origin.to_mut().at = guess;
    }
    origin
}

pub(super) fn is_from_before_a_jump(origin: &Origin, now: Time) -> bool {
    origin.claimed_at.unwrap_or(origin.at) > now
}

/// Whether a hook has ended the turn since the jump, and this line is from before that hook. A guess
/// would put it after, and so open the turn again.
fn was_overtaken_by_turn_end(session: &Session, origin: &Origin, now: Time) -> bool {
    let Session { turn, lifecycle, .. } = session;
    let ended_at = turn.ended_at();
    origin.source == Source::Transcript
        && turn.was_ended_by_hook()
        && lifecycle.guessed_time().is_some_and(|guess| guess <= ended_at)
        && now.since(ended_at) < LONGEST_LAG
        && (origin.at < ended_at || is_from_before_a_jump(origin, now))
}

/// So that what happens next still comes after it.
fn move_the_past_back(session: &mut Session, origin: &Origin, now: Time) {
    let Session { lifecycle, status, activity, turn, blocks, calls, .. } = session;
    // A hook from the spool is what happened next, however long ago that was.
    let is_first_since = origin.boot_time.is_some_and(|it| lifecycle.note_boot_time(it));
    let now = if is_first_since { origin.at.min(now) } else { now };
    let jump = lifecycle.last_heard_at().since(now);
    if !jump.is_zero() {
        let times = status.times().chain(activity.times()).chain(turn.times());
        times.chain(blocks.times()).chain(calls.times()).for_each(|time| *time -= jump + MOMENT);
        lifecycle.note_clock_set_back(now);
    }
}
