//! Sessions as a table.

use echo_common::Time;
use echo_proto::{Event, Question, SessionState, SessionStatus, Usage};

use super::events::needs_a_person;
use super::style::{BLOCKED, FAINT, GOOD, PLAIN, WAITING};
use super::units::{Clock, amount, counted};
use super::{Line, Names, block};

pub(crate) const NO_SESSIONS: [&str; 2] = [
    "No live sessions. Start an agent in any folder and it shows up here.",
    "If one is running already, `echo-ctl doctor` finds out why it is missing.",
];

const GAP: &str = "  ";
const STATE_WIDTH: usize = 7;
const TIMER_WIDTH: usize = 6;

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
}

/// In the order in which `status` lists them.
pub(crate) fn open_blocks(sessions: &[SessionStatus]) -> Vec<Row<'_>> {
    sessions.iter().flat_map(Row::all_of).filter(|row| row.block_id().is_some()).collect()
}

/// The columns that every listing has: name, state, for how long, and activity.
#[derive(Debug)]
pub(crate) struct Columns {
    names: Names,
    /// The most that a name may take.
    name_room: usize,
    name_width: usize,
}

impl Columns {
    pub(crate) fn new(sessions: &[SessionStatus], width: usize) -> Self {
        let names = Names::among(sessions);
        let name_room = width / 4;
        let widths = sessions.iter().map(|session| names.of(session, name_room).width());
        Self { name_width: widths.fold("PROJECT".len(), usize::max), name_room, names }
    }

    pub(crate) fn heading(&self) -> Line {
        self.line(["PROJECT", "STATE", "FOR", "ACTIVITY"].map(|title| Line::new(FAINT, title)))
    }

    /// A block's summary is cut in the middle, since a command's end matters as much as its start.
    pub(crate) fn row(&self, row: Row<'_>, clock: &Clock, width: usize) -> Line {
        let (lead, activity) = self.halves(row, clock);
        match row.block {
            Some(_) => {
                let room = width.saturating_sub(lead.width());
                lead.append(activity.cut_middle(room)).cut(width)
            }
            None => lead.append(activity).cut(width),
        }
    }

    /// A block's summary is not cut at all, and has the block's id after it.
    fn full_row(&self, row: Row<'_>, clock: &Clock, width: usize) -> Vec<Line> {
        let Some(blocked) = row.block else { return vec![self.row(row, clock, width)] };
        let (lead, activity) = self.halves(row, clock);
        Line::join([activity, block::label(blocked)], GAP).wrap_beside(lead, width)
    }

    /// All that comes before the activity, and the activity.
    fn halves(&self, row: Row<'_>, clock: &Clock) -> (Line, Line) {
        let (state, style) = match row.session.state {
            SessionState::Blocked => (Line::new(BLOCKED, "BLOCKED"), WAITING),
            state @ SessionState::Working => (Line::new(GOOD, state), PLAIN),
            state @ SessionState::Ended => (Line::new(FAINT, state), FAINT),
            state => (Line::plain(state), PLAIN),
        };
        let since = Time::from_unix(row.block.map_or(row.session.since, |block| block.timestamp));
        let name = self.names.of(row.session, self.name_room);
        let lead = self.line([name, state, Line::new(style, clock.since(since)), Line::default()]);
        (lead.then(FAINT, GAP), Line::new(style, row.summary()))
    }

    fn line(&self, [name, state, timer, activity]: [Line; 4]) -> Line {
        let name = name.pad(self.name_width);
        let state = state.pad(STATE_WIDTH);
        Line::join([name, state, timer.align_right(TIMER_WIDTH), activity], GAP)
    }

    fn under_activity(&self, line: Line) -> Line {
        self.line([Line::default(), Line::default(), Line::default(), line])
    }
}

/// Each session's [`facts`] stand beside it where all of them fit, and otherwise below it.
pub(crate) fn table(sessions: &[SessionStatus], clock: &Clock, width: Option<usize>) -> Vec<Line> {
    let width = width.unwrap_or(usize::MAX);
    let columns = Columns::new(sessions, width);
    let rows = sessions.iter().flat_map(Row::all_of);
    let unwrapped = rows.flat_map(|row| columns.full_row(row, clock, usize::MAX));
    let widest_row = unwrapped.map(|row| row.width()).max().unwrap_or(0);
    let widest_facts = sessions.iter().map(|one| facts(one).width()).max().unwrap_or(0);
    let beside = widest_row + GAP.len() + widest_facts <= width;
    let below = width.saturating_sub(columns.under_activity(Line::plain(" ")).width() - 1);

    let mut lines = vec![columns.heading()];
    for session in sessions {
        let first = lines.len();
        let facts = facts(session);
        for row in Row::all_of(session) {
            lines.extend(columns.full_row(row, clock, width));
            let choices = row.block.into_iter().flat_map(|block| choices(block, below));
            lines.extend(choices.map(|line| columns.under_activity(line)));
        }
        if facts.is_empty() {
            continue;
        }
        if beside {
            lines[first] = Line::join([lines[first].clone().pad(widest_row), facts], GAP);
        } else if facts.width() <= below {
            lines.push(columns.under_activity(facts));
        } else {
            lines.push(facts.align_right(width));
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

/// What there is to know beyond the columns: model, tokens, subagents and background tasks.
pub(crate) fn facts(session: &SessionStatus) -> Line {
    let some = |count, noun| (count > 0).then(|| counted(count, noun));
    let facts = [
        session.model.clone(),
        tokens(session.usage),
        some(session.subagents.len() as u64, "subagent"),
        some(session.background_tasks, "background task"),
    ];
    Line::join(facts.into_iter().flatten().map(|fact| Line::new(FAINT, fact)), " · ")
}

fn tokens(usage: Usage) -> Option<String> {
    let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
    let input = usage.input_tokens.saturating_add(cached);
    let output = usage.output_tokens;
    (input > 0 || output > 0)
        .then(|| format!("{} tokens in, {} out", amount(input), amount(output)))
}

/// Counts by state. It holds no agent text, since prompts and status bars expand what they show.
pub(crate) fn state_counts(sessions: &[SessionStatus], clock: &Clock) -> Line {
    use SessionState::{Blocked, Ended, Idle, Working};
    let part = |(state, style)| {
        let mut matching = sessions.iter().filter(|session| session.state == state);
        let Some(longest) = matching.next() else { return Line::default() };
        let count = Line::new(style, format_args!("{} {state}", 1 + matching.count()));
        match state {
            Blocked => {
                let waited = clock.since(Time::from_unix(longest.since));
                count.then(style, format_args!(" ({waited})"))
            }
            _ => count,
        }
    };
    Line::join([(Blocked, WAITING), (Working, GOOD), (Idle, PLAIN), (Ended, FAINT)].map(part), ", ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::examples::{clock, status, text};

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
    fn the_tally_times_the_longest_block() {
        let state_counts = state_counts(&status().sessions, &clock());
        assert_eq!(state_counts.to_string(), "2 blocked (2m10s), 1 working, 1 idle");
    }
}
