//! The header and the footer.

use super::app::App;
use super::prompt::Prompt;
use crate::render::sessions::state_counts;
use crate::render::style::{BAD, CAUTION, FAINT, PLAIN, STRONG};
use crate::render::units::Clock;
use crate::render::{Line, block, health};

const MAX_NOTICE_LINES: usize = 3;

const PROMPT_KEYS: [(&str, &str); 2] = [("enter", "confirm"), ("esc", "cancel")];

/// The last line is the daemon's most pressing problem, or blank.
pub(super) fn header(app: &App, clock: &Clock) -> Vec<Line> {
    let status = app.board.status();
    let filter = app.board.filter();
    let filter = (!filter.is_empty()).then(|| Line::new(CAUTION, format_args!("filter: {filter}")));
    let title = [
        Line::new(STRONG, "Echo"),
        state_counts(&status.sessions, clock),
        filter.unwrap_or_default(),
    ];
    let problem = match app.connected {
        true => health::problems(&status.daemon).into_iter().next().unwrap_or_default(),
        false => Line::new(
            BAD.bold(),
            "echod is not answering, so this may be out of date. Reconnecting…",
        ),
    };
    vec![Line::join(title, "  "), problem]
}

pub(super) fn footer(app: &App, width: usize) -> Vec<Line> {
    let Some(prompt) = &app.prompt else {
        let notice = app.notice.clone().unwrap_or_default().wrap(width);
        return notice.into_iter().take(MAX_NOTICE_LINES).chain(keys(app, width)).collect();
    };
    let typed =
        Line::new(STRONG, prompt.label()).then(PLAIN, &prompt.text).then(PLAIN.invert(), " ");
    let mut lines = typed.wrap(width);
    lines.drain(..lines.len().saturating_sub(MAX_NOTICE_LINES));
    lines.push(Line::join(
        help(&PROMPT_KEYS, usize::MAX).into_iter().chain([hint(app, prompt)]),
        "  ",
    ));
    lines
}

/// The keys that are of use for the block under the cursor.
fn keys(app: &App, width: usize) -> Vec<Line> {
    if let Some(menu) = &app.menu {
        return help(&[(&menu.keys(), "choose"), ("esc", "cancel")], width);
    }
    let page = app.cursor().and_then(|cursor| app.reviews.get(cursor.row.block_id()?));
    let approvals = match page.map(|page| &page.review) {
        Some(review) if !block::questions(&review.block).is_empty() => vec![("enter", "answer")],
        Some(review) if !review.modes.is_empty() => vec![("a", "approve"), ("m", "mode")],
        Some(review) if !review.always_session.is_empty() => {
            vec![("a", "approve"), ("A", "always")]
        }
        _ => vec![("a", "approve")],
    };
    let moves: &[_] = match app.full_screen {
        Some(_) => &[("↑↓ space", "scroll")],
        None => &[("↑↓ tab", "select"), ("s", "show")],
    };
    let back_or_filter = if app.full_screen.is_some() { ("esc", "back") } else { ("/", "filter") };
    let others = [("d D", "deny"), ("g", "jump"), back_or_filter, ("q", "quit")];
    help(&[moves, &approvals, &others].concat(), width)
}

fn hint(app: &App, prompt: &Prompt) -> Line {
    let is_open = |id| app.board.rows().iter().any(|row| row.block_id() == Some(id));
    match prompt.question() {
        _ if !prompt.block_id().is_none_or(is_open) => {
            Line::new(BAD.bold(), "This block has ended.")
        }
        Some(question) if question.multi_select => {
            Line::new(FAINT, "Type numbers or labels, with commas.")
        }
        Some(_) => Line::new(FAINT, "Type a number, a label or your own words."),
        None => Line::default(),
    }
}

/// As many lines as it takes to show every key.
fn help(keys: &[(&str, &str)], width: usize) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    for (key, action) in keys {
        let entry = Line::new(STRONG, key).then(FAINT, format_args!(" {action}"));
        match lines.last_mut() {
            Some(line) if line.width() + 2 + entry.width() <= width => {
                *line = Line::join([line.clone(), entry], "  ");
            }
            _ => lines.push(entry),
        }
    }
    lines
}
