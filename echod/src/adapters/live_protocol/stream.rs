//! The messages by which an agent streams its text.

use echo_proto::live_protocol::MessageType;

use crate::model::{AfterMessage, Fields, Origin, StreamPiece};

pub(super) fn read(
    kind: MessageType,
    data: &mut Fields,
    origin: &mut Origin,
) -> Option<StreamPiece> {
    let block =
        || ["index", "content_block_id"].iter().find_map(|key| data.label(key)).unwrap_or_default();
    Some(match kind {
        MessageType::MessageStart => {
            let message = data.take_fields("message");
            origin.model = message.label("model");
            StreamPiece::Start {
                by_assistant: message.str("role").is_none_or(|role| role == "assistant"),
            }
        }
        MessageType::ContentBlockStart => {
            let block = block();
            let mut content = data.take_fields("content_block");
            let is_text = content.str("type").is_none_or(|kind| kind == "text");
            StreamPiece::BlockStart {
                block,
                is_text,
                text: content.take_text("text").unwrap_or_default(),
            }
        }
        MessageType::ContentBlockDelta => {
            let block = block();
            let mut delta = data.take_fields("delta");
            let is_text = delta.str("type").is_none_or(|kind| kind == "text_delta");
            let text = delta.take_text("text").or_else(|| data.take_text("delta_text"));
            StreamPiece::Text { block, text: text.filter(|_| is_text)? }
        }
        MessageType::ContentBlockStop => StreamPiece::BlockStop { block: block() },
        MessageType::MessageStop => StreamPiece::Stop {
            then: match data.str("stop_reason") {
                _ if origin.agent_id.is_some() => AfterMessage::MoreWork,
                Some("tool_use") => AfterMessage::MoreWork,
                Some("end_turn") => AfterMessage::EndOfTurn,
                _ => AfterMessage::Unknown,
            },
        },
        _ => return None,
    })
}

/// The text of a message from which nothing was cut or redacted.
pub(crate) fn read_streamed_text(envelope: Fields) -> Option<String> {
    let kind = MessageType::parse(envelope.str("type")?)?;
    let mut piece = read(kind, &mut super::payload(envelope), &mut Origin::default())?;
    piece.text_mut().map(std::mem::take)
}
