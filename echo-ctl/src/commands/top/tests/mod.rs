//! The dashboard, driven by keys and statuses and drawn on a terminal in memory.

mod sessions;

use std::time::Duration;

use echo_proto::wire::{Scope, Verdict};
use echo_proto::{Review, SessionState, Status, Via};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::app::{App, Input};
use super::tasks::Task;
use super::view;
use crate::decision::UserDecision;
use crate::render::Line;
use crate::render::examples::{clock, events, review_of, status};
use crate::render::review::of_stored;
use crate::render::sessions::open_blocks;
use crate::render::units::Clock;

struct Top {
    app: App,
    terminal: Terminal<TestBackend>,
    clock: Clock,
}

impl Top {
    fn new(status: Status) -> Self {
        let mut top = Self {
            app: App::new(status.clone(), reviews_of(&status)),
            terminal: Terminal::new(TestBackend::new(80, 24)).unwrap(),
            clock: clock(),
        };
        top.send(Input::Recent { events: events(), recap: None });
        top
    }

    fn send(&mut self, input: Input) -> &mut Self {
        self.app.handle(input, self.clock.now);
        self.terminal.draw(|frame| view::draw(frame, &mut self.app, &self.clock)).unwrap();
        self
    }

    fn update(&mut self, status: Status) -> &mut Self {
        self.send(Input::Status { reviews: reviews_of(&status), status: status.into() })
    }

    /// The daemon's review of the first block.
    fn reviewing(fields: Value) -> Self {
        let mut top = Self::new(status());
        let reviews = vec![review_of(&status().sessions[0].blocks[0], fields)];
        top.send(Input::Status { status: status().into(), reviews });
        top
    }

    fn resize(&mut self, width: u16, height: u16) -> &mut Self {
        self.terminal.backend_mut().resize(width, height);
        self.send(Input::Terminal(Event::Resize(width, height)))
    }

    fn press(&mut self, key: impl Into<KeyEvent>) -> &mut Self {
        self.send(Input::Terminal(Event::Key(key.into())))
    }

    fn types(&mut self, keys: &str) -> &mut Self {
        keys.chars().fold(self, |top, key| match key {
            '\n' => top.press(KeyCode::Enter),
            '\t' => top.press(KeyCode::Tab),
            _ => top.press(KeyCode::Char(key)),
        })
    }

    fn tasks(&mut self) -> Vec<Task> {
        self.app.take_tasks(self.clock.now)
    }

    fn later(&mut self, seconds: u64) -> &mut Self {
        self.clock.now = self.clock.now + Duration::from_secs(seconds);
        self.send(Input::Terminal(Event::FocusGained))
    }

    fn verdicts(&mut self) -> Vec<Verdict> {
        let verdict =
            |task| if let Task::Decide { verdict, .. } = task { Some(verdict) } else { None };
        self.tasks().into_iter().filter_map(verdict).collect()
    }

    fn screen(&self) -> String {
        let buffer = self.terminal.backend().buffer();
        let row = |y| {
            let mut text = String::new();
            // A wide character covers the cell after it.
            while let Some(cell) = buffer.cell((text.width() as u16, y)) {
                text += cell.symbol();
            }
            format!("│{text}│\n")
        };
        (0..buffer.area.height).map(row).collect()
    }
}

/// The first session's block has ended, and it has raised another.
fn reviews_of(status: &Status) -> Vec<Review> {
    let rows = open_blocks(&status.sessions).into_iter();
    rows.filter_map(|row| Some(of_stored(row.block?, row.is_answerable()))).collect()
}

fn with_next_block() -> Status {
    let mut status = status();
    status.sessions[0].blocks[0].block_id = Some("b9".into());
    status.sessions[0].blocks[0].summary = "Wants to run: rm -rf /".into();
    status.sessions[0].answerable = vec!["b9".into()];
    status
}

#[test]
fn a_command() {
    insta::assert_snapshot!(Top::new(status()).screen());
}

#[test]
fn a_second_question_being_answered() {
    insta::assert_snapshot!(Top::new(status()).types("\t\n2\n1,").screen());
}

#[test]
fn a_cut_diff_that_cannot_be_answered_here() {
    insta::assert_snapshot!(Top::new(status()).types("jj").resize(132, 20).screen());
}

#[test]
fn no_sessions_and_no_daemon() {
    let mut top = Top::new(Status::default());
    assert!(!top.app.shows_timers());
    insta::assert_snapshot!(top.resize(80, 12).send(Input::Disconnected).screen());
}

