//! The line at the bottom of the screen on which the user types.
//!
//! A prompt stays open even if its block ends. Were it to close by itself, the rest of what the
//! user is typing would be taken for keys.

use echo_proto::Question;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;

#[derive(Debug)]
pub(super) struct Prompt {
    pub(super) purpose: Purpose,
    pub(super) text: String,
    /// How many of its bytes come after the cursor.
    after_cursor: usize,
}

#[derive(Debug)]
pub(super) enum Purpose {
    Filter,
    Reply { session_key: String, label: String },
    Denial { block_id: String },
    Answers { block_id: String, questions: Vec<Question>, given: Vec<String> },
}

impl Prompt {
    pub(super) fn new(purpose: Purpose) -> Self {
        Self::with_text(purpose, String::new())
    }

    pub(super) fn with_text(purpose: Purpose, text: String) -> Self {
        Self { purpose, text, after_cursor: 0 }
    }

    /// The text before the cursor, and the rest.
    pub(super) fn halves(&self) -> (&str, &str) {
        self.text.split_at(self.text.len() - self.after_cursor)
    }

    pub(super) fn take_text(&mut self) -> String {
        self.after_cursor = 0;
        std::mem::take(&mut self.text)
    }

    pub(super) fn label(&self) -> String {
        match &self.purpose {
            Purpose::Filter => "Filter: ".to_owned(),
            Purpose::Reply { label, .. } => format!("Reply to {label}: "),
            Purpose::Denial { .. } => "Deny, and say: ".to_owned(),
            Purpose::Answers { questions, .. } if questions.len() == 1 => "Answer: ".to_owned(),
            Purpose::Answers { questions, given, .. } => {
                format!("Answer {} of {}: ", given.len() + 1, questions.len())
            }
        }
    }

    pub(super) fn block_id(&self) -> Option<&str> {
        match &self.purpose {
            Purpose::Filter | Purpose::Reply { .. } => None,
            Purpose::Denial { block_id } | Purpose::Answers { block_id, .. } => Some(block_id),
        }
    }

    /// The question being answered.
    pub(super) fn question(&self) -> Option<&Question> {
        let Purpose::Answers { questions, given, .. } = &self.purpose else { return None };
        questions.get(given.len())
    }

    pub(super) fn edit(&mut self, key: KeyEvent) {
        const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
        let (before, after) = self.halves();
        let cursor = before.len();
        let previous = before.graphemes(true).next_back().map_or(0, str::len);
        let next = after.graphemes(true).next().map_or(0, str::len);
        match (key.code, key.modifiers - KeyModifiers::SHIFT) {
            (KeyCode::Char(typed), KeyModifiers::NONE) => self.text.insert(cursor, typed),
            (KeyCode::Left, _) => self.after_cursor += previous,
            (KeyCode::Right, _) => self.after_cursor -= next,
            (KeyCode::Home, _) | (KeyCode::Char('a'), CONTROL) => self.after_cursor += cursor,
            (KeyCode::End, _) | (KeyCode::Char('e'), CONTROL) => self.after_cursor = 0,
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), CONTROL) => {
                self.text.replace_range(cursor - previous..cursor, "");
            }
            (KeyCode::Delete, _) => {
                self.text.replace_range(cursor..cursor + next, "");
                self.after_cursor -= next;
            }
            (KeyCode::Char('w'), CONTROL) => {
                let word = before.trim_end().rfind(' ').map_or(0, |space| space + 1);
                self.text.replace_range(word..cursor, "");
            }
            (KeyCode::Char('u'), CONTROL) => self.text.replace_range(..cursor, ""),
            _ => {}
        }
    }

    /// Terminals send the line breaks of a paste as carriage returns.
    pub(super) fn paste(&mut self, text: &str) {
        let cursor = self.halves().0.len();
        self.text.insert_str(cursor, &text.replace("\r\n", "\n").replace('\r', "\n"));
    }
}
