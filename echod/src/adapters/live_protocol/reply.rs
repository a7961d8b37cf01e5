//! What the daemon says to an agent.

use echo_common::Time;
use echo_proto::Decision;
use echo_proto::live_protocol::{Envelope, ErrorCode, Message, MessageType};
use serde_json::{Value, json};

use crate::model::{Fields, UserDecision};

/// What a reply repeats of the message that it answers.
#[derive(Debug, Clone, Default)]
pub(crate) struct Address {
    session_id: Option<String>,
    correlation_id: Option<String>,
    /// Two peers that answered errors with errors would never stop.
    was_error: bool,
}

/// Why a line was not used, or not understood.
#[derive(Debug)]
pub(crate) struct Fault {
    address: Box<Address>,
    code: ErrorCode,
    pub(crate) cause: String,
    details: Value,
}

impl Address {
    pub(super) fn of(envelope: &Fields) -> Self {
        Self {
            session_id: envelope.label("session_id"),
            correlation_id: envelope.label("correlation_id"),
            was_error: envelope.str("type").and_then(MessageType::parse)
                == Some(MessageType::Error),
        }
    }

    pub(super) fn session_id(&self) -> Option<&str> {
        self.session_id.as_deref()
    }

    pub(crate) fn has_session(&self) -> bool {
        self.session_id.is_some()
    }

    pub(super) fn is_correlated(&self) -> bool {
        self.correlation_id.is_some()
    }

    pub(super) fn missing(&self, field: &str) -> Fault {
        let cause = format!("it has no {field}");
        let details = json!({"missing_field": field});
        Fault {
            address: self.clone().into(),
            code: ErrorCode::MissingRequiredField,
            cause,
            details,
        }
    }

    pub(super) fn unknown_type(&self, kind: &str) -> Fault {
        let cause = format!("its type, {kind}, is unknown");
        let details = json!({"received_type": kind});
        Fault { address: self.clone().into(), code: ErrorCode::UnknownMessageType, cause, details }
    }

    pub(crate) fn ack(&self, now: Time) -> Value {
        self.reply(Message::ack(), now)
    }

    /// Credit belongs to the connection, and replaces whatever was announced before.
    pub(crate) fn credit(&self, messages: usize, now: Time) -> Value {
        let connection = Self { correlation_id: None, ..self.clone() };
        connection.reply(Message::flow_control(messages), now)
    }

    pub(crate) fn decision(&self, call_id: &str, decision: &UserDecision, now: Time) -> Value {
        let confirmed = decision.decision == Decision::Approve;
        let message =
            decision.message.as_deref().unwrap_or(if confirmed { "Approved" } else { "Denied" });
        self.reply(Message::decision(call_id, confirmed, message), now)
    }

    /// Not a denial: the agent may well have been given permission elsewhere.
    pub(crate) fn no_decision(&self, call_id: &str, now: Time) -> Value {
        self.reply(Message::confirmation_closed(call_id), now)
    }

    fn reply(&self, message: Message, now: Time) -> Value {
        let time = now.into();
        let session_id = self.session_id().unwrap_or_default();
        let correlation_id = self.correlation_id.as_deref();
        Envelope { correlation_id, ..Envelope::new(session_id, time) }.wrap(message)
    }
}

impl Fault {
    pub(crate) fn malformed(cause: String) -> Self {
        Self {
            address: Box::default(),
            code: ErrorCode::InvalidMessageFormat,
            cause,
            details: json!({}),
        }
    }

    pub(crate) fn oversized(cause: String) -> Self {
        Self { code: ErrorCode::ResourceExhausted, ..Self::malformed(cause) }
    }

    pub(crate) fn reply(&self, now: Time) -> Option<Value> {
        let message = format!("Echo could not use this message: {}", self.cause);
        let refusal = Message::refusal(self.code, &message, &self.details);
        (!self.address.was_error).then(|| self.address.reply(refusal, now))
    }
}
