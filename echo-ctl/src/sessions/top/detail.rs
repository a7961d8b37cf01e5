//! What the lower panes say about the row under the cursor.

use echo_proto::Event;

use super::app::App;
use super::board::Cursor;
use super::prompt::Prompt;
use crate::render::sessions::facts;
use crate::render::style::{CAUTION, FAINT, NAME, STRONG, WAITING};
use crate::render::units::Clock;
use crate::render::{Line, block, events};

pub(super) const NOT_ANSWERABLE: &str =
    "This block can only be resolved in the agent's own terminal. Press g to jump.";

pub(super) fn title(Cursor { row, .. }: Cursor<'_>) -> Line {
    let place = row.session.cwd.as_ref().unwrap_or(&row.session.session_id);
    Line::new(NAME, place)
}

/// Warnings come first, so that no length of request can push them out of sight.
pub(super) fn request(cursor: Cursor<'_>, prompt: Option<&Prompt>) -> Vec<Line> {
    let (row, mut lines) = (cursor.row, Vec::new());
    let facts = Some(facts(row.session)).filter(|facts| !facts.is_empty());
    let Some(blocked) = row.block else {
        return [Line::plain(row.summary())].into_iter().chain(facts).collect();
    };
    if !cursor.is_selected {
        lines.push(Line::new(WAITING, "This block is not selected yet. Press enter to select it."));
    } else if !row.is_answerable() {
        lines.push(Line::new(CAUTION, NOT_ANSWERABLE));
    }
    lines.extend(block::caveats(blocked));
    if let Some(question) = prompt.filter(|_| cursor.is_selected).and_then(Prompt::question) {
        lines.extend(block::question(question));
        return lines;
    }
    let summary = block::questions(blocked).is_empty().then(|| Line::new(STRONG, row.summary()));
    let mut paragraphs =
        vec![Vec::from_iter(summary), block::content(blocked), Vec::from_iter(facts)];
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    lines.extend(paragraphs.join(&Line::default()));
    lines
}

/// The session's last `count` events, oldest first.
pub(super) fn recent(app: &App, cursor: Cursor<'_>, count: usize, clock: &Clock) -> Vec<Line> {
    let id = &cursor.row.session.session_id;
    let own = app.recent.events.iter().filter(|event| event.session_id.as_ref() == Some(id));
    let line = |event: &Event| {
        Line::join(
            [Line::new(FAINT, clock.time_of_day(event.timestamp)), events::describe(event)],
            "  ",
        )
    };
    let mut lines: Vec<_> = own.rev().take(count).map(line).collect();
    lines.reverse();
    lines
}
