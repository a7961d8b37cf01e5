//! Sessions as a table.

use anstyle::Style;
use echo_common::Time;
use echo_common::label::Labels;
use echo_common::state::State;
use echo_proto::{Event, Question, SessionStatus};

use super::events::needs_a_person;
use super::facts::facts;
use super::state::badge;
use super::style::{BAD, FAINT, PLAIN, WAITING};
use super::units::Clock;
use super::{Line, block, markdown, name};

pub(crate) const NO_SESSIONS: [&str; 2] = [
    "No live sessions. Start an agent in any folder and it shows up here.",
    "If one is running already, `echo-ctl doctor` finds out why it is missing.",
];

const GAP: &str = "  ";
const STATE_WIDTH: usize = 7;
const TIMER_WIDTH: usize = 6;
const MIN_NAME_ROOM: usize = 10;
const NAME_TITLE: &str = "SESSION";
/// Of an unseen message, the table shows the start and the end.
const MAX_MESSAGE_WIDTH: usize = 240;
const MAX_MESSAGE_LINES: usize = 4;

/// A session with one of its open blocks, or by itself if it has none.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(crate) session: &'a SessionStatus,
    pub(crate) block: Option<&'a Event>,
}

impl<'a> Row<'a> {
    /// Never empty.
    pub(crate) fn all_of(session: &'a SessionStatus) -> Vec<Self> {
        let blocks = session.blocks.iter().filter(|block| needs_a_person(block));
        let rows: Vec<_> = blocks.map(|block| Self { session, block: Some(block) }).collect();
        if rows.is_empty() { vec![Self { session, block: None }] } else { rows }
    }

    pub(crate) fn block_id(self) -> Option<&'a str> {
        self.block?.block_id.as_deref()
    }

    pub(crate) fn is_answerable(self) -> bool {
        self.session.answerable.iter().any(|id| Some(id.as_str()) == self.block_id())
    }

    pub(crate) fn summary(self) -> &'a str {
        self.block.map_or(&self.session.summary, |block| &block.summary)
    }

    /// The summary, or for a session that is done or has failed, what it said.
    pub(crate) fn activity(self) -> Line {
        match (State::of(self.session), &self.session.last_message) {
            (State::Blocked, _) => Line::new(WAITING, self.summary()),
            (State::Done, Some(message)) => gist(PLAIN, message),
            (State::Failed, Some(message)) => gist(BAD, message),
            (State::Failed, None) => Line::new(BAD, self.summary()),
            (State::Idle, Some(_)) => gist(PLAIN, self.summary()),
            (State::Stale, _) => {
                let state = State::last_known(self.session).word();
                Line::new(FAINT, format_args!("Was {state}: {}", self.summary()))
            }
            (State::Ended, _) => Line::new(FAINT, self.summary()),
            _ => Line::plain(self.summary()),
        }
    }
}

/// Both ends of a message, on one line. Its middle, which may be long, is never laid out.
fn gist(style: Style, message: &str) -> Line {
    let enough = 2 * MAX_MESSAGE_WIDTH;
    let start = message.floor_char_boundary(enough);
    let end = message.floor_char_boundary(message.len().saturating_sub(enough)).max(start);
    let ends = if end > start { vec![&message[..start], &message[end..]] } else { vec![message] };
    let words = |markdown| {
        let lines = markdown::lines(markdown, usize::MAX);
        Line::flowing(style, &String::from_iter(lines.iter().map(|line| format!("{line} "))))
    };
    Line::join(ends.into_iter().map(words), "…").cut_middle(MAX_MESSAGE_WIDTH)
}

/// In the order in which `status` lists them.
pub(crate) fn open_blocks(sessions: &[SessionStatus]) -> Vec<Row<'_>> {
    sessions.iter().flat_map(Row::all_of).filter(|row| row.block_id().is_some()).collect()
}

/// The columns that lead every listing: the label, the state, and for how long.
#[derive(Debug)]
pub(crate) struct Columns<'a> {
    labels: &'a Labels,
    /// The most that a name may take.
    name_room: usize,
    name_width: usize,
}

