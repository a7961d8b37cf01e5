//! Lays the dashboard out, from top to bottom: header, sessions, request or recap, recent events,
//! footer. In full screen the request or recap takes the place of its neighbours.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{self, Span};
use ratatui::widgets::{Block, Borders, Paragraph};

use super::app::{App, FullScreen, Viewport};
use super::table::Table;
use super::{bars, detail};
use crate::render::sessions::{Columns, NO_SESSIONS};
use crate::render::style::{CAUTION, FAINT};
use crate::render::units::{Clock, counted};
use crate::render::{Line, facts};

const MIN_WIDTH: u16 = 30;
const MIN_HEIGHT: u16 = 12;
/// Beyond this share of the screen the sessions scroll, to leave room for the request.
const MAX_SESSIONS_SHARE: f32 = 0.45;

pub(super) fn draw(frame: &mut Frame<'_>, app: &mut App, clock: &Clock) {
    draw_all(frame, app, clock);
    let shows_the_end = app.viewport.detail_height > 0 && app.viewport.lines_below == 0;
    let read = app.board.cursor().filter(|_| shows_the_end).map(|cursor| cursor.row.session);
    app.reading.note_frame(read, clock.now);
}

fn draw_all(frame: &mut Frame<'_>, app: &mut App, clock: &Clock) {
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
    let lines = session_lines(app, body.width.into(), most.max(2), clock);
    let height = Length(most.min(lines.len() + 1).max(2) as u16);
    let [table, below] = Layout::vertical([height, Fill(1)]).areas(body);
    paint(frame, table, lines);
    draw_detail(frame, below, app, clock);
}

/// The heading and the rows around the cursor. Only those are laid out: there can be thousands.
fn session_lines(app: &mut App, width: usize, height: usize, clock: &Clock) -> Vec<Line> {
    let rows = app.board.rows();
    let cursor = app.board.cursor();
    let room = height - 1;
    let first = app.viewport.first_row.min(rows.len().saturating_sub(room));
    let first =
        cursor.map_or(first, |it| first.clamp((it.index + 1).saturating_sub(room), it.index));
    let shown = &rows[first..rows.len().min(first + room)];
    let columns = Columns::new(app.board.labels(), shown.iter().map(|row| row.session), width);
    let table = Table::new(columns, width, 2 * rows.len() <= room);
    let hidden = rows.len() - shown.len();
    let more =
        (hidden > 0).then(|| Line::new(FAINT, format_args!("({hidden} more; ↑↓ to scroll)")));
    let mut lines = vec![table.heading(more.unwrap_or_default())];
    for (&row, index) in shown.iter().zip(first..) {
        lines.extend(table.lines(row, cursor.filter(|cursor| cursor.index == index), clock));
    }
    app.viewport.first_row = first;
    lines
}

/// The request gets all the room it needs, and recent events get the rest.
fn draw_detail(frame: &mut Frame<'_>, area: Rect, app: &mut App, clock: &Clock) {
    let Some(cursor) = app.cursor() else {
        let inner = draw_rule(frame, area, Line::default(), Line::default());
        let text = match (&app.full_screen, &app.menu) {
            (None, None) => "Nothing is selected. Press ↓ or tab.",
            (Some(FullScreen::Session(_)), None) => "This session has ended. Press esc.",
            _ => "This block has ended. Press esc.",
        };
        return paint(frame, inner, vec![Line::new(FAINT, text)]);
    };
    let width = usize::from(area.width);
    let title = detail::title(cursor);
    let banner = wrapped(detail::banner(cursor).as_slice(), area.width);
    let other = detail::instead_of_request(app, cursor, width);
    let wanted = if cursor.is_selected { app.viewport.first_detail_line } else { 0 };
    let block_id = cursor.row.block_id().unwrap_or_default().to_owned();
    let unblocked = app.board.cursor().map(|it| it.row).filter(|row| row.block.is_none());
    let mut page = app.reviews.get_mut(&block_id).filter(|_| other.is_none());
    let lines = match (&mut page, unblocked) {
        (Some(page), _) => page.lines(width),
        (None, Some(row)) => app.reading.lines(row.session, width),
        (None, None) => other.as_deref().unwrap_or_default(),
    };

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
        let figures = facts::figures(cursor.row.session, clock, width.saturating_sub(16));
        let inner = draw_rule(frame, lower, Line::new(FAINT, "Recent"), figures);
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
