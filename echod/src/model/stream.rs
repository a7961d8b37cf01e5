//! A message that an agent streams piece by piece.

#[derive(Debug)]
pub(crate) enum StreamPiece {
    Start { by_assistant: bool },
    BlockStart { block: String, is_text: bool, text: String },
    Text { block: String, text: String },
    BlockStop { block: String },
    Stop { then: AfterMessage },
}

/// What follows a message.
#[derive(Debug)]
pub(crate) enum AfterMessage {
    Unknown,
    MoreWork,
    EndOfTurn,
}

impl StreamPiece {
    pub(crate) fn text_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Text { text, .. } | Self::BlockStart { text, .. } => Some(text),
            _ => None,
        }
    }
}
