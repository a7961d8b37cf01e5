//! The dashboard's state, and what each input does to it.

use std::mem;

use echo_proto::wire::Verdict;
use echo_proto::{Event, Review, SessionStatus, Status};
use ratatui::crossterm::event::{self, KeyCode, KeyEvent, KeyModifiers};

use super::board::{Board, Cursor};
use super::menu::Menu;
use super::prompt::{Prompt, Purpose};
use super::reviews::Reviews;
use crate::render::{Line, style};

#[derive(Debug)]
pub(super) enum Input {
    Terminal(event::Event),
    /// With the reviews of the blocks that are new in it.
    Status {
        status: Box<Status>,
        reviews: Vec<Review>,
    },
    Disconnected,
    /// The outcome of [`Task::FetchReview`].
    Review(Option<Box<Review>>),
    /// The outcome of a [`Task::Decide`] whose diff no longer holds.
    Outdated(Box<Review>),
    /// The outcome of [`Task::FetchRecent`].
    Recent(Vec<Event>),
    /// The outcome of any other task.
    Notice(Line),
}

#[derive(Debug, PartialEq)]
pub(super) enum Task {
    /// `diff` is what an approval was shown. If the file has changed since, nothing is sent.
    Decide {
        verdict: Verdict,
        diff: Option<String>,
    },
    Jump(Box<SessionStatus>),
    FetchRecent(String),
    FetchReview(String),
}

#[derive(Debug)]
pub(super) struct App {
    pub(super) board: Board,
    pub(super) reviews: Reviews,
    /// The id of the block that has the whole screen. Like a prompt, it stays if the block ends.
    pub(super) full_screen: Option<String>,
    pub(super) menu: Option<Menu>,
    pub(super) prompt: Option<Prompt>,
    pub(super) notice: Option<Line>,
    pub(super) connected: bool,
    pub(super) recent: Recent,
    pub(super) viewport: Viewport,
    pub(super) tasks: Vec<Task>,
    has_quit: bool,
}

/// The latest events of one session, fetched anew as the cursor or the journal moves on.
#[derive(Debug, Default)]
pub(super) struct Recent {
    pub(super) events: Vec<Event>,
    asked_for: Option<(String, Option<u64>)>,
    is_fetching: bool,
}

/// What the last frame had room for. Drawing keeps it within bounds.
#[derive(Debug, Default)]
pub(super) struct Viewport {
    pub(super) first_row: usize,
    pub(super) first_detail_line: usize,
    /// Zero if the terminal is too small to show what a key would act on.
    pub(super) detail_height: usize,
    pub(super) lines_below: usize,
}

impl App {
    pub(super) fn new(status: Status, reviews: Vec<Review>) -> Self {
        let mut app = Self {
            board: Board::new(status),
            reviews: Reviews::default(),
            full_screen: None,
            menu: None,
            prompt: None,
            notice: None,
            connected: true,
            recent: Recent::default(),
            viewport: Viewport::default(),
            tasks: Vec::new(),
            has_quit: false,
        };
        app.take_reviews(reviews);
        app
    }

    pub(super) fn has_quit(&self) -> bool {
        self.has_quit
    }

    pub(super) fn shows_timers(&self) -> bool {
        !self.board.status().sessions.is_empty()
    }

    pub(super) fn take_tasks(&mut self) -> Vec<Task> {
        let head = self.board.status().daemon.head;
        let wanted =
            self.board.cursor().map(|cursor| (cursor.row.session.session_id.clone(), head));
        if self.connected && !self.recent.is_fetching && wanted != self.recent.asked_for {
            self.tasks.extend(wanted.clone().map(|(id, _)| Task::FetchRecent(id)));
            self.recent.is_fetching = wanted.is_some();
            self.recent.asked_for = wanted;
        }
        mem::take(&mut self.tasks)
    }

    pub(super) fn handle(&mut self, input: Input) {
        match input {
            Input::Terminal(event::Event::Key(key)) if key.is_press() => self.press(key),
            Input::Terminal(event::Event::Paste(text)) => {
                self.type_with(|prompt| prompt.paste(&text))
            }
            Input::Terminal(_) => {}
            Input::Status { status, reviews } => {
                self.connected = true;
                self.board.update(*status);
                self.take_reviews(reviews);
            }
            Input::Review(review) => self.take_reviews(review.map(|review| *review)),
            Input::Outdated(review) => {
                self.take_reviews([*review]);
                self.report(|_| {
                    Err("Nothing was sent: the file has changed. Read the diff again.")
                });
            }
            Input::Disconnected => {
                self.connected = false;
                self.recent.asked_for = None;
            }
            Input::Recent(events) => {
                self.recent.events = events;
                self.recent.is_fetching = false;
            }
            Input::Notice(notice) => self.notice = Some(notice),
        }
    }

