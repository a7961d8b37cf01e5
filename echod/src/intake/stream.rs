//! Streamed messages: deltas are merged and passed on live, and each text block is reported whole.
//!
//! A secret can be split across deltas, so text is redacted here, in the light of what came
//! before it, and whatever may be the beginning of a secret is held back until it is settled.

use std::collections::HashMap;

use echo_proto::StopReason;

use super::Redactor;
use crate::model::limits::{self, MAX_STRING_BYTES};
use crate::model::{AfterMessage, Fact, Observation, Origin, StreamPiece, TurnEnd};

/// Beyond this many unfinished messages or blocks, the one that has waited longest is reported as it is.
const MAX_MESSAGES: usize = 256;
const MAX_BLOCKS: usize = 8;
/// How much of what was passed on is kept, to recognize a secret that began in it.
const CONTEXT_BYTES: usize = 8 << 10;
/// A block that holds back more than this streams no further, and is only reported whole.
const MAX_PENDING_BYTES: usize = 32 << 10;

/// The unfinished message of each session. One may span several connections.
#[derive(Debug, Default)]
pub(crate) struct Streams {
    messages: HashMap<String, Unfinished>,
}

#[derive(Debug, Default)]
struct Unfinished {
    origin: Origin,
    is_not_ours: bool,
    blocks: Vec<Block>,
}

#[derive(Debug, Default)]
struct Block {
    name: String,
    is_not_text: bool,
    /// The beginning of the text, long enough to cut after redacting.
    head: String,
    /// Its end: some context, then from `passed` on, what has yet to be passed on.
    tail: String,
    passed: usize,
    was_cut: bool,
    /// It held back too much, and passes on nothing more.
    has_overflowed: bool,
}

impl Streams {
    /// What is to be reported because of this piece.
    pub(crate) fn take(
        &mut self,
        piece: StreamPiece,
        origin: &Origin,
        redactor: &Redactor,
    ) -> Vec<Observation> {
        let session = origin.session_id.as_str();
        let mut observations = Vec::new();
        let fact = |fact| Observation { origin: origin.clone(), facts: vec![fact] };
        match piece {
            StreamPiece::Start { by_assistant } => {
                observations = self.finish(session, redactor);
                self.message(origin, redactor, &mut observations).is_not_ours = !by_assistant;
                observations.push(fact(Fact::Working));
            }
            StreamPiece::BlockStart { block, is_text, text } => {
                let message = self.message(origin, redactor, &mut observations);
                let is_not_ours = message.is_not_ours;
                let block = message.block(block, redactor, &mut observations);
                block.is_not_text = is_not_ours || !is_text;
                block.push(&text);
            }
            StreamPiece::Text { block, text } => {
                let message = self.message(origin, redactor, &mut observations);
                let block = message.block(block, redactor, &mut observations);
                block.push(&text);
                block.was_cut |= origin.marks.truncated;
                if block.tail.len() - block.passed > MAX_PENDING_BYTES {
                    observations.extend(message.pass_on(redactor, |_| false));
                }
            }
            StreamPiece::BlockStop { block } => observations.extend(
                self.messages
                    .get_mut(session)
                    .into_iter()
                    .flat_map(|message| message.pass_on(redactor, |name| name == block)),
            ),
            StreamPiece::Stop { then } => {
                observations = self.finish(session, redactor);
                let end = TurnEnd { reason: Some(StopReason::EndTurn), ..TurnEnd::default() };
                observations.push(fact(match then {
                    AfterMessage::Unknown => Fact::Paused,
                    AfterMessage::MoreWork => Fact::Working,
                    AfterMessage::EndOfTurn => Fact::TurnEnded(end),
                }));
            }
        }
        observations
    }

    /// The session's text since the last call, merged.
    pub(crate) fn flush(&mut self, session: &str, redactor: &Redactor) -> Vec<Observation> {
        self.messages
            .get_mut(session)
            .map(|message| message.pass_on(redactor, |_| false))
            .unwrap_or_default()
    }