#[test]
fn keys_decide_on_the_selected_block() {
    let mut top = Top::new(status());
    let mut answer = UserDecision::Answer(vec!["SQLite".into(), "1,3".into()]).on("b2", Via::Top);
    answer.strict = true;
    assert_eq!(top.types("a").verdicts(), [UserDecision::Approve.on("b1", Via::Top)]);
    assert_eq!(top.types("d").verdicts(), [UserDecision::Deny(None).on("b1", Via::Top)]);
    assert_eq!(
        top.types("Dbad idea\n").verdicts(),
        [UserDecision::Deny(Some("bad idea".into())).on("b1", Via::Top)]
    );
    assert_eq!(top.types("j\n\nSQLite\n1,3\n").verdicts(), [answer]);
    assert_eq!(top.types("Dnever mind").press(KeyCode::Esc).verdicts(), []);
}

#[test]
fn a_request_that_could_not_be_fetched_is_approved_only_after_asking() {
    let mut top = Top { app: App::new(status(), Vec::new()), ..Top::new(status()) };
    assert!(top.resize(80, 24).screen().contains("did not send the whole request"));
    assert_eq!(top.types("a").verdicts(), []);
    assert_eq!(top.types("y").verdicts(), [UserDecision::Approve.on("b1", Via::Top)]);
}

#[test]
fn typed_text_is_edited_at_the_cursor() {
    let mut top = Top::new(status());
    top.types("Dxadd a tst").press(KeyCode::Left).press(KeyCode::Left).types("e");
    top.press(KeyCode::Home).press(KeyCode::Delete).types("日").press(KeyCode::Backspace);
    let denial = UserDecision::Deny(Some("add a test!".into())).on("b1", Via::Top);
    assert_eq!(top.press(KeyCode::End).types("!\n").verdicts(), [denial]);
}

#[test]
fn word_of_a_success_goes_by_itself_and_that_of_a_failure_stays() {
    let mut top = Top::new(status());
    let mut lasts = |input| {
        assert!(top.send(input).screen().contains("Outcome"));
        top.later(10).tasks();
        top.update(status()).screen().contains("Outcome")
    };
    assert!(!lasts(Input::Done(Line::plain("Outcome"))));
    assert!(lasts(Input::Notice(Line::plain("Outcome"))));
}

#[test]
fn the_selection_follows_its_block_when_rows_move() {
    let mut reordered = status();
    reordered.sessions.swap(0, 1);
    assert_eq!(
        Top::new(status()).update(reordered).types("a").verdicts(),
        [UserDecision::Approve.on("b1", Via::Top)]
    );
}

#[test]
fn the_next_block_of_the_same_session_must_be_selected_first() {
    let mut top = Top::new(status());
    assert_eq!(top.update(with_next_block()).types("adD").verdicts(), []);
    insta::assert_snapshot!(top.screen());
    assert_eq!(top.types("\na").verdicts(), [UserDecision::Approve.on("b9", Via::Top)]);
}

#[test]
fn no_block_that_arrives_is_selected_by_itself() {
    let mut working = status();
    working.sessions[0].blocks.clear();
    working.sessions[0].state = SessionState::Working;
    let mut ended = status();
    ended.sessions.remove(0);
    for (before, after) in [(working, status()), (Status::default(), status()), (status(), ended)] {
        let mut top = Top::new(before);
        assert_eq!(top.update(after).types("ad").verdicts(), []);
        assert_eq!(top.types("\td").verdicts().len(), 1);
    }
}

#[test]
fn typing_never_turns_into_keys_when_the_block_ends() {
    let mut top = Top::new(status());
    top.types("Dno, ").update(with_next_block()).types("just ask dad");
    assert!(top.screen().contains("This block has ended."));
    assert_eq!(
        top.types("\n").verdicts(),
        [UserDecision::Deny(Some("no, just ask dad".into())).on("b1", Via::Top)]
    );
}

#[test]
fn a_paste_a_chord_or_a_hidden_block_decides_nothing() {
    let mut top = Top::new(status());
    top.send(Input::Terminal(Event::Paste("a".into())));
    top.press(KeyEvent::new(KeyCode::Char('a'), KeyModifiers::CONTROL));
    top.resize(80, 5).types("a").resize(80, 24);
    top.types("/matches nothing\na");
    assert_eq!(top.verdicts(), []);
}

#[test]
fn a_filter_narrows_the_rows_until_it_is_cleared() {
    let mut top = Top::new(status());
    assert_eq!(top.types("/HANDBOOK\n").app.board.rows().len(), 1);
    let jump = Task::Jump {
        session: status().sessions[3].clone().into(),
        label: "handbook-translations-2026".into(),
    };
    assert!(top.types("g").tasks().contains(&jump));
    assert_eq!(top.press(KeyCode::Esc).app.board.rows().len(), 5);
}

#[test]
fn a_block_that_was_a_guess_must_be_selected_again_once_it_is_known() {
    let mut guessed = status();
    guessed.sessions[0].blocks[0].summary = "Needs permission".into();
    let mut top = Top::new(guessed);
    assert_eq!(top.update(status()).types("a").verdicts(), []);
    assert_eq!(top.types("\na").verdicts(), [UserDecision::Approve.on("b1", Via::Top)]);
}

