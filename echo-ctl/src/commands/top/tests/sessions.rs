//! Sessions that are not blocked: reading, replying and muting.

use super::*;
use crate::render::examples::after_lunch;
use crate::render::facts::FOREVER;
use crate::render::{Line, style};

impl Top {
    /// The start of the id of each session that was marked as seen.
    fn seen(&mut self) -> Vec<String> {
        let id = |task| {
            if let Task::MarkSeen { session_key, .. } = task { Some(session_key) } else { None }
        };
        self.tasks().into_iter().filter_map(id).map(|id| id[..4].into()).collect()
    }

    fn keys_offered(&self) -> String {
        let screen = self.screen();
        let footer = &screen[screen.rfind("↑↓").unwrap()..];
        Vec::from_iter(footer.replace('│', " ").split_whitespace()).join(" ")
    }
}

fn seven() -> Status {
    let mut all = status();
    all.sessions.splice(2..2, after_lunch().sessions);
    all
}

#[test]
fn back_from_lunch() {
    insta::assert_snapshot!(Top::new(after_lunch()).types("j").screen());
}

#[test]
fn seven_sessions_at_three_widths() {
    let mut top = Top::new(seven());
    let tables = [80, 120, 210]
        .map(|width| Vec::from_iter(top.resize(width, 24).screen().lines().take(11)).join("\n"));
    insta::assert_snapshot!(tables.join("\n\n"));
}

#[test]
fn only_keys_that_work_on_the_row_are_offered() {
    let mut top = Top::new(seven());
    let offered = ["", "jj", "j", "jj"].map(|keys| top.types(keys).keys_offered());
    let expected = [
        "↑↓ tab select s show a approve d D deny m mute / filter q quit",
        "↑↓ tab select s show m mute / filter q quit",
        "↑↓ tab select s show r reply m mute g jump / filter q quit",
        "↑↓ tab select s show m unmute g jump / filter q quit",
    ];
    assert_eq!(offered, expected);
}

#[test]
fn a_message_is_seen_only_if_somebody_stays_on_it() {
    let mut top = Top::new(after_lunch());
    assert_eq!(top.later(60).seen(), [""; 0]);
    assert_eq!(top.types("jj").later(60).seen(), ["e136"]);
    assert_eq!(top.types("k").seen(), [""; 0]);
    assert_eq!(top.later(1).seen(), ["2b60"]);
    assert_eq!(top.later(1).seen(), [""; 0]);
}

#[test]
fn a_turn_that_ends_under_the_cursor_of_an_absent_user_stays_unseen() {
    let mut before = after_lunch();
    before.sessions[1].state = SessionState::Working;
    let mut top = Top::new(before);
    assert_eq!(top.types("j").later(60).update(after_lunch()).later(60).seen(), [""; 0]);
}

#[test]
fn a_long_message_scrolls_and_is_seen_at_its_end_or_in_full_screen() {
    let mut long = after_lunch();
    long.sessions[0].last_message = Some("- item\n".repeat(40) + "- the end");
    let mut top = Top::new(long.clone());
    assert_eq!(top.types("k").later(5).seen(), [""; 0]);
    (0..4).for_each(|_| _ = top.press(KeyCode::PageDown));
    assert!(top.screen().contains("• the end"));
    assert_eq!(top.later(1).seen(), ["e136"]);
    assert_eq!(Top::new(long).types("\n").seen(), ["e136"]);
}

#[test]
fn a_row_that_has_been_read_keeps_its_place_until_the_cursor_leaves() {
    let mut read = after_lunch();
    read.sessions[0].unseen = false;
    read.sessions.rotate_left(1);
    let mut top = Top::new(after_lunch());
    top.update(read.clone()).update(read.clone()).types("j");
    let selected =
        |top: &Top| top.app.board.cursor().map(|it| (it.index, it.row.session.session_id.clone()));
    assert_eq!(selected(&top), Some((1, "2b6002b3-02".into())));
    assert_eq!(selected(top.update(read)), Some((0, "2b6002b3-02".into())));
}

#[test]
fn a_reply_goes_to_the_session_that_it_was_begun_for_and_is_never_lost() {
    let mut top = Top::new(after_lunch());
    let session_key = after_lunch().sessions[1].session_id.clone();
    let text = "add a quota".to_owned();
    let reply = Task::Reply { session_key: session_key.clone(), text: text.clone() };
    top.types("jradd a").update(status()).types(" quota\n");
    assert!(top.tasks().contains(&reply));
    top.update(after_lunch());
    top.send(Input::NotSent { session_key, text, why: Line::new(style::BAD, "No.") });
    assert!(top.types("r\n").tasks().contains(&reply));
}

#[test]
fn a_reply_to_a_blocked_session_decides_nothing() {
    let mut top = Top::new(status());
    assert!(top.types("radd a dash").screen().contains("Only an idle session"));
    assert_eq!(top.types("\n").verdicts(), []);
}

#[test]
fn m_mutes_and_unmutes() {
    let mut top = Top::new(after_lunch());
    let id = |index: usize| after_lunch().sessions[index].session_id.clone();
    assert!(
        top.types("m").tasks().contains(&Task::Mute { session_key: id(0), until: Some(FOREVER) })
    );
    assert!(top.types("jjm").tasks().contains(&Task::Mute { session_key: id(2), until: None }));
}
