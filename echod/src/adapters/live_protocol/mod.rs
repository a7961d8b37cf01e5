//! The AI CLI Live Tool Protocol, which an agent emits from inside its own code.
//!
//! Its documents disagree on several shapes. We read them all, and never refuse a message for its
//! timestamp or for fields that we do not know.

mod calls;
pub(crate) mod reply;
mod stream;

use echo_common::Time;
use echo_proto::live_protocol::{MessageType, SessionStatus, TOOL_CALL_PREFIX, UpdateStatus};
use echo_proto::wire::AgentProcess;
use echo_proto::{Source, StopReason};
use serde_json::Value;

use crate::model::request::{Identity, Request};
use crate::model::{
    Fact, Failure, FieldNames, Fields, Marks, Observation, Origin, Start, StreamPiece, TurnEnd,
    digest,
};

pub(crate) use reply::{Address, Fault};
pub(crate) use stream::read_streamed_text;

/// The name of an agent that gives none.
const UNNAMED_AGENT: &str = "agent";

pub(crate) const FIELD_NAMES: FieldNames = FieldNames {
    ids: &["callId", "call_id", "correlation_id", "id", "session_id", "timestamp"],
    content: &["args", "metadata", "result"],
};

/// One line, understood.
#[derive(Debug)]
pub(crate) enum Incoming {
    Message(Box<Message>),
    /// Echo's own addition: it belongs to no session, and only asks for an acknowledgement.
    Sync(Address),
}

/// A message about a session.
#[derive(Debug)]
pub(crate) struct Message {
    pub(crate) observation: Observation,
    /// Its part in a streamed message, which takes other messages to make sense of.
    pub(crate) piece: Option<StreamPiece>,
    pub(crate) address: Address,
    pub(crate) wants_ack: bool,
    /// The same for a resend, if one can be distinguished from a new message.
    pub(crate) identity: Option<u64>,
    /// How many messages the agent says that it had to drop.
    pub(crate) dropped: Option<u64>,
    pub(crate) is_heartbeat: bool,
    /// It is stored, but deserves an error all the same.
    pub(crate) complaint: Option<Fault>,
}

pub(crate) fn read(envelope: Fields, marks: Marks, now: Time) -> Result<Incoming, Fault> {
    let address = Address::of(&envelope);
    let name = envelope.label("type").ok_or_else(|| address.missing("type"))?;
    let kind = MessageType::parse(&name);
    if kind == Some(MessageType::Sync) {
        return Ok(Incoming::Sync(address));
    }
    let session_id = address.session_id().ok_or_else(|| address.missing("session_id"))?;
    let claimed_at = envelope.time("timestamp").map(|at| at.min(now).max(Time::EPOCH));
    let wants_ack = envelope
        .flag("ack_required")
        .or(envelope.get("data").and_then(|data| data["ack_required"].as_bool()))
        == Some(true);
    let identity = wants_ack.then(|| identity(&envelope, &address)).flatten();
    let known = kind.ok_or_else(|| envelope.clone().into_value());

    let mut data = payload(envelope);
    let mut origin = Origin {
        session_id: session_id.to_owned(),
        agent: UNNAMED_AGENT.into(),
        agent_id: data.label("subagent_id"),
        source: Source::Protocol,
        at: now,
        claimed_at,
        marks,
        ..Origin::default()
    };
    let piece = kind.and_then(|kind| stream::read(kind, &mut data, &mut origin));
    let reports_loss = kind == Some(MessageType::StatusUpdate)
        && data.str("status").and_then(UpdateStatus::parse) == Some(UpdateStatus::MessagesDropped);
    let dropped = data.count("lost").filter(|_| reports_loss);
    let mut complaint = None;
    let fact = match known {
        Err(payload) => {
            complaint = Some(address.unknown_type(&name));
            Some(Fact::Unrecognized { name, payload })
        }
        Ok(kind) => fact(kind, data, &mut origin).map_err(|field| address.missing(field))?,
    };
    let observation = Observation { origin, facts: fact.into_iter().collect() };
    let is_heartbeat = kind == Some(MessageType::Heartbeat);
    Ok(Incoming::Message(Box::new(Message {
        observation,
        piece,
        address,
        wants_ack,
        identity,
        dropped,
        is_heartbeat,
        complaint,
    })))
}

/// The request in a confirmation from which nothing was cut or redacted, and its identity.
pub(crate) fn read_request(envelope: Fields) -> (Request, Identity) {
    calls::whole_confirmation(payload(envelope))
}

