//! What the lower panes say about the row under the cursor.

use std::path::Path;

use echo_common::Time;
use echo_proto::Event;

use super::app::App;
use super::board::Cursor;
use super::prompt::Prompt;
use crate::commands::jump;
use crate::render::style::{CAUTION, FAINT, NAME, WAITING};
use crate::render::units::Clock;
use crate::render::{Line, block, events};
use crate::setup;

pub(super) const NOT_ANSWERABLE: &str =
    "This block can only be resolved in the agent's own terminal.";

pub(super) fn title(Cursor { row, .. }: Cursor<'_>) -> Line {
    let place = row.session.cwd.as_ref().unwrap_or(&row.session.session_id);
    let place = setup::shown(Path::new(place));
    Line::join([Line::new(NAME, place)].into_iter().chain(row.block.map(block::label)), " ")
}

/// What stays at the top of the pane however far it is scrolled.
pub(super) fn banner(cursor: Cursor<'_>) -> Option<Line> {
    if !cursor.is_selected {
        return Some(Line::new(
            WAITING,
            "This block is not selected yet. Press enter to select it.",
        ));
    }
    if cursor.row.block.is_some() && cursor.row.session.stale {
        return Some(Line::new(CAUTION, block::STALE));
    }
    let is_stuck = cursor.row.block.is_some() && !cursor.row.is_answerable();
    let way_there = if jump::has_pane(cursor.row.session) { " Press g to jump." } else { "" };
    is_stuck.then(|| Line::new(CAUTION, NOT_ANSWERABLE).then(CAUTION, way_there))
}

/// What the pane shows if not a request or a recap: a menu, or the question being answered.
pub(super) fn instead_of_request(app: &App, cursor: Cursor<'_>, width: usize) -> Option<Vec<Line>> {
    let question = app.prompt.as_ref().filter(|_| cursor.is_selected).and_then(Prompt::question);
    let menu = app.menu.as_ref().map(|menu| menu.lines(width));
    menu.or_else(|| Some(block::question(question?, width)))
}

/// The session's last `count` events, oldest first.
pub(super) fn recent(app: &App, cursor: Cursor<'_>, count: usize, clock: &Clock) -> Vec<Line> {
    let key = Some(cursor.row.session.key());
    let own = app.recent.events.iter().filter(|event| event.session_key() == key);
    let line = |event: &Event| {
        let time = Line::new(FAINT, clock.time_of_day(Time::from_unix(event.timestamp)));
        Line::join([time, events::kind(event).append(events::summary(event))], "  ")
    };
    let mut lines: Vec<_> = own.rev().take(count).map(line).collect();
    lines.reverse();
    lines
}
