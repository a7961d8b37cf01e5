//! What became of each line and each confirmation. No I/O.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use echo_proto::live_protocol::{Envelope, Message, MessageType, Reply};
use serde::Deserialize;
use serde_json::Value;

/// Begins the correlation id of a `sync` of ours. The number of lines before it follows.
const SYNC_PREFIX: &str = "echo-ctl-sync-";

#[derive(Default)]
pub(super) struct Outcomes {
    sent: u64,
    /// How many of them are known to be committed, or have been counted in `maybe_lost`.
    synced: u64,
    maybe_lost: u64,
    refused: u64,
    denied: u64,
    unanswered: u64,
    open: BTreeMap<CallKey, Confirmation>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CallKey {
    session_id: String,
    call_id: String,
}

struct Confirmation {
    correlation_id: Option<String>,
    /// A tool response with the same correlation id was sent. The daemon decides if that ends it.
    may_have_ended: bool,
}

/// The fields of a message that matter here. The rest is skipped, however deep or ill-encoded.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PartialMessage {
    #[serde(rename = "type")]
    kind: Value,
    session_id: Value,
    correlation_id: Value,
    call_id: Value,
    #[serde(rename = "callId")]
    camel_call_id: Value,
    replayed: Value,
    data: Option<Box<PartialMessage>>,
    value: Option<Box<PartialMessage>>,
    request: Option<Box<PartialMessage>>,
}

impl PartialMessage {
    fn call_id(&self) -> Option<String> {
        let mut inner = [&self.request, &self.data, &self.value].into_iter().flatten();
        let own = || id_text(&self.call_id).or_else(|| id_text(&self.camel_call_id));
        inner.find_map(|inner| inner.call_id()).or_else(own)
    }

    fn call(&self) -> CallKey {
        let call_id = self.call_id().or_else(|| id_text(&self.correlation_id));
        CallKey {
            session_id: id_text(&self.session_id).unwrap_or_default(),
            call_id: call_id.unwrap_or_default(),
        }
    }
}

impl Outcomes {
    pub(super) fn record_sent(&mut self, line: &[u8]) {
        self.sent += 1;
        let text = String::from_utf8_lossy(line);
        let Ok(message) =
            serde_json::from_str::<PartialMessage>(text.trim_start_matches('\u{feff}'))
        else {
            // The daemon repairs more than we can read, and may yet take it for a confirmation.
            let quoted_type = format!("\"{}\"", MessageType::ToolCallConfirmation);
            self.unanswered += u64::from(text.contains(&quoted_type));
            return;
        };
        let is_replayed = message.data.as_ref().is_some_and(|data| data.replayed == true);
        let call = message.call();
        let correlation_id = id_text(&message.correlation_id);
        let kind = message.kind.as_str().and_then(MessageType::parse);
        if kind == Some(MessageType::ToolCallConfirmation) && !is_replayed {
            self.open.insert(call, Confirmation { correlation_id, may_have_ended: false });
        } else if kind == Some(MessageType::ToolCallResponse) && self.open.remove(&call).is_none() {
            for (_, asked) in
                self.open.iter_mut().filter(|(open, _)| open.session_id == call.session_id)
            {
                asked.may_have_ended |=
                    correlation_id.is_some() && asked.correlation_id == correlation_id;
            }
        }
    }

    /// The line that asks the daemon to acknowledge all that was sent.
    pub(super) fn sync_line(&self) -> String {
        let id = format!("{SYNC_PREFIX}{}", self.sent);
        let envelope = Envelope { correlation_id: Some(&id), ..Envelope::default() };
        format!("{}\n", envelope.wrap(Message::sync()))
    }

    pub(super) fn is_synced(&self) -> bool {
        self.synced == self.sent
    }

    pub(super) fn awaits_answers(&self) -> bool {
        !self.open.is_empty()
    }

    /// Returns what to print for this reply.
    pub(super) fn record_reply(&mut self, reply: Value) -> Option<Value> {
        let synced = reply["correlation_id"].as_str().and_then(|id| id.strip_prefix(SYNC_PREFIX));
        if let Some(count) = synced.and_then(|count| count.parse().ok()) {
            self.synced = self.synced.max(count);
            return None;
        }
        let call = PartialMessage::deserialize(&reply).unwrap_or_default().call();
        match Reply::read(&reply) {
            Some(Reply::Error) => self.refused += 1,
            Some(Reply::Decision { confirmed, .. }) => {
                self.denied += u64::from(self.open.remove(&call).is_some() && !confirmed);
            }
            Some(Reply::ConfirmationClosed) => {
                let asked = self.open.remove(&call).filter(|asked| !asked.may_have_ended)?;
                return Some(self.no_answer(call, asked.correlation_id));
            }
            _ => {}
        }
        Some(reply)
    }

    /// The connection is over. Returns a reply for each confirmation that will now get none.
    pub(super) fn abandon_pending(&mut self) -> Vec<Value> {
        self.maybe_lost += self.sent - std::mem::replace(&mut self.synced, self.sent);
        let open = std::mem::take(&mut self.open);
        open.into_iter().map(|(call, asked)| self.no_answer(call, asked.correlation_id)).collect()
    }

    pub(super) fn result(&self) -> Result<()> {
        let problems = [
            (self.denied, "confirmation", "denied; do not go ahead"),
            (self.unanswered, "confirmation", "not answered; do not go ahead without asking again"),
            (self.refused, "line", "refused; the error replies on stdout say why"),
            (self.maybe_lost, "line", "under way when echod went away; see `echo-ctl tail`"),
        ];
        let describe = |(count, noun, outcome)| match count {
            0 => None,
            1 => Some(format!("1 {noun} was {outcome}")),
            _ => Some(format!("{count} {noun}s were {outcome}")),
        };
        let problems: Vec<_> = problems.into_iter().filter_map(describe).collect();
        if !problems.is_empty() {
            bail!(problems.join("\n"));
        }
        Ok(())
    }

    fn no_answer(&mut self, call: CallKey, correlation_id: Option<String>) -> Value {
        self.unanswered += 1;
        let mut envelope = Envelope::new(&call.session_id, jiff::Timestamp::now());
        envelope.correlation_id = correlation_id.as_deref();
        envelope.wrap(Message::unanswered(&call.call_id))
    }
}

/// An id as the daemon reads it: a number will do, and a blank will not.
fn id_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