fn payload(mut envelope: Fields) -> Fields {
    let mut data = envelope.take_fields("data");
    data.fill_from(envelope.take_fields("value"));
    data.fill_from(envelope);
    data
}

/// The error names a field that is missing.
fn fact(
    kind: MessageType,
    mut data: Fields,
    origin: &mut Origin,
) -> Result<Option<Fact>, &'static str> {
    Ok(Some(match kind {
        MessageType::ToolCallRequest => Fact::CallStarted(calls::request(data, origin.marks)?),
        MessageType::ToolCallConfirmation => {
            Fact::PermissionAsked(calls::confirmation(data, origin.marks)?)
        }
        MessageType::ToolCallResponse => Fact::CallFinished(calls::response(data, origin.marks)?),
        MessageType::UserInput => {
            Fact::Prompt(Some(data.take("content").map(into_text).ok_or("data.content")?))
        }
        MessageType::Interrupt => turn_end(StopReason::Interrupted, data),
        MessageType::Error => Fact::Failure(Failure {
            code: data.label("error_code"),
            // An error is never answered with one, so refusing it would lose it in silence.
            message: data
                .take("message")
                .map(into_text)
                .or(data.label("error_code"))
                .unwrap_or_else(|| "no details given".into()),
            severity: data.label("severity"),
            retriable: data.flag("retriable"),
        }),
        MessageType::SessionStart => Fact::SessionStarted(start(data, origin)),
        MessageType::SessionEnd => {
            let keys = ["completion_reason", "termination_reason", "reason", "status"];
            let reason = keys.iter().find_map(|key| data.label(key));
            Fact::SessionEnded { reason: reason.unwrap_or_else(|| "other".into()) }
        }
        MessageType::SessionState => match data.str("status").and_then(SessionStatus::parse) {
            Some(SessionStatus::Running) => Fact::Working,
            Some(SessionStatus::Paused) => Fact::Paused,
            Some(SessionStatus::Completed) => turn_end(StopReason::EndTurn, data),
            Some(SessionStatus::Interrupted) => turn_end(StopReason::Interrupted, data),
            Some(SessionStatus::Failed) => turn_end(StopReason::Error, data),
            _ => Fact::Alive,
        },
        MessageType::ModelSwitch => {
            origin.model = data.label("model_id");
            Fact::Alive
        }
        // The agent has stopped waiting, as when its user answered in its own terminal.
        MessageType::StatusUpdate | MessageType::ToolExecutionStatus => {
            match data.str("status").and_then(UpdateStatus::parse) {
                Some(UpdateStatus::InProgress | UpdateStatus::ConfirmationClosed) => {
                    calls::call_id(&data).map_or(Fact::Alive, Fact::CallProceeded)
                }
                _ => Fact::Alive,
            }
        }
        MessageType::Heartbeat => Fact::Alive,
        _ => return Ok(None),
    }))
}

fn turn_end(reason: StopReason, mut data: Fields) -> Fact {
    Fact::TurnEnded(TurnEnd {
        reason: Some(reason),
        message: data.take_text("message"),
        background_tasks: data.count("background_tasks").or(Some(0)),
        ..TurnEnd::default()
    })
}

fn start(mut data: Fields, origin: &mut Origin) -> Start {
    let is_ours = |reason: &String| ["resume", "clear", "fork", "discovered"].contains(&&**reason);
    let reason = data.label("reason").filter(is_ours).unwrap_or_else(|| "startup".into());
    let metadata = data.take("metadata");
    data.fill_from(metadata.clone().map(Fields::from).unwrap_or_default());
    if let Some(name) = data.label("agent").or_else(|| data.label("session_type")) {
        origin.agent = name;
    }
    origin.cwd = data.label("cwd");
    origin.model = data.label("model");
    origin.session_name = data.label("session_name");
    origin.branch = data.label("branch");
    origin.process = data.count("pid").and_then(|pid| {
        let mut process = AgentProcess::default();
        process.pid = pid.try_into().ok()?;
        Some(process)
    });
    Start { reason, parent_session_id: data.label("parent_session_id"), metadata }
}

/// Tool messages go by their call's id instead, and two deltas may rightly be the same.
fn identity(envelope: &Fields, address: &Address) -> Option<u64> {
    let kind = envelope.str("type")?;
    if kind.starts_with(TOOL_CALL_PREFIX)
        || MessageType::parse(kind).is_some_and(MessageType::is_streamed)
    {
        return None;
    }
    let mut message = envelope.clone();
    if address.is_correlated() {
        // A resend may be stamped anew.
        message.take("timestamp");
    }
    Some(digest::of_json(&message.into_value()))
}

fn into_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}
