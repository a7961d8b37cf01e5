//! What the daemon says to an agent.

use echo_proto::Decision;
use serde_json::{Value, json};

use crate::adapters::Ruling;
use crate::model::Fields;

/// The `status` by which either side says that a confirmation no longer awaits Echo's answer.
pub(super) const CONFIRMATION_CLOSED: &str = "confirmation_closed";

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
    code: &'static str,
    pub(crate) cause: String,
    details: Value,
}

impl Address {
    pub(super) fn of(envelope: &Fields) -> Self {
        Self {
            session_id: envelope.label("session_id"),
            correlation_id: envelope.label("correlation_id"),
            was_error: envelope.str("type") == Some("error"),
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
        let (cause, details) = (format!("it has no {field}"), json!({"missing_field": field}));
        Fault { address: self.clone().into(), code: "MISSING_REQUIRED_FIELD", cause, details }
    }

    pub(super) fn unknown_type(&self, kind: &str) -> Fault {
        let (cause, details) =
            (format!("its type, {kind}, is unknown"), json!({"received_type": kind}));
        Fault { address: self.clone().into(), code: "UNKNOWN_MESSAGE_TYPE", cause, details }
    }

    pub(crate) fn ack(&self, now: f64) -> Value {
        self.reply("ack", json!({"status": "processed"}), now)
    }

    /// Credit belongs to the connection, and replaces whatever was announced before.
    pub(crate) fn credit(&self, messages: usize, now: f64) -> Value {
        let connection = Self { correlation_id: None, ..self.clone() };
        connection.reply("flow_control", json!({"available_capacity": messages}), now)
    }

    pub(crate) fn decision(&self, call_id: &str, ruling: &Ruling, now: f64) -> Value {
        let confirmed = ruling.decision == Decision::Approve;
        let message =
            ruling.message.as_deref().unwrap_or(if confirmed { "Approved" } else { "Denied" });
        let data = json!({"call_id": call_id, "confirmed": confirmed, "message": message});
        self.reply("tool_confirmation_response", data, now)
    }

    /// Not a denial: the agent may well have been given leave elsewhere.
    pub(crate) fn no_decision(&self, call_id: &str, now: f64) -> Value {
        self.reply("status_update", json!({"status": CONFIRMATION_CLOSED, "call_id": call_id}), now)
    }

    fn reply(&self, kind: &str, data: Value, now: f64) -> Value {
        let time = jiff::Timestamp::from_microsecond((now * 1e6) as i64).unwrap_or_default();
        let session_id = self.session_id().unwrap_or_default();
        let mut reply = json!({"type": kind, "timestamp": format!("{time:.3}"), "session_id": session_id, "data": data});
        if let Some(id) = &self.correlation_id {
            reply["correlation_id"] = id.as_str().into();
        }
        reply
    }
}

impl Fault {
    pub(crate) fn malformed(cause: String) -> Self {
        Self { address: Box::default(), code: "INVALID_MESSAGE_FORMAT", cause, details: json!({}) }
    }

    pub(crate) fn oversized(cause: String) -> Self {
        Self { code: "RESOURCE_EXHAUSTED", ..Self::malformed(cause) }
    }

    pub(crate) fn reply(&self, now: f64) -> Option<Value> {
        let data = json!({
            "error_code": self.code,
            "message": format!("Echo could not use this message: {}", self.cause),
            "details": self.details,
            "severity": "error",
            "retriable": false,
        });
        (!self.address.was_error).then(|| self.address.reply("error", data, now))
    }
}
