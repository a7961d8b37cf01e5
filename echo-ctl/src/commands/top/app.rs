//! The dashboard's state, and what each input does to it.

use std::collections::HashMap;
use std::mem;
use std::time::Duration;

use echo_common::Time;
use echo_common::reports::SessionRecap;
use echo_proto::{Event, Review, SessionStatus, Status};
use ratatui::crossterm::event::{self, KeyCode, KeyEvent, KeyModifiers};

use super::board::{Board, Cursor};
use super::menu::Menu;
use super::prompt::{Prompt, Purpose};
use super::reading::Reading;
use super::reviews::Reviews;
use super::tasks::Task;
use crate::render::{Line, style};

/// An event that leaves its session's status as it was shows among the recent ones within this long.
const RECENT_REFRESH: Duration = Duration::from_secs(1);
const NOTICE_TIME: Duration = Duration::from_secs(8);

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
    Recent {
        events: Vec<Event>,
        recap: Option<Box<SessionRecap>>,
    },
    /// The outcome of a [`Task::Reply`] that failed.
    NotSent {
        session_key: String,
        text: String,
        why: Line,
    },
    /// The outcome of any other task that succeeded.
    Done(Line),
    /// Why one failed. It stays until a key is pressed.
    Notice(Line),
}

/// What has the whole screen, by its id. Like a prompt, it stays if that ends.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum FullScreen {
    Block(String),
    Session(String),
}

#[derive(Debug)]
pub(super) struct App {
    pub(super) board: Board,
    pub(super) reviews: Reviews,
    pub(super) reading: Reading,
    pub(super) full_screen: Option<FullScreen>,
    /// By session: the text that `r` begins with.
    pub(super) unsent_replies: HashMap<String, String>,
    pub(super) menu: Option<Menu>,
    pub(super) prompt: Option<Prompt>,
    pub(super) notice: Option<Line>,
    /// Left longer, word of a success could be taken to be about a later request.
    notice_expires_at: Option<Time>,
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
    asked_for: Option<SessionStatus>,
    head: Option<u64>,
    asked_at: Time,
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
            reading: Reading::default(),
            full_screen: None,
            unsent_replies: HashMap::new(),
            menu: None,
            prompt: None,
            notice: None,
            notice_expires_at: None,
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
        !self.board.status().sessions.is_empty() || self.notice_expires_at.is_some()
    }

    pub(super) fn take_tasks(&mut self, now: Time) -> Vec<Task> {
        self.mark_what_was_read(now);
        if self.notice_expires_at.take_if(|at| *at <= now).is_some() {
            self.notice = None;
        }
        let head = self.board.status().daemon.head;
        let recent = &mut self.recent;
        let may_have_more = head != recent.head && now.since(recent.asked_at) >= RECENT_REFRESH;
        if let Some(session) = self.board.cursor().map(|cursor| cursor.row.session)
            && (may_have_more || recent.asked_for.as_ref() != Some(session))
            && self.connected
            && !recent.is_fetching
        {
            let session_key = session.key().into_owned();
            self.tasks.push(Task::FetchRecent { session_key, with_recap: session.stopped });
            let events = mem::take(&mut recent.events);
            let asked_for = Some(session.clone());
            *recent = Recent { events, asked_for, head, asked_at: now, is_fetching: true };
        }
        mem::take(&mut self.tasks)
    }

    pub(super) fn handle(&mut self, input: Input, now: Time) {
        match input {
            Input::Terminal(event::Event::Key(key)) if key.is_press() => {
                self.reading.note_key();
                self.mark_what_was_read(now);
                self.press(key);
            }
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
            Input::NotSent { session_key, text, why } => {
                self.unsent_replies.insert(session_key, text);
                self.notify(Some(why.then(style::PLAIN, " Press r to get your text back.")), None);
            }
            Input::Recent { events, recap } => {
                self.reading.set_recap(recap);
                self.recent.events = events;
                self.recent.is_fetching = false;
            }
            Input::Done(notice) => self.notify(Some(notice), Some(now + NOTICE_TIME)),
            Input::Notice(notice) => self.notify(Some(notice), None),
        }
    }

    /// The selected row, unless the screen is given to a block or a session that is not that row's.
    pub(super) fn cursor(&self) -> Option<Cursor<'_>> {
        let menu = self.menu.as_ref().map(|menu| FullScreen::Block(menu.block_id.clone()));
        self.board.cursor().filter(|cursor| match menu.as_ref().or(self.full_screen.as_ref()) {
            Some(FullScreen::Block(id)) => cursor.row.block_id() == Some(id),
            Some(FullScreen::Session(id)) => cursor.row.session.key() == *id,
            None => true,
        })
    }

    fn mark_what_was_read(&mut self, now: Time) {
        if let Some(session_key) = self.reading.take_read(now) {
            self.mark_seen(session_key);
        }
    }

    fn take_reviews(&mut self, reviews: impl IntoIterator<Item = Review>) {
        reviews.into_iter().for_each(|review| self.reviews.insert(review));
        self.reviews.align_with(self.board.status());
    }

    fn press(&mut self, key: KeyEvent) {
        self.notify(None, None);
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
            KeyCode::Tab => self.navigate(Board::next_that_waits),
            KeyCode::Char('/') => {
                self.full_screen = None;
                self.prompt = Some(Prompt::with_text(Purpose::Filter, self.board.filter().into()));
            }
            KeyCode::Char('g') => self.report(Self::jump),
            KeyCode::Char('m') => self.report(Self::toggle_mute),
            KeyCode::Char('r') => self.report(Self::begin_reply),
            KeyCode::Char('s') if self.full_screen.is_some() => self.cancel(),
            KeyCode::Enter if self.cursor().is_none_or(|cursor| !cursor.is_selected) => {
                self.navigate(|board| board.step(0));
            }
            KeyCode::Enter | KeyCode::Char('s')
                if self.cursor().is_some_and(|it| it.row.block.is_none()) =>
            {
                self.report(Self::read_session);
            }
            KeyCode::Enter | KeyCode::Char('a' | 'A' | 'M' | 'd' | 'D' | 's') => {
                self.report(|app| app.act_on_selected_block(key));
            }
            KeyCode::Char('1'..='9') => {
                self.report(|_| Err("To answer a question, press enter first."));
            }
            _ => {}
        }
    }

    fn report(&mut self, action: impl FnOnce(&mut Self) -> Result<(), &'static str>) {
        let failure = action(self).err();
        self.notify(failure.map(|why| Line::new(style::CAUTION, why)), None);
    }

    fn notify(&mut self, notice: Option<Line>, expires_at: Option<Time>) {
        self.notice = notice;
        self.notice_expires_at = expires_at;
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

    /// Drops a decision or a reply that is being made; or else the full screen; or else the filter.
    fn cancel(&mut self) {
        let was_deciding = self.menu.take().is_some()
            || self.prompt.take().is_some_and(|prompt| !matches!(prompt.purpose, Purpose::Filter));
        if !was_deciding && self.full_screen.take().is_none() {
            self.board.set_filter("");
        }
        self.viewport.first_detail_line = 0;
    }
}
