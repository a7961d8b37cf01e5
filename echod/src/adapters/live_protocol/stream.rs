//! Streamed messages: deltas are merged and passed on live, and each text block is told whole.
//!
//! A secret can be split across deltas, so text is redacted here, in the light of what came
//! before it, and whatever may be the beginning of a secret is held back until it is settled.

use std::collections::HashMap;

use echo_proto::StopReason;

use crate::intake::{self, Fields, MAX_STRING_BYTES, Redactor};
use crate::observation::{Fact, Observation, Origin, TurnEnd};

pub(super) const TYPES: [&str; 5] = [
    "message_start",
    "content_block_start",
    "content_block_delta",
    "content_block_stop",
    "message_stop",
];

/// Beyond this many unfinished messages or blocks, the one that has waited longest is told as it is.
const MAX_MESSAGES: usize = 256;
const MAX_BLOCKS: usize = 8;
/// How much of what was passed on is kept, to recognize a secret that began in it.
const CONTEXT_BYTES: usize = 8 << 10;
/// Pending text is passed on at this size, settled or not.
const MAX_PENDING_BYTES: usize = 32 << 10;

#[derive(Debug)]
pub(crate) enum Piece {
    Start { by_assistant: bool },
    BlockStart { block: String, is_text: bool, text: String },
    Text { block: String, text: String },
    BlockStop,
    Stop { then: Sequel },
}

/// What follows a message.
#[derive(Debug)]
pub(crate) enum Sequel {
    Unknown,
    MoreWork,
    EndOfTurn,
}

impl Piece {
    pub(super) fn read(kind: &str, data: &mut Fields, origin: &mut Origin) -> Option<Self> {
        let block = || {
            ["index", "content_block_id"].iter().find_map(|key| data.label(key)).unwrap_or_default()
        };
        Some(match kind {
            "message_start" => {
                let message = data.take_fields("message");
                origin.model = message.label("model");
                Self::Start {
                    by_assistant: message.str("role").is_none_or(|role| role == "assistant"),
                }
            }
            "content_block_start" => {
                let (block, mut content) = (block(), data.take_fields("content_block"));
                let is_text = content.str("type").is_none_or(|kind| kind == "text");
                Self::BlockStart {
                    block,
                    is_text,
                    text: content.take_text("text").unwrap_or_default(),
                }
            }
            "content_block_delta" => {
                let (block, mut delta) = (block(), data.take_fields("delta"));
                let is_text = delta.str("type").is_none_or(|kind| kind == "text_delta");
                let text = delta.take_text("text").or_else(|| data.take_text("delta_text"));
                Self::Text { block, text: text.filter(|_| is_text)? }
            }
            "content_block_stop" => Self::BlockStop,
            "message_stop" => Self::Stop {
                then: match data.str("stop_reason") {
                    _ if origin.agent_id.is_some() => Sequel::MoreWork,
                    Some("tool_use") => Sequel::MoreWork,
                    Some("end_turn") => Sequel::EndOfTurn,
                    _ => Sequel::Unknown,
                },
            },
            _ => return None,
        })
    }

    /// Puts back the text as it was before each delta was redacted on its own.
    pub(crate) fn restore_text(&mut self, line: &[u8]) {
        if let Self::Text { text, .. } = self
            && let Some(mut verbatim) = intake::parse_verbatim(line)
        {
            let inner = verbatim.take_fields("data");
            verbatim.fill_from(inner);
            let inner = verbatim.take_fields("value");
            verbatim.fill_from(inner);
            if let Some(Self::Text { text: original, .. }) =
                Self::read("content_block_delta", &mut verbatim, &mut Origin::default())
            {
                *text = original;
            }
        }
    }
}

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
}