    /// Ends the session's message, whether or not the agent did.
    pub(crate) fn finish(&mut self, session: &str, redactor: &Redactor) -> Vec<Observation> {
        self.messages
            .remove(session)
            .map(|mut message| message.finish(redactor))
            .unwrap_or_default()
    }

    fn message(
        &mut self,
        origin: &Origin,
        redactor: &Redactor,
        observations: &mut Vec<Observation>,
    ) -> &mut Unfinished {
        if self.messages.len() >= MAX_MESSAGES && !self.messages.contains_key(&origin.session_id) {
            let stalest = self
                .messages
                .values()
                .map(|message| &message.origin)
                .min_by_key(|origin| origin.at);
            let stalest = stalest.map(|origin| origin.session_id.clone()).unwrap_or_default();
            observations.extend(self.finish(&stalest, redactor));
        }
        let message = self.messages.entry(origin.session_id.clone()).or_default();
        message.origin = origin.clone();
        message
    }
}

impl Unfinished {
    fn block(
        &mut self,
        name: String,
        redactor: &Redactor,
        observations: &mut Vec<Observation>,
    ) -> &mut Block {
        let index = self.blocks.iter().position(|block| block.name == name).unwrap_or_else(|| {
            if self.blocks.len() == MAX_BLOCKS {
                observations.extend(self.finish(redactor));
            }
            self.blocks.push(Block { name, is_not_text: self.is_not_ours, ..Block::default() });
            self.blocks.len() - 1
        });
        &mut self.blocks[index]
    }

    /// Each block's settled text, and all the text of those that have ended.
    fn pass_on(
        &mut self,
        redactor: &Redactor,
        has_ended: impl Fn(&str) -> bool,
    ) -> Vec<Observation> {
        let delta = |block: &mut Block| {
            let (text, redacted) = block.take_settled(redactor, has_ended(&block.name))?;
            Some(observe(&self.origin, text, redacted, block.has_overflowed, Fact::Delta))
        };
        self.blocks.iter_mut().filter_map(delta).collect()
    }

    fn finish(&mut self, redactor: &Redactor) -> Vec<Observation> {
        let mut observations = self.pass_on(redactor, |_| true);
        for block in self.blocks.drain(..).filter(|block| !block.head.is_empty()) {
            let end = block.head.floor_char_boundary(MAX_STRING_BYTES);
            let (text, redacted) = redactor.scrub(&block.head, 0..end);
            let was_cut = block.was_cut || end < block.head.len();
            observations.push(observe(&self.origin, text, redacted, was_cut, |text| {
                Fact::Message { id: None, text }
            }));
        }
        observations
    }
}

impl Block {
    fn push(&mut self, text: &str) {
        if !self.is_not_text {
            let room = (2 * MAX_STRING_BYTES).saturating_sub(self.head.len());
            self.head += &text[..text.ceil_char_boundary(room)];
            self.tail += if self.has_overflowed { "" } else { text };
        }
    }

    /// The next delta, and whether it had a secret.
    fn take_settled(&mut self, redactor: &Redactor, has_ended: bool) -> Option<(String, bool)> {
        if self.passed == self.tail.len() {
            return None;
        }
        let settled = if has_ended { self.tail.len() } else { redactor.settled_length(&self.tail) };
        let end = settled.max(self.passed);
        let (text, redacted) = redactor.scrub(&self.tail, self.passed..end);
        let forgotten = self.tail.floor_char_boundary(end.saturating_sub(CONTEXT_BYTES));
        self.tail.drain(..forgotten);
        self.passed = end - forgotten;
        if self.tail.len() - self.passed > MAX_PENDING_BYTES {
            // To go on would be to forget how the secret began, and to store its end.
            self.tail = String::new();
            self.passed = 0;
            self.has_overflowed = true;
            return Some((text + "…", redacted));
        }
        (!text.is_empty()).then_some((text, redacted))
    }
}

