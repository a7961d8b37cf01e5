//! The messages that an agent receives: how each is written, and how it is read.

use serde_json::{Value, json};

use super::{ErrorCode, Message, MessageType, UpdateStatus};
use crate::agent::Severity;

impl Message {
    pub fn ack() -> Self {
        Self::with_data(MessageType::Ack, json!({"status": UpdateStatus::Processed}))
    }

    pub fn flow_control(available_capacity: usize) -> Self {
        Self::with_data(MessageType::FlowControl, json!({"available_capacity": available_capacity}))
    }

    /// The daemon could not use a line.
    pub fn refusal(code: ErrorCode, message: &str, details: &Value) -> Self {
        let data = json!({
            "error_code": code, "message": message, "details": details,
            "severity": Severity::Error, "retriable": false,
        });
        Self::with_data(MessageType::Error, data)
    }

    pub fn decision(call_id: &str, confirmed: bool, message: &str) -> Self {
        let data = json!({"call_id": call_id, "confirmed": confirmed, "message": message});
        Self::with_data(MessageType::ToolConfirmationResponse, data)
    }

    /// What `echo-ctl emit` answers when no decision will come.
    pub fn unanswered(call_id: &str) -> Self {
        let data = json!({
            "call_id": call_id, "confirmed": false, "answered": false, "message": "Not answered",
        });
        Self::with_data(MessageType::ToolConfirmationResponse, data)
    }
}

/// What a sender acts on in a reply.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    Ack,
    FlowControl { available_capacity: u64 },
    Error,
    Decision { confirmed: bool, message: String },
    ConfirmationClosed,
}

impl Reply {
    /// `None` for a message that a sender can ignore.
    pub fn read(message: &Value) -> Option<Self> {
        let data = &message["data"];
        match MessageType::parse(message["type"].as_str()?)? {
            MessageType::Ack => Some(Self::Ack),
            MessageType::FlowControl => Some(Self::FlowControl {
                available_capacity: data["available_capacity"].as_u64().unwrap_or(0),
            }),
            MessageType::Error => Some(Self::Error),
            MessageType::ToolConfirmationResponse => Some(Self::Decision {
                confirmed: data["confirmed"] == true,
                message: data["message"].as_str().unwrap_or_default().to_owned(),
            }),
            MessageType::StatusUpdate => {
                let status = UpdateStatus::parse(data["status"].as_str()?)?;
                (status == UpdateStatus::ConfirmationClosed).then_some(Self::ConfirmationClosed)
            }
            _ => None,
        }
    }
}
