//! Lays the dashboard out, from top to bottom: header, sessions, request, recent events, footer.
//! In full screen the request takes the place of its neighbours.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{self, Span};
use ratatui::widgets::{Block, Borders, List, ListState, Paragraph};

use super::app::{App, Viewport};
use super::{bars, detail};
use crate::render::Line;
use crate::render::sessions::{Columns, NO_SESSIONS, facts};
use crate::render::style::{CAUTION, FAINT, STRONG};
use crate::render::units::{Clock, counted};

const MIN_WIDTH: u16 = 30;
const MIN_HEIGHT: u16 = 12;
/// Beyond this share of the screen the sessions scroll, to leave room for the request.
const MAX_SESSIONS_SHARE: f32 = 0.45;
/// Model and tokens get a column only if this much is left for the others.
const MIN_ROW_WIDTH: usize = 80;

pub(super) fn draw(frame: &mut Frame<'_>, app: &mut App, clock: &Clock) {
    let screen = frame.area();
    app.viewport.detail_height = 0;
    if screen.width < MIN_WIDTH || screen.height < MIN_HEIGHT {
        let message = Line::plain("Too small. Enlarge the window, or press q.");
        return paint(frame, screen, message.wrap(screen.width.into()));
    }
    let inside = screen.inner(Margin::new(1, 0));
    let header = bars::header(app, clock);
    let footer = bars::footer(app, inside.width.into());
    let [top, body, bottom] =
        Layout::vertical([height(&header), Fill(1), height(&footer)]).areas(inside);
    paint(frame, top, header);
    paint(frame, bottom, footer);

    if app.full_screen.is_some() {
        return draw_detail(frame, body, app, clock);
    }
    let rows = app.board.rows().len();
    if rows == 0 {
        let lines = match app.board.status().sessions.len() {
            0 => NO_SESSIONS.map(Line::plain).into(),
            _ => vec![Line::plain("No session matches the filter. Press esc to clear it.")],
        };
        return paint(frame, body, wrapped(&lines, body.width));
    }
    let most = (f32::from(body.height) * MAX_SESSIONS_SHARE) as usize;
    let [table, below] =
        Layout::vertical([Length(most.min(rows + 2).max(2) as u16), Fill(1)]).areas(body);
    draw_sessions(frame, table, app, clock);
    draw_detail(frame, below, app, clock);
}

fn draw_sessions(frame: &mut Frame<'_>, area: Rect, app: &mut App, clock: &Clock) {
    let [heading, list] = Layout::vertical([Length(1), Fill(1)]).areas(area);
    let width = usize::from(area.width);
    let cursor = app.board.cursor();
    let columns = Columns::new(&app.board.status().sessions, width);
    let rows = app.board.rows();
    let widest_facts = rows.iter().map(|row| facts(row.session).width()).max().unwrap_or(0);
    let facts_at = width.checked_sub(widest_facts).filter(|at| *at >= MIN_ROW_WIDTH);
    let lines = rows.iter().enumerate().map(|(index, &row)| {
        let room = facts_at.map_or(width, |at| at - 2) - 2;
        let marker = cursor.filter(|cursor| cursor.index == index);
        let line = columns.row(row, clock, room);
        let line = match marker {
            Some(cursor) if cursor.is_selected => Line::new(STRONG, "▶ ").append(line),
            Some(_) => Line::new(FAINT, "▷ ").append(line),
            None => Line::plain("  ").append(line),
        };
        let line = match facts_at {
            Some(at) => line.pad(at).append(facts(row.session)),
            None => line,
        };
        convert(&line)
    });
    let first_row = app.viewport.first_row.min(rows.len().saturating_sub(list.height.into()));
    let mut state = ListState::default()
        .with_offset(first_row)
        .with_selected(cursor.map(|cursor| cursor.index));
    frame.render_stateful_widget(List::new(lines), list, &mut state);
    app.viewport.first_row = state.offset();

    let hidden = rows.len().saturating_sub(list.height.into());
    let more =
        (hidden > 0).then(|| Line::new(FAINT, format_args!("({hidden} more; ↑↓ to scroll)")));
    let titles = Line::join([columns.heading(), more.unwrap_or_default()], "  ");
    paint(frame, heading, vec![Line::plain("  ").append(titles)]);
}

