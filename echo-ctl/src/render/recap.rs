//! What happened in a session, as `recap` and `top` show it.

use echo_common::Time;
use echo_common::label::Label;
use echo_common::reports::{Denial, Outcome, SessionRecap};
use echo_common::state::State;
use echo_proto::{SessionState, SessionStatus};

use super::sessions::Row;
use super::state::badge;
use super::style::{BAD, CAUTION, FAINT, PLAIN, WAITING};
use super::units::Clock;
use super::{Line, block, facts, markdown, name};

const LABEL_WIDTH: usize = 9;
/// On a terminal. The rest are counted.
const MAX_FILES: usize = 12;
const MAX_FIELD_LINES: usize = 3;

pub(crate) fn heading(recap: &SessionRecap, clock: &Clock) -> Line {
    let session = &recap.session;
    let outcome = match recap.outcome {
        Outcome::Blocked => badge(State::Blocked),
        Outcome::Working => badge(State::Working),
        Outcome::Done => badge(State::Done),
        Outcome::Failed => badge(State::Failed),
        Outcome::Interrupted => Line::new(CAUTION, "interrupted"),
        Outcome::None if session.state == SessionState::Idle => badge(State::Idle),
        Outcome::None => Line::default(),
    };
    let outcome = match session.stale {
        true => badge(State::Stale)
            .then(FAINT, format_args!(", was {}", State::last_known(session).word())),
        false => outcome,
    };
    let since = clock.since(Time::from_unix(session.since));
    let when = match session.state {
        SessionState::Blocked | SessionState::Working => format!("for {since}"),
        SessionState::Ended => format!("ended {since} ago"),
        _ => format!("{since} ago"),
    };
    let label = Label { base: recap.label.clone(), ..Label::default() };
    Line::join(
        [name(label, usize::MAX), outcome, Line::new(FAINT, when), facts::cost(session)],
        "  ",
    )
}

/// The task, the changes, the denials and the last message. In a pipe, there is no `width`.
pub(crate) fn body(
    session: &SessionStatus,
    files: &[String],
    denials: &[Denial],
    width: Option<usize>,
) -> Vec<Line> {
    let field = |label: &str, text: Line| {
        let label = Line::new(FAINT, label).pad(LABEL_WIDTH);
        if text.is_empty() {
            Vec::new()
        } else {
            text.wrap_after(&label, width.unwrap_or(usize::MAX))
        }
    };
    let task =
        Line::flowing(PLAIN, session.task.as_ref().or(session.title.as_ref()).map_or("", |it| it));
    let room =
        width.map_or(usize::MAX, |width| width.saturating_sub(2 * LABEL_WIDTH) * MAX_FIELD_LINES);
    let mut lines = field("Task:", task.cut(room));
    for Row { block, .. } in Row::all_of(session) {
        let request =
            block.map(|it| Line::join([Line::new(WAITING, &it.summary), block::label(it)], "  "));
        lines.extend(field("Waiting:", request.unwrap_or_default()));
    }
    let most_files = width.map_or(usize::MAX, |_| MAX_FILES);
    lines.extend(field("Changed:", file_list(files, session.cwd.as_deref(), most_files)));
    for Denial { target, message } in denials {
        let message = message.iter().map(|message| Line::new(FAINT, format_args!("→ {message}")));
        let target = Line::join(target.lines().map(|line| Line::new(BAD, line)), " ↵ ");
        let parts = [target.cut_middle(room)].into_iter().chain(message);
        lines.extend(field("Denied:", Line::join(parts, "  ")));
    }
    // A crash leaves no message of its own.
    if session.state == SessionState::Ended && Outcome::of(session) == Outcome::Failed {
        lines.extend(field("Ended:", Line::new(BAD, &session.summary)));
    }
    let message = last_message(session, width);
    lines.extend((!lines.is_empty() && !message.is_empty()).then(Line::default));
    // It may be from before the task, and must not read as the answer to it.
    if matches!(Outcome::of(session), Outcome::Blocked | Outcome::Working) && !message.is_empty() {
        lines.push(Line::new(FAINT, "Said earlier:"));
    }
    lines.extend(message);
    lines
}

/// Rendered for a terminal, and as the agent wrote it for a pipe.
pub(crate) fn last_message(session: &SessionStatus, width: Option<usize>) -> Vec<Line> {
    let Some(message) = &session.last_message else { return Vec::new() };
    let mut lines = match width {
        Some(width) => markdown::lines(message, width),
        None => message.lines().map(with_tabs).collect(),
    };
    if session.last_message_truncated {
        let caveat = Line::new(CAUTION, "Truncated: the rest is only in the agent's own terminal.");
        lines.extend(caveat.wrap(width.unwrap_or(usize::MAX)));
    }
    lines
}

/// A tab does no harm in a pipe, and a Makefile needs it.
fn with_tabs(text: &str) -> Line {
    let pieces = text.split('\t').map(Line::plain);
    pieces.reduce(|line, piece| line.then_verbatim("\t").append(piece)).unwrap_or_default()
}

fn file_list(files: &[String], cwd: Option<&str>, most: usize) -> Line {
    let shown = files.iter().take(most).map(|path| {
        let relative = cwd.and_then(|cwd| path.strip_prefix(cwd)?.strip_prefix('/'));
        Line::plain(relative.unwrap_or(path))
    });
    let more = (files.len() > most)
        .then(|| Line::new(FAINT, format_args!("and {} more", files.len() - most)));
    Line::join(shown.chain(more), ", ")
}