impl<'a> Columns<'a> {
    pub(crate) fn new<'s>(
        labels: &'a Labels,
        shown: impl IntoIterator<Item = &'s SessionStatus>,
        width: usize,
    ) -> Self {
        let name_room = (width / 10 * 3).max(MIN_NAME_ROOM);
        let widths = shown.into_iter().map(|session| name(labels.of(session), name_room).width());
        Self { name_width: widths.fold(NAME_TITLE.len(), usize::max), name_room, labels }
    }

    pub(crate) fn lead_width(&self) -> usize {
        self.name_width + STATE_WIDTH + TIMER_WIDTH + 3 * GAP.len()
    }

    pub(crate) fn lead_titles(&self) -> Line {
        self.line([NAME_TITLE, "STATE", "FOR"].map(|title| Line::new(FAINT, title)))
    }

    pub(crate) fn lead(&self, row: Row<'_>, clock: &Clock) -> Line {
        let state = State::of(row.session);
        let style = match state {
            State::Blocked => WAITING,
            State::Stale | State::Ended => FAINT,
            _ => PLAIN,
        };
        let since = Time::from_unix(row.block.map_or(row.session.since, |block| block.timestamp));
        let name = name(self.labels.of(row.session), self.name_room);
        self.line([name, badge(state), Line::new(style, clock.since(since))])
    }

    /// A block's summary is not cut at all, and has the block's id after it.
    fn full_row(&self, row: Row<'_>, clock: &Clock, width: usize) -> Vec<Line> {
        let lead = self.lead(row, clock);
        match row.block {
            Some(it) => {
                Line::join([row.activity(), block::label(it)], GAP).wrap_beside(lead, width)
            }
            None if State::of(row.session).is_unseen() => {
                let room = width.saturating_sub(lead.width()).saturating_mul(MAX_MESSAGE_LINES - 1);
                row.activity().cut_middle(room).wrap_beside(lead, width)
            }
            None => vec![lead.append(row.activity())],
        }
    }

    fn line(&self, [name, state, timer]: [Line; 3]) -> Line {
        let cells =
            [name.pad(self.name_width), state.pad(STATE_WIDTH), timer.align_right(TIMER_WIDTH)];
        Line::join(cells, GAP).then(FAINT, GAP)
    }
}

/// Each session's [`facts`] stand beside it where all of them fit, and otherwise below it.
pub(crate) fn table(sessions: &[SessionStatus], clock: &Clock, width: Option<usize>) -> Vec<Line> {
    let width = width.unwrap_or(usize::MAX);
    let labels = Labels::among(sessions);
    let columns = Columns::new(&labels, sessions, width);
    let rows = sessions.iter().flat_map(Row::all_of);
    let unwrapped = rows.flat_map(|row| columns.full_row(row, clock, usize::MAX));
    let widest_row = unwrapped.map(|row| row.width()).max().unwrap_or(0);
    let widest_facts = sessions.iter().map(|it| facts(it, clock, usize::MAX).width()).max();
    let beside = widest_row + GAP.len() + widest_facts.unwrap_or(0) <= width;
    let under_activity = Line::default().pad(columns.lead_width());

    let mut lines = vec![columns.lead_titles().then(FAINT, "ACTIVITY")];
    for session in sessions {
        let first = lines.len();
        for row in Row::all_of(session) {
            lines.extend(columns.full_row(row, clock, width));
            let room = width.saturating_sub(columns.lead_width());
            let choices = row.block.into_iter().flat_map(|block| choices(block, room));
            lines.extend(choices.map(|line| under_activity.clone().append(line)));
        }
        match facts(session, clock, width.saturating_sub(GAP.len())) {
            facts if facts.is_empty() => {}
            facts if beside => {
                lines[first] = Line::join([lines[first].clone().pad(widest_row), facts], GAP)
            }
            facts => lines.push(Line::plain(GAP).append(facts)),
        }
    }
    lines.into_iter().map(|line| line.cut(width)).collect()
}

/// Enough of a block's questions to `answer` them.
fn choices(block: &Event, width: usize) -> Vec<Line> {
    let questions = block::questions(block);
    let lines = |question: &Question| {
        let text = (questions.len() > 1).then(|| Line::plain(&question.text));
        let parts: Vec<_> = text.into_iter().chain(block::options(question)).collect();
        let together = Line::join(parts.clone(), GAP);
        if together.width() <= width { vec![together] } else { parts }
    };
    questions.iter().flat_map(lines).filter(|line| !line.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::examples::{after_lunch, clock, status, text};

    #[test]
    fn facts_go_below_on_a_narrow_terminal() {
        insta::assert_snapshot!(text(table(&status().sessions, &clock(), Some(80))));
    }

    #[test]
    fn facts_go_beside_in_a_pipe() {
        insta::assert_snapshot!(text(table(&status().sessions, &clock(), None)));
    }

    #[test]
    fn no_line_is_wider_than_any_terminal() {
        for width in 0..160 {
            let lines = table(&status().sessions, &clock(), Some(width));
            assert!(lines.iter().all(|line| line.width() <= width), "{}", text(lines));
        }
    }

    #[test]
    fn a_message_that_was_seen_has_no_markup() {
        let mut session = after_lunch().sessions.into_iter().find(|it| it.unseen).unwrap();
        (session.unseen, session.summary) = (false, "Finished: **All** of `make` passes".into());
        let row = Row { session: &session, block: None };
        assert_eq!(row.activity().to_string(), "Finished: All of make passes");
    }

    #[test]
    fn what_finished_agents_said_is_shown() {
        insta::assert_snapshot!(text(table(&after_lunch().sessions, &clock(), Some(80))));
    }
}
