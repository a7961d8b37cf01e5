//! What became of each line and each confirmation. No I/O.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use echo_proto::live_protocol::{Envelope, Message, MessageType, Reply};
use serde::Deserialize;
use serde_json::Value;

/// Begins the correlation id of a `sync` of ours. The number of lines before it follows.
const SYNC_PREFIX: &str = "echo-ctl-sync-";

#[derive(Default)]
pub(super) struct Ledger {
    sent: u64,
    /// How many of them are known to be committed, or have been counted as in doubt.
    settled: u64,
    in_doubt: u64,
    refused: u64,
    denied: u64,
    unanswered: u64,
    /// By session and call.
    open: BTreeMap<(String, String), Confirmation>,
}

struct Confirmation {
    correlation_id: Option<String>,
    /// A response shares its correlation id. Whether that ends it is for the daemon to say.
    may_be_settled: bool,
}

/// The little of a message that matters here. The rest is skipped, however deep or ill-encoded.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Glance {
    #[serde(rename = "type")]
    kind: Value,
    session_id: Value,
    correlation_id: Value,
    call_id: Value,
    #[serde(rename = "callId")]
    camel_call_id: Value,
    replayed: Value,
    data: Option<Box<Glance>>,
    value: Option<Box<Glance>>,
    request: Option<Box<Glance>>,
}

impl Glance {
    fn call_id(&self) -> Option<String> {
        let mut inner = [&self.request, &self.data, &self.value].into_iter().flatten();
        let own = || label(&self.call_id).or_else(|| label(&self.camel_call_id));
        inner.find_map(|inner| inner.call_id()).or_else(own)
    }

    fn call(&self) -> (String, String) {
        let call_id = self.call_id().or_else(|| label(&self.correlation_id));
        (label(&self.session_id).unwrap_or_default(), call_id.unwrap_or_default())
    }
}

impl Ledger {
    pub(super) fn note_sent(&mut self, line: &[u8]) {
        self.sent += 1;
        let text = String::from_utf8_lossy(line);
        let Ok(message) = serde_json::from_str::<Glance>(text.trim_start_matches('\u{feff}'))
        else {
            // The daemon repairs more than we can read, and may yet take it for a confirmation.
            let quoted_type = format!("\"{}\"", MessageType::ToolCallConfirmation);
            self.unanswered += u64::from(text.contains(&quoted_type));
            return;
        };
        let is_replayed = message.data.as_ref().is_some_and(|data| data.replayed == true);
        let call = message.call();
        let correlation_id = label(&message.correlation_id);
        let kind = message.kind.as_str().and_then(MessageType::parse);
        if kind == Some(MessageType::ToolCallConfirmation) && !is_replayed {
            self.open.insert(call, Confirmation { correlation_id, may_be_settled: false });
        } else if kind == Some(MessageType::ToolCallResponse) && self.open.remove(&call).is_none() {
            for (_, asked) in self.open.iter_mut().filter(|((session, _), _)| *session == call.0) {
                asked.may_be_settled |=
                    correlation_id.is_some() && asked.correlation_id == correlation_id;
            }
        }
    }

    /// The line that asks the daemon to vouch for all that was sent.
    pub(super) fn sync(&self) -> String {
        let id = format!("{SYNC_PREFIX}{}", self.sent);
        let envelope = Envelope { correlation_id: Some(&id), ..Envelope::default() };
        format!("{}\n", envelope.wrap(Message::sync()))
    }

    pub(super) fn is_settled(&self) -> bool {
        self.settled == self.sent
    }

    pub(super) fn awaits_answers(&self) -> bool {
        !self.open.is_empty()
    }

    /// Returns what to print for this reply.
    pub(super) fn hear(&mut self, reply: Value) -> Option<Value> {
        let synced = reply["correlation_id"].as_str().and_then(|id| id.strip_prefix(SYNC_PREFIX));
        if let Some(count) = synced.and_then(|count| count.parse().ok()) {
            self.settled = self.settled.max(count);
            return None;
        }
        let call = Glance::deserialize(&reply).unwrap_or_default().call();
        match Reply::read(&reply) {
            Some(Reply::Error) => self.refused += 1,
            Some(Reply::Decision { confirmed, .. }) => {
                self.denied += u64::from(self.open.remove(&call).is_some() && !confirmed);
            }
            Some(Reply::ConfirmationClosed) => {
                let asked = self.open.remove(&call).filter(|asked| !asked.may_be_settled)?;
                return Some(self.no_answer(call, asked.correlation_id));
            }
            _ => {}
        }
        Some(reply)
    }

    /// The connection is over. Returns a reply for each confirmation that will now get none.
    pub(super) fn give_up(&mut self) -> Vec<Value> {
        self.in_doubt += self.sent - std::mem::replace(&mut self.settled, self.sent);
        let open = std::mem::take(&mut self.open);
        open.into_iter().map(|(call, asked)| self.no_answer(call, asked.correlation_id)).collect()
    }

    pub(super) fn verdict(&self) -> Result<()> {
        let troubles = [
            (self.denied, "confirmation", "denied; do not go ahead"),
            (self.unanswered, "confirmation", "not answered; do not go ahead without asking again"),
            (self.refused, "line", "refused; the error replies on stdout say why"),
            (self.in_doubt, "line", "under way when echod went away; see `echo-ctl tail`"),
        ];
        let describe = |(count, noun, fate)| match count {
            0 => None,
            1 => Some(format!("1 {noun} was {fate}")),
            _ => Some(format!("{count} {noun}s were {fate}")),
        };
        let troubles: Vec<_> = troubles.into_iter().filter_map(describe).collect();
        if !troubles.is_empty() {
            bail!(troubles.join("\n"));
        }
        Ok(())
    }

    fn no_answer(&mut self, call: (String, String), correlation_id: Option<String>) -> Value {
        self.unanswered += 1;
        let mut envelope = Envelope::new(&call.0, jiff::Timestamp::now());
        envelope.correlation_id = correlation_id.as_deref();
        envelope.wrap(Message::unanswered(&call.1))
    }
}

/// An id as the daemon reads it: a number will do, and a blank will not.
fn label(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
