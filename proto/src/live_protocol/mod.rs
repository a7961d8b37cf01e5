//! The Live Tool Protocol's messages, defined once for Echo's own crates.
//!
//! This is not part of the public API: any release may change it. Use [`crate::agent`] instead.
//!
//! A [`Message`] in an [`Envelope`] makes one line. What Echo writes has the shapes given here.
//! The daemon also accepts the other shapes that the protocol's documents allow.

#![allow(missing_docs, reason = "most names are the protocol's own; see docs/agents.md")]

mod message;
mod names;
mod reply;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

pub use message::{ConfirmationDetails, Message, SessionStart, ToolCall, ToolError, ToolResponse};
pub use names::{ErrorCode, MessageType, SessionStatus, TOOL_CALL_PREFIX, UpdateStatus};
pub use reply::Reply;

use crate::is_default;

/// The fields that any message may have besides its type and payload.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Envelope<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<String>,
    /// Only a `sync` may lack it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<&'a str>,
    /// A reply repeats it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correlation_id: Option<&'a str>,
    /// Echo's addition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subagent_id: Option<&'a str>,
    #[serde(skip_serializing_if = "is_default")]
    pub ack_required: bool,
}

impl<'a> Envelope<'a> {
    /// Stamped to the millisecond.
    pub fn new(session_id: &'a str, time: Timestamp) -> Self {
        let timestamp = Some(format!("{time:.3}"));
        Self { timestamp, session_id: Some(session_id), ..Self::default() }
    }

    /// Stamped to the microsecond, as events are.
    pub fn precise(session_id: &'a str, time: Timestamp) -> Self {
        let timestamp = Some(format!("{time:.6}"));
        Self { timestamp, session_id: Some(session_id), ..Self::default() }
    }

    /// The JSON object that goes on the wire.
    pub fn wrap(&self, message: Message) -> Value {
        let mut object = message::fields_of(self);
        object.insert("type".into(), message.kind.to_string().into());
        object.extend(message.fields);
        object.into()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_envelope_adds_only_the_fields_that_it_has() {
        assert_eq!(Envelope::default().wrap(Message::sync()), json!({"type": "sync"}));

        let envelope = Envelope {
            correlation_id: Some("c1"),
            ack_required: true,
            ..Envelope::new("s1", Timestamp::UNIX_EPOCH)
        };
        let expected = json!({
            "type": "user_input", "timestamp": "1970-01-01T00:00:00.000Z", "session_id": "s1",
            "correlation_id": "c1", "ack_required": true, "data": {"content": "Hello"},
        });
        assert_eq!(envelope.wrap(Message::user_input(Some("Hello"))), expected);
    }

    #[test]
    fn a_response_spells_out_a_null_result_and_error() {
        let response = Message::tool_call_response(&ToolResponse::new("c1"));
        let expected = json!({"call_id": "c1", "result": null, "error": null});
        assert_eq!(Envelope::default().wrap(response)["data"], expected);
    }

    #[test]
    fn each_reply_is_read_as_it_was_written() {
        let refusal = Message::refusal(ErrorCode::ResourceExhausted, "Too long", &json!({}));
        let denial = Reply::Decision { confirmed: false, message: "No".into() };
        for (message, reply) in [
            (Message::ack(), Reply::Ack),
            (Message::flow_control(7), Reply::FlowControl { available_capacity: 7 }),
            (refusal, Reply::Error),
            (Message::decision("c1", false, "No"), denial),
            (Message::confirmation_closed("c1"), Reply::ConfirmationClosed),
        ] {
            assert_eq!(Reply::read(&Envelope::default().wrap(message)), Some(reply));
        }
    }
}
