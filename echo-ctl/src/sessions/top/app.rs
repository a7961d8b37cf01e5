//! The dashboard's state, and what each input does to it.

use std::mem;

use echo_proto::wire::Verdict;
use echo_proto::{Error, Event, SessionStatus, Status};
use ratatui::crossterm::event::{self, KeyCode, KeyEvent, KeyModifiers};

use super::board::Board;
use super::detail::NOT_ANSWERABLE;
use super::prompt::{Prompt, Purpose};
use crate::render::{Line, block, style};
use crate::sessions::decide::Ruling;

#[derive(Debug)]
pub(super) enum Input {
    Terminal(event::Event),
    Status(Result<Status, Error>),
    /// The outcome of [`Task::FetchRecent`].
    Recent(Vec<Event>),
    /// The outcome of any other task.
    Notice(Line),
}

#[derive(Debug, PartialEq)]
pub(super) enum Task {
    Decide(Verdict),
    Jump(Box<SessionStatus>),
    FetchRecent(String),
}

#[derive(Debug)]
pub(super) struct App {
    pub(super) board: Board,
    pub(super) prompt: Option<Prompt>,
    pub(super) notice: Option<Line>,
    pub(super) connected: bool,
    pub(super) recent: Recent,
    pub(super) viewport: Viewport,
    tasks: Vec<Task>,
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
}

impl App {
    pub(super) fn new(status: Status) -> Self {
        Self {
            board: Board::new(status),
            prompt: None,
            notice: None,
            connected: true,
            recent: Recent::default(),
            viewport: Viewport::default(),
            tasks: Vec::new(),
            has_quit: false,
        }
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
            Input::Status(Ok(status)) => {
                self.connected = true;
                self.board.update(status);
            }
            Input::Status(Err(_)) => (self.connected, self.recent.asked_for) = (false, None),
            Input::Recent(events) => {
                (self.recent.events, self.recent.is_fetching) = (events, false)
            }
            Input::Notice(notice) => self.notice = Some(notice),
        }
    }

    fn press(&mut self, key: KeyEvent) {
        self.notice = None;
        let Viewport { first_detail_line: top, detail_height, .. } = &mut self.viewport;
        let page = detail_height.saturating_sub(1).max(1);
        match key.code {
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => self.has_quit = true,
            KeyCode::PageDown => *top += page,
            KeyCode::PageUp => *top = top.saturating_sub(page),
            KeyCode::Esc => self.cancel(),
            KeyCode::Enter if self.prompt.is_some() => self.submit(),
            _ if self.prompt.is_some() => self.type_with(|prompt| prompt.edit(key)),
            code if (key.modifiers - KeyModifiers::SHIFT).is_empty() => self.command(code),
            _ => {}
        }
    }

    fn command(&mut self, key: KeyCode) {
        match key {
            KeyCode::Char('q') => self.has_quit = true,
            KeyCode::Up | KeyCode::Char('k') => self.navigate(|board| board.step(-1)),
            KeyCode::Down | KeyCode::Char('j') => self.navigate(|board| board.step(1)),
            KeyCode::Home => self.navigate(|board| board.select(0)),
            KeyCode::End => self.navigate(|board| board.select(usize::MAX)),
            KeyCode::Tab => self.navigate(Board::next_block),
            KeyCode::Char('/') => {
                self.prompt =
                    Some(Prompt { purpose: Purpose::Filter, text: self.board.filter().into() });
            }
            KeyCode::Char('g') => {
                let session = self.board.cursor().map(|cursor| cursor.row.session.clone());
                self.tasks.extend(session.map(|session| Task::Jump(session.into())));
            }
            KeyCode::Enter if self.board.cursor().is_none_or(|cursor| !cursor.is_selected) => {
                self.navigate(|board| board.step(0));
            }
            KeyCode::Enter | KeyCode::Char('a' | 'd' | 'D') => {
                let refusal = self.act_on_selected_block(key).err();
                self.notice = refusal.map(|why| Line::new(style::CAUTION, why));
            }
            _ => {}
        }
    }

    fn navigate(&mut self, movement: impl FnOnce(&mut Board)) {
        movement(&mut self.board);
        self.viewport.first_detail_line = 0;
    }

    fn act_on_selected_block(&mut self, key: KeyCode) -> Result<(), &'static str> {
        let cursor = self.board.cursor().filter(|cursor| cursor.is_selected);
        let cursor = cursor.filter(|_| self.viewport.detail_height > 0);
        let row = cursor.ok_or("No block is selected. Select one, and read it first.")?.row;
        let (block, id) = row.block.zip(row.block_id()).ok_or("This session is not blocked.")?;
        let (block_id, questions) = (id.to_owned(), block::questions(block));
        match key {
            KeyCode::Char('a') => self.tasks.push(Task::Decide(Ruling::Approve.on(id))),
            KeyCode::Char('d') => self.tasks.push(Task::Decide(Ruling::Deny(None).on(id))),
            _ if !row.is_answerable() => return Err(NOT_ANSWERABLE),
            KeyCode::Char('D') => self.prompt = Some(Prompt::new(Purpose::Denial { block_id })),
            _ if questions.is_empty() => {
                return Err("This is no question. Press a to approve, or d to deny.");
            }
            _ => {
                self.prompt =
                    Some(Prompt::new(Purpose::Answers { block_id, questions, given: Vec::new() }));
                self.viewport.first_detail_line = 0;
            }
        }
        Ok(())
    }

    fn type_with(&mut self, typing: impl FnOnce(&mut Prompt)) {
        let Some(prompt) = &mut self.prompt else { return };
        typing(prompt);
        if matches!(prompt.purpose, Purpose::Filter) {
            self.board.set_filter(&prompt.text);
            self.viewport.first_detail_line = 0;
        }
    }

    /// Drops a decision that is being typed, or else the filter.
    fn cancel(&mut self) {
        if self.prompt.take().is_none_or(|prompt| prompt.block_id().is_none()) {
            self.board.set_filter("");
        }
    }

    fn submit(&mut self) {
        let Some(prompt) = &mut self.prompt else { return };
        let text =
            Some(mem::take(&mut prompt.text).trim().to_owned()).filter(|text| !text.is_empty());
        let verdict = match &mut prompt.purpose {
            Purpose::Filter => None,
            Purpose::Denial { block_id } => Some(Ruling::Deny(text).on(block_id)),
            Purpose::Answers { block_id, questions, given } => {
                given.extend(text);
                self.viewport.first_detail_line = 0;
                if given.len() < questions.len() {
                    return;
                }
                Some(Ruling::Answer(mem::take(given)).on(block_id))
            }
        };
        self.tasks.extend(verdict.map(Task::Decide));
        self.prompt = None;
    }
}
