//! A message as ntfy takes it, and how much one can hold.

use std::collections::BTreeMap;

use serde::Serialize;

use super::digest;
use crate::render::Line;
use crate::render::style::PLAIN;

const MAX_LABEL_WIDTH: usize = 60;
const MAX_LABEL_BYTES: usize = 120;

#[derive(Debug, Clone, Serialize)]
pub(super) struct Message {
    /// A later message with the same one replaces it.
    pub(super) sequence_id: String,
    pub(super) title: Header,
    #[serde(rename = "message")]
    pub(super) text: String,
    pub(super) priority: Priority,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) actions: Vec<Action>,
}

/// A button, which has the phone publish `body` at `url`.
#[derive(Debug, Clone, Serialize)]
#[serde(tag = "action", rename = "http")]
pub(super) struct Action {
    pub(super) label: Header,
    pub(super) url: String,
    pub(super) method: &'static str,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) headers: BTreeMap<&'static str, String>,
    pub(super) body: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub(super) struct Priority(u8);

impl Priority {
    /// With no sound and no vibration.
    pub(super) const SILENT: Self = Self(2);
    pub(super) const NORMAL: Self = Self(3);
    pub(super) const HIGH: Self = Self(4);
}

/// One line of text that ntfy passes on as it is.
///
/// The server turns the JSON of a title or of buttons into a header, and then decodes `=?…?=` in it
/// as in an email's. That would let a label hold any character, or add fields to its button.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Header(String);

impl Header {
    pub(super) fn new(text: &str) -> Self {
        Self(Line::flowing(PLAIN, text).to_string().replace("=?", "= ?"))
    }

    /// A session's label, and then Echo's own words.
    pub(super) fn about(label: &str, words: &str) -> Self {
        let label = Line::plain(label).cut_middle(MAX_LABEL_WIDTH).to_string();
        Self::new(&format!("{} {words}", cut(&label, MAX_LABEL_BYTES)))
    }
}

impl Message {
    pub(super) fn new(sequence_id: &str, title: Header, priority: Priority) -> Self {
        Self {
            sequence_id: sequence_id.into(),
            title,
            text: String::new(),
            priority,
            actions: Vec::new(),
        }
    }

    /// How much of `capacity` is not taken.
    pub(super) fn room(&self, capacity: usize) -> usize {
        let actions = serde_json::to_string(&self.actions).unwrap_or_default();
        capacity.saturating_sub(size(&self.title.0) + size(&self.text) + size(&actions))
    }

    /// Adds lines to the text, or as much of their start as fits.
    pub(super) fn add(&mut self, lines: &str, capacity: usize) {
        let newline = if self.text.is_empty() { "" } else { "\n" };
        self.text += &cut(&format!("{newline}{lines}"), self.room(capacity));
        // The server would trim it, and `fingerprint` must hold for what the server has.
        self.text = self.text.trim().into();
    }

    /// Tells it from any other message in its sequence.
    pub(super) fn fingerprint(&self) -> String {
        fingerprint(&self.text, self.actions.iter().map(|action| &*action.body))
    }
}

pub(super) fn fingerprint<'a>(text: &'a str, tokens: impl Iterator<Item = &'a str>) -> String {
    digest(tokens.chain([text]))
}

/// In bytes, as the server writes it in JSON for a push service.
pub(super) fn size(text: &str) -> usize {
    text.chars().map(size_of_char).sum()
}

fn size_of_char(character: char) -> usize {
    match character {
        '<' | '>' | '&' => r"\u0000".len(),
        '"' | '\\' | '\n' => 2,
        other => other.len_utf8(),
    }
}

/// It ends in an ellipsis if anything is left out.
pub(super) fn cut(text: &str, room: usize) -> String {
    if size(text) <= room {
        return text.into();
    }
    let Some(mut room) = room.checked_sub(size("…")) else { return String::new() };
    let fits = |&character: &char| {
        room.checked_sub(size_of_char(character)).map(|rest| room = rest).is_some()
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// An agent's text, with its line breaks and no other control character.
pub(super) fn shown(text: &str) -> String {
    let lines = text.lines().map(|line| Line::plain(line.replace('\t', " ")).to_string());
    Vec::from_iter(lines).join("\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_header_is_one_line_with_nothing_to_decode(text in "[=?a \r\n\x1b\u{202e}]{0,12}") {
            let Header(header) = Header::about(&text, "is waiting");
            prop_assert!(!header.contains("=?") && !header.contains(echo_platform::acts_on_display));
        }

        #[test]
        fn text_is_whole_or_says_that_it_is_cut(text in "a[a<\"日\n]{0,40}a", capacity in 8..200usize) {
            let mut message = Message::new("s", Header::new("t"), Priority::HIGH);
            let room = message.room(capacity);
            message.add(&text, capacity);
            prop_assert!(size(&message.text) <= room);
            prop_assert_eq!(message.text == text, size(&text) <= room);
            prop_assert!(message.text == text || message.text.ends_with('…'));
        }
    }
}
