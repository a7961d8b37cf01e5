//! What there is to know of a session beyond its state, in the order in which it is worth room.

use echo_common::Time;
use echo_proto::{SessionStatus, Usage};

use super::Line;
use super::style::{CAUTION, FAINT};
use super::units::{Clock, amount, counted, dollars};

/// The `muted_until` of a mute with no end: the last days of the calendar.
pub(crate) const FOREVER: Time = Time::from_unix(253_402_000_000.0);

const SEPARATOR: &str = " · ";
const MIN_TASK_WIDTH: usize = 16;
const MAX_TASK_WIDTH: usize = 72;
/// From here on, the agent will soon compact its context.
const NEARLY_FULL: f64 = 0.8;

/// As much as fits: the task is cut for context and cost, but not for the model and the tokens.
pub(crate) fn facts(session: &SessionStatus, clock: &Clock, width: usize) -> Line {
    let brief = brief(session, clock);
    let room =
        width.saturating_sub(width_before_more(&brief)).clamp(MIN_TASK_WIDTH, MAX_TASK_WIDTH);
    with_what_fits(Line::join([task(session).cut(room), brief], SEPARATOR), session, width)
}

/// The same without the task.
pub(crate) fn figures(session: &SessionStatus, clock: &Clock, width: usize) -> Line {
    with_what_fits(brief(session, clock), session, width)
}

fn with_what_fits(mut line: Line, session: &SessionStatus, width: usize) -> Line {
    for more in [model(session), tokens(session.usage)] {
        if width_before_more(&line) + more.width() <= width {
            line = Line::join([line, more], SEPARATOR);
        }
    }
    line.cut(width)
}

fn width_before_more(line: &Line) -> usize {
    if line.is_empty() { 0 } else { line.width() + SEPARATOR.chars().count() }
}

pub(crate) fn model_and_tokens(session: &SessionStatus) -> Line {
    Line::join([model(session), tokens(session.usage)], SEPARATOR)
}

pub(crate) fn task(session: &SessionStatus) -> Line {
    Line::flowing(
        FAINT,
        session.task.as_ref().or(session.title.as_ref()).map_or("", String::as_str),
    )
}

/// Such as `42%`.
pub(crate) fn context(session: &SessionStatus) -> Line {
    let Some(used) = session.context_used else { return Line::default() };
    Line::new(
        if used < NEARLY_FULL { FAINT } else { CAUTION },
        format_args!("{:.0}%", used * 100.0),
    )
}

/// Such as `~$1.20`, for an estimate. Empty if it has spent nothing.
pub(crate) fn cost(session: &SessionStatus) -> Line {
    match session.cost_usd {
        Some(cost) => Line::new(FAINT, dollars(cost, session.cost_estimated)),
        None if session.usage == Usage::default() => Line::default(),
        None => Line::new(FAINT, "unknown"),
    }
}

/// Such as `muted for 20m00s`.
pub(crate) fn muted(until: Option<f64>, clock: &Clock) -> Option<String> {
    let until = until.map(Time::from_unix).filter(|&until| until > clock.now)?;
    Some(if until < FOREVER { format!("muted for {}", clock.until(until)) } else { "muted".into() })
}

fn brief(session: &SessionStatus, clock: &Clock) -> Line {
    let some = |count, noun| (count > 0).then(|| Line::new(FAINT, counted(count, noun)));
    let cost = match (session.cost_usd, session.cost_estimated) {
        (Some(cost), true) => Line::new(FAINT, format_args!("est. {}", dollars(cost, false))),
        (None, _) if session.usage != Usage::default() => Line::new(FAINT, "cost unknown"),
        _ => cost(session),
    };
    let parts = [
        muted(session.muted_until, clock).map(|muted| Line::new(CAUTION, muted)),
        session.context_used.map(|_| context(session).then(FAINT, " context")),
        Some(cost),
        some(session.subagents.len() as u64, "subagent"),
        some(session.background_tasks, "background task"),
    ];
    Line::join(parts.into_iter().flatten(), SEPARATOR)
}

fn model(session: &SessionStatus) -> Line {
    Line::new(FAINT, session.model.as_deref().unwrap_or_default())
}

fn tokens(usage: Usage) -> Line {
    if usage == Usage::default() {
        return Line::default();
    }
    let [input, output] = [tokens_in(usage), usage.output_tokens].map(amount);
    Line::new(FAINT, format_args!("{input} tokens in, {output} out"))
}

/// With the cache.
pub(crate) fn tokens_in(usage: Usage) -> u64 {
    let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
    usage.input_tokens.saturating_add(cached)
}
