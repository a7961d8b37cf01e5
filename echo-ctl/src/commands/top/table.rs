//! The rows of the dashboard. Spare width goes to the task, then to context and cost, and only
//! then to the model and the tokens.

use echo_common::state::State;

use super::board::Cursor;
use crate::render::sessions::{Columns, Row};
use crate::render::style::{CAUTION, FAINT, STRONG};
use crate::render::units::Clock;
use crate::render::{Line, facts};

const GAP: &str = "  ";
const MARKER_WIDTH: usize = 2;
const CONTEXT_WIDTH: usize = 4;
const COST_WIDTH: usize = 7;
const MODEL_WIDTH: usize = 46;

/// The width beside the state and the timer from which each of these gets a column.
const ROOM_FOR_FIGURES: usize = 54;
const ROOM_FOR_TASK: usize = 70;
const ROOM_FOR_MODEL: usize = 160;

pub(super) struct Table<'a> {
    columns: Columns<'a>,
    activity_width: usize,
    task_width: Option<usize>,
    has_figures: bool,
    has_model: bool,
    /// With no room beside a session, its facts go below it.
    has_second_line: bool,
}

impl<'a> Table<'a> {
    pub(super) fn new(columns: Columns<'a>, width: usize, has_height: bool) -> Self {
        let room = width.saturating_sub(MARKER_WIDTH + columns.lead_width());
        let has_second_line = has_height && room < ROOM_FOR_TASK;
        let has_figures = room >= ROOM_FOR_FIGURES && !has_second_line;
        let has_model = room >= ROOM_FOR_MODEL;
        let texts = room
            - usize::from(has_figures) * (CONTEXT_WIDTH + COST_WIDTH + 2 * GAP.len())
            - usize::from(has_model) * (MODEL_WIDTH + GAP.len());
        let task_width = (room >= ROOM_FOR_TASK).then_some(texts * 2 / 5);
        let activity_width = texts - task_width.map_or(0, |width| width + GAP.len());
        Self { columns, activity_width, task_width, has_figures, has_model, has_second_line }
    }

    pub(super) fn heading(&self, note: Line) -> Line {
        let [activity, task, context, cost] =
            ["ACTIVITY", "TASK", "CTX", "COST"].map(|it| Line::new(FAINT, it));
        let cells = [
            Line::join([activity, note], GAP).cut(self.activity_width),
            task,
            context,
            cost,
            Line::default(),
        ];
        Line::plain(GAP).append(self.columns.lead_titles()).append(self.after_lead(cells))
    }

    pub(super) fn lines(
        &self,
        row: Row<'_>,
        cursor: Option<Cursor<'_>>,
        clock: &Clock,
    ) -> Vec<Line> {
        let marker = match cursor {
            Some(cursor) if cursor.is_selected => Line::new(STRONG, "▶ "),
            Some(_) => Line::new(FAINT, "▷ "),
            None => Line::plain(GAP),
        };
        let session = row.session;
        let task = facts::task(session);
        let spare = self.task_width.unwrap_or(0).saturating_sub(task.width());
        let cells = [
            self.activity(row, clock, spare),
            task,
            facts::context(session),
            facts::cost(session),
            facts::model_and_tokens(session),
        ];
        let first = marker.append(self.columns.lead(row, clock)).append(self.after_lead(cells));
        let second = self.has_second_line.then(|| {
            let width = self.columns.lead_width() + self.activity_width - GAP.len();
            Line::plain(GAP).then(FAINT, GAP).append(facts::facts(session, clock, width))
        });
        [first].into_iter().chain(second).collect()
    }

    /// A block's summary is cut in the middle, since a command's end matters as much as its start.
    /// It may take the `spare` room of the task's column.
    fn activity(&self, row: Row<'_>, clock: &Clock, spare: usize) -> Line {
        let is_alone = !self.has_second_line;
        let muted = facts::muted(row.session.muted_until, clock).filter(|_| is_alone);
        let muted = Line::new(CAUTION, if muted.is_some() { "muted · " } else { "" });
        let width = self.activity_width.saturating_sub(muted.width());
        muted.append(match row.block {
            Some(_) => row.activity().cut_middle(width + spare),
            None if is_alone
                && self.task_width.is_none()
                && !State::of(row.session).is_unseen() =>
            {
                Line::join([facts::task(row.session).cut(width / 2), row.activity()], " · ")
                    .cut(width)
            }
            None => row.activity().cut(width),
        })
    }

    fn after_lead(&self, [activity, task, context, cost, model]: [Line; 5]) -> Line {
        let taken = activity.width().saturating_sub(self.activity_width);
        let task_width = self.task_width.map(|width| width.saturating_sub(taken));
        let cells = [
            Some(activity.pad(self.activity_width)),
            task_width.map(|width| task.cut(width).pad(width)),
            self.has_figures.then(|| context.align_right(CONTEXT_WIDTH)),
            self.has_figures.then(|| cost.align_right(COST_WIDTH)),
            self.has_model.then(|| model.cut(MODEL_WIDTH)),
        ];
        Line::join(cells.into_iter().flatten(), GAP)
    }
}
