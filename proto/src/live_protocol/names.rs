//! The protocol's fixed names: message types, statuses and error codes.

use std::fmt;

use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, Serialize};

/// Begins the type of every message about one tool call, including types that Echo does not know.
pub const TOOL_CALL_PREFIX: &str = "tool_call_";

/// Every `type` that Echo knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageType {
    // A session.
    SessionStart,
    SessionState,
    SessionEnd,
    UserInput,
    Interrupt,
    ModelSwitch,
    Heartbeat,
    StatusUpdate,
    Error,

    // A tool call.
    ToolCallRequest,
    ToolCallConfirmation,
    ToolConfirmationResponse,
    ToolExecutionStatus,
    ToolCallResponse,

    // A streamed message.
    MessageStart,
    ContentBlockStart,
    ContentBlockDelta,
    ContentBlockStop,
    MessageStop,

    // The connection. `Sync` is Echo's addition.
    Sync,
    Ack,
    FlowControl,

    // Accepted and ignored.
    BackpressureAlert,
    HandshakeRequest,
    SessionClosed,
    SessionConfirmation,
    ToolApproval,
}

impl MessageType {
    /// Whether it is a piece of a streamed message.
    pub fn is_streamed(self) -> bool {
        matches!(
            self,
            Self::MessageStart
                | Self::ContentBlockStart
                | Self::ContentBlockDelta
                | Self::ContentBlockStop
                | Self::MessageStop
        )
    }
}

/// The `status` of a `session_state`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionStatus {
    Running,
    Paused,
    #[serde(alias = "idle")]
    Completed,
    Interrupted,
    Failed,
}

/// The `status` of a `status_update`, a `tool_execution_status` or an `ack`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UpdateStatus {
    /// The call is running.
    InProgress,
    /// From either side: the call's confirmation no longer awaits Echo's answer.
    ConfirmationClosed,
    /// The agent had to drop `lost` messages.
    MessagesDropped,
    /// The message is committed.
    Processed,
}

/// The values of `error_code` that Echo writes or acts on. An agent may use any other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ErrorCode {
    // Why a tool call, or the agent, failed.
    PermissionDenied,
    Interrupted,
    ToolExecutionFailed,
    OperationFailed,

    // Why the daemon could not use a line.
    InvalidMessageFormat,
    MissingRequiredField,
    ResourceExhausted,
    UnknownMessageType,
}

/// Serde's spelling is the only one, also outside JSON.
macro_rules! spelled_as_in_json {
    ($($name:ty),*) => {$(
        impl $name {
            pub fn parse(name: &str) -> Option<Self> {
                Self::deserialize(StrDeserializer::<Error>::new(name)).ok()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(formatter)
            }
        }
    )*};
}

spelled_as_in_json!(MessageType, SessionStatus, UpdateStatus, ErrorCode);