    /// The selected row, unless the screen is given to a block that is not that row's.
    pub(super) fn cursor(&self) -> Option<Cursor<'_>> {
        let shown = self.menu.as_ref().map(|menu| &menu.block_id).or(self.full_screen.as_ref());
        self.board
            .cursor()
            .filter(|cursor| shown.is_none_or(|id| cursor.row.block_id() == Some(id)))
    }

    fn take_reviews(&mut self, reviews: impl IntoIterator<Item = Review>) {
        reviews.into_iter().for_each(|review| self.reviews.insert(review));
        self.reviews.align_with(self.board.status());
    }

    fn press(&mut self, key: KeyEvent) {
        self.notice = None;
        let Viewport { first_detail_line: top, detail_height, .. } = &mut self.viewport;
        let page = detail_height.saturating_sub(1).max(1);
        let is_plain = (key.modifiers - KeyModifiers::SHIFT).is_empty();
        let scrolls = self.full_screen.is_some() || self.menu.is_some();
        match key.code {
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => self.has_quit = true,
            KeyCode::PageDown => *top = top.saturating_add(page),
            KeyCode::PageUp => *top = top.saturating_sub(page),
            KeyCode::Esc => self.cancel(),
            KeyCode::Enter if self.prompt.is_some() => self.submit(),
            _ if self.prompt.is_some() => self.type_with(|prompt| prompt.edit(key)),
            _ if !is_plain => {}
            KeyCode::Char(' ') if scrolls => *top = top.saturating_add(page),
            KeyCode::Down | KeyCode::Char('j') if scrolls => *top = top.saturating_add(1),
            KeyCode::Up | KeyCode::Char('k') if scrolls => *top = top.saturating_sub(1),
            KeyCode::Home if scrolls => *top = 0,
            KeyCode::End if scrolls => *top = usize::MAX,
            KeyCode::Char('q') => self.has_quit = true,
            code if self.menu.is_some() => self.report(|app| app.pick(code)),
            code => self.command(code),
        }
    }

    fn command(&mut self, key: KeyCode) {
        match key {
            KeyCode::Up | KeyCode::Char('k') => self.navigate(|board| board.step(-1)),
            KeyCode::Down | KeyCode::Char('j') => self.navigate(|board| board.step(1)),
            KeyCode::Home => self.navigate(|board| board.select(0)),
            KeyCode::End => self.navigate(|board| board.select(usize::MAX)),
            KeyCode::Tab => self.navigate(Board::next_block),
            KeyCode::Char('/') => {
                self.full_screen = None;
                self.prompt =
                    Some(Prompt { purpose: Purpose::Filter, text: self.board.filter().into() });
            }
            KeyCode::Char('g') => {
                let session = self.board.cursor().map(|cursor| cursor.row.session.clone());
                self.tasks.extend(session.map(|session| Task::Jump(session.into())));
            }
            KeyCode::Char('s') if self.full_screen.is_some() => self.cancel(),
            KeyCode::Enter if self.cursor().is_none_or(|cursor| !cursor.is_selected) => {
                self.navigate(|board| board.step(0));
            }
            KeyCode::Enter | KeyCode::Char('a' | 'A' | 'm' | 'd' | 'D' | 's') => {
                self.report(|app| app.act_on_selected_block(key));
            }
            _ => {}
        }
    }

    fn report(&mut self, action: impl FnOnce(&mut Self) -> Result<(), &'static str>) {
        self.notice = action(self).err().map(|why| Line::new(style::CAUTION, why));
    }

    fn navigate(&mut self, movement: impl FnOnce(&mut Board)) {
        movement(&mut self.board);
        self.full_screen = None;
        self.viewport.first_detail_line = 0;
    }

    fn type_with(&mut self, typing: impl FnOnce(&mut Prompt)) {
        let Some(prompt) = &mut self.prompt else { return };
        typing(prompt);
        if matches!(prompt.purpose, Purpose::Filter) {
            self.board.set_filter(&prompt.text);
            self.viewport.first_detail_line = 0;
        }
    }

    /// Drops a decision that is being made; or else the full screen; or else the filter.
    fn cancel(&mut self) {
        let was_deciding = self.menu.take().is_some()
            || self.prompt.take().is_some_and(|prompt| prompt.block_id().is_some());
        if !was_deciding && self.full_screen.take().is_none() {
            self.board.set_filter("");
        }
        self.viewport.first_detail_line = 0;
    }
}