/// The request gets all the room it needs, and recent events get the rest.
fn draw_detail(frame: &mut Frame<'_>, area: Rect, app: &mut App, clock: &Clock) {
    let Some(cursor) = app.cursor() else {
        let inner = draw_rule(frame, area, Line::default(), Line::default());
        let text = match app.full_screen.is_some() || app.menu.is_some() {
            true => "This block has ended. Press esc.",
            false => "Nothing is selected. Press ↓ or tab.",
        };
        return paint(frame, inner, vec![Line::new(FAINT, text)]);
    };
    let width = usize::from(area.width);
    let title = detail::title(cursor);
    let banner = wrapped(detail::banner(cursor).as_slice(), area.width);
    let other = detail::instead_of_request(app, cursor, width);
    let wanted = if cursor.is_selected { app.viewport.first_detail_line } else { 0 };
    let block_id = cursor.row.block_id().unwrap_or_default().to_owned();
    let mut page = app.reviews.get_mut(&block_id).filter(|_| other.is_none());
    let lines =
        page.as_mut().map_or(other.as_deref().unwrap_or_default(), |page| page.lines(width));

    let needed = u16::try_from(banner.len() + lines.len() + 2).unwrap_or(u16::MAX);
    let height = if app.full_screen.is_some() { area.height } else { needed.min(area.height) };
    let [upper, lower] = Layout::vertical([Length(height), Fill(1)]).areas(area);
    let room = usize::from(upper.height).saturating_sub(1 + banner.len());
    let first = wanted.min(lines.len().saturating_sub(room));
    let lines_below = lines.len().saturating_sub(first + room);
    let position = match lines_below {
        0 if first == 0 => Line::default(),
        0 => Line::new(CAUTION, "PgUp to go back"),
        more => Line::new(CAUTION, format_args!("PgDn for {}", counted(more as u64, "more line"))),
    };
    let inner = draw_rule(frame, upper, title, position);
    paint(
        frame,
        inner,
        banner.iter().chain(lines.iter().skip(first).take(room)).cloned().collect(),
    );
    if let Some(page) = page {
        page.is_read |= lines_below == 0;
    }
    let detail_height = usize::from(inner.height);
    app.viewport =
        Viewport { first_detail_line: first, detail_height, lines_below, ..app.viewport };

    let Some(cursor) = app.cursor() else { return };
    let recent = detail::recent(app, cursor, lower.height.saturating_sub(1).into(), clock);
    if !recent.is_empty() {
        let facts =
            cursor.row.block.map(|_| facts(cursor.row.session).cut(width.saturating_sub(16)));
        let inner = draw_rule(frame, lower, Line::new(FAINT, "Recent"), facts.unwrap_or_default());
        paint(frame, inner, recent);
    }
}

/// Draws a rule with titles along the top of `area`, and returns the rest of it.
fn draw_rule(frame: &mut Frame<'_>, area: Rect, left: Line, right: Line) -> Rect {
    let spaced = |title: Line| match title.is_empty() {
        true => convert(&title),
        false => convert(&Line::new(FAINT, "─ ").append(title).then(FAINT, " ─")),
    };
    let left = left.cut_middle(usize::from(area.width).saturating_sub(right.width() + 8));
    let rule = Block::new().borders(Borders::TOP).border_style(FAINT);
    let rule =
        rule.title_style(Style::reset()).title(spaced(left)).title(spaced(right).right_aligned());
    frame.render_widget(&rule, area);
    rule.inner(area)
}

fn paint(frame: &mut Frame<'_>, area: Rect, lines: Vec<Line>) {
    let fitted = lines.into_iter().map(|line| convert(&line.cut(area.width.into())));
    frame.render_widget(Paragraph::new(fitted.collect::<Vec<_>>()), area);
}

fn convert(line: &Line) -> text::Line<'static> {
    line.spans().map(|(style, text)| Span::styled(text.to_owned(), style)).collect()
}

fn wrapped(lines: &[Line], width: u16) -> Vec<Line> {
    lines.iter().flat_map(|line| line.wrap(width.into())).collect()
}

fn height(lines: &[Line]) -> Constraint {
    Length(lines.len() as u16)
}
