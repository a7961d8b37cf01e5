//! The keys that decide on a block, and what must have been seen before each does.

use std::mem;

use echo_proto::wire::Verdict;
use echo_proto::{Decision, DetailKind, Via};
use ratatui::crossterm::event::KeyCode;

use super::app::{App, FullScreen};
use super::detail::NOT_ANSWERABLE;
use super::menu::Menu;
use super::prompt::{Prompt, Purpose};
use super::tasks::Task;
use crate::decision::UserDecision;
use crate::render::block;
use crate::render::sessions::Row;

impl App {
    fn selected_row(&self) -> Result<Row<'_>, &'static str> {
        let cursor = self.cursor().filter(|cursor| cursor.is_selected);
        let cursor = cursor.filter(|_| self.viewport.detail_height > 0);
        Ok(cursor.ok_or("No block is selected. Select one, and read it first.")?.row)
    }

    pub(super) fn act_on_selected_block(&mut self, key: KeyCode) -> Result<(), &'static str> {
        let row = self.selected_row()?;
        let (block, id) = row.block.zip(row.block_id()).ok_or("This session is not blocked.")?;
        let block_id = id.to_owned();
        let is_answerable = row.is_answerable();
        let questions =
            block::questions(self.reviews.get(id).map_or(block, |page| &page.review.block));
        match key {
            KeyCode::Char('s') => self.show(block_id),
            KeyCode::Enter if questions.is_empty() => self.show(block_id),
            KeyCode::Char('d') => self.decide(UserDecision::Deny(None).on(&block_id, Via::Top)),
            _ if !is_answerable => return Err(NOT_ANSWERABLE),
            KeyCode::Char('D') => self.prompt = Some(Prompt::new(Purpose::Denial { block_id })),
            KeyCode::Char(key) if questions.is_empty() => return self.approve(block_id, key),
            KeyCode::Char(_) => return Err("This is a question. Press enter to answer it."),
            _ => {
                self.prompt =
                    Some(Prompt::new(Purpose::Answers { block_id, questions, given: Vec::new() }));
                self.viewport.first_detail_line = 0;
            }
        }
        Ok(())
    }

    /// Only a request whose end has been on the screen is approved.
    fn approve(&mut self, block_id: String, key: char) -> Result<(), &'static str> {
        let Some(page) = self.reviews.get(&block_id).filter(|page| page.is_read) else {
            self.show(block_id);
            return Err("Nothing was sent: read the request to its end first.");
        };
        self.menu = match key {
            'A' => {
                Some(Menu::always(&page.review).ok_or("The agent suggests no permission to add.")?)
            }
            'M' => Some(Menu::modes(&page.review).ok_or("Only a plan is approved into a mode.")?),
            _ => Menu::if_incomplete(&page.review),
        };
        match self.menu {
            Some(_) => self.viewport.first_detail_line = 0,
            None => self.decide(UserDecision::Approve.on(&block_id, Via::Top)),
        }
        Ok(())
    }

    pub(super) fn pick(&mut self, key: KeyCode) -> Result<(), &'static str> {
        let verdict = self.menu.as_ref().and_then(|menu| match key {
            KeyCode::Enter => menu.pick(menu.first_key()),
            key => menu.pick(key.as_char()?),
        });
        let Some(verdict) = verdict else {
            self.menu = None;
            return Err("Nothing was sent.");
        };
        self.selected_row()?;
        if self.viewport.lines_below > 0 {
            return Err("Nothing was sent: read the choices to their end first.");
        }
        self.decide(verdict);
        Ok(())
    }

    /// Fetches the review anew, since the file that a diff is against may have changed.
    fn show(&mut self, block_id: String) {
        if self.full_screen.replace(FullScreen::Block(block_id.clone())).is_none() {
            self.tasks.push(Task::FetchReview(block_id));
            self.viewport.first_detail_line = 0;
        }
    }

    fn decide(&mut self, verdict: Verdict) {
        let shown = self.reviews.get(&verdict.block_id).map(|page| &page.review);
        let shown = shown.filter(|it| {
            verdict.decision == Decision::Approve && it.detail_kind == DetailKind::Diff
        });
        self.tasks
            .push(Task::Decide { diff: shown.and_then(|it| it.block.detail.clone()), verdict });
        self.menu = None;
        self.full_screen = None;
    }

    pub(super) fn submit(&mut self) {
        let Some(prompt) = &mut self.prompt else { return };
        let text = Some(prompt.take_text().trim().to_owned()).filter(|text| !text.is_empty());
        let verdict = match &mut prompt.purpose {
            Purpose::Filter => None,
            Purpose::Reply { session_key, .. } => {
                self.tasks.extend(
                    text.map(|text| Task::Reply { session_key: session_key.clone(), text }),
                );
                None
            }
            Purpose::Denial { block_id } => Some(UserDecision::Deny(text).on(block_id, Via::Top)),
            Purpose::Answers { block_id, questions, given } => {
                given.extend(text);
                self.viewport.first_detail_line = 0;
                if given.len() < questions.len() {
                    return;
                }
                let mut verdict = UserDecision::Answer(mem::take(given)).on(block_id, Via::Top);
                verdict.strict = true;
                Some(verdict)
            }
        };
        self.prompt = None;
        if let Some(verdict) = verdict {
            self.decide(verdict);
        }
    }
}
