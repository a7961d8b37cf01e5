//! The header and the footer.

use unicode_segmentation::UnicodeSegmentation;

use super::app::App;
use super::prompt::{Prompt, Purpose};
use super::sessions::takes_a_reply;
use crate::commands::jump;
use crate::render::style::{BAD, CAUTION, FAINT, PLAIN, STRONG};
use crate::render::units::Clock;
use crate::render::{Line, block, facts, health, hosts, state};

const MAX_NOTICE_LINES: usize = 3;

const PROMPT_KEYS: [(&str, &str); 2] = [("enter", "confirm"), ("esc", "cancel")];

/// The last line is the daemon's most pressing problem, or blank.
pub(super) fn header(app: &App, clock: &Clock) -> Vec<Line> {
    let status = app.board.status();
    let filter = app.board.filter();
    let filter = (!filter.is_empty()).then(|| Line::new(CAUTION, format_args!("filter: {filter}")));
    let title = [
        Line::new(STRONG, "Echo"),
        state::counts(&status.sessions, clock),
        Line::new(CAUTION, facts::muted(status.daemon.muted_until, clock).unwrap_or_default()),
        filter.unwrap_or_default(),
    ];
    let problem = match app.connected {
        true => {
            let problems =
                [hosts::problems(&status.hosts, clock), health::problems(&status.daemon)];
            problems.into_iter().flatten().next().unwrap_or_default()
        }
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
    let (before, after) = prompt.halves();
    let mut after = after.graphemes(true);
    let to_cursor = Line::new(STRONG, prompt.label()).then(PLAIN, before);
    let to_cursor = to_cursor.then(PLAIN.invert(), after.next().unwrap_or(" "));
    // One line more, since the rest of the cursor's word may take it there.
    let last_shown = (to_cursor.wrap(width).len() + 1).max(MAX_NOTICE_LINES);
    let mut lines = to_cursor.then(PLAIN, after.as_str()).wrap(width);
    lines.truncate(last_shown);
    lines.drain(..lines.len().saturating_sub(MAX_NOTICE_LINES));
    lines.push(Line::join(
        help(&PROMPT_KEYS, usize::MAX).into_iter().chain([hint(app, prompt)]),
        "  ",
    ));
    lines
}

/// Only the keys that will work on the row under the cursor.
fn keys(app: &App, width: usize) -> Vec<Line> {
    if let Some(menu) = &app.menu {
        return help(&[(&menu.keys(), "choose"), ("esc", "cancel")], width);
    }
    let is_full_screen = app.full_screen.is_some();
    let mut keys = Vec::new();
    let mut offer = |works: bool, key, action| keys.extend(works.then_some((key, action)));
    offer(is_full_screen, "↑↓ space", "scroll");
    offer(!is_full_screen && !app.board.rows().is_empty(), "↑↓ tab", "select");
    if let Some(cursor) = app.cursor() {
        let session = cursor.row.session;
        offer(!cursor.is_selected, "enter", "select");
        offer(cursor.is_selected && !is_full_screen, "s", "show");
        let review =
            cursor.row.block_id().and_then(|id| app.reviews.get(id)).map(|page| &page.review);
        if let Some(review) = review.filter(|_| cursor.is_selected && cursor.row.is_answerable()) {
            let is_question = !block::questions(&review.block).is_empty();
            offer(is_question, "enter", "answer");
            offer(!is_question, "a", "approve");
            offer(!is_question && !review.always_session.is_empty(), "A", "always");
            offer(!review.modes.is_empty(), "M", "mode");
            offer(true, "d D", "deny");
        }
        offer(takes_a_reply(session), "r", "reply");
        let is_muted = session.muted_until.is_some();
        offer(
            app.board.status().daemon.muted_until.is_none(),
            "m",
            if is_muted { "unmute" } else { "mute" },
        );
        offer(jump::has_pane(session), "g", "jump");
    }
    offer(is_full_screen, "esc", "back");
    offer(!is_full_screen && !app.board.status().sessions.is_empty(), "/", "filter");
    offer(true, "q", "quit");
    help(&keys, width)
}

fn hint(app: &App, prompt: &Prompt) -> Line {
    let is_open = |id| app.board.rows().iter().any(|row| row.block_id() == Some(id));
    if let Purpose::Reply { session_key, .. } = &prompt.purpose {
        let mut sessions = app.board.status().sessions.iter();
        let can_be_sent = sessions.any(|it| it.key() == *session_key && takes_a_reply(it));
        return Line::new(
            BAD.bold(),
            if can_be_sent { "" } else { "Only an idle session in tmux takes a reply." },
        );
    }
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