fn observe(
    origin: &Origin,
    mut text: String,
    redacted: bool,
    was_cut: bool,
    fact: impl FnOnce(String) -> Fact,
) -> Observation {
    let mut origin = origin.clone();
    origin.marks.redacted = redacted;
    origin.marks.truncated = limits::cut(&mut text, MAX_STRING_BYTES) || was_cut;
    Observation { origin, facts: vec![fact(text)] }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::intake::redact::tests::corpus;

    /// What is passed on after each piece, and last at the message's end.
    fn deltas<'a>(pieces: impl IntoIterator<Item = &'a str>, redactor: &Redactor) -> Vec<String> {
        let mut streams = Streams::default();
        let origin = Origin::default();
        let mut deltas = Vec::new();
        let text_of = |observations: Vec<Observation>| {
            let facts = observations.into_iter().flat_map(|observation| observation.facts);
            facts
                .filter_map(|fact| if let Fact::Delta(text) = fact { Some(text) } else { None })
                .collect()
        };
        for piece in pieces {
            let piece = StreamPiece::Text { block: String::new(), text: piece.into() };
            let mut observations = streams.take(piece, &origin, redactor);
            observations.extend(streams.flush(&origin.session_id, redactor));
            deltas.push(text_of(observations));
        }
        deltas.push(text_of(streams.finish(&origin.session_id, redactor)));
        deltas
    }

    fn samples() -> Vec<String> {
        let secrets = corpus::secrets().into_iter().map(|case| case.text);
        secrets.chain(corpus::innocent()).collect()
    }

    /// Whole, or cut at either end, so that rules meet what they do not expect.
    fn part_of_a_sample() -> impl Strategy<Value = String> {
        let cut = || prop_oneof![Just(0), 0..30usize];
        (prop::sample::select(samples()), cut(), cut()).prop_map(|(text, front, back)| {
            text.chars().take(text.len().saturating_sub(back)).skip(front).collect()
        })
    }

    #[test]
    fn the_corpora_are_redacted_the_same_a_character_at_a_time() {
        let redactor = Redactor::new(Vec::new());
        for text in samples() {
            let streamed = deltas(text.split_inclusive(|_| true), &redactor).concat();
            assert_eq!(streamed, redactor.scrub(&text, 0..text.len()).0);
        }
    }

    #[test]
    fn prose_is_not_held_back() {
        let pieces = ["Hello", ", the token ", "has expired. Use curl ", "to get one", "。你好"];
        let deltas = deltas(pieces, &Redactor::new(Vec::new()));
        assert_eq!(
            deltas,
            ["Hello", ", the token", " has expired. Use curl ", "to get one", "。你好", ""]
        );
    }

    #[test]
    fn a_secret_too_long_to_hold_back_ends_the_deltas() {
        let words = "horse ".repeat(MAX_PENDING_BYTES / 4);
        let pieces = ["PASSWORD='", &words, &words, "' is set"];
        assert_eq!(deltas(pieces, &Redactor::new(Vec::new())).concat(), "PASSWORD…");
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn deltas_add_up_to_the_redacted_whole_however_it_is_split(
            parts in prop::collection::vec((part_of_a_sample(), "[ \né]?| ACME \\d\\d "), 1..6),
            lengths in prop::collection::vec(1..24usize, 1..8),
        ) {
            let redactor = Redactor::new(vec![regex::Regex::new(r"ACME \d+").unwrap()]);
            let text: String = parts.into_iter().flat_map(<[String; 2]>::from).collect();
            let mut rest = text.as_str();
            let pieces = lengths.iter().cycle().map_while(|&length| {
                let piece;
                (piece, rest) = rest.split_at(rest.ceil_char_boundary(length));
                (!piece.is_empty()).then_some(piece)
            });
            prop_assert_eq!(deltas(pieces, &redactor).concat(), redactor.scrub(&text, 0..text.len()).0);
        }
    }
}