impl Streams {
    /// What is to be told because of this piece.
    pub(crate) fn take(
        &mut self,
        piece: Piece,
        origin: &Origin,
        redactor: &Redactor,
    ) -> Vec<Observation> {
        let (session, mut told) = (origin.session_id.as_str(), Vec::new());
        let fact = |fact| Observation { origin: origin.clone(), facts: vec![fact] };
        match piece {
            Piece::Start { by_assistant } => {
                told = self.finish(session, redactor);
                self.message(origin, redactor, &mut told).is_not_ours = !by_assistant;
                told.push(fact(Fact::Working));
            }
            Piece::BlockStart { block, is_text, text } => {
                let message = self.message(origin, redactor, &mut told);
                let is_not_ours = message.is_not_ours;
                let block = message.block(block, redactor, &mut told);
                block.is_not_text = is_not_ours || !is_text;
                block.push(&text);
            }
            Piece::Text { block, text } => {
                let message = self.message(origin, redactor, &mut told);
                let block = message.block(block, redactor, &mut told);
                block.push(&text);
                block.was_cut |= origin.marks.truncated;
                if block.tail.len() - block.passed > MAX_PENDING_BYTES {
                    told.extend(message.pass_on(redactor, true));
                }
            }
            Piece::BlockStop => told.extend(
                self.messages
                    .get_mut(session)
                    .into_iter()
                    .flat_map(|message| message.pass_on(redactor, true)),
            ),
            Piece::Stop { then } => {
                told = self.finish(session, redactor);
                let end = TurnEnd { reason: Some(StopReason::EndTurn), ..TurnEnd::default() };
                told.push(fact(match then {
                    Sequel::Unknown => Fact::Paused,
                    Sequel::MoreWork => Fact::Working,
                    Sequel::EndOfTurn => Fact::TurnEnded(end),
                }));
            }
        }
        told
    }

    /// The session's text since the last call, merged.
    pub(crate) fn flush(&mut self, session: &str, redactor: &Redactor) -> Vec<Observation> {
        self.messages
            .get_mut(session)
            .map(|message| message.pass_on(redactor, false))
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
        told: &mut Vec<Observation>,
    ) -> &mut Unfinished {
        if self.messages.len() >= MAX_MESSAGES && !self.messages.contains_key(&origin.session_id) {
            let stalest = self
                .messages
                .values()
                .map(|message| &message.origin)
                .min_by(|a, b| a.at.total_cmp(&b.at));
            let stalest = stalest.map(|origin| origin.session_id.clone()).unwrap_or_default();
            told.extend(self.finish(&stalest, redactor));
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
        told: &mut Vec<Observation>,
    ) -> &mut Block {
        let index = self.blocks.iter().position(|block| block.name == name).unwrap_or_else(|| {
            if self.blocks.len() == MAX_BLOCKS {
                told.extend(self.finish(redactor));
            }
            self.blocks.push(Block { name, is_not_text: self.is_not_ours, ..Block::default() });
            self.blocks.len() - 1
        });
        &mut self.blocks[index]
    }

    fn pass_on(&mut self, redactor: &Redactor, settled_or_not: bool) -> Vec<Observation> {
        let mut told = Vec::new();
        for block in &mut self.blocks {
            let end = if settled_or_not {
                block.tail.len()
            } else {
                redactor.settled_length(&block.tail)
            };
            if end > block.passed {
                let (text, redacted) = redactor.scrub(&block.tail, block.passed..end);
                let forgotten = block.tail.floor_char_boundary(end.saturating_sub(CONTEXT_BYTES));
                block.tail.drain(..forgotten);
                block.passed = end - forgotten;
                told.extend(
                    (!text.is_empty())
                        .then(|| observe(&self.origin, text, redacted, false, Fact::Delta)),
                );
            }
        }
        told
    }

    fn finish(&mut self, redactor: &Redactor) -> Vec<Observation> {
        let mut told = self.pass_on(redactor, true);
        for block in self.blocks.drain(..).filter(|block| !block.head.is_empty()) {
            let end = block.head.floor_char_boundary(MAX_STRING_BYTES);
            let (text, redacted) = redactor.scrub(&block.head, 0..end);
            let was_cut = block.was_cut || end < block.head.len();
            told.push(observe(&self.origin, text, redacted, was_cut, |text| Fact::Message {
                id: None,
                text,
            }));
        }
        told
    }
}

impl Block {
    fn push(&mut self, text: &str) {
        if !self.is_not_text {
            let room = (2 * MAX_STRING_BYTES).saturating_sub(self.head.len());
            self.head += &text[..text.ceil_char_boundary(room)];
            self.tail += text;
        }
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
    origin.marks.truncated = intake::cut(&mut text, MAX_STRING_BYTES) || was_cut;
    Observation { origin, facts: vec![fact(text)] }
}
