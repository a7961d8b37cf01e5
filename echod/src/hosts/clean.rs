//! Gives what a host sends the limits and the redaction that an agent's input gets, and marks it as
//! that host's.

use echo_common::Time;
use echo_common::host::prefixed;
use echo_proto::{Event, EventType, SessionState, SessionStatus, Subagent};
use serde::Deserialize;
use serde_json::Value;

use super::clock::Clock;
use crate::intake::{self, Redactor};
use crate::model::limits::{self, MAX_LABEL_BYTES};
use crate::model::{FieldNames, Marks};

/// A pattern of the user's must change neither an id, nor a word that has a fixed meaning.
const FIELD_NAMES: FieldNames = FieldNames {
    ids: &[
        "action",
        "agent_id",
        "answerable",
        "block_id",
        "block_reason",
        "call_id",
        "decision",
        "outcome",
        "parent_session_id",
        "reply",
        "resolved_by",
        "session_id",
        "source",
        "state",
        "stop_reason",
        "turn_id",
        "type",
        "via",
    ],
    content: &["metadata", "payload", "tool_input", "tool_output"],
};

/// Of an approval's grants, and of a session's subagents.
const MAX_LISTED: usize = 64;

/// The error never quotes the input.
pub(super) fn parse(line: &[u8], redactor: &Redactor) -> Result<(Value, Marks), String> {
    intake::parse(line, redactor, FIELD_NAMES).map(|(fields, marks)| (fields.into_value(), marks))
}

/// One of a later release's types is kept as `unrecognized`.
pub(super) fn event_of(json: Value) -> Option<Event> {
    let name = json["type"].as_str()?.to_owned();
    let is_known = EventType::deserialize(&json["type"]).ok()? != EventType::Unknown;
    let payload = (!is_known).then(|| json.clone());
    let mut event = Event::deserialize(json).ok()?;
    if !is_known {
        (event.kind, event.name, event.payload) = (EventType::Unrecognized, Some(name), payload);
    }
    Some(event)
}

/// Roughly. A list of zeros takes sixteen times its length.
pub(super) fn size_in_memory(json: &Value) -> usize {
    size_of::<Value>()
        + match json {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(size_in_memory).sum(),
            Value::Object(fields) => {
                // A node of the map has room for eleven.
                let node = 11 * (size_of::<String>() + size_of::<Value>());
                node + fields.iter().map(|(key, it)| key.len() + size_in_memory(it)).sum::<usize>()
            }
            _ => 0,
        }
}

pub(super) struct Cleaner<'a> {
    pub(super) host: &'a str,
    pub(super) clock: &'a Clock,
}

impl Cleaner<'_> {
    pub(super) fn event(&self, event: &mut Event, mut marks: Marks) {
        for value in event.payload.iter_mut().chain(&mut event.metadata) {
            *value = intake::without_email_addresses(value.take(), &mut marks);
        }
        let labels = [
            &mut event.session_id,
            &mut event.cwd,
            &mut event.project,
            &mut event.session_name,
            &mut event.repo,
            &mut event.branch,
            &mut event.turn_id,
            &mut event.agent_id,
            &mut event.agent_type,
            &mut event.reason,
            &mut event.model,
            &mut event.parent_session_id,
            &mut event.block_id,
            &mut event.mode,
            &mut event.call_id,
            &mut event.tool_name,
            &mut event.error_code,
            &mut event.severity,
            &mut event.name,
        ];
        cut_labels(labels.into_iter().flatten().chain([&mut event.agent]));
        marks.truncated |= event.granted.len() > MAX_LISTED;
        event.granted.truncate(MAX_LISTED);
        marks.truncated |= cut_labels(&mut event.granted);
        event.questions.iter_mut().for_each(|question| question.descriptions.clear());
        event.target.iter_mut().chain(&mut event.targets).for_each(limits::cut_target);
        event.truncated |= marks.truncated;
        event.redacted |= marks.redacted;

        event.host = Some(self.host.into());
        event.block_id.iter_mut().for_each(|id| *id = prefixed(Some(self.host), id));
        event.timestamp = self.time(event.timestamp);
        limits::fit_event(event);
    }

    /// Its blocks have been cleaned.
    pub(super) fn session(&self, status: &mut SessionStatus) {
        let labels = [
            &mut status.cwd,
            &mut status.project,
            &mut status.session_name,
            &mut status.repo,
            &mut status.branch,
            &mut status.model,
            &mut status.task,
            &mut status.title,
        ];
        cut_labels(labels.into_iter().flatten().chain([&mut status.session_id, &mut status.agent]));
        status.subagents.truncate(MAX_LISTED);
        for Subagent { agent_id, agent_type, .. } in &mut status.subagents {
            cut_labels(agent_type.iter_mut().chain([agent_id]));
        }
        status.host = Some(self.host.into());
        status.since = self.time(status.since);
        status.seen_at = status.seen_at.map(|time| self.time(time));
        status.context_used = status.context_used.map(|used| used.clamp(0.0, 1.0));
        if status.state == SessionState::Ended {
            status.blocks.clear();
        }
        let answerable = std::mem::take(&mut status.answerable);
        let answerable = Vec::from_iter(answerable.iter().map(|id| prefixed(Some(self.host), id)));
        let ids = status.blocks.iter().filter_map(|block| block.block_id.clone());
        status.answerable = ids.filter(|id| answerable.contains(id)).collect();

        // No program here must take these for its own, and no host may silence its alerts.
        status.host_tmux = status.tmux.take();
        status.terminal = None;
        status.pid = None;
        status.muted_until = None;
        status.stale = false;
    }

    fn time(&self, unix: f64) -> f64 {
        self.clock.to_ours(Time::from_unix(unix)).unix()
    }
}

/// Returns whether there was anything to cut.
fn cut_labels<'a>(labels: impl IntoIterator<Item = &'a mut String>) -> bool {
    labels.into_iter().fold(false, |any, label| limits::cut(label, MAX_LABEL_BYTES) | any)
}
