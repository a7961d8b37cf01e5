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
        Self { purpose, text: String::new() }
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
        let keep = match (key.code, key.modifiers - KeyModifiers::SHIFT) {
            (KeyCode::Char(typed), KeyModifiers::NONE) => return self.text.push(typed),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), KeyModifiers::CONTROL) => {
                self.text.grapheme_indices(true).next_back().map_or(0, |(last, _)| last)
            }
            (KeyCode::Char('w'), KeyModifiers::CONTROL) => {
                self.text.trim_end().rfind(' ').map_or(0, |space| space + 1)
            }
            (KeyCode::Char('u'), KeyModifiers::CONTROL) => 0,
            _ => return,
        };
        self.text.truncate(keep);
    }

    /// Terminals send the line breaks of a paste as carriage returns.
    pub(super) fn paste(&mut self, text: &str) {
        self.text += &text.replace("\r\n", "\n").replace('\r', "\n");
    }
}