#[test]
fn a_long_request_is_approved_only_once_it_has_been_read_to_its_end() {
    let command = "x".repeat(76 * 30) + "; the end";
    let mut top = Top::reviewing(json!({"detail": command, "detail_kind": "command"}));
    assert!(top.screen().contains("PgDn for 20 more lines") && !top.screen().contains("the end"));
    assert_eq!(top.types("aaAM").verdicts(), []);
    assert!(!top.screen().contains("SESSION") && top.screen().contains("to its end first"));
    assert!(top.press(KeyCode::PageDown).screen().contains("; the end"));
    assert_eq!(top.types("kka").verdicts(), [UserDecision::Approve.on("b1", Via::Top)]);
    assert!(top.screen().contains("SESSION"));
}

#[test]
fn a_request_in_full_screen() {
    let mut top = Top::reviewing(json!({
        "summary": "Wants to overwrite config.yml", "path": "/home/ada/api/config.yml",
        "detail_kind": "diff", "detail": "@@ -1,2 +1,2 @@\n port: 80\n-debug: no\n+debug: yes\n",
        "warnings": ["This overwrites an existing file. The 1 line marked - is lost."],
        "always_session": ["Switch this session to acceptEdits mode"],
    }));
    assert!(top.types("s").tasks().contains(&Task::FetchReview("b1".into())));
    insta::assert_snapshot!(top.resize(80, 14).screen());
    assert!(top.press(KeyCode::Esc).screen().contains("SESSION"));
}

#[test]
fn always_shows_what_it_grants_and_waits_for_a_choice() {
    let grants = json!({"always_session": ["Allow Bash(npm *) for now"], "always_project": ["Allow Bash(npm *) for good"]});
    let mut top = Top::reviewing(grants);
    assert_eq!(top.types("A").verdicts(), []);
    assert!(top.screen().contains("Bash(npm *) for now") && top.screen().contains("for good"));
    let mut scopes = |keys| Vec::from_iter(top.types(keys).verdicts().iter().map(|it| it.always));
    assert_eq!(scopes("n"), []);
    assert_eq!(scopes("AyA\nAp"), [Scope::Session, Scope::Session, Scope::Project].map(Some));

    let mut top = Top::reviewing(json!({"always_session": ["Allow ".repeat(300)]}));
    assert_eq!(top.types("Ay").verdicts(), []);
    assert_eq!(top.press(KeyCode::End).types("y").verdicts().len(), 1);
    assert_eq!(Top::new(status()).types("Ay").verdicts(), []);
}

#[test]
fn a_plan_takes_a_mode_and_an_incomplete_request_a_confirmation() {
    let verdicts = Top::reviewing(json!({"modes": ["default", "auto"]})).types("M2").verdicts();
    assert_eq!(verdicts[0].mode.as_deref(), Some("auto"));

    let mut top = Top::reviewing(json!({"whole": false}));
    assert_eq!(top.types("aa").verdicts(), []);
    assert_eq!(top.types("ay").verdicts(), [UserDecision::Approve.on("b1", Via::Top)]);
}

#[test]
fn neither_a_menu_nor_the_full_screen_passes_to_the_next_block() {
    for (opening, keys) in [("A", "y\n"), ("s", "jad")] {
        let mut top = Top::reviewing(json!({"always_session": ["Allow Bash(npm *)"]}));
        top.types(opening).update(with_next_block());
        assert!(top.screen().contains("This block has ended."));
        assert_eq!(top.types(keys).verdicts(), []);
    }
}

#[test]
fn at_every_size_a_key_approves_only_if_all_of_the_request_is_drawn() {
    let mut approvals = 0;
    for (width, height) in
        [0, 1, 29, 30, 45, 200].into_iter().flat_map(|w| (0..20).map(move |h| (w, h)))
    {
        let mut top = Top::new(Status::default());
        let screen = top.resize(width, height).update(status()).types("\t").screen();
        let is_drawn = screen.contains("▶ ") && screen.contains("public");
        assert_eq!(top.types("a").verdicts().len(), usize::from(is_drawn), "{screen}");
        approvals += usize::from(is_drawn);
    }
    assert!(approvals > 10);
}

#[test]
fn recent_events_are_fetched_for_the_sessions_own_changes_and_seldom_for_others() {
    let mut top = Top::new(status());
    let session_id = &status().sessions[0].session_id;
    let fetch = || [Task::FetchRecent { session_key: session_id.clone(), with_recap: false }];
    let fetched = || Input::Recent { events: events(), recap: None };
    assert_eq!(top.tasks(), fetch());
    assert_eq!(top.send(fetched()).update(status()).later(5).tasks(), []);
    let mut later = status();
    later.sessions[0].summary = "Changed".into();
    assert_eq!(top.update(later.clone()).tasks(), fetch());
    later.daemon.head = Some(2);
    assert_eq!(top.send(fetched()).update(later).tasks(), []);
    assert_eq!(top.later(1).tasks(), fetch());
}
